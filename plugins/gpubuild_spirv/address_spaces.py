"""Give memrefs OpenCL's address spaces.

Upstream's conversion moves every memref of the default space to global memory, the stack
included, and the conversions after it do not know `#gpu.address_space`. Private memory is LLVM's
space 0, which MLIR cannot tell from the default, so it keeps its name until that pass has run.
"""

from __future__ import annotations

from typing import Any

from mlir import ir

from gpubuild.plugin.compiler import VIEWS, in_memory_space, is_memref, map_memory_spaces, walk

_PRIVATE = "#gpu.address_space<private>"


def before_conversion(module: Any) -> None:
    map_memory_spaces(
        module,
        {
            "#gpu.address_space<global>": None,
            "1 : i64": None,
            "#gpu.address_space<workgroup>": "3",
            "5 : i64": _PRIVATE,
        },
    )
    private = ir.Attribute.parse(_PRIVATE)
    pending = [alloca.result for alloca in walk(module, "memref.alloca")]
    while pending:
        value = pending.pop()
        if is_memref(value.type) and value.type.memory_space is None:
            value.set_type(in_memory_space(value.type, private))
            users = [use.owner.operation for use in value.uses if use.operand_number == 0]
            pending += [result for user in users if user.name in VIEWS for result in user.results]


def after_conversion(module: Any) -> None:
    map_memory_spaces(module, {_PRIVATE: None})
