"""The Python names of kernels and their keywords, on which stubs and runtime must agree."""

from __future__ import annotations

import keyword
import unicodedata
from collections import Counter
from collections.abc import Iterable

from gpubuild._model import Binary

LAUNCH_KEYWORDS = ("grid", "block", "cluster", "shared", "stream", "device")


def is_python_name(name: str) -> bool:
    """Whether `name`, typed in Python source, means exactly `name`."""
    return (
        name.isidentifier()
        and not keyword.iskeyword(name)
        and not (name.startswith("__") and name.endswith("__"))
        and unicodedata.is_normalized("NFKC", name)
    )


def attribute_names(binaries: Iterable[Binary]) -> list[str]:
    uses = Counter(kernel.name for binary in binaries for kernel in binary.kernels)
    return [name for name, count in uses.items() if count == 1 and is_python_name(name)]
