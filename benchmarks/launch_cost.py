"""The cost of launching saxpy, beside cuLaunchKernel called from C and beside other launchers.

    python benchmarks/launch_cost.py build FOLDER
    python benchmarks/launch_cost.py run FOLDER [--stand-in] [--no-peers] [--plot FILE]

`build` needs a C compiler. `run` needs PyTorch and an NVIDIA GPU, and measures those peers that are
installed. With --stand-in it needs no GPU: the driver does nothing, so only the launchers cost.
CuPy holds NVIDIA's runtime inside it, and so cannot run there.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import functools
import os
import struct
import sys
import time
from pathlib import Path
from typing import Any

import peers
from common import HERE, TWINS, gpubuild, medians, plot, print_table, run, seconds

STAND_IN = HERE.parent / "tests" / "stand_in"
CALLS, ROUNDS = 2000, 41  # Few enough calls that a real queue never fills.
_TIME_AN_IMPORT = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"


def build(folder: Path) -> None:
    gpubuild("compile", TWINS / "saxpy.mlir", "-t", "nvvm", "-o", folder / "kernels")
    (folder / "stand_in").mkdir(exist_ok=True)
    shared = ("cc", "-O2", "-shared", "-fPIC", "-o")
    run(*shared, folder / "from_c.so", HERE / "from_c.c")
    run(*shared, folder / "stand_in/libexchange.so", STAND_IN / "exchange.c")
    for name in ("libcuda.so.1", "libcudart.so.12", "libcudart.so.13"):
        versioned = ["-Wl,--default-symver"] * ("cudart" in name)
        source = HERE / "idle_cuda.c"
        run(*shared, folder / "stand_in" / name, f"-Wl,-soname,{name}", *versioned, source)


def _tensors(stand_in: bool) -> tuple[Any, Any]:
    import torch

    x, y = (torch.ones(256, device="cpu" if stand_in else "cuda") for _ in range(2))
    return x, y


def _move_tensors_to_the_stand_in() -> None:
    """It imports a part of gpubuild."""
    import torch

    sys.path.append(str(STAND_IN))
    __import__("torch_on_device").TorchOnDevice("cuda")
    ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
    vars(torch.cuda).update(  # Triton asks these.
        is_available=lambda: True, current_device=int, get_device_capability=lambda _: (9, 0)
    )
    vars(torch._C).update(_cuda_getCurrentRawStream=int)


def _cupy_arrays(stand_in: bool) -> list[Any]:
    if stand_in:
        wrap = __import__("device_arrays").DeviceArray
        return [wrap(__import__("numpy").ones(256, "f4"), "cuda") for _ in range(2)]
    import cupy

    return [cupy.ones(256, "f4") for _ in range(2)]


def first_launch(folder: Path, stand_in: bool, launcher: str) -> float:
    """For a fresh process. It has PyTorch and a context, and the launcher's package is imported."""
    x, y = _tensors(stand_in)
    if launcher != "gpubuild":
        return seconds(functools.partial(peers.PEERS[launcher](x, y), 1))
    sys.path.append(str(folder))
    kernels = __import__("kernels")
    start = time.perf_counter()
    if stand_in:
        _move_tensors_to_the_stand_in()
    kernels.saxpy(2.0, x, y, grid=1, block=256)
    return time.perf_counter() - start


def _launching(saxpy: Any, x: Any, y: Any) -> peers.Loop:
    def loop(count: int) -> None:
        for _ in range(count):
            saxpy(2.0, x, y, grid=1, block=256)

    return loop


