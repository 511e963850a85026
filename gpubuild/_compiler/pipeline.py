"""The path from MLIR through LLVM that the targets share: lower, link, optimize, emit."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from typing import Any, ClassVar

from llvmlite import binding as llvm
from mlir import ir
from mlir.dialects.llvm import translate_module_to_llvmir

from gpubuild._compiler import ir as helpers
from gpubuild._compiler.rewrites.attributions import lower_attributions
from gpubuild._compiler.rewrites.externals import declared_functions, restore_declarations
from gpubuild._compiler.rewrites.negative_strides import drop_no_wrap_flags, takes_negative_strides
from gpubuild._compiler.rewrites.storage import store_as
from gpubuild._errors import BuildError, Location
from gpubuild._model import Target
from gpubuild.plugin import Artifact

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()

# These leave gpu, func, scf, cf, arith, math, memref and one-dimensional vector operations.
_PORTABLE_PASSES = (
    "convert-linalg-to-loops",
    "convert-vector-to-scf{full-unroll=true}",
    "memref-expand",
    "fold-memref-alias-ops",
    "expand-strided-metadata",
    "lower-affine",
    "convert-complex-to-standard",
    "arith-expand",
    "canonicalize",
    "cse",
)


class LLVMCompiler(ABC):
    """One job. A target fills in the stages; `run` calls them in order."""

    triple: ClassVar[str]
    dialects: ClassVar[Collection[str]] = ()  # Those beside `llvm` that `lower` may leave.
    unsupported: ClassVar[Collection[str]] = ()  # Operations that `lower` would get wrong.

    def __init__(self, target: Target) -> None:
        self.target = target
        self.level: int = target.option("O", 3)
        self.kernels: list[str] = []  # Their symbols, known from `lower` on.

    @abstractmethod
    def lower(self, module: Any) -> None:
        """Convert a gpu.module to the llvm dialect, in place."""

    def processor(self) -> tuple[str, str]:
        """LLVM's CPU name and feature string."""
        return self.target.chip, ""

    def libraries(self, undefined: Collection[str]) -> Iterable[bytes | str]:
        """Bitcode, or textual IR, to link with. What the kernels do not reach is dropped."""
        return ()

    def provided_by_driver(self, symbol: str) -> bool:
        return False

    def optimize(self, module: Any, builder: Any) -> None:
        builder.getModulePassManager().run(module, builder)

    @abstractmethod
    def emit(self, module: Any, machine: Any) -> Artifact:
        """Produce the target's format, unless that is `offload`, from the optimized module."""

    def run(self, bytecode: bytes) -> Artifact:
        text, places = self._llvm_ir(bytecode)
        cpu, features = self.processor()
        machine = llvm.Target.from_triple(self.triple).create_target_machine(
            cpu=cpu, features=features, opt=self.level, reloc="pic", codemodel="default"
        )
        # A context of its own, or type names would depend on the worker's earlier jobs.
        context = llvm.create_context()
        try:
            # The layout comes first, since parsing derives default alignments from it.
            header = f'target datalayout = "{machine.target_data}"\n'
            module = self._prepare(llvm.parse_assembly(header + text, context), machine)
            module.verify()
        except RuntimeError as error:
            raise BuildError(f"LLVM rejects the lowered code:\n{error}") from None
        self._link(module, machine, context)
        self.optimize(module, self._pass_builder(machine))
        for name in _undefined(module):
            if not self.provided_by_driver(name):
                raise BuildError(f"undefined symbol {name!r}", places.get(name))
        if self.target.format == "offload":
            return Artifact(module.as_bitcode())
        return self.emit(module, machine)

    def _llvm_ir(self, bytecode: bytes) -> tuple[str, dict[str, Location | None]]:
        """The module as LLVM IR, and where each symbol is first used."""
        with helpers.session():
            root = ir.Module.parse(bytecode)
            (module,) = helpers.children(root.operation)
            self.kernels = [helpers.symbol(kernel) for kernel in helpers.kernels(module)]
            signed = takes_negative_strides(module)
            for op in helpers.walk(module):
                if op.name in self.unsupported:
                    raise self._unsupported(op)
            lower_attributions(module)
            helpers.run_passes(module, *_PORTABLE_PASSES)
            # Array libraries keep a bool in a byte, and MLIR aborts on a narrower load.
            store_as(module, "i1", "i8", on_load="arith.trunci", on_store="arith.extui")
            declared = declared_functions(module)
            self.lower(module)
            restore_declarations(module, declared)
            module.verify()
            helpers.run_passes(module, "reconcile-unrealized-casts", "canonicalize", "cse")
            self._refuse_leftovers(module)
            if signed:
                drop_no_wrap_flags(module)
            places = {}
            for op in reversed(helpers.walk(module, "llvm.call", "llvm.mlir.addressof")):
                if used := helpers.attribute(op, "callee") or helpers.attribute(op, "global_name"):
                    places[used.value] = helpers.location_of(op.location)
            return translate_module_to_llvmir(module), places

    def _refuse_leftovers(self, module: Any) -> None:
        allowed = ("llvm", *self.dialects)
        left = [op for op in helpers.walk(module) if op.name.partition(".")[0] not in allowed]
        # The casts only surround the operation that is really to blame.
        for op in sorted(left, key=lambda op: op.name == "builtin.unrealized_conversion_cast"):
            raise self._unsupported(op)

    def _unsupported(self, op: Any) -> BuildError:
        return helpers.error_at(op, f"'{op.name}' is not supported on {self.target.name}")

    def _prepare(self, module: Any, machine: Any) -> Any:
        module.triple, module.data_layout = self.triple, str(machine.target_data)
        return module

    def _link(self, module: Any, machine: Any, context: Any) -> None:
        for library in self.libraries(_undefined(module)):
            parse = llvm.parse_assembly if isinstance(library, str) else llvm.parse_bitcode
            module.link_in(self._prepare(parse(library, context), machine))
        for value in (*module.functions, *module.global_variables):
            exported = value.name in self.kernels or value.name.startswith("llvm.")
            if not value.is_declaration and not exported:
                value.visibility, value.linkage = "default", "internal"
        passes = llvm.create_new_module_pass_manager()
        passes.add_global_dead_code_eliminate_pass()
        passes.run(module, self._pass_builder(machine))

    def _pass_builder(self, machine: Any) -> Any:
        options = llvm.create_pipeline_tuning_options(speed_level=self.level)
        return llvm.create_pass_builder(machine, options)


def _undefined(module: Any) -> list[str]:
    values = (*module.functions, *module.global_variables)
    return [v.name for v in values if v.is_declaration and not v.name.startswith("llvm.")]
