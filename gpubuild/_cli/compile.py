"""`gpubuild compile`."""

from __future__ import annotations

import argparse

from gpubuild._build import progress
from gpubuild._build.api import one_module
from gpubuild._build.output import check_replaceable, replace_folder
from gpubuild._build.pipeline import build
from gpubuild._settings.model import DEFAULT_TIMEOUT


def run(options: argparse.Namespace) -> None:
    check_replaceable(options.output)
    name = options.output.resolve().name
    timeout = options.timeout or DEFAULT_TIMEOUT
    settings = one_module(
        name, options.sources, options.targets, options.handler, options.jobs, timeout
    )
    replace_folder(options.output, build(settings, progress.on_stderr(), options.format)[name])
    print(options.output)
