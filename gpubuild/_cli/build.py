"""`gpubuild build`."""

from __future__ import annotations

import argparse

from gpubuild._backend import hooks
from gpubuild._backend.delegate import working_directory
from gpubuild._errors import BuildError


def run(options: argparse.Namespace) -> None:
    if not (options.directory / "pyproject.toml").is_file():
        raise BuildError(
            f"{options.directory.resolve()} has no pyproject.toml; `gpubuild init` writes a project"
        )
    limits = {"gpubuild.jobs": options.jobs, "gpubuild.timeout": options.timeout}
    with working_directory(options.directory):
        name = hooks.wheel({key: str(value) for key, value in limits.items() if value}, "dist")
    print(options.directory / "dist" / name)
