"""Compiling for OpenCL: upstream's llvm-spv lowering, then LLVM's SPIR-V back end."""

from __future__ import annotations

from typing import Any

from llvmlite import binding as llvm
from mlir import ir

from gpubuild.plugin import Artifact, Target
from gpubuild.plugin.compiler import (
    LLVMCompiler,
    constant_value,
    create,
    error_at,
    run_passes,
    store_as,
    symbol,
    walk,
)
from gpubuild_spirv import address_spaces
from gpubuild_spirv.builtins import call_builtins
from gpubuild_spirv.header import read_requirements
from gpubuild_spirv.parameters import legalize_parameters

_BARRIER = "_Z7barrierj"
_LOCAL_AND_GLOBAL_FENCE = 3

llvm.set_option(
    "gpubuild", "--spirv-ext=+SPV_EXT_shader_atomic_float_add,+SPV_EXT_shader_atomic_float_min_max"
)


class SpirvCompiler(LLVMCompiler):
    triple = "spirv64v1.2-unknown-unknown"  # The version of OpenCL 2.2, which most drivers take.
    unsupported = (
        "cf.assert",
        "gpu.all_reduce",
        "gpu.dynamic_shared_memory",
        "gpu.printf",
        "gpu.rotate",
        "gpu.shuffle",
        "gpu.subgroup_reduce",
    )

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._builtins: set[str] = set()

    def lower(self, module: Any) -> None:
        own = {symbol(function) for function in walk(module, "func.func", "llvm.func")}
        legalize_parameters(module)
        # Few drivers have SPIR-V's bfloat16, so it is kept as its bits, and computed in f32.
        store_as(module, "bf16", "i16", on_load="arith.bitcast", on_store="arith.bitcast")
        run_passes(
            module,
            "inline",  # A function cannot take both stack and global memory here.
            "symbol-dce",
            "math-extend-to-supported-types",
            "arith-emulate-unsupported-floats{source-types=bf16 target-type=f32}",
            "arith-expand{include-bf16=true}",
            "canonicalize",
        )
        call_builtins(module)
        address_spaces.before_conversion(module)
        # This pass converts the arguments of blocks, and only the next ones their branches.
        run_passes(module, "convert-gpu-to-llvm-spv{use-64bit-index=true}", verify=False)
        address_spaces.after_conversion(module)
        _fence_global_memory(module)
        self._builtins = {symbol(function) for function in walk(module, "llvm.func")} - own
        passes = ("convert-vector-to-llvm", "convert-scf-to-cf", "convert-to-llvm")
        run_passes(module, *passes, verify=False)
        run_passes(module, "canonicalize")
        _allocate_arrays(module)

    def processor(self) -> tuple[str, str]:
        return "", ""

    def provided_by_driver(self, symbol: str) -> bool:
        return symbol in self._builtins

    def optimize(self, module: Any, builder: Any) -> None:
        # The driver optimizes. LLVM's own pipeline makes types and intrinsics that SPIR-V lacks.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_dead_code_elimination_pass()
        passes.run(module, builder)

    def emit(self, module: Any, machine: Any) -> Artifact:
        spirv = machine.emit_object(module)
        return Artifact(spirv, read_requirements(spirv))


def _fence_global_memory(module: Any) -> None:
    """gpu.barrier orders all memory, but upstream's call fences only the workgroup's own."""
    for call in walk(module, "llvm.call"):
        if "callee" in call.attributes and call.attributes["callee"].value == _BARRIER:
            with ir.InsertionPoint(call), call.location:
                call.operands[0] = _word(_LOCAL_AND_GLOBAL_FENCE)


def _allocate_arrays(module: Any) -> None:
    """Use array types, since the back end takes any count for a variable length."""
    for alloca in walk(module, "llvm.alloca"):
        count = constant_value(alloca.operands[0])
        if count is None:
            raise error_at(alloca, "stack memory of a dynamic size is not supported on spirv")
        array = ir.Type.parse(f"!llvm.array<{count} x {alloca.attributes['elem_type'].value}>")
        alloca.attributes["elem_type"] = ir.TypeAttr.get(array)
        with ir.InsertionPoint(alloca), alloca.location:
            alloca.operands[0] = _word(1)


def _word(value: int) -> Any:
    word = ir.IntegerType.get_signless(32)
    return create("llvm.mlir.constant", word, value=ir.IntegerAttr.get(word, value))
