"""Running a toolchain's programs."""

from __future__ import annotations

import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from gpubuild._errors import BuildError

_OUTPUT_LINES = 20


def toolchain_file(distribution: str, relative_path: str) -> Path:
    """A file of an installed package. PATH and toolkit variables are never consulted."""
    path = Path(str(metadata.distribution(distribution).locate_file(relative_path)))
    if not path.is_file():
        raise BuildError(f"{path} is missing; reinstall {distribution}")
    return path


def run_tool(program: Path, arguments: Sequence[str], input_name: str, data: bytes) -> bytes:
    """Run `program arguments input -o output`, and return the output's bytes.

    If it fails, its input is kept and the error has the command to repeat it.
    """
    folder = Path(tempfile.mkdtemp(prefix="gpubuild-"))
    (folder / input_name).write_bytes(data)
    # Relative names, since tools record their command line in what they write.
    command = [str(program), *arguments, input_name, "-o", "output"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = (done.stderr + done.stdout).strip().splitlines()[:_OUTPUT_LINES]
        repeat = f"To repeat it: cd {shlex.quote(str(folder))} && {shlex.join(command)}"
        headline = f"{program.name} failed with exit status {done.returncode}"
        raise BuildError("\n".join([headline, *said, repeat]))
    output = (folder / "output").read_bytes()
    shutil.rmtree(folder)
    return output
