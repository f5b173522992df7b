"""Reads blocks that hold more than ordinary records, and accounts for each of their lines."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.fields import DEFECT, LINE
from etlcore.sources.files.causes import STARRED_TOTAL
from etlcore.sources.files.formats.masks import mask, where
from etlcore.sources.files.formats.separated.dialects import OtherDialects
from etlcore.sources.files.formats.separated.layout import RULE, Layout
from etlcore.sources.files.formats.separated.quoting import Record, Splitter
from etlcore.sources.files.formats.separated.short_rows import ShortRows
from etlcore.sources.files.formats.separated.stray_quotes import StrayQuotes
from etlcore.sources.files.formats.text.passed_over import PassedOver, title_pattern, with_line
from etlcore.sources.files.source_file import LISTED_OF_EACH_KIND, Rows, SourceFile
from etlcore.staging.cell_causes import Defect
from etlcore.staging.cells import BLANKS, trimmed

_CELLS = pa.list_(pa.string())
_NARROWEST_FRAME = 4  # The cells in "|a|b|". A frame around a single one is a heading or a footer.
_OUTSIDE = Defect.OUTSIDE_LIST.saying("it does not start as the list's rows do. Export the list without it.")


class _SplitRows:
    """Rows of any length, with the index of each one's first line."""

    def __init__(self, cells: pa.Array, indices: np.ndarray) -> None:
        self.cells, self.indices = cells, indices
        offsets = cells.offsets.to_numpy()
        self.starts, self.ends = offsets[:-1], offsets[1:]
        self._values = pa.concat_arrays([cells.values, pa.array([""])])
        self._filled_before = np.append(0, np.cumsum(pc.binary_length(cells.values).to_numpy() > 0))

    def column(self, position: int | None, chosen: np.ndarray | slice = slice(None)) -> pa.Array:
        if position is None:
            return pa.repeat("", len(self.starts[chosen]))
        at = self.starts[chosen] + position
        return self._values.take(np.where(at < self.ends[chosen], at, len(self._values) - 1))

    def is_filled_from(self, position: int | np.ndarray) -> np.ndarray:
        starts = np.minimum(self.starts + position, self.ends)
        return self._filled_before[self.ends] > self._filled_before[starts]


