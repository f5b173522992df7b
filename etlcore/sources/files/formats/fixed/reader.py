"""Text in which each field has its own characters of the line."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.fields import Field
from etlcore.sources.files import causes
from etlcore.sources.files.formats import headers
from etlcore.sources.files.formats.fixed.alignment import Alignment, heading_spans
from etlcore.sources.files.formats.fixed.cut_lines import CutLines
from etlcore.sources.files.formats.fixed.edges import Lines
from etlcore.sources.files.formats.fixed.labels import Labels
from etlcore.sources.files.formats.fixed.long_texts import LongTexts
from etlcore.sources.files.formats.fixed.moves import check_moves
from etlcore.sources.files.formats.fixed.positions import (
    RULE,
    Span,
    position_faults,
    proposed_boundaries,
    span_of,
    undeclared_spans,
)
from etlcore.sources.files.formats.fixed.signs import gaps_of, with_marks
from etlcore.sources.files.formats.masks import mask, where
from etlcore.sources.files.formats.text.blocks import SAMPLE_LINES, Text
from etlcore.sources.files.formats.text.endings import check_line_end, is_closing, unless_empty
from etlcore.sources.files.formats.text.passed_over import PassedOver, title_pattern, with_line
from etlcore.sources.files.source_file import Rows, SourceFile
from etlcore.staging.cell_causes import Defect
from etlcore.staging.cells import BLANKS, trimmed
from etlcore.staging.notation.sides import MARKS

_BATCH_CELLS = 1_000_000
_NOTE = Defect.TOO_FEW_CELLS.saying("the line is one text across the columns. Remove it if it is no record.")


def first_lines(file: SourceFile, count: int = SAMPLE_LINES) -> list[str]:
    """Decoded, and without their line ends."""
    return _decoded(Text(file, count).start[:count])


def read_fixed_width(file: SourceFile) -> Iterator[Rows]:
    text = Text(file, SAMPLE_LINES + (file.source.header_row or 0))
    if not (reader := unless_empty(file, text, lambda: _Reader(file, text))):
        return
    for line, count, block in text.blocks_from(reader.body_start):
        texts = pa.array(block.splitlines(), pa.binary()).view(pa.string())
        size = max(1, _BATCH_CELLS // len(reader.spans))
        for start in range(0, count, size):
            yield reader.rows(texts[start : start + size], line + start)
    reader.finish()


def _spans(file: SourceFile) -> dict[Field, Span]:
    """Activation checks the positions, but a preview comes before that."""
    if fault := next(position_faults({field.name: field.position for field in file.structure}), None):
        raise file.error(causes.MISSING_COLUMN, f"Field {fault[0]}: {fault[1]}")
    return {field: span_of(field.position) for field in file.structure}


def _decoded(lines: Sequence[bytes]) -> list[str]:
    return [line.decode().rstrip("\r\n").lstrip("\f\ufeff") for line in lines]


def _with(column: pa.Array, cells: dict[int, str]) -> pa.Array:
    if not cells:
        return column
    is_new = np.isin(np.arange(len(column)), list(cells))
    return pc.replace_with_mask(column, is_new, pa.array([cells[row] for row in sorted(cells)], pa.string()))


class _Reader:
    def __init__(self, file: SourceFile, text: Text) -> None:
        self.file, self._text = file, text
        self.spans = _spans(file)
        start = _decoded(text.start[: SAMPLE_LINES + (file.source.header_row or 0)])
        filled = [(number, line) for number, line in enumerate(start, 1) if line.strip(BLANKS)]
        if not filled:
            raise file.error(
                causes.EMPTY_FILE, "The file starts with nothing but blank lines. Export it again."
            )
        self.body_start, self._header = self._find_header(filled) if file.source.header else (0, "")
        self._drop_absent_fields()
        self._alignment = Alignment(file, self.spans)
        self._is_aligned = self._alignment.check_header(self.body_start, self._header)
        body = start[self.body_start :]
        self._others = undeclared_spans(list(self.spans.values()), proposed_boundaries(body[:100]))
        has_figures = any(map(headers.holds_figures, self.spans))
        lines = filter(str.strip, body[file.source.skip_rows :])
        sample = [line for line in lines if self._is_record(line) or not has_figures]
        self._titles = self._read_titles([row for row in filled if row[0] < self.body_start], sample)
        filled_body = [line for line in body if line.strip(BLANKS) and not re.match(RULE, line)]
        if has_figures and len(start) < SAMPLE_LINES and all(map(is_closing, filled_body)):
            self._titles.update(map(title_pattern, filled_body))
        self._first_records: list[str] = []
        self._cut_lines = CutLines(self.spans, sample)
        self._labels, self._long_texts = Labels(self.spans, sample), LongTexts(file, self.spans)
        self._passed_over, self._last_line = PassedOver(file), self.body_start
        place = f"the header on line {self.body_start}" if self._header else "no header"
        file.say(causes.LAYOUT, f"Fixed-width text, with {place}.")

    def rows(self, texts: pa.Array, first_line: int) -> Rows:
        texts = pc.utf8_ltrim(texts, "\f\ufeff")
        kept = self._without_furniture(texts, first_line)
        numbers = pa.array(kept + first_line, pa.int64())
        lines = Lines(texts.take(kept), numbers)
        cells = self._columns(lines)
        defects = self._cut_lines.defects(lines, self._text.open_line)
        chosen = self._records(cells, len(kept))
        if labels := self._labels.among(lines, chosen):
            lines = Lines(_with(lines.texts, {row: label.rest for row, label in labels.items()}), numbers)
            cells = {
                field: _with(column, {row: each.text for row, each in labels.items() if each.field == field})
                for field, column in self._columns(lines).items()
            }
            notes = {
                row: with_line(_NOTE, each.text) for row, each in labels.items() if not each.rest.strip()
            }
            defects = _with(defects, notes)
            chosen[list(labels)] = False
        chosen &= kept + first_line > self.body_start + self.file.source.skip_rows
        defects = _with(defects, self._long_texts.defects(lines, chosen))
        records = Lines(lines.texts.filter(chosen), numbers.filter(chosen))
        self._alignment.look(records)
        # Columns that have moved far may leave no line that looks like a record.
        first = (records if chosen.any() else lines).texts[: SAMPLE_LINES - len(self._first_records)]
        self._first_records += filter(str.strip, first.to_pylist())
        for gap in gaps_of(self.spans) if self.file.source.negative else ():
            if gap.is_behind:
                cells[gap.field] = with_marks(cells[gap.field], lines.cut(*gap.span))
        columns = [cells.get(field, pa.repeat("", len(kept))) for field in self.file.structure]
        return Rows(
            pa.table([*columns, numbers, defects], schema=self.file.schema),
            others=lambda: [trimmed(lines.cut(*span)) for span in self._others],
            body_line=self.body_start + 1,
            last_line=self._last_line,
        )

    def finish(self) -> None:
        self._passed_over.report()
        if self._is_aligned:
            self._alignment.report(self._last_line - self.file.source.skip_footer)
            self._long_texts.report(self._last_line - self.file.source.skip_footer)
        check_moves(self.file, self.spans, self._header, self._first_records)
        check_line_end(self.file, self._text, lambda: self._is_whole(self._text.open_text))

    def _is_whole(self, line: str) -> bool:
        """A page's title may be longer than the records."""
        titles = (*self._titles, title_pattern(self._header))
        is_title = (pattern := title_pattern(line)) and any(each.startswith(pattern) for each in titles)
        return not is_title and self._cut_lines.is_whole(line)

    def _columns(self, lines: Lines) -> dict[Field, pa.Array]:
        return {field: trimmed(lines.cut(*span)) for field, span in self.spans.items()}

    def _cells(self, line: str) -> list[str]:
        return [span.of(line).strip(BLANKS) for span in self.spans.values()]

    def _is_record(self, line: str) -> bool:
        cells = (
            re.sub(f"(?:{MARKS})$", "", cell) if self.file.source.negative else cell
            for field, cell in zip(self.spans, self._cells(line), strict=True)
            if headers.holds_figures(field)
        )
        figures = [re.search(r"[^\W\d]", cell) is None and re.search(r"\d", cell) for cell in cells if cell]
        return bool(figures) and all(figures)

    def _find_header(self, filled: list[tuple[int, str]]) -> tuple[int, str]:
        rows = headers.header_candidates(self.file, filled)
        if self.file.source.header_row:
            if not rows or rows[-1][0] != self.file.source.header_row:
                raise headers.no_header_row(self.file)
            return rows[-1]
        names = [headers.folded(headers.column_name(field)) for field in self.spans]

        def named(line: str) -> int:
            cells = map(headers.folded, self._cells(line))
            triples = zip(self.spans, names, cells, strict=True)
            return sum(name == cell or bool(heading_spans(field, line)) for field, name, cell in triples)

        best = max(rows, key=lambda row: named(row[1]))
        return best if named(best[1]) * 2 > len(names) else self._unnamed_header(rows)

    def _unnamed_header(self, rows: list[tuple[int, str]]) -> tuple[int, str]:
        """Where fields are not named as their columns, it is the words above a rule or the figures."""
        first = next((index for index, row in enumerate(rows) if self._is_record(row[1])), None)
        rules = {number for number, line in rows if re.match(RULE, line)}
        worded = [row for row in rows[:first] if self._is_worded(row[1])]
        if ruled := self._below_dated_title(rows, rules):
            return ruled[0]
        if ruled := [row for row in worded if row[0] + 1 in rules and (first or row is worded[0])]:
            return ruled[-1]
        if not any(self._has_number(line) for _, line in rows):  # Then a page's number shows a title.
            worded = [row for row in worded if not re.search(r"\s\d{1,3}\s*$", row[1])]
        if worded and (first or (len(rows) == 1 and any(map(headers.holds_figures, self.spans)))):
            return worded[-1]
        text = (
            'No line names the fields\' columns. If the file has no header, set "header: false". '
            'Otherwise set "header_row" to its line.'
        )
        remedy = self.file.setting("The files have no header", "header", False)
        raise self.file.error(causes.MISSING_COLUMN, text, rows[0][0], remedy)

    def _below_dated_title(self, rows: list[tuple[int, str]], rules: set[int]) -> list[tuple[int, str]]:
        """A title's date may stand in a date's position, but it has no number beside it as records do."""
        has_numbers = any(field.type.is_number for field in self.spans)
        above = list(takewhile(lambda row: not self._has_number(row[1]), rows)) if has_numbers else []
        worded, filled = [row for row in above if self._is_worded(row[1])], dict(rows)
        ruled = [row for row in worded if row[0] + 1 in rules]
        if len(above) == len(rows):  # No records. Columns that have moved then leave lines to reject.
            return ruled
        dated = next((number for number, line in above if self._is_record(line)), 0)
        if not dated or any(number < dated for number, _ in ruled):
            return []
        return ruled or [row for row in worded if row[0] > dated and row[0] - 1 not in filled]

    def _has_number(self, line: str) -> bool:
        """Whether it is a record with a number, if the source has any."""
        cells = [span.of(line).strip() for field, span in self.spans.items() if field.type.is_number]
        return self._is_record(line) and (any(cells) or not cells)

    def _is_worded(self, line: str) -> bool:
        cells = list(zip(self.spans, self._cells(line), strict=True))
        words = [re.search(r"[^\W\d_]", cell) for field, cell in cells if cell or field.type.is_number]
        return len(words) * 2 > len(cells) and all(words)

    def _drop_absent_fields(self) -> None:
        """Where the header names the other fields, an optional one without a heading has no column."""
        absent = [field for field in self.spans if not heading_spans(field, self._header)]
        if absent and len(absent) < len(self.spans) and all(field.optional for field in absent):
            headers.check_absent(self.file, absent, self._headings_over(absent), self.body_start)
            self.spans = {field: span for field, span in self.spans.items() if field not in absent}

    def _headings_over(self, fields: Sequence[Field]) -> list[str]:
        """What the header says where these fields would be, unless it names another field there."""
        taken = [span for field in self.spans for span in heading_spans(field, self._header)]
        words = [Span(*match.span()) for match in re.finditer(r"[^\s|]+", self._header)]
        free = [word for word in words if not any(map(word.overlaps, taken))]
        over = ([word for word in free if word.overlaps(self.spans[field])] for field in fields)
        return [self._header[each[0].start : each[-1].stop] for each in over if each]

    def _read_titles(self, above: list[tuple[int, str]], sample: list[str]) -> set[str]:
        """What the titles of later pages will look like."""
        patterns = set()
        for number, line in above:
            if re.match(RULE, line):
                continue
            self.file.leave_out(number, "title", [line.strip(BLANKS)])
            if (self._is_record if sample else self._has_number)(line) and self._is_like(line, sample):
                headers.warn_of_record_above(self.file, number, self.body_start)
            elif any(map(str.isalpha, line)):
                patterns.add(title_pattern(line))
        return patterns

    def _is_like(self, line: str, records: list[str]) -> bool:
        """A page's number may well stand above the amounts, but it is not written like them."""
        records = [each for each in records if title_pattern(each) != title_pattern(line)] or records

        def forms(cell: str) -> set[tuple[str, int, bool]]:
            has_mark, digits = bool(re.search("[.,]", cell)), cell.rstrip(" -)")
            return {("end", len(digits), has_mark), ("start", len(digits) - len(digits.lstrip()), has_mark)}

        return not records or all(
            any(forms(span.of(line)) & forms(span.of(each)) for each in records)
            for field, span in self.spans.items()
            if headers.holds_figures(field)
        )

    def _without_furniture(self, texts: pa.Array, first_line: int) -> np.ndarray:
        """The indices of the lines that are not blank, a rule, a title or the header again."""
        bare = trimmed(texts)
        is_blank = mask(pc.equal(bare, ""))
        if not is_blank.all():
            self._last_line = first_line + int(np.flatnonzero(~is_blank)[-1])
        is_header = mask(pc.equal(bare, self._header.strip(BLANKS))) & ~is_blank
        is_title = np.zeros(len(texts), bool)
        for title in self._titles:
            for index in where(pc.match_substring(texts, max(title.split(), key=len))):
                is_title[index] |= title_pattern(texts[index].as_py()) == title and not is_header[index]
        is_rule = mask(pc.match_substring_regex(texts, RULE))
        self._passed_over.add("empty line", np.flatnonzero(is_blank) + first_line)
        self._passed_over.add("rule", np.flatnonzero(is_rule) + first_line)
        self._passed_over.add_titles("repeated header", texts, np.flatnonzero(is_header), first_line)
        self._passed_over.add_titles("title line", texts, np.flatnonzero(is_title), first_line)
        return np.flatnonzero(~(is_blank | is_header | is_title | is_rule))

    def _records(self, cells: dict[Field, pa.Array], count: int) -> np.ndarray:
        """Notes and totals may run across the columns. Words in a number field are rejected anyway."""
        is_record = np.ones(count, bool)
        for field, column in cells.items():
            if field.type.is_number:
                is_word = pc.match_substring_regex(column, r"\pL\pL\pL")
                is_record &= ~mask(is_word)
        if len(cells) > 2:
            is_record &= sum(mask(pc.not_equal(column, "")).astype(int) for column in cells.values()) > 1
        return is_record
