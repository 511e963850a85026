"""The interface of a target plugin."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from gpubuild._errors import SettingError, unknown
from gpubuild._model import Object, OptionValue, Target
from gpubuild.plugin._driver import Device, Driver


@dataclass(frozen=True)
class Option:
    """A target option. `takes` says in words which values pass `accepts`."""

    name: str
    summary: str
    takes: str
    accepts: Callable[[object], bool]


OPTIMIZATION = Option(
    "O",
    "optimization level (default 3)",
    "0, 1, 2 or 3",
    lambda value: type(value) is int and 0 <= value <= 3,
)


@dataclass(frozen=True)
class Artifact:
    """What a compile job returns."""

    data: bytes
    properties: Mapping[str, Any] = field(default_factory=dict)  # JSON that `rank` will get.
    metadata: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # By kernel symbol.


class Unfit(Exception):
    """An object cannot run on a device. The message says why."""


class TargetPlugin(ABC):
    """One vendor's compiler, compatibility rules and driver.

    Launches import this class too, so it must import its compiler only inside `compile`.
    """

    name: ClassVar[str]
    summary: ClassVar[str]
    suffixes: ClassVar[Mapping[str, str]]  # The file suffix of each supported format.
    loadable: ClassVar[Sequence[str]] = ("binary",)  # The formats that the driver takes.
    chips: ClassVar[Sequence[str]] = ()
    default_set: ClassVar[Sequence[Target]]  # What the bare name stands for.
    options: ClassVar[Sequence[Option]] = ()
    attribute_defaults: ClassVar[Mapping[str, OptionValue]] = {}  # What `#name.target` omits.
    toolchain: ClassVar[Sequence[str]] = ()  # Requirements that `compile` needs.
    extra: ClassVar[str | None] = None  # The requirement that installs them all.
    driver: ClassVar[Driver | None] = None  # None for a target that only compiles.

    def check(self, target: Target) -> Target:
        """Return `target` in its canonical spelling, or raise SettingError."""
        if target.chip not in (self.chips or [""]):
            raise SettingError(unknown(f"{self.name} chip", target.chip, self.chips))
        return target

    @abstractmethod
    def compile(self, module: bytes, target: Target) -> Artifact:
        """Compile MLIR bytecode that holds one `gpu.module`. Runs in a worker process."""

    def rank(self, obj: Object, device: Device) -> Sequence[int]:
        """Say how well a loadable object suits a device (higher is better), or raise Unfit."""
        raise Unfit(f"the {self.name} target only compiles")

    def target_for(self, device: Device) -> str | None:
        """The target that an author should add so that `device` has an object."""
        return None
