"""Reads records from any format that is made of grids of cells. A record's line is its row in the grid.

A format describes its file as a `Book`, and calls `sheet_columns` or `read_sheet`.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from etlcore.errors import suggestion
from etlcore.fields import FieldType
from etlcore.sources import causes
from etlcore.sources.causes import Defect
from etlcore.sources.cells import BLANKS
from etlcore.sources.formats import headers
from etlcore.sources.formats.shown import ShownNumbers
from etlcore.sources.formats.surveys.number_formats import Shown
from etlcore.sources.source_file import Rows, SourceFile

_BATCH_CELLS = 200_000
_TEXT = FieldType("text")

# Rows count from 1 and columns from 0. A cell is a str ("" if empty), a number, a bool, a date or a time.
Row = tuple[int, list[Any]]


class Merge(NamedTuple):
    """Cells that show as one, both ends included. The first of them holds the value."""

    top: int
    left: int
    bottom: int
    right: int


@dataclass(frozen=True)
class Sheet:
    """What is said about a row must be in place by the time that `rows` yields it."""

    rows: Callable[[], Iterable[Row]]  # In order, from the top at each call. Empty rows may be left out.
    merges: Sequence[Merge] = ()  # In the order of their top rows.
    errors: dict[int, dict[int, str]] = field(default_factory=dict)  # Such as "#N/A", by row and column.
    hidden_rows: Collection[int] = ()
    number_format: Callable[[int, int], str] = lambda row, column: ""  # Excel's code, such as "#,##0.00".
    shown: Callable[[], Shown] = lambda: iter(())


@dataclass(frozen=True)
class Book:
    kind: str  # For messages, such as "workbook" or "web page".
    names: Sequence[str]  # Of its sheets.
    open: Callable[[str], Sheet]  # Takes a name.
    hidden: Collection[str] = ()  # The sheets that are read only if the source names them.
    part: str = "sheet"  # What messages call one, such as "table".


@dataclass(frozen=True)
class _Chosen:
    name: str
    sheet: Sheet
    first_rows: list[tuple[int, list[str]]]  # As text, with their numbers. The header is the last one.
    found: int  # How many of the fields that header names.


def sheet_columns(file: SourceFile, book: Book) -> list[str]:
    return headers.likely_columns(file, [row for _, row in _first_rows(_choose(file, book).sheet)])


def read_sheet(file: SourceFile, book: Book) -> Iterator[Rows]:
    return _read(file, book, _choose(file, book))


def _sheet_names(file: SourceFile, book: Book) -> list[str]:
    names = list(book.names)
    if not (wanted := file.source.sheet):
        return [name for name in names if name not in book.hidden]
    if found := [name for name in names if name.strip().casefold() == wanted.strip().casefold()]:
        return found[:1]
    text = f'There is no {book.part} "{wanted}", only {_listed(names)}.{suggestion(wanted, names)}'
    raise file.error(causes.MISSING_SHEET, text)


def _choose(file: SourceFile, book: Book) -> _Chosen:
    """The one sheet that has the fields. Taking the first of several would lose the others' rows."""
    wanted = headers.wanted_names(file.structure) if file.source.header else set()
    best, fitting = None, []
    for name in _sheet_names(file, book):
        sheet = _with_header(name, book.open(name), wanted)
        if sheet and sheet.found == len(wanted):
            fitting.append(name)
        if sheet and (best is None or sheet.found > best.found):
            best = sheet
    if len(fitting) > 1:
        text = f'The {book.part}s {_listed(fitting)} all fit the fields. Set the source\'s "sheet".'
        raise file.error(causes.OPEN_SHEET, text)
    if best is None:
        what = f'{book.part} "{file.source.sheet}"' if file.source.sheet else book.kind
        raise file.error(causes.EMPTY_FILE, f"The {what} is empty. Export it again.")
    return best


def _first_rows(sheet: Sheet) -> list[tuple[int, list[str]]]:
    rows = islice(_filled_rows(sheet), headers.HEADER_WITHIN_ROWS)
    return [(number, [_text(cell, _TEXT) for cell in row]) for number, row in rows]


