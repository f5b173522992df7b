"""Tells a quoted cell of several lines from stray quotes with records between them."""

import re
from collections.abc import Sequence

from etlcore.messages import Message
from etlcore.sources.files import causes
from etlcore.sources.files.formats import headers
from etlcore.sources.files.formats.separated.layout import Layout
from etlcore.sources.files.formats.separated.quoting import NONE, Record, Splitter
from etlcore.sources.files.source_file import SourceFile

_LINES_LOOKED_AT = 200
_FIGURE = re.compile(r"[-+($€£]*\d[\d.,:/' T-]*[)Z]?|\d\d?[- ][A-Za-z]{3}[- ]\d+")


class StrayQuotes:
    def __init__(self, file: SourceFile, layout: Layout, splitter: Splitter) -> None:
        self.file, self.layout, self._splitter = file, layout, splitter
        pairs = zip(file.structure, layout.positions, strict=True)
        self._typed = [at for field, at in pairs if at is not None and headers.holds_figures(field)]

    def checked(self, record: Record, lines: Sequence[bytes], start: int, line: int) -> Record:
        """The record that starts at that index, which is that line of the file."""
        if record.defect and self.layout.dialect.is_multiline:
            self._check_lines_after(lines, start, line)
        if record.lines == 1 or record.defect:
            return record
        is_sound = self._is_whole(record.cells)
        if is_sound and self.file.source.multiline:
            return record
        own = [each for each in lines[start : start + min(record.lines, _LINES_LOOKED_AT)] if each.strip()]
        first = self._cells(own[0])
        passing = [self._is_record(self._cells(each), first) for each in own]
        is_escaped = lines[start].rstrip(b"\r\n").endswith(self.layout.dialect.escape.encode() or b"\n")
        if not (is_sound or is_escaped) and all(passing):  # As one row it is wrong, and as several right.
            return self._splitter.unclosed(lines[start])
        if sum(passing) > max(1, len(passing) / 2) or (not is_sound and any(passing[1:])):
            text = (
                f"A quoted cell runs from line {line} to line {line + record.lines - 1}, but these lines "
                "look like records, so its quotes may be two stray ones."
            )
            self._hold(text, line, may_be_cell=is_sound)
        return record

    def _check_lines_after(self, lines: Sequence[bytes], start: int, line: int) -> None:
        """After a quote that is never closed, a piece of its cell must not load as a record."""
        first, quote = self._cells(lines[start]), self.layout.dialect.quote.encode()
        for offset, each in enumerate(lines[start + 1 : start + _LINES_LOOKED_AT], 1):
            cells = self._cells(each)
            if self._is_record(cells, first):
                return
            if any(cells) and self._would_load(cells):
                text = (
                    f"A quote on line {line} is not closed, so line {line + offset} may be a record "
                    "or a part of that cell."
                )
                self._hold(text, line, may_be_cell=False)
                return
            if quote in each:
                return

    def _cells(self, line: bytes) -> list[str]:
        record = self._splitter.split([line], 0, is_last=True)
        assert record is not None
        return [cell.strip(self.layout.dialect.quote) for cell in record.cells]

    def _is_whole(self, cells: list[str]) -> bool:
        return self.layout.fewest <= len(cells) < self.layout.widths.stop

    def _would_load(self, cells: list[str]) -> bool:
        return self._is_whole(cells) and all(
            not cells[at] or re.search(r"\d", cells[at]) for at in self._typed
        )

    def _is_record(self, cells: list[str], first: list[str]) -> bool:
        """It has a number or a date where a field expects one, or where the first line has one."""
        if not self._would_load(cells):
            return False
        shared = (_FIGURE.fullmatch(a) and _FIGURE.fullmatch(b) for a, b in zip(cells, first, strict=False))
        return any(_FIGURE.fullmatch(cells[at]) for at in self._typed) or any(shared)

    def _hold(self, text: str, line: int, may_be_cell: bool) -> None:
        remedies = [
            self.file.setting("Quoted cells may have several lines", "multiline", True),
            self.file.setting("Each line is a record: reject one with an open quote", "multiline", False),
            self.file.setting("Quotes are ordinary text", "quote", NONE),
        ]
        advice = 'If each line is a record, set "multiline: false", or "quote: none" if no cell is quoted.'
        if may_be_cell:
            advice += ' If it is one cell, set "multiline: true".'
        text = f"{self.file.name}: {text} {advice}"
        self.file.log.add(
            Message(causes.STRAY_QUOTES, text, line=line, remedies=tuple(remedies[not may_be_cell :]))
        )
