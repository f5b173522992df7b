"""Notices a file that plainly has single quotes or backslash escapes, while its source does not say so."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from etlcore.casting import quoted
from etlcore.messages import MessageError
from etlcore.sources.files import causes
from etlcore.sources.files.formats.separated.quoting import NONE, Dialect, Record, Splitter
from etlcore.sources.files.source_file import SourceFile

_ROWS_TRIED = 50
_LINES_TRIED = 200


def single_quotes(file: SourceFile, example: str, line: int) -> MessageError:
    text = (
        f"Cells seem to stand in single quotes, as in {quoted(example.strip())}. "
        'Set the source\'s "quote" to that sign, or to the double quote if they are part of the text.'
    )
    remedies = (
        file.setting("Single quotes enclose cells", "quote", "'"),
        file.setting("Single quotes are part of the text", "quote", '"'),
    )
    return file.error(causes.OPEN_QUOTING, text, line, *remedies)


def check_wrapped_columns(file: SourceFile, rows: Sequence[tuple[int, Sequence[str]]]) -> None:
    """One cell in single quotes may be a quotation. A whole column of them is not."""
    if file.source.quote or not any("'" in cell for _, cells in rows for cell in cells):
        return
    columns: dict[int, list[tuple[int, str]]] = {}
    for line, cells in rows:
        for index, cell in enumerate(cells):
            if cell:
                columns.setdefault(index, []).append((line, cell))
    wrapped = [
        cells for cells in columns.values() if all(re.fullmatch("(?s)'.*'", cell) for _, cell in cells)
    ]
    if sum(map(len, wrapped)) > 1:
        raise single_quotes(file, wrapped[0][0][1], wrapped[0][0][0])


def _valid_row(dialect: Dialect) -> re.Pattern[str]:
    mark, quote = re.escape(dialect.delimiter), re.escape(dialect.quote or '"')
    cell = f"(?: *+{quote}(?:[^{quote}]++|{quote}{quote})*+{quote} *|[^{mark}{quote}]*+)"
    return re.compile(f"{cell}(?:{mark}{cell})*[\r\n]*")


class OtherDialects:
    """Another dialect is plain where it makes sense of a row that is no valid CSV."""

    def __init__(self, file: SourceFile, dialect: Dialect, widths: range) -> None:
        self.file, self.dialect, self._widths = file, dialect, widths
        mark, quote = (re.escape(sign).encode() for sign in (dialect.delimiter, dialect.quote or '"'))
        self._own = Splitter(dialect, widths)
        self._escaping = Splitter(dialect._replace(escape="\\"), widths)
        self._single = Splitter(dialect._replace(quote="'"), widths)
        self._may_escape = not file.source.escape and "\\" not in (dialect.delimiter, dialect.quote)
        self._may_be_single = not file.source.quote and dialect.delimiter != "'"
        self._escape = re.compile(rb"\\(?:%b|%b|[\r\n])" % (mark, quote))
        self._opening = re.compile(rb"(?:^|%b) *'" % mark)
        self._doubling = re.compile(
            rb"(?:^|[\r\n]|%b)'[^'\"\r\n]++(?:''[^'\"\r\n]*+)++'(?:%b|[\r\n])" % (mark, mark)
        )
        self._valid = _valid_row(dialect)

    def needs_look(self, block: bytes) -> bool:
        """For a block whose rows are all valid CSV."""
        return self._may_be_single and b"'" in block and b"''" in block and bool(self._doubling.search(block))

    def check(
        self, lines: Sequence[bytes], starts: Sequence[int], faulty: Sequence[int], first_line: int
    ) -> None:
        """Takes the indices of the lines on which rows start, and of those among them that have a defect."""
        block = b"".join(lines)
        if self._may_escape and b"\\" in block and self._escape.search(block):
            self._check_escapes(lines, starts, faulty, first_line)
        if self._may_be_single and b"'" in block:
            self._check_single_quotes(lines, starts, faulty, first_line, self.needs_look(block))

    def _check_escapes(
        self, lines: Sequence[bytes], starts: Sequence[int], faulty: Sequence[int], first_line: int
    ) -> None:
        wrong, tried, escaped_quote = set(faulty), 0, f"\\{self.dialect.quote}".encode()
        for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
            row = b"".join(lines[start:end])
            if b"\\" not in row or not self._escape.search(row):
                continue
            is_invalid = (
                self.dialect.quote and escaped_quote in row and not self._valid.fullmatch(row.decode())
            )
            if not (is_invalid or start in wrong or end in wrong):
                continue
            other = self._escaping.split(lines[start : start + _LINES_TRIED], 0, is_last=True)
            assert other is not None
            if self._is_sound(other) and (
                is_invalid or wrong.intersection(range(start, start + other.lines))
            ):
                raise self._escapes(row.decode(), first_line + start)
            if (tried := tried + 1) == _ROWS_TRIED:
                return

    def _check_single_quotes(
        self,
        lines: Sequence[bytes],
        starts: Sequence[int],
        faulty: Sequence[int],
        first_line: int,
        doubles: bool,
    ) -> None:
        opening = (
            [at for at in starts if b"'" in lines[at] and self._opening.search(lines[at])]
            if faulty or doubles
            else []
        )
        for at in opening if doubles else ():
            if b'"' not in lines[at] and self._doubling.search(lines[at]):
                raise single_quotes(self.file, lines[at].decode(), first_line + at)
        for index in faulty[:_ROWS_TRIED]:
            if before := bisect_right(opening, index):
                at = opening[before - 1]
                other = self._single.split(lines[at : at + _LINES_TRIED], 0, is_last=True)
                assert other is not None
                is_other = other.cells != self._own.split_plainly(lines[at])
                if is_other and self._is_sound(other) and index < at + other.lines:
                    raise single_quotes(self.file, lines[at].decode(), first_line + at)

    def _is_sound(self, record: Record) -> bool:
        return not record.defect and len(record.cells) in self._widths

    def _escapes(self, row: str, line: int) -> MessageError:
        shown = row[max(0, row.find("\\") - 20) :].strip()
        text = (
            f"A backslash seems to escape the character after it, as in {quoted(shown)}. "
            'Set the source\'s "escape" to that sign, or to "none" if it is part of the text.'
        )
        remedies = (
            self.file.setting("A backslash escapes the next character", "escape", "\\"),
            self.file.setting("Backslashes are part of the text", "escape", NONE),
        )
        return self.file.error(causes.OPEN_QUOTING, text, line, *remedies)
