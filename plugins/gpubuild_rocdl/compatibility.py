"""Which code objects run on which device and runtime."""

from __future__ import annotations

from gpubuild.plugin import Device, Object, Unfit
from gpubuild_rocdl.chips import GENERIC, TargetID

_FIRST_ROCM_WITH_GENERIC = (6, 4)


def rank(obj: Object, device: Device) -> tuple[int, ...]:
    """The device's own processor beats a generic one, then more settings beat fewer."""
    built, present = TargetID.parse(obj.chip), TargetID.parse(device.chip)
    exact = built.processor == present.processor
    if not exact:
        if present.processor not in GENERIC.get(built.processor, ()):
            raise Unfit("it is for another chip")
        if device.driver_version < _FIRST_ROCM_WITH_GENERIC:
            found = ".".join(map(str, device.driver_version))
            raise Unfit(f"generic targets need ROCm 6.4, and this is {found}")
    for name, sign in built.settings.items():
        if present.settings.get(name) != sign:
            raise Unfit(f"it needs {name}{sign}")
    return (exact, len(built.settings))
