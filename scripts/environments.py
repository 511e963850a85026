"""What the scripts beside this one share. They need only Python and pip."""

from __future__ import annotations

import shlex
import subprocess
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def run(*command: str | Path) -> None:
    """Show a command and run it in the checkout; its failure ends the script."""
    print("+", shlex.join(map(str, command)), flush=True)
    if status := subprocess.run(command, cwd=ROOT).returncode:
        raise SystemExit(status)


def environment(folder: Path) -> Path:
    """Return the Python of the virtual environment in `folder`, which is made if need be."""
    if not (folder / "bin" / "pip").exists():
        venv.create(folder, with_pip=True, symlinks=True)
    return folder / "bin" / "python"
