"""Reading what a SPIR-V module asks of a device."""

from __future__ import annotations

import struct
from typing import Any

_HEADER_WORDS = 5
_OP_CAPABILITY = 17
_EXTENSION_OF_CAPABILITY = {
    9: "cl_khr_fp16",
    10: "cl_khr_fp64",
    12: "cl_khr_int64_base_atomics",
    **dict.fromkeys((5612, 5613, 5616, 6033, 6034, 6095), "cl_ext_float_atomics"),
}


def read_requirements(spirv: bytes) -> dict[str, Any]:
    words = struct.unpack(f"<{len(spirv) // 4}I", spirv)
    extensions, position = set(), _HEADER_WORDS
    while words[position] & 0xFFFF == _OP_CAPABILITY:  # They come first, two words each.
        extensions.add(_EXTENSION_OF_CAPABILITY.get(words[position + 1]))
        position += 2
    return {
        "version": f"{words[1] >> 16}.{words[1] >> 8 & 0xFF}",
        "extensions": sorted(filter(None, extensions)),
    }
