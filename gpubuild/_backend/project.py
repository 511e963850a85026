"""The project in the current directory, with a front end's config-settings applied."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpubuild._errors import SettingError, unknown
from gpubuild._settings.document import Node, read_toml
from gpubuild._settings.model import Settings
from gpubuild._settings.reader import parse_limit, read_settings

Config = Mapping[str, str | list[str]]

_PREFIX = "gpubuild."
_OVERRIDABLE = ("jobs", "timeout")


@dataclasses.dataclass(frozen=True)
class Project:
    pyproject: Node
    settings: Settings
    config: Config  # Without gpubuild's own keys, which scikit-build-core would refuse.


def read_project(config: Config) -> Project:
    pyproject = read_toml(Path("pyproject.toml"))
    overrides: dict[str, Any] = {}
    for key, value in config.items():
        if key.startswith(_PREFIX):
            known = [_PREFIX + name for name in _OVERRIDABLE]
            if key not in known:
                raise SettingError(unknown("config-setting", key, known))
            name = key.removeprefix(_PREFIX)
            overrides[name] = parse_limit(name, value if isinstance(value, str) else value[-1])
    settings = dataclasses.replace(read_settings(pyproject), **overrides)
    others = {key: value for key, value in config.items() if not key.startswith(_PREFIX)}
    return Project(pyproject, settings, others)
