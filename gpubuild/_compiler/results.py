"""What the front end's jobs send back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from gpubuild._errors import Location
from gpubuild._model import Entry, Kernel

THIS_SOURCE = "-"  # MLIR's name for parsed text. Jobs get no paths, so objects hold none.


@dataclass(frozen=True)
class ParsedBinary:
    name: str
    location: Location
    bytecode: bytes
    kernels: tuple[Kernel, ...]
    entries: tuple[Entry, ...]
    targets: tuple[str, ...]
    handler: str | None


@dataclass(frozen=True)
class ParsedSource:
    binaries: list[ParsedBinary]
    warnings: list[tuple[Location, str]]


@dataclass(frozen=True)
class Attribute:
    """`#name<argument>` or `#name<key = value, ...>`."""

    name: str
    argument: int | str | None = None
    fields: Mapping[str, object] = field(default_factory=dict)
