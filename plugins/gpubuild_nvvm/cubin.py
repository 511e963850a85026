"""Reading each kernel's resource use from a cubin."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator

from elftools.elf.elffile import ELFFile

_SIZED_RECORD = 4
_RESERVED_SHARED = 1024  # From sm_90 on, a kernel's section starts with the driver's own part.
_FIGURES = {0x2F: "registers", 0x12: "local"}  # EIATTR_REGCOUNT and EIATTR_MIN_STACK_SIZE.


def _records(info: bytes) -> Iterator[tuple[int, bytes]]:
    position = 0
    while position < len(info):
        form, attribute, size = struct.unpack_from("<BBH", info, position)
        position += 4
        if form == _SIZED_RECORD:
            yield attribute, info[position : position + size]
            position += size


def read_resources(cubin: bytes) -> dict[str, dict[str, int]]:
    elf = ELFFile(io.BytesIO(cubin))
    symbols = elf.get_section_by_name(".symtab")
    resources: dict[str, dict[str, int]] = {}
    for attribute, payload in _records(elf.get_section_by_name(".nv.info").data()):
        if attribute in _FIGURES:
            index, value = struct.unpack("<II", payload)
            resources.setdefault(symbols.get_symbol(index).name, {})[_FIGURES[attribute]] = value
    reserved = _RESERVED_SHARED if elf.get_section_by_name(".nv.shared.reserved.0") else 0
    for name, figures in resources.items():
        shared = elf.get_section_by_name(f".nv.shared.{name}")
        figures["shared"] = shared["sh_size"] - reserved if shared else 0
    return resources
