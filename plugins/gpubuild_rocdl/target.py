"""Compiling for AMD: upstream's ROCDL lowering, ocml and ockl, LLVM's AMDGPU back end, lld."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from llvmlite import ir as llvm_ir
from mlir import ir

from gpubuild.plugin import Artifact, Target
from gpubuild.plugin.compiler import (
    LLVMCompiler,
    Shuffle,
    in_memory_space,
    kernels,
    produce_as,
    refuse_shuffles,
    run_passes,
    run_tool,
    toolchain_file,
    walk,
)
from gpubuild_rocdl.chips import GENERIC, TargetID, concrete, version
from gpubuild_rocdl.hsaco import read_resources

_PACKAGE = "iree-base-compiler"
_FOLDER = "iree/compiler/_mlir_libs"
_CONSTANT_MEMORY = 4


class RocdlCompiler(LLVMCompiler):
    triple = "amdgcn-amd-amdhsa"
    dialects = ("rocdl",)
    # Upstream builds the reduction from shuffles that are refused here, and the assert for a host.
    unsupported = ("gpu.all_reduce", "cf.assert")

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._id = TargetID.parse(target.chip)
        self._version = version(self._id.processor)
        self._wave_size = 64 if self._version[0] < 10 else 32
        # Generic processors need code object 6. The others get 5, which older ROCm loads too.
        self._abi = 600 if self._id.processor in GENERIC else 500

    def lower(self, module: Any) -> None:
        refuse_shuffles(module, self._shuffle_objection)
        _make_allocas_private(module)
        chipset = f"chipset={concrete(self._id.processor)}"
        run_passes(module, "convert-vector-to-llvm", "convert-scf-to-cf")
        # First, or math becomes intrinsics that LLVM cannot select.
        run_passes(module.parent, f"convert-math-to-rocdl{{{chipset}}}")
        run_passes(module, f"convert-gpu-to-rocdl{{{chipset} runtime=HIP}}")
        for kernel in kernels(module):
            if not any("work_group_size" in name for name in dict(kernel.attributes)):
                # MLIR's default of 256 would refuse blocks that the other vendors take.
                kernel.attributes["rocdl.flat_work_group_size"] = ir.StringAttr.get("1,1024")

    def _shuffle_objection(self, shuffle: Shuffle) -> str | None:
        if shuffle.width not in [2**n for n in range(self._wave_size.bit_length())]:
            return f"its width must be a constant power of two, up to {self._wave_size}"
        if shuffle.mode == "up" and shuffle.uses_valid:
            return "the `valid` result of mode `up` cannot be used"
        return None

    def processor(self) -> tuple[str, str]:
        features = [sign + name for name, sign in self._id.settings.items()]
        return self._id.processor, ",".join(features)

    def libraries(self, undefined: Collection[str]) -> Iterator[bytes | str]:
        for name in ("ocml", "ockl"):
            if any(symbol.startswith(f"__{name}_") for symbol in undefined):
                path = toolchain_file(_PACKAGE, f"{_FOLDER}/iree_platform_libs/rocm/{name}.bc")
                yield path.read_bytes()
        yield self._controls()

    def _controls(self) -> str:
        """The constants that the device libraries read, and the code object version."""
        major, minor, stepping = self._version
        byte, word = llvm_ir.IntType(8), llvm_ir.IntType(32)
        values = {
            "ABI_version": word(self._abi),
            "ISA_version": word(major * 1000 + minor * 100 + stepping),
            "wavefrontsize64": byte(int(self._wave_size == 64)),
            "wavefrontsize_log2": word(self._wave_size.bit_length() - 1),
            "correctly_rounded_sqrt32": byte(1),
            "daz_opt": byte(0),
            "finite_only_opt": byte(0),
            "unsafe_math_opt": byte(0),
        }
        module = llvm_ir.Module()
        for name, value in values.items():
            control = llvm_ir.GlobalVariable(module, value.type, f"__oclc_{name}", _CONSTANT_MEMORY)
            control.initializer, control.global_constant = value, True
        flag = [word(1), "amdhsa_code_object_version", word(self._abi)]
        module.add_named_metadata("llvm.module.flags", flag)
        return str(module)

    def emit(self, module: Any, machine: Any) -> Artifact:
        if self.target.format == "assembly":
            return Artifact(machine.emit_assembly(module).encode())
        lld = toolchain_file(_PACKAGE, f"{_FOLDER}/iree-lld")
        arguments = ["-flavor", "gnu", "-shared", "--no-undefined", "--threads=1"]
        hsaco = run_tool(lld, arguments, "module.o", machine.emit_object(module))
        return Artifact(hsaco, {"code_object": self._abi // 100}, read_resources(hsaco))


def _make_allocas_private(module: Any) -> None:
    """AMD's stack is in its own address space; a cast gives the source's type back."""
    private = ir.Attribute.parse("#gpu.address_space<private>")
    for alloca in walk(module, "memref.alloca"):
        if alloca.result.type.memory_space is None:
            on_stack = in_memory_space(alloca.result.type, private)
            produce_as(alloca, on_stack, "memref.memory_space_cast")
