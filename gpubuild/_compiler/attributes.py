"""Reading MLIR's own spelling of targets and handlers."""

from __future__ import annotations

from typing import Any

from mlir import ir

from gpubuild._compiler.ir import session
from gpubuild._compiler.results import Attribute
from gpubuild._errors import BuildError, SettingError


def describe(text: str) -> Attribute:
    try:
        with session():
            # The bindings have no accessors for these attributes. But between the brackets of the
            # printed form stands another attribute, or the body of a dictionary.
            name, _, inner = str(ir.Attribute.parse(text)).removeprefix("#").partition("<")
            inner = inner.removesuffix(">")
            if name.endswith(".target"):
                fields = ir.Attribute.parse(f"{{{inner}}}")
                return Attribute(name, fields={f.name: _plain(f.attr) for f in fields})
            if name.startswith("gpu.") and inner:
                return Attribute(name, argument=_plain(ir.Attribute.parse(inner)))
            return Attribute(name)
    except BuildError as error:
        raise SettingError(f"cannot read {text}: {error.message}") from None


def _plain(attribute: Any) -> Any:
    return (
        attribute.value if isinstance(attribute, ir.IntegerAttr | ir.StringAttr) else str(attribute)
    )
