"""Assembling the files of a compiled module."""

from __future__ import annotations

import dataclasses
import hashlib
import re
from collections.abc import Mapping

from gpubuild import __version__, _manifest, _registry
from gpubuild._build.stubs import stub_functions
from gpubuild._compiler.results import ParsedBinary
from gpubuild._model import Binary, Manifest, Object, Target
from gpubuild._templates import render
from gpubuild.plugin import Artifact

SUPPORT_FILES = ("__init__.py", "__init__.pyi", "py.typed", _manifest.FILE_NAME)


class Package:
    def __init__(self) -> None:
        self._binaries: list[Binary] = []
        self._objects: dict[str, bytes] = {}

    def add(self, name: str, parsed: ParsedBinary, artifacts: Mapping[Target, Artifact]) -> None:
        objects = []
        for target, artifact in artifacts.items():
            file = self._free_file_name(name, target)
            self._objects[file] = artifact.data
            entries = tuple(
                dataclasses.replace(entry, metadata=artifact.metadata.get(entry.symbol, {}))
                for entry in parsed.entries
            )
            objects.append(
                Object(
                    target=target.name,
                    format=target.format,
                    file=file,
                    size=len(artifact.data),
                    sha256=hashlib.sha256(artifact.data).hexdigest(),
                    entries=entries,
                    options=dict(target.options),
                    properties=artifact.properties,
                )
            )
        self._binaries.append(Binary(name, parsed.kernels, tuple(objects)))

    def _free_file_name(self, binary: str, target: Target) -> str:
        """A name that every file system takes, and keeps apart even if it ignores case."""
        label = re.sub(r"\W+", "_", binary, flags=re.ASCII)[:64].lower() or "_"
        stem = f"{label}.{re.sub(r'[^A-Za-z0-9_+-]', '.', target.name).lower()}"
        suffix = _registry.target(target.plugin).suffixes[target.format]
        file, copy = f"{stem}{suffix}", 1
        while file in self._objects:
            copy += 1
            file = f"{stem}.{copy}{suffix}"
        return file

    def files(self) -> dict[str, bytes]:
        generator = f"{_manifest.GENERATOR} {__version__}"
        manifest = Manifest(_manifest.FORMAT_VERSION, generator, tuple(self._binaries))
        return {
            "__init__.py": render("module/__init__.py"),
            "__init__.pyi": render("module/__init__.pyi", functions=stub_functions(self._binaries)),
            "py.typed": b"",
            _manifest.FILE_NAME: _manifest.dumps(manifest),
            **self._objects,
        }
