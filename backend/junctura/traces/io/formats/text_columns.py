"""Text that a file states for each trace, such as its class, in a table or in an array."""

from collections import deque
from collections.abc import Collection

from junctura.core.text import decode
from junctura.tables.dialect import Dialect, cells_pattern, unquoted


class TextCells:
    """Collects a table's columns of text, of which the scanner keeps nothing."""

    def __init__(self, dialect: Dialect) -> None:
        self._places = dialect.text_places
        self._pattern = cells_pattern(dialect.separator, self._places)
        self._late_groups = [n for n, p in enumerate(self._places, 1) if p in dialect.late_text]
        self._filler = b' \t"' + bytes([dialect.separator])
        self._headings = {line.encode() for line in dialect.preamble}
        # For each chunk that is being scanned, the text of its lines by their numbers.
        self._waiting: deque[dict[int, list[bytes]]] = deque()
        self._lines: list[list[bytes]] = []

    def take_from(self, chunk: bytes) -> bytes:
        """Gives it with nan for the text that follows the samples, which the scanner refuses."""
        lines, cells = chunk.splitlines(), {}
        for number, line in enumerate(lines):
            if not line.strip(self._filler) or not (found := self._pattern.match(line)):
                continue
            cells[number] = [cell or b"" for cell in found.groups()]
            if line not in self._headings:
                for group in reversed(self._late_groups):
                    if found[group]:
                        line = line[: found.start(group)] + b"nan" + line[found.end(group) :]
                lines[number] = line
        self._waiting.append(cells)
        return b"\n".join([*lines, b""]) if self._late_groups else chunk

    def keep(self, left_out: Collection[int]) -> None:
        """The text of the next chunk, without those lines."""
        cells = self._waiting.popleft()
        self._lines += [own for number, own in cells.items() if number not in left_out]

    def columns(self, heading: str) -> dict[str, list[str]]:
        found = self._pattern.match(heading.encode())
        names = found.groups() if found else [None] * len(self._places)
        return {
            unquoted(decode(name or b"")) or f"column_{place + 1}": [
                unquoted(decode(line[index])) for line in self._lines
            ]
            for index, (place, name) in enumerate(zip(self._places, names, strict=True))
        }
