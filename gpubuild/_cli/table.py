"""Plain-text tables."""

from __future__ import annotations

from collections.abc import Sequence


def print_table(rows: Sequence[Sequence[object]], indent: int) -> None:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print(" " * indent + "  ".join(map(str.ljust, row, widths)).rstrip())


def printable(text: str) -> str:
    """Names come from files, and must not be able to steer the terminal."""
    return text if text.isprintable() else repr(text)[1:-1]
