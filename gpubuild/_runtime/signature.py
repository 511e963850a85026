"""Checking and packing a kernel's arguments."""

from __future__ import annotations

import struct
from collections.abc import Sequence

from gpubuild._elements import ELEMENTS
from gpubuild._errors import ArgumentTypeError, ArgumentValueError, LoadError
from gpubuild._model import Argument, Kernel
from gpubuild._runtime.memrefs import Memref, MemrefParameter
from gpubuild._runtime.scalars import ScalarParameter
from gpubuild.plugin import Slot

Value = Memref | tuple[float, ...]


def _parameter(argument: Argument) -> MemrefParameter | ScalarParameter:
    if element := ELEMENTS.get(argument.type):
        if argument.kind == "memref":
            return MemrefParameter(argument)
        if argument.kind == "scalar" and element.python:
            return ScalarParameter(argument)
    raise LoadError(
        f"argument {argument.name!r} is a {argument.spelling}, which this gpubuild cannot pass; "
        "upgrade gpubuild"
    )


class Signature:
    """A kernel's parameters in the descriptor layout, each at its natural alignment."""

    def __init__(self, kernel: Kernel) -> None:
        self._parameters = [_parameter(argument) for argument in kernel.arguments]
        self.slots: list[Slot] = []
        layout, end = "<", 0
        for code in "".join(parameter.codes for parameter in self._parameters):
            portable_code = "Q" if code == "P" else code
            size = struct.calcsize(f"<{portable_code}")
            padding = -end % size
            self.slots.append(Slot(end + padding, size, is_pointer=code == "P"))
            layout += f"{padding}x{portable_code}"
            end += padding + size
        self._struct = struct.Struct(layout)

    def check(self, arguments: Sequence[object]) -> list[Value]:
        if len(arguments) != len(self._parameters):
            names = ", ".join(parameter.argument.name for parameter in self._parameters)
            count = len(self._parameters)
            raise ArgumentTypeError(
                f"takes {count} argument{'s' * (count != 1)} ({names}), but got {len(arguments)}"
            )
        values = []
        for parameter, argument in zip(self._parameters, arguments, strict=True):
            try:
                values.append(parameter.check(argument))
            except (ArgumentTypeError, ArgumentValueError) as error:
                declared = parameter.argument
                message = f"argument {declared.name!r} ({declared.spelling}) {error}"
                raise type(error)(message) from None
        return values

    def pack(self, values: Sequence[Value], addresses: Sequence[int]) -> bytes:
        """`addresses` has the device address of each memref's first element."""
        remaining = iter(addresses)
        flat: list[float] = []
        for value in values:
            flat += value.descriptor(next(remaining)) if isinstance(value, Memref) else value
        return self._struct.pack(*flat)
