"""Reading each kernel's resource use from a code object's AMDHSA note."""

from __future__ import annotations

import io

import msgpack
from elftools.elf.elffile import ELFFile

_FIGURES = {
    "registers": ".vgpr_count",
    "scalar_registers": ".sgpr_count",
    "shared": ".group_segment_fixed_size",
    "local": ".private_segment_fixed_size",
}


def read_resources(hsaco: bytes) -> dict[str, dict[str, int]]:
    notes = ELFFile(io.BytesIO(hsaco)).get_section_by_name(".note").iter_notes()
    metadata = msgpack.unpackb(next(n["n_descdata"] for n in notes if n["n_name"] == "AMDGPU"))
    return {
        kernel[".name"]: {figure: kernel[key] for figure, key in _FIGURES.items()}
        for kernel in metadata["amdhsa.kernels"]
    }
