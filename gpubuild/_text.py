"""Users' text files, and places in them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from gpubuild._errors import BuildError, Location

MAX_BYTES = 64 * 2**20


@dataclass(frozen=True)
class TextFile:
    name: str  # As it is shown to the user.
    text: str

    @classmethod
    def read(cls, path: Path) -> TextFile:
        """Read UTF-8, dropping a byte-order mark and turning every line ending into LF."""
        try:
            if path.stat().st_size > MAX_BYTES:
                raise BuildError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB")
            return cls(str(path), path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise BuildError(f"cannot read {path}: {error.strerror}") from None
        except UnicodeDecodeError as error:
            readable = error.object[: error.start].decode()
            where = cls(str(path), readable).at_offset(len(readable))
            raise BuildError("this file is not UTF-8 text; save it as UTF-8", where) from None

    def at(self, line: int, column: int) -> Location:
        lines = self.text.split("\n")
        return Location(self.name, line, column, lines[line - 1] if 0 < line <= len(lines) else "")

    def at_offset(self, offset: int) -> Location:
        line_start = self.text.rfind("\n", 0, offset) + 1
        return self.at(self.text.count("\n", 0, offset) + 1, offset - line_start + 1)
