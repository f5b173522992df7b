"""Reads records from any format that is made of grids of cells. A record's line is its row in the grid.

A format describes its file as a `Book`, and calls `sheet_columns` or `read_sheet`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa

from etlcore.casting import quoted
from etlcore.fields import Field
from etlcore.messages import EXAMPLES, Finding
from etlcore.sources.files import causes
from etlcore.sources.files.formats import headers
from etlcore.sources.files.formats.grids.book import Book, Row, Sheet
from etlcore.sources.files.formats.grids.choice import ALL, Chosen, choose_sheet, listed, opened
from etlcore.sources.files.formats.grids.further_tables import warn_of_further_tables
from etlcore.sources.files.formats.grids.likeness import Records
from etlcore.sources.files.formats.grids.merges import fill_in, merged_rows, report_covered, unmerged
from etlcore.sources.files.formats.grids.shown import ShownColumn, cell_text
from etlcore.sources.files.formats.grids.unread import note_sheets
from etlcore.sources.files.formats.text.endings import is_closing
from etlcore.sources.files.source_file import Look, OneSheet, Rows, SourceFile, counted
from etlcore.staging.cell_causes import Defect

_BATCH_CELLS = 200_000


@dataclass(frozen=True)
class _Table:
    sheet: Sheet
    positions: list[int | None]  # Of each field's column.
    header: list[str]
    body_line: int
    first_column: int
    width: int


def sheet_columns(file: SourceFile, book: Book) -> list[str]:
    top = choose_sheet(file, book).top
    if top.header_index() is None:
        raise headers.no_header_row(file)
    return top.likely_columns()


def read_sheet(file: SourceFile, book: Book) -> Iterator[Rows]:
    chosen = choose_sheet(file, book)
    table = _find_table(file, book, chosen)
    _look_at_others(file, book, chosen, [chosen.name])
    return _read(file, table)


def several_sheets(file: SourceFile, book: Book) -> Iterator[SourceFile]:
    chosen = choose_sheet(file, book)
    if file.source.sheet == ALL:
        names = [*chosen.matching] or [chosen.name]
    else:
        records = Records(file, book, chosen)
        others = opened(file, book, chosen.others)
        names = [chosen.name, *(each.name for each in others if records.go_on_in(each))]
    _look_at_others(file, book, chosen, names)
    if unread := [name for name in chosen.others if name not in names]:
        file.say(causes.LAYOUT, f"Not read: {listed(unread)}.")
    for each in opened(file, book, names):
        part = replace(file, sheet=OneSheet(each.name, partial(_read_one, book, each)))
        if file.source.sheet != ALL and each.name != chosen.name:
            table = replace(_find_table(file.silently(), book, chosen), sheet=each.sheet, body_line=1)
            source = file.source.model_copy(update={"skip_rows": 0})
            part = replace(file, source=source, sheet=OneSheet(each.name, partial(_read, table=table)))
            part.say(causes.LAYOUT, f'It has no header, and goes on with the columns of "{chosen.name}".')
        yield part


def _read_one(book: Book, chosen: Chosen, file: SourceFile) -> Iterator[Rows]:
    return _read(file, _find_table(file, book, chosen))


def _look_at_others(file: SourceFile, book: Book, chosen: Chosen, read: list[str]) -> None:
    records = Records(file, book, chosen)
    warn_of_further_tables(records, read)
    note_sheets(records, read)


def _find_table(file: SourceFile, book: Book, chosen: Chosen) -> _Table:
    top = chosen.top
    positions: list[int | None]
    if not file.source.header:
        positions, place = list(headers.numbered_positions(file.structure)), "no header"
        header, names, last = [], top.texts[0], 0
    elif (index := top.header_index()) is None:
        raise headers.no_header_row(file)
    else:
        header, names, line, first = (
            top.texts[index],
            top.names[index],
            top.lines[index],
            top.first_tier(index),
        )
        positions, place = headers.named_positions(file, names, line), f"the header in row {line}"
        headers.warn_of_records_above(file, zip(top.lines[:first], top.texts, strict=False), positions)
        last = top.last_line(index, [at for at in positions if at is not None])
        for number, cells in zip(top.lines[first:], top.texts[first:], strict=True):
            if number <= last and number != line:
                file.leave_out(number, "title", cells)
    others = f" Not read: {listed(chosen.others)}." if chosen.others else ""
    file.say(causes.LAYOUT, f'A {book.kind}: the {book.part} "{chosen.name}", with {place}.{others}')
    first_column = next(at for at, name in enumerate([*names, "end"]) if name)
    return _Table(chosen.sheet, positions, header, last + 1, first_column, top.width)


def _read(file: SourceFile, table: _Table) -> Iterator[Rows]:
    rows = _body(file, table)
    while batch := list(islice(rows, max(10, _BATCH_CELLS // table.width))):
        _tell_of_hidden(file, table.sheet, batch)
        yield _as_rows(file, table, batch)


def _body(file: SourceFile, table: _Table) -> Iterator[Row]:
    """Without the header, which a printed report repeats on each page."""
    header, repeats = table.header, 0
    at = next((at for at, name in enumerate(header) if name), 0)
    mark = header[at] if sum(map(bool, header)) > 1 else None
    banners = {merge.top for merge in table.sheet.merges if 2 * (merge.right - merge.left) >= table.width}
    for number, row in merged_rows(table.sheet, partial(report_covered, file)):
        if number < table.body_line:
            continue
        if at < len(row) and row[at] == mark and list(map(cell_text, row)) == header:
            file.leave_out(number, "title", header)
            repeats += 1
        elif (
            number in banners
            and len(notice := [*filter(None, map(cell_text, row))]) == 1
            and is_closing(notice[0])
        ):
            file.leave_out(number, "note", notice)
            file.say(causes.PASSED_OVER, f"Row {number} is no record: {quoted(notice[0])}.")
        else:
            yield number, row
    if repeats:
        file.say(causes.PASSED_OVER, f"Not records: {counted(repeats, 'repeated header')}.")


def _tell_of_hidden(file: SourceFile, sheet: Sheet, batch: list[Row]) -> None:
    """A filter that was left on, or a closed group, must not lose records."""
    if hidden := [number for number, _ in batch if number in sheet.hidden_rows]:
        cause = "Rows that the sheet hides or filters out are read too"
        examples = tuple(f"row {number} of {file.name}" for number in hidden[:EXAMPLES])
        advice = "To leave records out, give the load a filter."
        file.log.report(Finding(causes.HIDDEN_ROWS, cause, len(hidden), "row", examples, advice=advice))


def _as_rows(file: SourceFile, table: _Table, batch: list[Row]) -> Rows:
    lines = [number for number, _ in batch]
    defects = [causes.STARRED_TOTAL if line in table.sheet.total_rows else None for line in lines]
    columns = {}
    for field, at in zip(file.structure, table.positions, strict=True):
        columns[field.name] = column = _shown(file, table, field, at, batch)
        column.tell_of_percentages()
        for row, fault in column.faults.items():
            defects[row] = Defect.CELL_ERROR.saying(f"the field {field.name} {fault}")

    def looks() -> dict[str, Look]:
        return {name: look for name, column in columns.items() if (look := column.look())}

    return Rows(
        pa.table([*(column.texts for column in columns.values()), lines, defects], schema=file.schema),
        {field.name: columns[field.name].is_number for field in file.structure if field.type.is_number},
        others=partial(_others, table, batch),
        body_line=table.body_line,
        last_line=lines[-1],
        looks=looks,
        currency_signs={
            name: signs for name, column in columns.items() if (signs := column.currency_signs())
        },
    )


def _shown(file: SourceFile, table: _Table, field: Field, at: int | None, batch: list[Row]) -> ShownColumn:
    cells, lines = [""] * len(batch) if at is None else _column(batch, at), [number for number, _ in batch]
    if table.sheet.merges and at is not None:
        fill_in(file, table.sheet, field, at, at == table.first_column, cells, lines)
    return ShownColumn(file, table.sheet, field, at or 0, cells, lines)


def _others(table: _Table, batch: list[Row]) -> list[pa.Array]:
    width = max(table.width, *(len(row) for _, row in batch))
    columns = (
        unmerged(table.sheet, at, _column(batch, at)) for at in range(width) if at not in table.positions
    )
    return [pa.array(list(map(cell_text, cells)), pa.string()) for cells in columns]


def _column(batch: list[Row], at: int) -> list[Any]:
    return [row[at] if at < len(row) else "" for _, row in batch]
