"""Compiling for NVIDIA: upstream's NVVM lowering, libdevice, LLVM's NVPTX back end, ptxas."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any

from llvmlite import binding as llvm

from gpubuild.plugin import Artifact, BuildError
from gpubuild.plugin.compiler import (
    LLVMCompiler,
    Shuffle,
    refuse_shuffles,
    run_passes,
    run_tool,
    toolchain_file,
)
from gpubuild_nvvm.chips import ASSEMBLED, PTX_VERSIONS
from gpubuild_nvvm.cubin import read_resources

_PACKAGE = "nvidia-cuda-nvcc-cu12"
_CUDA_MAJOR = 12
_SYSTEM_CALLS = ("vprintf", "__assertfail", "malloc", "free")

# Without it, libdevice's sqrtf is the approximate instruction. nvcc's default is the exact one.
llvm.set_option("gpubuild", "--nvvm-reflect-add=__CUDA_PREC_SQRT=1")


def _shuffle_objection(shuffle: Shuffle) -> str | None:
    if shuffle.width is not None and shuffle.width > 32:
        return "NVIDIA's subgroups have 32 lanes"
    if shuffle.mode == "up" and shuffle.width != 32:
        return "mode `up` needs a constant width of 32"
    return None


class NvvmCompiler(LLVMCompiler):
    triple = "nvptx64-nvidia-cuda"
    dialects = ("nvvm",)

    def lower(self, module: Any) -> None:
        refuse_shuffles(module, _shuffle_objection)
        run_passes(
            module,
            "convert-vector-to-llvm",
            "convert-scf-to-cf",
            "convert-gpu-to-nvvm",
            "convert-math-to-llvm",  # The few operations that are not mapped to libdevice.
            "convert-nvvm-to-llvm",
        )

    def processor(self) -> tuple[str, str]:
        # No driver sees the PTX of a cubin, so there the newest version costs nothing.
        newest = f"+ptx{PTX_VERSIONS[-1]}" if self.target.format == "binary" else ""
        return self.target.chip, self.target.option("features") or newest

    def libraries(self, undefined: Collection[str]) -> Iterator[bytes]:
        if any(name.startswith("__nv_") for name in undefined):
            path = toolchain_file(_PACKAGE, "nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc")
            yield path.read_bytes()

    def provided_by_driver(self, symbol: str) -> bool:
        return symbol in _SYSTEM_CALLS or symbol == "__nvvm_reflect"  # Code generation folds it.

    def emit(self, module: Any, machine: Any) -> Artifact:
        ptx: str = machine.emit_assembly(module)
        if self.target.format == "binary":
            cubin = self._assemble(ptx)
            return Artifact(cubin, {"cuda": _CUDA_MAJOR}, read_resources(cubin))
        if self.target.chip in ASSEMBLED:
            self._assemble(ptx)  # PTX that a driver would reject must fail here instead.
        version = re.search(r"^\.version (\d+)\.(\d+)", ptx, re.MULTILINE)
        if not version:
            raise BuildError("LLVM wrote PTX with no version")
        return Artifact(ptx.encode(), {"ptx": [int(version[1]), int(version[2])]})

    def _assemble(self, ptx: str) -> bytes:
        ptxas = toolchain_file(_PACKAGE, "nvidia/cuda_nvcc/bin/ptxas")
        arguments = ["-arch", self.target.chip, f"-O{self.level}"]
        return run_tool(ptxas, arguments, "module.ptx", ptx.encode())
