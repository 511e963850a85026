"""The `spirv` target: OpenCL devices, such as Intel's GPUs and any x86-64 CPU."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from gpubuild.plugin import Artifact, Device, Object, SettingError, Target, TargetPlugin, hookimpl
from gpubuild_spirv import compatibility
from gpubuild_spirv.driver import OpenCLDriver


class Spirv(TargetPlugin):
    name = "spirv"
    summary = "OpenCL devices: SPIR-V, which the driver finishes"
    suffixes: ClassVar[Mapping[str, str]] = {"binary": ".spv", "offload": ".bc"}
    default_set = (Target("spirv"),)
    driver = OpenCLDriver()

    def check(self, target: Target) -> Target:
        if target.chip:
            raise SettingError('spirv has no chips; write just "spirv"')
        return target

    def compile(self, module: bytes, target: Target) -> Artifact:
        from gpubuild_spirv.target import SpirvCompiler

        return SpirvCompiler(target).run(module)

    def rank(self, obj: Object, device: Device) -> Sequence[int]:
        return compatibility.rank(obj, device)

    def target_for(self, device: Device) -> str | None:
        return "spirv" if compatibility.takes_spirv(device) else None


@hookimpl
def gpubuild_register_target() -> type[TargetPlugin]:
    return Spirv
