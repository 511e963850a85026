"""The `gpubuild` command. Each subcommand is a module with a `run`, imported only when chosen."""

from __future__ import annotations

import argparse
import functools
import importlib
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from gpubuild import __version__
from gpubuild._errors import Error
from gpubuild._model import FORMATS
from gpubuild._settings.model import DEFAULT_TIMEOUT
from gpubuild._settings.reader import parse_limit


def _limit(name: str, text: str) -> float:
    try:
        return parse_limit(name, text)
    except Error as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _add_limits(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "-j",
        "--jobs",
        type=functools.partial(_limit, "jobs"),
        metavar="N",
        help="the number of worker processes (default: one for each core)",
    )
    command.add_argument(
        "--timeout",
        type=functools.partial(_limit, "timeout"),
        metavar="SECONDS",
        help=f"the time limit of each compile job (default: {DEFAULT_TIMEOUT:g})",
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpubuild", description="Compile GPU kernels into wheels, with no GPU or toolkit."
    )
    parser.add_argument("--version", action="version", version=f"gpubuild {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        # An abbreviation that works today would break when a flag is added.
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    init = add("init", "write a working project")
    init.add_argument("directory", type=Path, metavar="DIR")

    build = add("build", "build a project's wheel into DIR/dist, with the toolchains here")
    build.add_argument("directory", type=Path, metavar="DIR", nargs="?", default=Path())
    _add_limits(build)

    compile = add("compile", "compile MLIR files into a module that Python can import")
    compile.add_argument("sources", metavar="SRC", nargs="*", help="files or patterns")
    compile.add_argument(
        "-t",
        "--target",
        dest="targets",
        metavar="TARGET",
        action="extend",
        nargs="+",
        help="see `gpubuild targets` (default: a project's default targets)",
    )
    compile.add_argument("-o", "--output", type=Path, metavar="OUT", required=True)
    compile.add_argument("--format", type=str.lower, choices=FORMATS)
    compile.add_argument("--handler", help="decides which objects are embedded")
    _add_limits(compile)

    inspect = add("inspect", "show the objects and kernels of compiled modules")
    inspect.add_argument("what", metavar="WHAT", help="a wheel, a folder or an import name")
    inspect.add_argument("--json", action="store_true")

    add("targets", "list the installed targets and handlers")
    return parser


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.command == "compile":
        # In `-t spirv k.mlir`, argparse takes the source for one more target.
        for word in [word for word in options.targets or () if word.lower().endswith(".mlir")]:
            options.targets.remove(word)
            options.sources = [*options.sources, word]
        if not options.sources:
            parser.error("compile needs a source")
    return options


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names can hold any character.
    options = _parse(arguments)
    try:
        importlib.import_module(f"{__name__}.{options.command}").run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # As in `gpubuild inspect ... | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
