"""Keep the elements of memrefs in another type of the same size in memory."""

from __future__ import annotations

from typing import Any

from mlir import ir

from gpubuild._compiler import ir as helpers
from gpubuild._compiler.rewrites.retype import retype_memrefs


def store_as(module: Any, element: str, carrier: str, *, on_load: str, on_store: str) -> None:
    """`on_load` and `on_store` name the operations that convert from and to the carrier."""
    old, new = ir.Type.parse(element), ir.Type.parse(carrier)

    def carried(memref: Any) -> Any:
        if not isinstance(memref, ir.MemRefType) or memref.element_type != old:
            return memref
        return ir.MemRefType.get(memref.shape, new, memref.layout, memref.memory_space)

    for op in helpers.walk(module, "memref.load", "memref.store"):
        if op.name == "memref.load" and op.result.type == old:
            helpers.produce_as(op, new, on_load)
        elif op.name == "memref.store" and op.operands[0].type == old:
            with ir.InsertionPoint(op), op.location:
                op.operands[0] = helpers.create(on_store, new, [op.operands[0]])
    retype_memrefs(module, carried)
    module.verify()  # Refuses any other kind of access, which still has the old type.
