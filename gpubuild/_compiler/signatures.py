"""Reading a kernel's signature from its gpu.func."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from mlir import ir

from gpubuild._compiler import ir as helpers
from gpubuild._compiler.effects import may_write
from gpubuild._compiler.results import THIS_SOURCE
from gpubuild._elements import ELEMENTS
from gpubuild._model import Argument, Kernel

_SSA_NAME = re.compile(rb"%([\w$.-]+)")
_GLOBAL_MEMORY = ("None", "1 : i64", "1 : i32", "#gpu.address_space<global>")
_VECTOR_LANES = (1, 2, 4, 8, 16)  # Other lengths are padded in memory, unlike an array's axis.


def read_kernel(function: Any, lines: Sequence[bytes]) -> Kernel:
    if function.name != "gpu.func":
        raise helpers.error_at(function, f"a kernel must be a gpu.func, not a {function.name}")
    arguments = [_argument(value, _name(value, lines)) for value in helpers.arguments(function)]
    return Kernel(helpers.symbol(function), tuple(arguments))


def _name(value: Any, lines: Sequence[bytes]) -> str:
    """Parsing loses SSA names, but an argument's location points at its `%name`."""
    location = value.location
    if location.is_a_name():
        return str(location.name_str)
    if location.is_a_file() and location.filename == THIS_SOURCE:
        for line in lines[location.start_line - 1 : location.start_line]:
            if match := _SSA_NAME.match(line, location.start_col - 1):
                return match[1].decode()
    return f"arg{value.arg_number}"


def _element_name(element: Any) -> str:
    return f"i{element.width}" if isinstance(element, ir.IntegerType) else str(element)


def _argument(value: Any, name: str) -> Argument:
    if isinstance(value.type, ir.MemRefType):
        return _memref(value, name)
    scalar = _element_name(value.type)
    if scalar not in ELEMENTS or not ELEMENTS[scalar].python:
        supported = ", ".join(key for key, element in ELEMENTS.items() if element.python)
        raise _unsupported(value, name, f"a kernel takes ranked memrefs, and {supported}")
    return Argument(name, "scalar", scalar)


def _memref(value: Any, name: str) -> Argument:
    memref = value.type
    element, lanes = memref.element_type, None
    if isinstance(element, ir.VectorType):
        packed = str(element.element_type) == "i1"
        if element.rank != 1 or element.scalable or packed or element.shape[0] not in _VECTOR_LANES:
            raise _unsupported(value, name, "a vector element has 1, 2, 4, 8 or 16 numbers")
        element, lanes = element.element_type, element.shape[0]
    if _element_name(element) not in ELEMENTS:
        raise _unsupported(value, name, f"the element types are {', '.join(ELEMENTS)}")
    if str(memref.memory_space) not in _GLOBAL_MEMORY:
        raise _unsupported(value, name, "the host can pass only global memory")

    strides, offset = None, 0
    if not helpers.is_dense(memref):
        try:
            strides, offset = memref.get_strides_and_offset()
        except RuntimeError:
            raise _unsupported(value, name, "its layout must be a strided one") from None
    return Argument(
        name,
        "memref",
        _element_name(element),
        lanes,
        shape=tuple(map(_static, memref.shape)),
        strides=None if strides is None else tuple(map(_static, strides)),
        offset=_static(offset),
        written=may_write(value),
    )


def _static(extent: int) -> int | None:
    return None if extent == ir.ShapedType.get_dynamic_size() else extent


def _unsupported(value: Any, name: str, reason: str) -> Exception:
    return helpers.error_at(value, f"argument {name!r} cannot be a {value.type}: {reason}")
