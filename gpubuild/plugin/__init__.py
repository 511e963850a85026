"""The API for target plugins and handlers. It is light: the runtime imports it too.

What a target needs only while compiling is in `gpubuild.plugin.compiler`.
"""

from gpubuild._errors import BuildError, DeviceError, SettingError, unknown
from gpubuild._model import Object, Target
from gpubuild.plugin._driver import (
    Context,
    Device,
    Driver,
    Function,
    Geometry,
    Slot,
    argument_buffer,
)
from gpubuild.plugin._handler import Handler
from gpubuild.plugin._hooks import hookimpl
from gpubuild.plugin._target import OPTIMIZATION, Artifact, Option, TargetPlugin, Unfit

__all__ = [
    "OPTIMIZATION",
    "Artifact",
    "BuildError",
    "Context",
    "Device",
    "DeviceError",
    "Driver",
    "Function",
    "Geometry",
    "Handler",
    "Object",
    "Option",
    "SettingError",
    "Slot",
    "Target",
    "TargetPlugin",
    "Unfit",
    "argument_buffer",
    "hookimpl",
    "unknown",
]
