"""`gpubuild build`."""

from __future__ import annotations

import argparse
import contextlib
import sys

from gpubuild._backend import hooks
from gpubuild._backend.delegate import working_directory
from gpubuild._errors import BuildError


def run(options: argparse.Namespace) -> None:
    if not (options.directory / "pyproject.toml").is_file():
        raise BuildError(
            f"{options.directory.resolve()} has no pyproject.toml; `gpubuild init` writes a project"
        )
    limits = {"gpubuild.jobs": options.jobs, "gpubuild.timeout": options.timeout}
    # scikit-build-core's progress is diverted, so that scripts can read the wheel's path.
    with working_directory(options.directory), contextlib.redirect_stdout(sys.stderr):
        name = hooks.wheel({key: str(value) for key, value in limits.items() if value}, "dist")
    print(options.directory / "dist" / name)