class SlowPath:
    """Lines without quotes are still split by column operations; only the others are looked at singly."""

    def __init__(self, file: SourceFile, layout: Layout) -> None:
        self.file, self.layout = file, layout
        self._splitter = Splitter(layout.dialect, layout.widths)
        self._stray_quotes = StrayQuotes(file, layout, self._splitter)
        self._short_rows = ShortRows(layout.sample, layout.fewest, layout.widths.start)
        self.other_dialects = OtherDialects(file, layout.dialect, layout.widths)
        self._frame = [match.start() for match in re.finditer(r"\|", layout.header_line)]
        self.passed_over = PassedOver(file)

    def parse(
        self, lines: Sequence[bytes], first_line: int, is_last: bool, open_line: int
    ) -> tuple[Rows, int]:
        """The rows, and how many lines they took. The other lines belong to a record that goes on."""
        texts = pc.ascii_rtrim(pa.array(lines, pa.binary()).view(pa.string()), "\r\n")
        is_plain = np.ones(len(lines), bool)
        records, taken = self._single_records(lines, texts, is_plain, first_line, is_last)
        if self.layout.is_list:
            is_plain[:taken] &= ~self._page_furniture(texts[:taken], is_plain[:taken], first_line, records)
        plain = np.flatnonzero(is_plain[:taken])
        split = pc.split_pattern(texts.take(plain), self.layout.delimiter)
        cells = pa.ListArray.from_arrays(split.offsets, trimmed(split.values))
        singles = pa.array([record.cells for record in records.values()], _CELLS)
        indices = np.concatenate([plain, np.fromiter(records, np.int64)])
        order = np.argsort(indices)
        rows = pa.concat_arrays([cells, singles]).take(order) if records else cells
        found = self._rows(_SplitRows(rows, indices[order]), texts, first_line, records, open_line)
        if self.layout.has_quoting:
            faulty = found.table[LINE].filter(found.table[DEFECT].is_valid()).to_numpy() - first_line
            self.other_dialects.check(lines[:taken], indices[order].tolist(), faulty.tolist(), first_line)
        blanks = BLANKS + self.layout.delimiter
        filled = (at for at in reversed(range(taken)) if texts[at].as_py().strip(blanks))
        return replace(found, last_line=first_line + next(filled, -first_line)), taken

    def _single_records(
        self, lines: Sequence[bytes], texts: pa.Array, is_plain: np.ndarray, first_line: int, is_last: bool
    ) -> tuple[dict[int, Record], int]:
        records = {}
        if not self.layout.has_quoting:
            records = self._framed_records(texts)
            is_plain[list(records)] = False
            return records, len(lines)
        dialect = self.layout.dialect
        has_signs = np.zeros(len(lines), bool)
        for sign in filter(None, (dialect.quote, dialect.escape)):
            has_signs |= mask(pc.match_substring(texts, sign))
        for index in np.flatnonzero(has_signs).tolist():
            if not is_plain[index] or self._is_title(texts, index):
                continue
            record = self._splitter.split(lines, index, is_last)
            if record is None:
                return records, index
            records[index] = record = self._stray_quotes.checked(record, lines, index, first_line + index)
            is_plain[index : index + record.lines] = False
        return records, len(lines)

    def _is_title(self, texts: pa.Array, index: int) -> bool:
        return bool(self.layout.titles) and title_pattern(texts[index].as_py()) in self.layout.titles

    def _framed_records(self, texts: pa.Array) -> dict[int, Record]:
        """A list does not quote a "|" in a cell, but its frame stands where the header's does."""
        records = {}
        if self.layout.delimiter == "|":
            for index in where(pc.greater(pc.count_substring(texts, "|"), len(self._frame))):
                line = texts[index].as_py().rstrip()
                if len(line) == self._frame[-1] + 1 and all(line[at] == "|" for at in self._frame):
                    bounds = zip(self._frame, self._frame[1:], strict=False)
                    records[index] = Record(["", *(line[a + 1 : b].strip(BLANKS) for a, b in bounds), ""])
        return records

    def _page_furniture(
        self, texts: pa.Array, is_plain: np.ndarray, first_line: int, records: dict[int, Record]
    ) -> np.ndarray:
        """Marks a list's rules, titles and footers. Other lines outside its margin get a defect."""
        layout = self.layout
        is_taken = mask(pc.match_substring_regex(texts, RULE)) & is_plain
        self.passed_over.add("rule", np.flatnonzero(is_taken) + first_line)
        is_inside = pc.starts_with(pc.ascii_ltrim(texts, "\f"), layout.delimiter if layout.has_margin else "")
        may_be_title = ~mask(is_inside)
        for title in layout.titles:
            may_be_title |= mask(pc.match_substring(texts, max(title.split(), key=len)))
        for index in np.flatnonzero(may_be_title & is_plain & ~is_taken).tolist():
            line = texts[index].as_py()
            is_outside = not is_inside[index].as_py()
            if not line.strip(BLANKS + layout.delimiter):
                continue
            if self._is_title(texts, index) or (is_outside and layout.delimiter not in line):
                self.passed_over.add_titles("title or footer line", texts, np.array([index]), first_line)
                is_taken[index] = True
            elif is_outside:
                cells = self._splitter.split_plainly(line.encode())
                is_starred = re.fullmatch(r"\*+", cells[0].strip(BLANKS))
                records[index] = Record(cells, defect=STARRED_TOTAL if is_starred else _OUTSIDE)
                is_taken[index] = True
        return is_taken

    def _rows(
        self, rows: _SplitRows, texts: pa.Array, first_line: int, records: dict[int, Record], open_line: int
    ) -> Rows:
        lines = rows.indices + first_line
        is_blank, is_header = ~rows.is_filled_from(0), self._repeated_headers(rows)
        self.passed_over.add("empty line", lines[is_blank])
        self.passed_over.add("repeated header", lines[is_header])
        for row in np.flatnonzero(is_header)[:LISTED_OF_EACH_KIND].tolist():
            self.file.leave_out(int(lines[row]), "title", rows.cells[row].as_py())
        kept = ~(is_blank | is_header)
        defects = np.full(len(lines), None, object)
        for row, defect in self._defects(rows, kept, records, lines == open_line).items():
            defects[row] = with_line(defect, texts[rows.indices[row]].as_py())
        columns = [rows.column(position, kept) for position in self.layout.positions]
        table = pa.table([*columns, lines[kept], defects[kept].tolist()], schema=self.file.schema)
        return Rows(table, others=lambda: [rows.column(at, kept) for at in self.layout.undeclared])

    def _repeated_headers(self, rows: _SplitRows) -> np.ndarray:
        header, is_header = self.layout.header, np.zeros(len(rows.indices), bool)
        if sum(map(bool, header)) > 1 or self.layout.is_list:
            for row in where(pc.equal(rows.column(len(header) - 1), header[-1])):
                is_header[row] = tuple(rows.cells[row].as_py()[: len(header)]) == header
        return is_header

    def _defects(
        self, rows: _SplitRows, kept: np.ndarray, records: dict[int, Record], is_open: np.ndarray
    ) -> dict[int, str]:
        layout, counts = self.layout, rows.ends - rows.starts
        is_long = rows.is_filled_from(layout.spare_from)
        if not layout.is_list:
            is_long |= counts >= layout.widths.stop
        is_short = (counts < layout.widths.start) & (not layout.has_margin)
        if layout.has_margin and layout.header_line.endswith("|"):
            # A framed row may leave cells out, but one that lacks its closing bar was cut off.
            is_cut = rows.is_filled_from(counts - 1)
            is_short = (counts < layout.width) & (is_cut | (counts < _NARROWEST_FRAME))
        reasons = self._damaged_short_rows(rows, is_short & kept, is_open)
        is_short &= counts < layout.fewest if not layout.is_list else True
        is_short[list(reasons)] = True
        defects = {}
        for row in np.flatnonzero((is_long | is_short) & kept).tolist():
            record = records.get(rows.indices[row])
            lines = record.lines if record else 1
            defects[row] = self._miscount(counts[row], is_long[row], lines, reasons.get(row, ""))
        if layout.has_margin:
            for row in where(pc.match_substring_regex(rows.column(1), r"^\*+$")):
                if self._is_totals(rows.cells[row].as_py()):
                    defects[row] = STARRED_TOTAL
        for index, record in records.items():
            if record.defect:
                defects[int(np.searchsorted(rows.indices, index))] = record.defect
        return defects

    def _damaged_short_rows(
        self, rows: _SplitRows, is_short: np.ndarray, is_open: np.ndarray
    ) -> dict[int, str]:
        """Those that have the fields' columns and still must not load, each with the reason."""
        short, counts, reasons = self._short_rows, rows.ends - rows.starts, {}
        for count in (
            np.unique(counts[is_short & (counts >= short.fewest)]).tolist() if not self.layout.is_list else ()
        ):
            chosen = np.flatnonzero(is_short & (counts == count))
            is_rare = short.is_rare(count, len(chosen), len(counts))
            is_odd = np.full(len(chosen), is_rare) | is_open[chosen]
            for at, column in enumerate(short.columns(count)[:count]):
                is_odd |= column.misfits(rows.column(at, chosen))
            following = np.minimum(chosen + 1, len(counts) - 1)
            may_be_half = (
                (following > chosen) & is_short[following] & (counts[following] == short.width + 1 - count)
            )
            for row in chosen[may_be_half].tolist():
                if short.is_broken_in_two(rows.cells[row].as_py(), rows.cells[row + 1].as_py(), is_rare):
                    reasons[row] = reasons[row + 1] = (
                        "It seems to be half of a row with a line break in a cell."
                    )
            for row in chosen[is_odd].tolist():
                if reason := short.damage(rows.cells[row].as_py(), is_rare, is_open[row]):
                    reasons.setdefault(row, reason)
        return reasons

    def _miscount(self, cells: int, is_long: bool, lines: int, reason: str) -> str:
        layout = self.layout
        expected = layout.spare_from if is_long and cells <= layout.width else layout.width
        text = f"the row has {cells}, not {expected}."
        if reason:
            text += f" {reason}"
        if lines > 1:
            text += f" Its quotes make it {lines} lines long."
        if is_long:
            other = ', or set another "delimiter"' if layout.width == 1 else ""
            return Defect.TOO_MANY_CELLS.saying(
                f"{text} Put a cell that holds the separator in quotes{other}."
            )
        return Defect.TOO_FEW_CELLS.saying(f"{text} Complete it, or remove it if it is no record.")

    def _is_totals(self, cells: list[str]) -> bool:
        """SAP marks a list's totals with asterisks in the first column, and leaves most others empty."""
        pairs = zip(self.file.structure, self.layout.positions, strict=True)
        filled = [
            (field.type.is_number, any(cells[at : at + 1]))
            for field, at in pairs
            if at is not None and at != 1
        ]
        texts = [is_filled for is_number, is_filled in filled if not is_number]
        return (True, True) in filled and sum(texts) <= len(texts) / 2