def _with_header(name: str, sheet: Sheet, wanted: set[str]) -> _Chosen | None:
    texts = _first_rows(sheet)
    found = [headers.count_found(wanted, row) for _, row in texts]
    return _Chosen(name, sheet, texts[: found.index(max(found)) + 1], max(found)) if texts else None


def _filled_rows(sheet: Sheet) -> Iterator[Row]:
    for number, row in sheet.rows():
        if number in sheet.errors or any(not isinstance(cell, str) or cell.strip(BLANKS) for cell in row):
            yield number, row


def _read(file: SourceFile, book: Book, chosen: _Chosen) -> Iterator[Rows]:
    header_row, header = chosen.first_rows[-1]
    if file.source.header:
        positions = headers.named_positions(file, header, header_row)
        headers.warn_of_records_above(file, chosen.first_rows[:-1], positions)
        for number, cells in chosen.first_rows[:-1]:
            file.leave_out(number, "title", cells)
    else:
        positions, header_row = headers.numbered_positions(file.structure), 0
    place = f"the header in row {header_row}" if header_row else "no header"
    file.say(causes.LAYOUT, f'A {book.kind}: the {book.part} "{chosen.name}", with {place}.')
    rows = (row for row in _filled_rows(chosen.sheet) if row[0] > header_row)
    numbers = ShownNumbers(file, positions, chosen.sheet.shown)
    while batch := list(islice(rows, max(10, _BATCH_CELLS // len(header)))):
        yield _as_rows(file, batch, positions, chosen.sheet, numbers, header_row + 1)


def _as_rows(
    file: SourceFile,
    batch: list[Row],
    positions: list[int],
    sheet: Sheet,
    numbers: ShownNumbers,
    body_line: int,
) -> Rows:
    columns, true_numbers, lines, errors = [], {}, [number for number, _ in batch], sheet.errors
    defects: list[str | None] = [None] * len(batch)
    with_errors = [(index, errors[number]) for index, (number, _) in enumerate(batch) if number in errors]
    for each, position in zip(file.structure, positions, strict=True):
        cells = _column(batch, position)
        columns.append([_text(cell, each.type) for cell in cells])
        if each.type.is_number:
            true_numbers[each.name] = pa.array([isinstance(cell, int | float) for cell in cells])
            numbers.round(columns[-1], true_numbers[each.name], lines, position, each)
        for index, shown in with_errors:
            if position in shown:
                columns[-1][index] = shown[position]
                detail = f"the field {each.name} has {shown[position]}. Correct or recalculate the cell."
                defects[index] = Defect.CELL_ERROR.saying(detail)
    table = pa.table([*columns, lines, defects], schema=file.schema)
    others = partial(_others, batch, positions)
    return Rows(table, true_numbers, others=others, body_line=body_line, last_line=lines[-1])


def _others(batch: list[Row], positions: list[int]) -> list[pa.Array]:
    width = max(len(row) for _, row in batch)
    columns = (_column(batch, index) for index in range(width) if index not in positions)
    return [pa.array([_text(cell, _TEXT) for cell in cells], pa.string()) for cells in columns]


def _column(batch: list[Row], position: int) -> list[Any]:
    return [row[position] if position < len(row) else "" for _, row in batch]


def _text(cell: Any, field_type: FieldType) -> str:
    if isinstance(cell, str):
        return cell.strip(BLANKS)
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, int | float):
        return _number_text(cell, field_type)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
        return f"{'-' if cell.days < 0 else ''}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(cell)


def _number_text(number: float, field_type: FieldType) -> str:
    if number % 1 == 0 and abs(number) <= 2**53:
        return str(int(number))
    # A spreadsheet shows 15 digits. Those behind them are the noise of binary fractions.
    return format(Decimal(repr(number) if field_type.kind == "float" else f"{number:.15g}"), "f")


def _listed(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names[:20])
