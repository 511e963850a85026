"""The `nvvm` target: NVIDIA GPUs."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from gpubuild.plugin import (
    OPTIMIZATION,
    Artifact,
    Device,
    Object,
    Option,
    SettingError,
    Target,
    TargetPlugin,
    hookimpl,
)
from gpubuild_nvvm import compatibility
from gpubuild_nvvm.chips import ASSEMBLED, DEFAULTS, PTX_ONLY, PTX_VERSIONS
from gpubuild_nvvm.driver import CudaDriver


class Nvvm(TargetPlugin):
    name = "nvvm"
    summary = "NVIDIA GPUs: cubins and PTX"
    suffixes: ClassVar[Mapping[str, str]] = {
        "binary": ".cubin",
        "assembly": ".ptx",
        "offload": ".bc",
    }
    loadable = ("binary", "assembly")
    chips = (*ASSEMBLED, *PTX_ONLY)
    # PTX for the oldest chip runs on every later one, those between the cubins too.
    default_set = (*(Target("nvvm", c) for c in DEFAULTS), Target("nvvm", DEFAULTS[0], "assembly"))
    options = (
        OPTIMIZATION,
        Option(
            "features",
            "the PTX version, for instructions that need a later one than the chip does",
            '"+ptx60" to "+ptx88"',
            lambda value: value in ["", *(f"+ptx{version}" for version in PTX_VERSIONS)],
        ),
    )
    attribute_defaults: ClassVar[Mapping[str, int | str]] = {"chip": "sm_50", "O": 2}
    # CUDA 13 drivers load the cubins of CUDA 12, but not the other way round.
    toolchain = ("nvidia-cuda-nvcc-cu12==12.9.*",)
    extra = "gpubuild[nvvm]"
    driver = CudaDriver()

    def check(self, target: Target) -> Target:
        chip = re.sub(r"^sm-?(?=\d)", "sm_", target.chip)
        # The spellings of nvcc and of PyTorch's lists: compute_90, 9.0.
        if (meant := "sm_" + re.sub(r"^compute_|\.", "", chip)) in self.chips:
            raise SettingError(f"unknown nvvm chip {chip!r}; did you mean {meant!r}?")
        if chip in PTX_ONLY and target.format == "binary":
            raise SettingError(
                f'the ptxas of CUDA 12.9 cannot build for {chip}; use format = "assembly"'
            )
        return super().check(dataclasses.replace(target, chip=chip))

    def compile(self, module: bytes, target: Target) -> Artifact:
        from gpubuild_nvvm.target import NvvmCompiler

        return NvvmCompiler(target).run(module)

    def rank(self, obj: Object, device: Device) -> Sequence[int]:
        return compatibility.rank(obj, device)

    def target_for(self, device: Device) -> str:
        return f"nvvm:{device.chip}" if device.chip in ASSEMBLED else "nvvm"


@hookimpl
def gpubuild_register_target() -> type[TargetPlugin]:
    return Nvvm
