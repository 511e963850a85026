"""Small helpers over MLIR's Python API."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterator, Sequence
from typing import Any

from mlir import ir
from mlir.passmanager import PassManager

from gpubuild._compiler.results import THIS_SOURCE
from gpubuild._errors import BuildError, Location


@contextlib.contextmanager
def session() -> Iterator[None]:
    """An MLIR context, in which MLIR's errors become BuildErrors."""
    with ir.Context() as context, ir.Location.unknown():
        context.enable_multithreading(False)  # The parallelism is between jobs.
        try:
            yield
        except ir.MLIRError as error:
            raise _build_error(error) from None


def _build_error(error: Any) -> BuildError:
    if not error.error_diagnostics:
        return BuildError(error.message)
    first = error.error_diagnostics[0]
    lines = [first.message]
    for note in first.notes:
        if not note.message.startswith("see current operation"):
            place = location_of(note.location)
            lines.append(
                f"note: {note.message.strip()}" + (f" (line {place.line})" if place else "")
            )
    return BuildError("\n".join(line[:500] for line in lines), location_of(first.location))


def location_of(location: Any) -> Location | None:
    if location.is_a_file():
        return Location(location.filename, location.start_line, location.start_col)
    if location.is_a_name():
        return location_of(location.child_loc)
    if location.is_a_callsite():
        return location_of(location.callee)
    if location.is_a_fused():
        return next(filter(None, map(location_of, location.locations)), None)
    return None


def place_of(op: Any) -> Location:
    return location_of(op.location) or Location(THIS_SOURCE, 1, 1)


def error_at(subject: Any, message: str) -> BuildError:
    """An error at the source line of an operation or a value."""
    return BuildError(message, location_of(subject.location))


def children(op: Any) -> list[Any]:
    return [child.operation for region in op.regions for block in region for child in block]


def walk(op: Any, *names: str) -> list[Any]:
    """The operations inside `op`, in source order; with `names`, only those."""
    found = []

    def visit(inner: Any) -> Any:
        if not names or inner.name in names:
            found.append(inner)
        return ir.WalkResult.ADVANCE

    for child in children(op):
        child.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found


def body(op: Any) -> Any:
    return op.regions[0].blocks[0]


def symbol(op: Any) -> str:
    return str(op.attributes["sym_name"].value)


def attribute(op: Any, name: str) -> Any:
    return op.attributes[name] if name in op.attributes else None  # noqa: SIM401


def kernels(module: Any) -> list[Any]:
    """The kernel functions of a gpu.module, before or after lowering."""
    return [op for op in children(module) if "gpu.kernel" in op.attributes]


def arguments(function: Any) -> list[Any]:
    """A function's arguments, without its memory attributions."""
    return list(body(function).arguments)[: len(function.attributes["function_type"].value.inputs)]


def is_dense(memref: Any) -> bool:
    """Whether a memref type has the identity layout."""
    plain = ir.MemRefType.get(memref.shape, memref.element_type, None, memref.memory_space)
    return bool(memref == plain)


def in_memory_space(memref: Any, space: Any) -> Any:
    if isinstance(memref, ir.UnrankedMemRefType):
        return ir.UnrankedMemRefType.get(memref.element_type, space)
    return ir.MemRefType.get(memref.shape, memref.element_type, memref.layout, space)


def is_memref(value_type: Any) -> bool:
    return isinstance(value_type, ir.MemRefType | ir.UnrankedMemRefType)


def constant_value(value: Any) -> int | None:
    """The integer that `value` always is, if it comes straight from a constant."""
    constants = ("arith.constant", "llvm.mlir.constant")
    if isinstance(value, ir.OpResult) and value.owner.operation.name in constants:
        return int(value.owner.attributes["value"].value)
    return None


def create(name: str, result: Any, operands: Sequence[Any] = (), **attributes: Any) -> Any:
    """Create an operation with one result at the current insertion point, and return the result."""
    return ir.Operation.create(name, [result], list(operands), attributes).result


def replace(op: Any, value: Any) -> None:
    op.result.replace_all_uses_with(value)
    op.erase()


def produce_as(op: Any, result: Any, cast: str) -> None:
    """Give `op` another result type, and its users the old one through the operation `cast`."""
    declared = op.result.type
    op.result.set_type(result)
    with ir.InsertionPoint.after(op), op.location:
        converted = create(cast, declared, [op.result])
    op.result.replace_all_uses_except(converted, converted.owner.operation)


def run_passes(module: Any, *passes: str, verify: bool = True) -> None:
    """Run upstream passes, written as for mlir-opt, on a gpu.module or on its parent."""
    manager = PassManager.parse(f"{module.name}({','.join(passes)})")
    manager.enable_verifier(verify)
    manager.run(module)


def to_bytecode(op: Any) -> bytes:
    buffer = io.BytesIO()
    op.write_bytecode(buffer)
    return buffer.getvalue()
