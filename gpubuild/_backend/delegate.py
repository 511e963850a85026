"""Calling scikit-build-core's hooks."""

from __future__ import annotations

import codecs
import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpubuild._backend.project import Config, Project
from gpubuild._build import toolchains
from gpubuild._errors import BuildError


@contextlib.contextmanager
def working_directory(folder: str | Path) -> Iterator[None]:
    previous = Path.cwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(previous)


@contextlib.contextmanager
def _readable_project() -> Iterator[None]:
    """scikit-build-core refuses a byte-order mark, so it is shown a mirror that has none."""
    pyproject = Path("pyproject.toml").read_bytes()
    if not pyproject.startswith(codecs.BOM_UTF8):
        yield
        return
    with tempfile.TemporaryDirectory() as mirror:
        Path(mirror, "pyproject.toml").write_bytes(pyproject.removeprefix(codecs.BOM_UTF8))
        for entry in Path.cwd().iterdir():
            if entry.name != "pyproject.toml":
                Path(mirror, entry.name).symlink_to(entry)
        with working_directory(mirror):
            yield


def _defaults(project: Project) -> dict[str, str]:
    """Our config-settings would outrank the project's own table, so they only fill its gaps."""
    table = project.pyproject["tool"]["scikit-build"]
    wanted = {("wheel", "reproducible"): "true"}
    if not Path("CMakeLists.txt").exists() and not table["cmake"]["source-dir"]:
        wanted["wheel", "cmake"] = "false"
    return {
        f"{group}.{key}": value
        for (group, key), value in wanted.items()
        if not table[group][key] and f"skbuild.{group}.{key}" not in project.config
    }


def _backend() -> Any:
    if unmet := toolchains.missing(["scikit-build-core"]):
        raise BuildError(toolchains.install_hint(unmet, "gpubuild[build]"))
    from scikit_build_core import build

    return build


def offers(hook: str) -> bool:
    try:
        with _readable_project():
            return hasattr(_backend(), hook)
    except (BuildError, OSError):
        return False  # The hook that is called instead reports it.


def delegate(
    hook: str, project: Project, *arguments: str, extra: Config | None = None, **keywords: object
) -> Any:
    config = {**_defaults(project), **project.config, **(extra or {})}
    with _readable_project():
        function = getattr(_backend(), hook)
        try:
            return function(*arguments, config, **keywords)
        except SystemExit:  # It has said why.
            raise BuildError("scikit-build-core could not build the project") from None
        except Exception as error:  # It has no common base for its errors about a project.
            reasons = [str(reason) for reason in getattr(error, "exceptions", [error])]
            raise BuildError(
                "\n".join(["scikit-build-core refuses the project:", *reasons])
            ) from None
