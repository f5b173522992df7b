"""The fast path: Arrow's CSV parser, for blocks in which every line is one ordinary record."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from etlcore.columns import bytes_of, contiguous
from etlcore.sources.files.formats.separated.layout import Layout
from etlcore.staging.cells import BLANKS, trimmed


class CleanBlocks:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._taken = [at for at in layout.positions if at is not None]
        signs = (re.escape(layout.dialect.escape).encode(), re.escape(layout.dialect.escapable).encode())
        self._escaping = re.compile(b"%b[%b]" % signs) if layout.dialect.escape else None
        self._spare = range(layout.spare_from, layout.width)
        self._is_boundary = np.isin(
            np.arange(256), list(f"{layout.delimiter}\r\n{layout.dialect.quote}".encode())
        )

    def parse(self, block: bytes, lines: int) -> list[pa.Array] | None:
        """The fields' columns, or None if the block has anything that needs a closer look."""
        layout = self.layout
        if layout.is_list or not layout.dialect.escapable.isascii():
            return None
        unescaped = self._without_escapes(block)
        if unescaped is None or not self._has_plain_quotes(unescaped):
            return None
        table = self._read(block, {*self._taken, *self._spare})
        if table is None or table.num_rows != lines:
            return None
        columns = {int(name): trimmed(contiguous(table[name])) for name in table.column_names}
        if any(len(bytes_of(columns[index])) for index in self._spare):
            return None
        found = [columns[index] for index in self._taken]
        names = ["".join(layout.header[index : index + 1]) for index in self._taken]
        if _has_row(found, [""] * len(found)) or _has_row(found, names):
            return None
        return [pa.repeat("", lines) if at is None else columns[at] for at in layout.positions]

    def others(self, block: bytes) -> list[pa.Array]:
        """The undeclared columns of a block that `parse` has taken."""
        table = self._read(block, self.layout.undeclared) if self.layout.undeclared else None
        return [] if table is None else [trimmed(contiguous(column)) for column in table.columns]

    def _has_escapes(self, block: bytes) -> bool:
        return bool(
            self._escaping and self.layout.dialect.escape.encode() in block and self._escaping.search(block)
        )

    def _without_escapes(self, block: bytes) -> bytes | None:
        """With letters for the escaped signs. None if Arrow would drop an escape sign that is text."""
        dialect = self.layout.dialect
        if not (self._escaping and self._has_escapes(block)):
            return block
        plain = self._escaping.sub(b"xx", block)
        has_line_ends = any(dialect.escape.encode() + end in block for end in (b"\r", b"\n"))
        return (
            None
            if dialect.escape.encode() in plain or has_line_ends or dialect.delimiter in BLANKS
            else plain
        )

    def _has_plain_quotes(self, block: bytes) -> bool:
        """Whether all quotes enclose whole cells, and none of those has blanks that trimming would take."""
        quote = self.layout.dialect.quote
        if not quote or quote.encode() not in block:
            return True
        data = np.frombuffer(block, np.uint8)
        quotes = np.flatnonzero(data == ord(quote))
        opening, closing = quotes[::2], quotes[1::2]
        if len(opening) != len(closing):
            return False
        # Index -1 is the block's last line end, which rightly counts as coming before its first cell.
        before, after = data[opening - 1], data[closing + 1]
        if not (self._is_boundary[before].all() and self._is_boundary[after].all()):
            return False
        is_cell = (before != ord(quote)) & (after != ord(quote))
        has_text = ~(is_cell & (closing == opening + 2) & (data[opening + 1] == ord(" ")))
        return not _has_blank(data, opening[has_text] + 1, closing[has_text] - 1)

    def _read(self, block: bytes, indices: Iterable[int]) -> pa.Table | None:
        names = [str(index) for index in range(self.layout.width)]
        wanted = [str(index) for index in sorted(indices)]
        try:
            return pa.csv.read_csv(
                pa.BufferReader(block),
                pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
                pa.csv.ParseOptions(
                    delimiter=self.layout.delimiter,
                    quote_char=self.layout.dialect.quote or False,
                    escape_char=self._has_escapes(block) and self.layout.dialect.escape,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                ),
                pa.csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted, check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None


def _has_blank(data: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> bool:
    """Whether a blank starts at one of the first bytes or ends at one of the last."""
    for blank in map(str.encode, BLANKS):
        for starts in (firsts, lasts - len(blank) + 1):
            for offset, byte in enumerate(blank):
                starts = starts[data.take(starts + offset, mode="clip") == byte]
            if len(starts):
                return True
    return False


def _has_row(columns: list[pa.Array], cells: list[str]) -> bool:
    matches = None
    for column, cell in zip(columns, cells, strict=True):
        is_equal = pc.equal(column, cell)
        matches = is_equal if matches is None else pc.and_(matches, is_equal)
        if not matches.true_count:
            return False
    return True