def _loops(folder: Path, stand_in: bool, with_peers: bool) -> dict[str, peers.Loop]:
    import gpubuild

    x, y = _tensors(stand_in)
    if stand_in:
        _move_tensors_to_the_stand_in()
    saxpy: Any = gpubuild.load(folder / "kernels").saxpy
    saxpy(2.0, x, y, grid=1, block=256)
    direct = next(iter(saxpy._binary._kernels.values())).function.direct()
    packed = struct.pack(
        "f" + "QQqqq" * 2, 2, *(n for t in (x, y) for n in (*[t.data_ptr()] * 2, 0, 256, 1))
    )
    repeat = ctypes.CDLL(str(folder / "from_c.so")).repeat
    repeat.argtypes = [ctypes.c_void_p] * 2 + [ctypes.c_char_p] + [ctypes.c_size_t] * 2

    loops: dict[str, peers.Loop] = {
        "cuLaunchKernel from C": functools.partial(
            repeat, direct.launch, direct.function, packed, len(packed)
        ),
        "gpubuild": _launching(saxpy, x, y),
        "gpubuild with no extension": _launching(saxpy._call_in_python, x, y),
        "cuda-python, unchecked": peers.cuda_python(direct.function, x, y),
    }
    with contextlib.suppress(ImportError):
        loops["gpubuild on CuPy's arrays"] = _launching(saxpy, *_cupy_arrays(stand_in))
    for name, make in peers.PEERS.items() if with_peers else ():
        try:
            loop = make(x, y)
            loop(1)
            loops[name] = loop
        except Exception as error:  # Each peer fails in its own way where it is not installed.
            print(f"{name} is not measured: {error!r}", file=sys.stderr)
    return loops


def measure(folder: Path, stand_in: bool, with_peers: bool, picture: Path | None) -> None:
    import torch

    loops = _loops(folder, stand_in, with_peers)
    wait = (lambda: None) if stand_in else torch.cuda.synchronize

    def microseconds(loop: peers.Loop) -> float:
        wait()
        return seconds(functools.partial(loop, CALLS)) / CALLS * 1e6

    costs = medians(
        {name: functools.partial(microseconds, loop) for name, loop in loops.items()}, ROUNDS
    )
    base = "cuda-python, unchecked" if stand_in else "cuLaunchKernel from C"
    rows = [(name, f"{cost:.2f}", f"{cost / costs[base]:.2f}") for name, cost in costs.items()]
    print_table(["a launch", "microseconds", f"times {base}"], rows)
    if picture:
        del costs["gpubuild with no extension"]  # Beside it the others would be slivers.
        plot(costs, picture, "microseconds for a launch")

    def first(launcher: str) -> float:
        flags = ["--first-launch", launcher, *["--stand-in"] * stand_in]
        return float(run(sys.executable, __file__, "run", folder, *flags))

    rivals = [name for name in ("gpubuild", peers.CUPY) if name in loops]
    firsts = medians({name: functools.partial(first, name) for name in rivals}, 5)
    print_table(["the first launch", "ms"], [(n, f"{s * 1e3:.1f}") for n, s in firsts.items()])

    def import_time(module: str) -> float:
        return float(run(sys.executable, "-c", _TIME_AN_IMPORT.format(module), cwd=folder))

    imports = medians({m: functools.partial(import_time, m) for m in ("numpy", "kernels")}, 11)
    rows = [(name, f"{s * 1e3:.1f}", f"{s / imports['numpy']:.3f}") for name, s in imports.items()]
    print_table(["an import", "ms", "times NumPy's"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("action", choices=("build", "run"))
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--stand-in", action="store_true")
    parser.add_argument("--no-peers", action="store_true", help="some take a minute to compile")
    parser.add_argument("--plot", type=Path, help="it needs Matplotlib")
    parser.add_argument("--first-launch", help=argparse.SUPPRESS)
    options = parser.parse_args()
    idle = str(options.folder / "stand_in")
    if options.action == "build":
        build(options.folder)
    elif options.stand_in and os.environ.get("LD_LIBRARY_PATH") != idle:  # It is read once.
        machine = {"LD_LIBRARY_PATH": idle, "TVM_FFI_CUDA_ARCH_LIST": "9.0"}
        os.execve(sys.executable, [sys.executable, *sys.argv], {**os.environ, **machine})
    elif options.first_launch:
        print(first_launch(options.folder, options.stand_in, options.first_launch))
    else:
        measure(options.folder, options.stand_in, not options.no_peers, options.plot)
