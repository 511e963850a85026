"""The `select_object` handler."""

from __future__ import annotations

from collections.abc import Sequence

from gpubuild.plugin import Handler, SettingError, Target, hookimpl


class SelectObject(Handler):
    name = "select_object"
    summary = "embeds one target: the first, or the one in #gpu.select_object<index or target>"

    def select(
        self, choices: Sequence[Sequence[Target]], argument: int | Target | None
    ) -> Sequence[Target]:
        if isinstance(argument, Target):
            same_chip = [t for choice in choices for t in choice if t.name == argument.name]
            # Options tell apart two targets for one chip; otherwise the chip is enough.
            exact = [target for target in same_chip if target.options == argument.options]
            if same_chip:
                return (exact or same_chip)[:1]
        elif 0 <= (argument or 0) < len(choices):
            return choices[argument or 0]
        listed = ", ".join(
            f"{index} is {choice[0] if len(choice) == 1 else choice[0].plugin}"
            for index, choice in enumerate(choices)
        )
        raise SettingError(f"select_object<{argument}> matches no target: {listed}")


@hookimpl
def gpubuild_register_handler() -> type[Handler]:
    return SelectObject
