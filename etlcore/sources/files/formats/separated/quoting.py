"""Splits lines that hold quotes into cells. This is the definition that the quicker ways agree with."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from etlcore.sources.files.formats.text import blocks
from etlcore.sources.files.spec import FileSource
from etlcore.staging.cell_causes import Defect
from etlcore.staging.cells import BLANKS

NONE = "none"  # As the setting of a quote or an escape sign.

_UNCLOSED = Defect.BROKEN_QUOTES.saying(
    "a cell starts with a quote but does not end with one. Close it, and double each quote inside it. "
    'If quotes are ordinary text in this file, set "quote: none".'
)
_ENDLESS = Defect.BROKEN_QUOTES.saying(
    "the row has no end, as an escape sign stands before each of its line ends. Double a sign that is text."
)
# Decoded text has no surrogates, so they can stand in for escaped characters while a row is split.
_FIRST_STAND_IN = 0xD800
_NO_QUOTE = "\udfff"


class Dialect(NamedTuple):
    delimiter: str
    quote: str = '"'  # Empty if there is none.
    escape: str = ""
    is_multiline: bool = True

    @classmethod
    def of(cls, source: FileSource, delimiter: str) -> "Dialect":
        quote = "" if source.quote == NONE else source.quote or '"'
        escape = "" if source.escape in (NONE, quote) else source.escape
        return cls(delimiter, quote, escape, source.multiline is not False)

    @property
    def escapable(self) -> str:
        """Before any other character, as in C:\\data or \\N, the escape sign is text."""
        return f"\r\n{self.delimiter}{self.quote}{self.escape}"


class Record(NamedTuple):
    cells: list[str]
    lines: int = 1
    defect: str | None = None


class Splitter:
    def __init__(self, dialect: Dialect, widths: range | None = None) -> None:
        """`widths` are the numbers of cells that a sound row may have, once they are known."""
        self.dialect, self.widths = dialect, widths
        self._quote = dialect.quote or _NO_QUOTE
        mark, quote = re.escape(dialect.delimiter), re.escape(self._quote)
        blank = f"[{BLANKS.replace(dialect.delimiter, '')}]*+"
        in_quotes = f"{blank}{quote}((?:[^{quote}]++|{quote}{quote})*+)"
        words = f"[^{quote}{mark}\r\n]"
        starts_with_quotation = f"{blank}{quote}{words}*+{quote}{words}++"  # As in: "Big" Joe
        bare = f"(?!{blank}{quote})[^{mark}]*+"
        self._cells = re.compile(
            f"{in_quotes}{quote}{blank}{mark}|({bare}|{starts_with_quotation}){mark}|(.+)", re.S
        )
        self._open_cell = re.compile(in_quotes)
        self._escaped = re.compile(f"{re.escape(dialect.escape)}([{re.escape(dialect.escapable)}])")
        self._stand_ins = {sign: chr(_FIRST_STAND_IN + at) for at, sign in enumerate(dialect.escapable)}
        self._originals = {ord(stand_in): sign for sign, stand_in in self._stand_ins.items()}

    def split(self, lines: Sequence[bytes], start: int, is_last: bool) -> Record | None:
        """The record that starts on that line, or None if it needs lines that are still to come."""
        cells: list[str] = []
        end, rest, own_lines = start, "", 0  # Those up to the first line end that is not escaped.
        closing: int | None = start
        while closing is not None:
            if closing == len(lines):
                return self.unclosed(lines[start], own_lines) if is_last else None
            closing = self._unescaped_end(lines, closing)
            if self.dialect.escape and not self._decoded(lines[closing]).endswith(("\r", "\n")):
                if (
                    closing + 1 == len(lines)
                    and not is_last
                    and sum(map(len, lines[start:])) <= blocks.MAX_ROW_BYTES
                ):
                    return None
                return Record(self.split_plainly(lines[start]), closing + 1 - start, _ENDLESS)
            rest = self._take_cells(rest + self._decoded(b"".join(lines[end : closing + 1])), cells)
            end = closing + 1
            own_lines = own_lines or end - start
            if not rest:
                return Record(cells, end - start)
            is_overlong = self.widths is not None and len(cells) > 2 * self.widths.stop
            if is_overlong or not self.dialect.is_multiline or not self._open_cell.fullmatch(rest):
                break
            closing = self.closing_line(lines, end)
        return self.unclosed(lines[start], own_lines)

    def split_plainly(self, line: bytes) -> list[str]:
        return [cell.strip(BLANKS) for cell in line.decode().rstrip("\r\n").split(self.dialect.delimiter)]

    def unclosed(self, line: bytes, lines: int = 1) -> Record:
        return Record(self.split_plainly(line), lines, _UNCLOSED)

    def closing_line(self, lines: Sequence[bytes], start: int) -> int | None:
        """The next line with a quote that is not doubled; past the end if none has, None past the limit."""
        size, quote = 0, self.dialect.quote.encode()
        for index in range(start, len(lines)):
            size += len(lines[index])
            if size > blocks.MAX_ROW_BYTES:
                return None
            if quote in lines[index] and self._quote in self._decoded(lines[index]).replace(
                2 * self._quote, ""
            ):
                return index
        return len(lines)

    def _unescaped_end(self, lines: Sequence[bytes], start: int) -> int:
        """The next line whose line end is not escaped, or else the last within the limit."""
        size = 0
        for index in range(start, len(lines)) if self.dialect.escape else ():
            size += len(lines[index])
            if size > blocks.MAX_ROW_BYTES or self._decoded(lines[index]).endswith(("\r", "\n")):
                return index
        return len(lines) - 1 if self.dialect.escape else start

    def _decoded(self, lines: bytes) -> str:
        if not self.dialect.escape:
            return lines.decode()
        return self._escaped.sub(lambda match: self._stand_ins[match[1]], lines.decode())

    def _take_cells(self, row: str, cells: list[str]) -> str:
        """Adds the row's sound cells, and returns what is left of it."""
        bare_row = row.rstrip("\r\n")
        found = self._cells.findall(bare_row + self.dialect.delimiter)
        broken = found.pop()[2][:-1] + row[len(bare_row) :] if found[-1][2] else ""
        if self.dialect.escape:
            found = [(inner, bare.translate(self._originals), "") for inner, bare, _ in found]
        quote, first = self._quote, len(cells)
        # SAP writes an empty text as one space, and a program that quotes every cell quotes that too.
        cells += [
            "" if inner == " " else inner.replace(2 * quote, quote) or bare.strip(BLANKS)
            for inner, bare, _ in found
        ]
        if self.dialect.escape:
            cells[first:] = [cell.translate(self._originals) for cell in cells[first:]]
        return broken
