"""Splits lines that hold quotes into cells. This is the definition that the quicker ways agree with."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from etlcore.sources.causes import Defect
from etlcore.sources.cells import BLANKS
from etlcore.sources.formats import text

_UNCLOSED = Defect.BROKEN_QUOTES.saying(
    "a cell starts with a quote but does not end with one. Close it, and double each quote inside it."
)


class Record(NamedTuple):
    cells: list[str]
    lines: int = 1
    defect: str | None = None


class Splitter:
    def __init__(self, delimiter: str, widths: range | None = None) -> None:
        """`widths` are the numbers of cells that a sound row may have, once they are known."""
        self.delimiter, self.widths = delimiter, widths
        mark, blank = re.escape(delimiter), f"[{BLANKS.replace(delimiter, '')}]*+"
        in_quotes = f'{blank}"((?:[^"]++|"")*+)'
        starts_with_quotation = f'{blank}"[^"{mark}\r\n]*+"[^"{mark}\r\n]++'  # As in: "Big" Joe
        bare = f'(?!{blank}")[^{mark}]*+'
        self._cells = re.compile(
            f'{in_quotes}"{blank}{mark}|({bare}|{starts_with_quotation}){mark}|(.+)', re.S
        )
        self._open_cell = re.compile(in_quotes)

    def split(self, lines: Sequence[bytes], start: int, is_last: bool) -> Record | None:
        """The record that starts on that line, or None if it needs lines that are still to come."""
        cells: list[str] = []
        end, rest = start + 1, lines[start].decode()
        while broken := self._take_cells(rest, cells):
            is_overlong = self.widths is not None and len(cells) > 2 * self.widths.stop
            if is_overlong or not self._open_cell.fullmatch(broken):
                return self._unclosed(lines[start])
            closing = _closing_line(lines, end)
            if closing == len(lines) and not is_last:
                return None
            if closing is None or closing == len(lines):
                return self._unclosed(lines[start])
            rest = broken + b"".join(lines[end : closing + 1]).decode()
            end = closing + 1
        if end - start > 1 and self._swallows_records(lines[start:end], len(cells)):
            return self._unclosed(lines[start])
        return Record(cells, end - start)

    def split_plainly(self, line: bytes) -> list[str]:
        return [cell.strip(BLANKS) for cell in line.decode().rstrip("\r\n").split(self.delimiter)]

    def _take_cells(self, row: str, cells: list[str]) -> str:
        """Adds the row's sound cells, and returns what is left of it."""
        bare_row = row.rstrip("\r\n")
        found = self._cells.findall(bare_row + self.delimiter)
        broken = found.pop()[2][:-1] + row[len(bare_row) :] if found[-1][2] else ""
        # SAP writes an empty text as one space, and a program that quotes every cell quotes that too.
        cells += [
            "" if inner == " " else inner.replace('""', '"') or bare.strip(BLANKS) for inner, bare, _ in found
        ]
        return broken

    def _unclosed(self, line: bytes) -> Record:
        return Record(self.split_plainly(line), defect=_UNCLOSED)

    def _swallows_records(self, lines: Sequence[bytes], cells: int) -> bool:
        """Whether a stray quote on a later line has closed the cell, with whole rows in between."""
        if self.widths is None:
            return False
        mark = self.delimiter.encode()
        is_whole = [line.count(mark) + 1 in self.widths for line in lines if line.strip()]
        if cells not in self.widths:
            return any(is_whole[:-1])
        # A last cell of two lines, such as an address, may well have the right count by chance.
        is_last_cell = mark not in lines[0].rpartition(b'"')[2]
        return self.widths.start > 2 and all(is_whole) and (len(is_whole) > 2 or not is_last_cell)


def _closing_line(lines: Sequence[bytes], start: int) -> int | None:
    """The next line with a quote that is not doubled; past the end if there is none, None past the limit."""
    size = 0
    for index in range(start, len(lines)):
        size += len(lines[index])
        if size > text.MAX_ROW_BYTES:
            return None
        if b'"' in lines[index].replace(b'""', b""):
            return index
    return len(lines)
