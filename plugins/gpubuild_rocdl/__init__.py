"""The `rocdl` target: AMD GPUs."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import ClassVar

from gpubuild.plugin import (
    OPTIMIZATION,
    Artifact,
    Device,
    Object,
    SettingError,
    Target,
    TargetPlugin,
    hookimpl,
)
from gpubuild_rocdl import compatibility
from gpubuild_rocdl.chips import CHIPS, DEFAULTS, TargetID, settings_of
from gpubuild_rocdl.driver import HipDriver


class Rocdl(TargetPlugin):
    name = "rocdl"
    summary = "AMD GPUs: code objects; a chip may be followed by :xnack and :sramecc, with + or -"
    suffixes: ClassVar[Mapping[str, str]] = {"binary": ".hsaco", "assembly": ".s", "offload": ".bc"}
    chips = CHIPS
    default_set = tuple(Target("rocdl", chip) for chip in DEFAULTS)
    options = (OPTIMIZATION,)
    attribute_defaults: ClassVar[Mapping[str, int | str]] = {"chip": "gfx900", "O": 2}
    # For its lld and device libraries. LLVM 22 cannot read the bitcode of later releases.
    toolchain = ("iree-base-compiler==3.11.*", "msgpack>=1")
    extra = "gpubuild[rocdl]"
    driver = HipDriver()

    def check(self, target: Target) -> Target:
        processor, *written = target.chip.split(":")
        super().check(dataclasses.replace(target, chip=processor))
        known = [name + sign for name in settings_of(processor) for sign in "+-"]
        for setting in written:
            if setting not in known:
                has = f"it has {', '.join(known)}" if known else "it has none"
                raise SettingError(f"{processor} has no setting {setting!r}; {has}")
        parsed = TargetID.parse(target.chip)
        if len(parsed.settings) != len(written):
            raise SettingError(f"{target.chip} gives a setting twice")
        return dataclasses.replace(target, chip=str(parsed))

    def compile(self, module: bytes, target: Target) -> Artifact:
        from gpubuild_rocdl.target import RocdlCompiler

        return RocdlCompiler(target).run(module)

    def rank(self, obj: Object, device: Device) -> Sequence[int]:
        return compatibility.rank(obj, device)

    def target_for(self, device: Device) -> str | None:
        processor = TargetID.parse(device.chip).processor
        return f"rocdl:{processor}" if processor in CHIPS else None


@hookimpl
def gpubuild_register_target() -> type[TargetPlugin]:
    return Rocdl
