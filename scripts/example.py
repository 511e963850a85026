"""Build examples/demo in isolation, install its wheel in a clean environment, and run it."""

from __future__ import annotations

import shutil

from environments import ROOT, environment, run


def main() -> None:
    work = ROOT / "build" / "example"
    shutil.rmtree(work, ignore_errors=True)
    python, wheels = environment(work / "venv"), work / "wheels"
    pip = (python, "-m", "pip")

    run(*pip, "wheel", "--quiet", "--no-deps", "--wheel-dir", wheels, ROOT)
    # gpubuild is on no index, so the isolated build is shown where its wheel is.
    finding_gpubuild = ("--find-links", wheels)
    run(
        *pip, "wheel", "--no-deps", *finding_gpubuild, "--wheel-dir", wheels, ROOT / "examples/demo"
    )

    (runtime,), (demo,) = wheels.glob("gpubuild-*.whl"), wheels.glob("demo-*.whl")
    run(*pip, "install", "--quiet", f"{runtime}[drivers,cpu]", demo)
    run(python, "-I", "-m", "demo")


if __name__ == "__main__":
    main()
