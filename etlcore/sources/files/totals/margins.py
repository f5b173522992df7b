"""The lines right below the header and at the end: those that the source skips, notes, and a row of units."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from etlcore.columns import contiguous
from etlcore.fields import DEFECT, LINE
from etlcore.messages import Finding, Message
from etlcore.remedies import Setting
from etlcore.sources.files import causes
from etlcore.sources.files.formats.text.endings import is_closing
from etlcore.sources.files.source_file import Rows, SourceFile, counted, joined
from etlcore.sources.files.totals import notes, words
from etlcore.sources.files.totals.arithmetic.figures import declared_figures
from etlcore.sources.files.totals.reports import no_totals
from etlcore.sources.files.totals.skipping import examples_of
from etlcore.staging.cell_causes import Defect
from etlcore.staging.notation.canonical import Notation

_END_ROWS = 60  # Notes are looked for among so many.
_NOTICE_ROWS = 3
_SHAPELESS = (Defect.TOO_FEW_CELLS, Defect.TOO_MANY_CELLS, Defect.OUTSIDE_LIST)
_PASSED_OVER = {
    "skipped line": "Skipped, as the source says",
    "row of units": "Passed over as a row of units",
    "note": "Passed over as notes",
}
_TRAILER = re.compile(f"{words.ANY_LABEL}|^(?:end|eof|trailer|trl|9+)$")


def without_margins(file: SourceFile, batches: Iterator[Rows]) -> Iterator[Rows]:
    waiting: list[Rows] = []
    is_start, last, needed = True, 0, _END_ROWS + file.source.skip_footer
    for rows in batches:
        if not rows.body_line:
            yield rows
            continue
        lines = rows.table[LINE]
        last = max(last, rows.last_line, lines[-1].as_py() if len(lines) else 0)
        waiting.append(rows)
        if is_start and _count(waiting) > needed + file.source.skip_rows:
            waiting, is_start = [_without_start(file, joined(waiting))], False
        while not is_start and _count(waiting[1:]) >= needed:
            yield waiting.pop(0)
    if waiting:
        end = replace(joined(waiting), last_line=last)
        end = _without_notice(file, end) if is_start else end
        yield _without_end(file, _without_start(file, end) if is_start else end)


def _count(batches: list[Rows]) -> int:
    return sum(rows.table.num_rows for rows in batches)


def _without_notice(file: SourceFile, rows: Rows) -> Rows:
    """For all the rows of a file, which may only say that it has no records."""
    count = rows.table.num_rows
    if not 0 < count <= _NOTICE_ROWS or len(file.structure.names) < 2:
        return rows
    listed = notes.listed(file, rows)
    if not all(len(row.filled) == 1 and is_closing(row.text) for row in listed):
        return rows
    if file.source.totals == "none" and not all(row.defect for row in listed):
        return rows
    _pass_over(file, "note", listed)
    return rows.where(slice(0))


def _without_start(file: SourceFile, rows: Rows) -> Rows:
    skipped = int(np.searchsorted(rows.table[LINE].to_numpy(), rows.body_line + file.source.skip_rows))
    if skipped:
        start = notes.listed(file, rows.where(slice(skipped + 1)))
        _skip(file, "skip_rows", start[:skipped], start[skipped:], rows, skipped - 1)
        rows = rows.where(slice(skipped, None))
    if not rows.table.num_rows:
        return rows
    first = notes.Row.of(file, rows, 0)
    if not notes.has_words_for_figures(file, first):
        return rows
    if file.source.totals != "none" and notes.is_units(file, notes.listed(file, rows.where(slice(1)))[0]):
        _pass_over(file, "row of units", [first])
        return rows.where(slice(1, None))
    return _with_advice(file, rows, 0, "skip_rows", first.line - rows.body_line + 1)


def _without_end(file: SourceFile, rows: Rows) -> Rows:
    last = rows.last_line
    kept = int(np.searchsorted(rows.table[LINE].to_numpy(), last - file.source.skip_footer, "right"))
    if kept < rows.table.num_rows:
        end = notes.listed(file, rows.where(slice(max(kept - 1, 0), None)))
        _skip(file, "skip_footer", end[bool(kept) :], end[: bool(kept)], rows, kept)
        rows = rows.where(slice(kept))
    if not kept or not notes.may_be_note(file, notes.Row.of(file, rows, kept - 1)):
        return rows
    end = notes.listed(file, rows.tail(_END_ROWS))
    plain, doubtful = notes.at_end(file, end)
    if plain:
        _pass_over(file, "note", end[-plain:])
        rows, end = rows.where(slice(kept - plain)), end[:-plain]
    if doubtful:
        _hold_notes(file, end[-doubtful:], last - end[-doubtful].line + 1)
    elif end and (notes.has_words_for_figures(file, end[-1]) or end[-1].defect):
        return _with_advice(file, rows, kept - plain - 1, "skip_footer", last - end[-1].line + 1)
    return rows


def _skip(
    file: SourceFile, key: str, skipped: list[notes.Row], beside: list[notes.Row], rows: Rows, nearest: int
) -> None:
    """`nearest` is the index in `rows` of the skipped row that stands next to the records."""
    _pass_over(file, "skipped line", skipped)
    record = next((row for row in beside if not row.defect), None)
    if record is None or file.source.skip_records:
        return
    alike = [row for row in skipped if not row.defect and _is_like(file, row, record)]
    is_thin = len(skipped[0].filled) < len(record.filled)
    if alike and (skipped[1:] or not _may_be_sum(file, rows, nearest, is_thin)):
        cause = f'Lines that "{key}" skips look like records'
        advice = (
            "This file may lack the lines that the setting was meant for. "
            'If lines like these are to be skipped, set "skip_records: true".'
        )
        remedies = (
            file.setting("They are records: skip no lines there", key, 0),
            file.setting("Skip them, whatever they look like", "skip_records", True),
        )
        found = Finding(causes.SKIPPED_RECORDS, cause, len(alike), "line", examples_of(file, alike))
        file.log.report(replace(found, advice=advice, remedies=remedies))


def _is_like(file: SourceFile, row: notes.Row, record: notes.Row) -> bool:
    if any(map(_TRAILER.search, row.cells + record.cells)):  # No record stands beyond a total.
        return False
    figures = [field.is_key_figure for field in file.structure] + [False] * len(row.cells)
    cells = [each for each in zip(figures, row.cells, record.cells, strict=False) if each[1]]
    pairs = [(cell, other) for is_figure, cell, other in cells if not is_figure]
    has_figure = any(re.search(r"\d", cell) for is_figure, cell, _ in cells if is_figure)
    has_codes = all(words.is_code(cell) for cell, other in pairs if words.is_code(other))
    return bool(pairs) and has_codes and (has_figure or (not any(figures) and len(pairs) > 1))


def _may_be_sum(file: SourceFile, rows: Rows, row: int, is_thin: bool) -> bool:
    """Of a long file, only some rows are at hand. Their notation is still open."""
    for figure in declared_figures(file.structure)[:1]:
        for decimal in ".,":
            values = np.nan_to_num(
                figure.values(contiguous(rows.table[figure.field.name]), Notation(decimal))
            )
            own, others = values[row], values.sum() - values[row]
            is_above_all = abs(own) > abs(np.delete(values, row)).max(initial=0)
            if is_thin and is_above_all and abs(own - others) < 0.6 * abs(own):
                return True
            if own and (
                abs(own - others) < 0.02 * abs(own)
                or (len(values) > _END_ROWS and abs(own) > abs(values).sum() / 2)
            ):
                return True
    return False


def _pass_over(file: SourceFile, kind: str, rows: list[notes.Row]) -> None:
    for row in rows[:100]:
        file.leave_out(row.line, kind, row.cells)
    cause = _PASSED_OVER[kind]
    file.log.report(Finding(causes.NOTES, cause, len(rows), "line", examples_of(file, rows)))


def _hold_notes(file: SourceFile, rows: list[notes.Row], lines: int) -> None:
    cause = "Rows at the end of a file look like notes"
    advice = f'If they are, set "skip_footer: {lines}". If every row is a record, set "totals: none".'
    remedies = (
        _skipping(file, "skip_footer", lines),
        no_totals(file),
    )
    examples = examples_of(file, rows)
    file.log.report(Finding(causes.DOUBTFUL_NOTES, cause, len(rows), "row", examples, None, advice, remedies))


def _with_advice(file: SourceFile, rows: Rows, row: int, key: str, lines: int) -> Rows:
    """For a row that will be rejected."""
    advice, defects = f'If it is no record, set "{key}: {lines}".', rows.table[DEFECT].to_pylist()
    line = rows.table[LINE][row].as_py()
    if not defects[row] or Defect.of(defects[row]) in _SHAPELESS:
        text = f"{file.name}: This line is unlike the records. {advice}"
        file.log.add(Message(causes.ODD_LINE, text, line=line, remedies=(_skipping(file, key, lines),)))
    if not defects[row] or Defect.of(defects[row]) not in _SHAPELESS:
        return rows
    cause, reads, text = defects[row].partition(" The line reads: ")
    defects[row] = f"{cause} {advice}{reads}{text}"
    table = rows.table.set_column(
        rows.table.column_names.index(DEFECT), DEFECT, pa.array(defects, pa.string())
    )
    return replace(rows, table=table)


def _skipping(file: SourceFile, key: str, lines: int) -> Setting:
    return file.setting(
        f"Skip the {'last' if key == 'skip_footer' else 'first'} {counted(lines, 'line')}", key, lines
    )
