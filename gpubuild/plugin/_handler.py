"""The interface of an offloading handler."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from gpubuild._model import Target


class Handler(ABC):
    """Decides which of a binary's objects are embedded."""

    name: ClassVar[str]
    summary: ClassVar[str]

    @abstractmethod
    def select(
        self, choices: Sequence[Sequence[Target]], argument: int | Target | None
    ) -> Sequence[Target]:
        """Return the targets to compile and embed, or raise SettingError.

        `choices` has one item for each target as it was written, so a default set is one item.
        `argument` is what stands between the angle brackets of `#gpu.name<...>`.
        """
