"""Finding plugins. An entry point is named after what it registers, and loads only when needed."""

from __future__ import annotations

import functools
import threading
from importlib import metadata
from typing import Any

import pluggy

from gpubuild._errors import PluginError, SettingError, unknown
from gpubuild.plugin import Handler, TargetPlugin, _hooks

_lock = threading.RLock()
_loaded: dict[str, TargetPlugin | Handler] = {}


@functools.cache
def _entry_points() -> dict[str, list[metadata.EntryPoint]]:
    found: dict[str, list[metadata.EntryPoint]] = {}
    for entry_point in metadata.entry_points(group=_hooks.PROJECT):
        found.setdefault(entry_point.name, []).append(entry_point)
    return dict(sorted(found.items()))


def names() -> list[str]:
    return list(_entry_points())


def load(name: str) -> TargetPlugin | Handler:
    with _lock:
        if name not in _loaded:
            _loaded[name] = _register(name)
        return _loaded[name]


def _register(name: str) -> TargetPlugin | Handler:
    entry_points = _entry_points().get(name)
    if not entry_points:
        raise PluginError(f"no plugin named {name!r} is installed")
    if len(entry_points) > 1:
        owners = " and ".join(sorted(entry_point.value for entry_point in entry_points))
        raise PluginError(f"the plugin name {name!r} is claimed by {owners}; uninstall one")
    manager = pluggy.PluginManager(_hooks.PROJECT)
    manager.add_hookspecs(_hooks)
    try:
        manager.register(entry_points[0].load())
        hook = manager.hook
        classes = [*hook.gpubuild_register_target(), *hook.gpubuild_register_handler()]
        plugins: list[TargetPlugin | Handler] = [cls() for cls in classes if cls.name == name]
    except Exception as error:  # Outside code can fail in any way.
        raise PluginError(
            f"the plugin {name!r} ({entry_points[0].value}) failed to load: {error!r}"
        ) from error
    if len(plugins) != 1:
        raise PluginError(f"{entry_points[0].value} must register one class named {name!r}")
    return plugins[0]


def _working(kind: Any) -> list[Any]:
    plugins = []
    for name in names():
        try:
            plugins.append(load(name))
        except PluginError:
            continue  # Reported when something asks for it by name.
    return [plugin for plugin in plugins if isinstance(plugin, kind)]


def _named(kind: Any, label: str, name: str) -> Any:
    if name in _entry_points() and isinstance(plugin := load(name), kind):
        return plugin
    raise SettingError(unknown(label, name, [plugin.name for plugin in _working(kind)]))


def targets() -> list[TargetPlugin]:
    return _working(TargetPlugin)


def target(name: str) -> TargetPlugin:
    plugin: TargetPlugin = _named(TargetPlugin, "target", name)
    return plugin


def handler(name: str) -> Handler:
    plugin: Handler = _named(Handler, "handler", name)
    return plugin
