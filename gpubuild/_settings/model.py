"""The settings. A field's name is its key in TOML; docs/settings.md describes each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from gpubuild._errors import Origin


@dataclass(frozen=True)
class Text:
    """A string, and where the user wrote it."""

    value: str
    origin: Origin | None = None


@dataclass(frozen=True)
class TargetEntry:
    """A target as it was written, before any plugin has seen it."""

    target: Text
    format: Text | None = None
    options: Mapping[str, object] = field(default_factory=dict)
    option_origins: Mapping[str, Origin] = field(default_factory=dict)


DEFAULT_TARGETS = tuple(TargetEntry(Text(name)) for name in ("nvvm", "rocdl", "spirv"))
DEFAULT_HANDLER = Text("best_match")
DEFAULT_TIMEOUT = 300.0


@dataclass(frozen=True)
class ModuleSettings:
    sources: tuple[Text, ...]
    targets: tuple[TargetEntry, ...] = ()
    handler: Text | None = None


@dataclass(frozen=True)
class Settings:
    modules: Mapping[str, ModuleSettings]
    targets: tuple[TargetEntry, ...] = DEFAULT_TARGETS
    handler: Text = DEFAULT_HANDLER
    jobs: int | None = None
    timeout: float = DEFAULT_TIMEOUT
