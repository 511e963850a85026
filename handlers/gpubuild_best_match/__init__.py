"""The `best_match` handler."""

from __future__ import annotations

from collections.abc import Sequence

from gpubuild.plugin import Handler, SettingError, Target, hookimpl


class BestMatch(Handler):
    name = "best_match"
    summary = "embeds every object; the best for the device is picked at first use"

    def select(
        self, choices: Sequence[Sequence[Target]], argument: int | Target | None
    ) -> Sequence[Target]:
        if argument is not None:
            raise SettingError("best_match takes no argument; select_object does")
        return [target for choice in choices for target in choice]


@hookimpl
def gpubuild_register_handler() -> type[Handler]:
    return BestMatch
