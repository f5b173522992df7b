"""Finds the header among a file's first rows, and each field's column in it."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import islice, takewhile
from typing import TypeVar

from etlcore.casting import quoted
from etlcore.fields import Field, Structure
from etlcore.messages import Header, Message, MessageError
from etlcore.remedies import Setting
from etlcore.sources.files import causes
from etlcore.sources.files.formats.likely_header import likely_header
from etlcore.sources.files.source_file import SourceFile, counted

HEADER_WITHIN_ROWS = 200
MAX_COLUMNS = 16_384

Row = TypeVar("Row")
NumberedRow = tuple[int, Sequence[str]]  # With its line.
Wanted = set[frozenset[str]]  # For each column, its folded names.

_OFFERED_OPTIONAL = 3
_SPACING = re.compile(r"[\s_\-\ufeff]+")


def folded(name: str) -> str:
    """A column's name without its letter case and spacing."""
    return _SPACING.sub("", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def column_name(field: Field) -> str:
    return field.column or field.name


def column_names(field: Field) -> list[str]:
    """All that a file may call its column."""
    if not field.other_columns:
        return [column_name(field)]
    names: dict[str, str] = {}
    for name in (column_name(field), *field.other_columns):
        names.setdefault(folded(name), name)
    return list(names.values())


def holds_figures(field: Field) -> bool:
    return field.type.is_number or field.type.kind in ("date", "numc")


def column_number(column: str, has_header: bool) -> int | None:
    """The position from 1 that `#3` gives. Where no header could have that name, so does `3`."""
    match = re.fullmatch(r"#([1-9][0-9]{0,4})" if has_header else r"#?([1-9][0-9]{0,4})", column)
    return int(match[1]) if match else None


def declared_names(fields: Iterable[Field]) -> set[str]:
    return set[str]().union(*declared_columns(fields))


def declared_columns(fields: Iterable[Field]) -> Wanted:
    named = (field for field in fields if not column_number(field.column, True))
    return {frozenset(map(folded, column_names(field))) for field in named}


def wanted_names(structure: Structure) -> Wanted:
    """The names that a header must have. If every field is optional, those that it may have."""
    return declared_columns([field for field in structure if not field.optional] or structure)


def header_candidates(file: SourceFile, rows: Iterable[tuple[int, Row]]) -> list[tuple[int, Row]]:
    """The first of the filled rows, each with its line. With `header_row`, none below that line."""
    if last := file.source.header_row:
        return list(takewhile(lambda row: row[0] <= last, rows))
    return list(islice(rows, HEADER_WITHIN_ROWS))


def header_index(file: SourceFile, rows: Sequence[NumberedRow]) -> int | None:
    """Which candidate is the header: that on `header_row`, or the first that names the most fields."""
    if line := file.source.header_row:
        return next((index for index, row in enumerate(rows) if row[0] == line), None)
    names = declared_columns(file.structure)
    found = [count_found(names, cells) for _, cells in rows]
    return found.index(max(found)) if rows else None


def no_header_row(file: SourceFile) -> MessageError:
    line = file.source.header_row
    text = f'No header starts on line {line}. Correct the source\'s "header_row", or remove it.'
    remedy = file.setting("Look for the header by its names", "header_row", None)
    return file.error(causes.NO_HEADER_ROW, text, line, remedy)


def count_found(wanted: Wanted, row: Sequence[str]) -> int:
    cells = set(map(folded, row[: MAX_COLUMNS + 1]))
    return sum(not names.isdisjoint(cells) for names in wanted)


def likely_columns(file: SourceFile, rows: Sequence[Sequence[str]]) -> list[str]:
    """For a source that has no fields to look for."""
    if not file.source.header:
        return [f"#{number}" for number in range(1, max(map(len, rows), default=0) + 1)]
    header = {number: cell for number, cell in enumerate(likely_header(rows), 1) if cell}
    uses = Counter(header.values())
    return [cell if uses[cell] == 1 else f"#{number}" for number, cell in header.items()]


def named_positions(file: SourceFile, header: Sequence[str], line: int | None) -> list[int | None]:
    """For each field, the index of its column. An optional field that has none gets None, and is empty."""
    check_width(file, len(header), line)
    by_name = defaultdict(list)
    for index, name in enumerate(header):
        by_name[folded(name)].append(index)
    positions: list[int | None] = []
    absent = []
    for field in file.structure:
        present = [name for name in column_names(field) if by_name[folded(name)]]
        if present[1:]:
            raise rival_columns(file, field, present, line)
        name, number = (present or [column_name(field)])[0], column_number(field.column, True)
        alike = list(range(len(header))[number - 1 : number]) if number else by_name[folded(name)]
        found = [index for index in alike if header[index].strip() == name] or alike
        if len(found) > 1:
            text = f"Columns {found[0] + 1} and {found[1] + 1} are both named {quoted(name)}."
            remedy = f'Rename one, or give the field {field.name} a "column" such as "#{found[0] + 1}".'
            raise file.error(causes.DOUBLED_COLUMN, f"{text} {remedy}", line)
        positions.append(found[0] if found else None)
        absent += [] if found else [field]
    taken = set(positions)
    check_absent(file, absent, [name for index, name in enumerate(header) if index not in taken], line)
    return positions


def rival_columns(file: SourceFile, field: Field, names: Sequence[str], line: int | None) -> MessageError:
    """The file has several of the field's names."""

    def without(name: str, kept: str) -> Setting:
        label = f"No longer read {field.name} from the column {quoted(name)}"
        path = ("sources", file.structure.name, "fields", field.name)
        if name == column_name(field):
            return Setting(label, (*path, "column"), kept)
        others = [each for each in field.other_columns if folded(each) != folded(name)]
        return Setting(label, (*path, "other_columns"), others)

    one, other = names[:2]
    text = (
        f"The field {field.name} is read from {quoted(one)} or from {quoted(other)}, and this file has both. "
        "Rename one in the file, or take its name off the field."
    )
    return file.error(causes.DOUBLED_COLUMN, text, line, without(one, other), without(other, one))


def check_absent(file: SourceFile, absent: Sequence[Field], others: Iterable[str], line: int | None) -> None:
    """Only optional fields may lack a column, and not all fields. `others` are the undeclared columns."""
    others = list(others)
    file.log.headers[file.path, file.name] = Header(file.path, others, [field.name for field in absent])
    is_all = len(absent) == len(file.structure.fields)
    if missing := [column_name(field) for field in absent if is_all or not field.optional]:
        raise missing_columns(file, missing, others, line)
    if absent:
        names = ", ".join(field.name for field in absent)
        file.say(causes.OPTIONAL_ABSENT, f"These optional fields have no column, and are empty: {names}.")


def numbered_positions(structure: Structure) -> list[int]:
    """Without a header, a field's column follows that of the field before it, unless it gives a number."""
    positions: list[int] = []
    for field in structure:
        number = column_number(field.column, False)
        positions.append(number - 1 if number else positions[-1] + 1 if positions else 0)
    return positions


def check_width(file: SourceFile, columns: int, line: int | None, needed: int = 0) -> None:
    if columns > MAX_COLUMNS:
        text = f"There are {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Export fewer."
        raise file.error(causes.PAST_LIMIT, text, line)
    if columns < needed:
        text = f"The rows have {counted(columns, 'column')}, but the fields need {needed}."
        raise file.error(causes.MISSING_COLUMN, f'{text} Check the source\'s fields and "delimiter".', line)


def missing_columns(
    file: SourceFile, missing: Sequence[str], others: Iterable[str], line: int | None
) -> MessageError:
    spare = {folded(name)[:100]: name for name in others if name.strip()}
    sentences = []
    for name in missing[:10]:
        nearest = get_close_matches(folded(name)[:100], spare, n=1, cutoff=0)
        hint = f"; the nearest header is {quoted(spare[nearest[0]])}" if nearest else ""
        sentences.append(f"The column {quoted(name)} is missing{hint}.")
    if len(missing) > 10:
        sentences.append(f"So are {len(missing) - 10} more.")
    sentences.append('If the file has another name for it, set the field\'s "column" or "other_columns".')
    remedies = []
    if len(missing) == len(file.structure.fields):
        sentences.append('If it has no header, set "header: false"; for an unusual separator, "delimiter".')
        sentences.append(
            f'Check "header_row", which is {file.source.header_row}.'
            if file.source.header_row
            else f'For a header below row {HEADER_WITHIN_ROWS}, set "header_row".'
        )
    else:
        sentences.append('If only some files have the column, give its field "optional: true".')
        fields = [field for field in file.structure if column_name(field) in missing]
        remedies = [
            Setting(
                f"Leave {field.name} empty where a file lacks its column",
                ("sources", file.structure.name, "fields", field.name, "optional"),
                True,
            )
            for field in fields[:_OFFERED_OPTIONAL]
        ]
    return file.error(causes.MISSING_COLUMN, " ".join(sentences), line, *remedies)


def warn_of_records_above(
    file: SourceFile,
    rows: Iterable[NumberedRow],
    positions: Sequence[int | None],
    header_line: int | None = None,
) -> None:
    """Rows above the header are left out as titles. One that fills the columns like a record is held."""
    pairs = [(field, at) for field, at in zip(file.structure, positions, strict=True) if at is not None]
    for line, row in rows:
        file.leave_out(line, "title", list(row))
        if len(row) <= max(at for _, at in pairs):
            continue
        cells = [(field, row[at]) for field, at in pairs]
        figures = [cell for field, cell in cells if cell and holds_figures(field)]
        is_filled = sum(bool(cell) for _, cell in cells) > max(1, len(cells) / 2)
        if is_filled and figures and all(re.fullmatch(r"[-+(]?\d[\d.,/ -]*\)?", cell) for cell in figures):
            warn_of_record_above(file, line, header_line)


def warn_of_record_above(file: SourceFile, line: int, header_line: int | None) -> None:
    if file.source.header_row:
        return
    text = (
        f"{file.name}: This row looks like a record, but stands above the header and is not loaded. "
        'If it is one, move the header to the top. If not, set "header_row" to the header\'s line.'
    )
    label = f"The header is on line {header_line}, and nothing above it is a record"
    remedies = (file.setting(label, "header_row", header_line),) if header_line else ()
    file.log.add(Message(causes.RECORD_ABOVE_HEADER, text, line=line, remedies=remedies))
