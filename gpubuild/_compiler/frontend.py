"""The front end: from a source's text to its gpu.modules and their signatures."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from mlir import ir

from gpubuild._compiler import ir as helpers
from gpubuild._compiler.results import ParsedBinary, ParsedSource
from gpubuild._compiler.signatures import read_kernel
from gpubuild._errors import BuildError, Location
from gpubuild._model import DESCRIPTOR_LAYOUT, Dim3, Entry

_PLAIN_SYMBOL = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_HOST_FUNCTIONS = "host functions are not supported"


def parse(text: str) -> ParsedSource:
    with helpers.session():
        root = ir.Module.parse(text)
        lines = text.encode().split(b"\n")
        result = ParsedSource([], [])
        for name, module in _gpu_modules(root.operation):
            if helpers.kernels(module):
                result.binaries.append(_binary(name, module, lines))
            else:
                warning = f"gpu.module @{name} has no kernel, and is left out"
                result.warnings.append((helpers.place_of(module), warning))
        if not result.binaries:
            raise _no_kernel(root.operation)
        result.warnings.extend(_left_out(root.operation))
        return result


def _gpu_modules(parent: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for op in helpers.children(parent):
        if op.name == "gpu.module":
            yield prefix + helpers.symbol(op), op
        elif op.name == "builtin.module":
            scope = f"{helpers.symbol(op)}::" if "sym_name" in op.attributes else ""
            yield from _gpu_modules(op, prefix + scope)


def _no_kernel(root: Any) -> BuildError:
    hints = {
        "gpu.func": "mark this function `kernel`, after its arguments",
        "gpu.launch": f"{_HOST_FUNCTIONS}; outline this launch into a gpu.module",
        "gpu.binary": "a gpu.binary cannot be a source; give the gpu.module that it came from",
    }
    for name, hint in hints.items():
        for op in helpers.walk(root, name):
            return helpers.error_at(op, f"this source has no kernel: {hint}")
    message = "this source has no kernel: expected a gpu.module with a `gpu.func ... kernel`"
    return BuildError(message, next(map(helpers.place_of, helpers.children(root)), None))


def _left_out(root: Any) -> Iterator[tuple[Location, str]]:
    for function in helpers.walk(root, "func.func"):
        if helpers.walk(function, "gpu.launch", "gpu.launch_func"):
            warning = f"@{helpers.symbol(function)} is left out: {_HOST_FUNCTIONS}"
            yield helpers.place_of(function), warning
    for binary in helpers.walk(root, "gpu.binary"):
        yield helpers.place_of(binary), "this gpu.binary is left out: it cannot be a source"


def _binary(name: str, module: Any, lines: list[bytes]) -> ParsedBinary:
    functions = helpers.kernels(module)
    kernels = tuple(read_kernel(function, lines) for function in functions)
    targets = tuple(map(str, helpers.attribute(module, "targets") or ()))
    handler = helpers.attribute(module, "offloadingHandler")

    # A copy in a module of its own, since host code still refers to the original's symbols.
    alone = ir.Module.create()
    copy = module.clone(ir.InsertionPoint(alone.body)).operation
    for key in ("targets", "offloadingHandler"):
        if key in copy.attributes:
            del copy.attributes[key]
    entries = tuple(_entry(function, copy) for function in helpers.kernels(copy))
    location = helpers.place_of(module)
    bytecode = helpers.to_bytecode(alone.operation)
    return ParsedBinary(
        name, location, bytecode, kernels, entries, targets, str(handler) if handler else None
    )


def _entry(function: Any, module: Any) -> Entry:
    name = symbol = helpers.symbol(function)
    if not _PLAIN_SYMBOL.fullmatch(name):  # Assemblers take fewer characters than MLIR.
        taken = {
            helpers.symbol(op) for op in helpers.children(module) if "sym_name" in op.attributes
        }
        symbol = "kernel_" + re.sub(r"\W", "_", name, flags=re.ASCII)
        while symbol in taken:
            symbol += "_"
        function.attributes["sym_name"] = ir.StringAttr.get(symbol)
    sizes = {kind: _known_size(function, kind) for kind in ("grid", "block", "cluster")}
    return Entry(name, symbol, DESCRIPTOR_LAYOUT, sizes["grid"], sizes["block"], sizes["cluster"])


def _known_size(function: Any, kind: str) -> Dim3 | None:
    key = f"known_{kind}_size"
    size = helpers.attribute(function, key) or helpers.attribute(function, f"gpu.{key}")
    if size is None:
        return None
    x, y, z = size
    if min(x, y, z) < 1:
        raise helpers.error_at(function, f"{key} must be at least 1 in each dimension")
    function.attributes[key] = size
    return (x, y, z)
