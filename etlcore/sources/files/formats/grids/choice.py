"""Chooses the one sheet that has the records. Taking the first of several would lose the others' rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

from etlcore.errors import suggestion
from etlcore.messages import MessageError
from etlcore.remedies import Setting
from etlcore.sources.files import causes
from etlcore.sources.files.formats import headers
from etlcore.sources.files.formats.grids.book import Book, Sheet
from etlcore.sources.files.formats.grids.top_rows import TopRows
from etlcore.sources.files.source_file import SourceFile

# As a source's "sheet", with the index among those that fit. No sheet's name can have a colon.
ENDS = {":last": -1, ":first": 0}
ALL = ":all"  # Each that has the columns.
CONTINUED = ":continued"  # The one that has them, and those behind it that go on without a header.
SEVERAL = (ALL, CONTINUED)
UNNAMED = ("", *ENDS, *SEVERAL)

_LISTED = 20
SMALL_ROWS = 30  # A summary or a cover fits on a screen.
_FIGURE = re.compile(r"[-+(]?\d[\d.,:/ -]*\)?")


@dataclass(frozen=True)
class Chosen:
    name: str
    sheet: Sheet
    top: TopRows
    others: tuple[str, ...] = ()  # The visible sheets beside it that are not empty.
    matching: tuple[str, ...] = ()  # The visible sheets that have the columns.


class _Shape(NamedTuple):
    """Of a sheet's first rows. The one that is most like a table of records sorts last."""

    is_table: bool  # Unlike a cover or notes, which are a few lines of words.
    cells: int
    rows: int
    columns: tuple[str, ...]


def choose_sheet(file: SourceFile, book: Book) -> Chosen:
    best, best_rank, shapes, matching = None, None, {}, []
    for each in opened(file, book, _sheet_names(file, book)):
        shapes[each.name] = shape = _shape(each.top)
        is_fit, found = _fit(file, each.top, shape)
        matching += [each.name] if is_fit else []
        if best_rank is None or (is_fit, found, shape[:2]) > best_rank:
            best, best_rank = each, (is_fit, found, shape[:2])
    if best is None:
        if file.source.header_row:
            raise headers.no_header_row(file)
        what = f'{book.part} "{file.source.sheet}"' if file.source.sheet else book.kind
        raise file.error(causes.EMPTY_FILE, f"The {what} is empty. Export it again.")
    if not file.structure.fields:
        matching = [
            name for name in matching if name == best.name or _rivals(shapes[name], shapes[best.name])
        ]
    if len(matching) > 1 and file.source.sheet in (*ENDS, ALL):
        # Next month's sheet may be there already, with nothing but its header.
        name = ([name for name in matching if shapes[name].rows] or matching)[ENDS.get(file.source.sheet, 0)]
        best = best if name == best.name else next(opened(file, book, [name]))
    elif len(matching) > 1:
        how = "all fit the fields" if file.structure.fields else "all hold a table"
        is_lasting = book.part == "sheet" and file.structure.fields
        ends = [end_setting(file.structure.name, end, matching[at]) for end, at in ENDS.items() if is_lasting]
        every = [all_setting(file.structure.name, book.part)] if file.structure.fields else []
        # A table's number says nothing of what it holds next month, so reading all comes first.
        first, last = (every, []) if book.part == "table" else ([], [*ends, *every])
        raise _question(file, book, f"The {book.part}s {listed(matching)} {how}.", matching, first, last)
    if not matching and file.source.sheet in UNNAMED and headers.wanted_names(file.structure):
        _look_in_hidden(file, book)
    return replace(best, others=tuple(name for name in shapes if name != best.name), matching=tuple(matching))


def end_setting(source: str, end: str, name: str) -> Setting:
    label = f'Always read the {end[1:]} sheet that has the columns, now "{name}"'
    return Setting(label, ("sources", source, "sheet"), end)


def all_setting(source: str, part: str) -> Setting:
    return Setting(f"Read every {part} that has the columns", ("sources", source, "sheet"), ALL)


def continued_setting(source: str, part: str) -> Setting:
    label = f"The records go on there: also read the {part}s without a header"
    return Setting(label, ("sources", source, "sheet"), CONTINUED)


def fits(file: SourceFile, top: TopRows) -> bool:
    return _fit(file, top, _shape(top))[0]


def listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in list(names)[:_LISTED])


def _sheet_names(file: SourceFile, book: Book) -> list[str]:
    names = list(book.names)
    if (wanted := file.source.sheet) in UNNAMED:
        return [name for name in names if name not in book.hidden]
    if found := [name for name in names if name.strip().casefold() == wanted.strip().casefold()]:
        return found[:1]
    text = f'There is no {book.part} "{wanted}", only {listed(names)}.{suggestion(wanted, names)}'
    remedy = file.setting(f"Read the {book.part} that has the columns, whatever its name", "sheet", "")
    raise file.error(causes.MISSING_SHEET, text, None, remedy)


def opened(file: SourceFile, book: Book, names: Iterable[str]) -> Iterator[Chosen]:
    for name in names:
        sheet = book.open(name)
        if (top := TopRows(file, sheet)).lines:
            yield Chosen(name, sheet, top)


def _fit(file: SourceFile, top: TopRows, shape: _Shape) -> tuple[bool, int]:
    """Whether the sheet could be the one, and how many of the fields it names."""
    if (index := top.header_index()) is None:
        return False, -1
    if not (file.source.header and (wanted := headers.wanted_names(file.structure))):
        needed = max(headers.numbered_positions(file.structure), default=-1) + 1
        return shape.is_table or top.width >= needed, 0
    found = headers.count_found(wanted, top.names[index])
    return found == len(wanted) or (found > 0 and all(field.optional for field in file.structure)), found


def _shape(top: TopRows) -> _Shape:
    columns = top.likely_columns()
    header = next((at for at, names in enumerate(top.names) if columns and columns[0] in names), -1)
    body = top.texts[header + 1 :]
    filled = ([cell for cell in column if cell] for column in zip_longest(*body, fillvalue=""))
    has_figures = any(
        sum(bool(_FIGURE.fullmatch(cell)) for cell in cells) > 0.7 * len(cells) for cells in filled
    )
    is_long = len(body) > (SMALL_ROWS if columns[1:] else headers.HEADER_WITHIN_ROWS / 2)
    is_table = bool(body) and (has_figures or len(columns) > 2 or is_long)
    return _Shape(is_table, len(body) * len(columns), len(body), tuple(columns))


def _rivals(other: _Shape, best: _Shape) -> bool:
    """Whether a person could mean the other sheet, as it is no cover, notes or small summary."""
    if other.columns == best.columns:
        return True
    if not other.rows or (best.is_table and not other.is_table):
        return not best.rows
    is_smaller = other.rows < best.rows and len(other.columns) < len(best.columns)
    return other.rows > SMALL_ROWS or not (is_smaller or 3 * other.rows <= best.rows)


def _look_in_hidden(file: SourceFile, book: Book) -> None:
    hidden = opened(file, book, book.hidden)
    if names := [each.name for each in hidden if fits(file, each.top)]:
        raise _question(file, book, f"Only the hidden {book.part} {listed(names)} has the columns.", names)


def _question(
    file: SourceFile,
    book: Book,
    text: str,
    names: list[str],
    first: Sequence[Setting] = (),
    last: Sequence[Setting] = (),
) -> MessageError:
    offers = (file.setting(f'Read the {book.part} "{name}"', "sheet", name) for name in names[:_LISTED])
    return file.error(causes.OPEN_SHEET, f'{text} Set the source\'s "sheet".', None, *first, *offers, *last)
