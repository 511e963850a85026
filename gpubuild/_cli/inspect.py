"""`gpubuild inspect`."""

from __future__ import annotations

import argparse
import dataclasses
import json

from gpubuild._cli.locate import find_modules
from gpubuild._cli.table import print_table, printable
from gpubuild._model import Binary, Kernel

_FIGURES = ("registers", "shared", "local")


def run(options: argparse.Namespace) -> None:
    with find_modules(options.what) as stores:
        manifests = {name: store.manifest for name, store in stores.items()}
    if options.json:
        modules = [{"module": name, **dataclasses.asdict(m)} for name, m in manifests.items()]
        print(json.dumps(modules, indent=2))
        return
    for name, manifest in manifests.items():
        print(printable(f"module {name} (format {manifest.format_version}, {manifest.generator})"))
        for binary in manifest.binaries:
            _print_binary(binary)


def _print_binary(binary: Binary) -> None:
    print(f"\n  binary {printable(binary.name)}")
    rows = [(obj.target, obj.format, obj.size, obj.file) for obj in binary.objects]
    print_table([("target", "format", "bytes", "file"), *rows], indent=4)
    for kernel in binary.kernels:
        _print_kernel(binary, kernel)


def _print_kernel(binary: Binary, kernel: Kernel) -> None:
    print(f"\n    kernel {printable(kernel.signature)}")
    written = [argument.name for argument in kernel.arguments if argument.written]
    print(f"      writes: {printable(', '.join(written)) or 'no argument'}")
    rows = [
        (obj, entry.block or "any", *(entry.metadata.get(figure, "-") for figure in _FIGURES))
        for obj in binary.objects
        for entry in obj.entries
        if entry.kernel == kernel.name
    ]
    print_table([("object", "block", "registers", "shared bytes", "local bytes"), *rows], indent=6)
