"""From targets and handlers as they are written to checked ones."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from gpubuild import _registry
from gpubuild._build.pool import Pool
from gpubuild._compiler.results import Attribute
from gpubuild._errors import Origin, SettingError, building, unknown
from gpubuild._model import FORMATS, Target
from gpubuild._settings.model import TargetEntry, Text
from gpubuild.plugin import Handler, TargetPlugin


class Choice(NamedTuple):
    """What one written target stands for."""

    targets: list[Target]
    origin: Origin | None


class Selector(NamedTuple):
    handler: Handler
    argument: int | Target | None
    origin: Origin | None


class Resolver:
    """`default_format` is for the targets that name none of their own."""

    def __init__(self, pool: Pool, default_format: str | None = None) -> None:
        self._pool = pool
        self._default_format = None if default_format is None else Text(default_format)
        self._attributes: dict[str, Attribute] = {}

    def choice(self, entry: TargetEntry) -> Choice:
        text = entry.target.value.strip()
        with building(target=text, origin=entry.target.origin):
            plugin, chip, options = self._spelled(text)
            options.update(entry.options)
            targets = plugin.default_set if chip is None else [Target(plugin.name, chip)]
            changes: dict[str, Any] = {"options": _checked(plugin, options, entry.option_origins)}
            if format := entry.format or self._default_format:
                changes["format"] = _checked_format(plugin, format)
            targets = [plugin.check(dataclasses.replace(target, **changes)) for target in targets]
        return Choice(list(dict.fromkeys(targets)), entry.target.origin)

    def selector(self, written: Text) -> Selector:
        name, argument = written.value.strip(), None
        with building(origin=written.origin):
            if name.startswith("#"):
                attribute = self._attribute(name)
                name, argument = attribute.name.removeprefix("gpu."), attribute.argument
            handler = _registry.handler(name.lower())
            if isinstance(argument, str):
                (target,) = self.choice(TargetEntry(Text(argument))).targets
                return Selector(handler, target, written.origin)
            return Selector(handler, argument, written.origin)

    def _spelled(self, text: str) -> tuple[TargetPlugin, str | None, dict[str, object]]:
        """A target's plugin, its chip (None for the default set) and its options."""
        if not text.startswith("#"):
            name, colon, chip = (part.strip().lower() for part in text.partition(":"))
            return _plugin(name), chip if colon else None, {}
        attribute = self._attribute(text)
        name, _, kind = attribute.name.partition(".")
        if kind != "target":
            raise SettingError(f"#{attribute.name} is not supported; a target is #NAME.target")
        plugin = _plugin(name)
        fields = {**plugin.attribute_defaults, **attribute.fields}
        return plugin, str(fields.pop("chip", "")).lower(), fields

    def _attribute(self, text: str) -> Attribute:
        if text not in self._attributes:
            job = self._pool.submit("gpubuild._compiler.attributes:describe", text)
            self._attributes[text] = job.result()
        return self._attributes[text]


def _plugin(name: str) -> TargetPlugin:
    if name not in _registry.names():
        for plugin in _registry.targets():
            if name in plugin.chips:
                raise SettingError(f"unknown target {name!r}; did you mean '{plugin.name}:{name}'?")
    return _registry.target(name)


def _checked(
    plugin: TargetPlugin, options: Mapping[str, object], origins: Mapping[str, Origin]
) -> tuple[tuple[str, object], ...]:
    known = {option.name: option for option in plugin.options}
    for name, value in options.items():
        if name not in known:
            complaint = unknown(f"{plugin.name} option", str(name), [*known, "format"])
            raise SettingError(complaint, origins.get(name))
        if not known[name].accepts(value):
            complaint = f"the option {name!r} takes {known[name].takes}, not {value!r}"
            raise SettingError(complaint, origins.get(name))
    return tuple(sorted(options.items()))


def _checked_format(plugin: TargetPlugin, written: Text) -> str:
    format = written.value.strip().lower()
    if format not in (*FORMATS, *plugin.suffixes):
        raise SettingError(unknown("format", format, FORMATS), written.origin)
    if format not in plugin.suffixes:
        has = ", ".join(plugin.suffixes)
        raise SettingError(f"{plugin.name} has no {format} format; it has {has}", written.origin)
    return format
