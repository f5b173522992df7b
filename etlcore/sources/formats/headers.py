"""Finds the header among a file's first rows, and each field's column in it."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from etlcore.fields import Field, Structure
from etlcore.fitting import quoted
from etlcore.messages import MessageError
from etlcore.sources import causes
from etlcore.sources.source_file import SourceFile, counted

HEADER_WITHIN_ROWS = 200
MAX_COLUMNS = 16_384

_SPACING = re.compile(r"[\s_\-\ufeff]+")


def folded(name: str) -> str:
    """A column's name without its letter case and spacing."""
    return _SPACING.sub("", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def column_name(field: Field) -> str:
    return field.column or field.name


def column_number(column: str, has_header: bool) -> int | None:
    """The position from 1 that `#3` gives. Where no header could have that name, so does `3`."""
    match = re.fullmatch(r"#([1-9][0-9]{0,4})" if has_header else r"#?([1-9][0-9]{0,4})", column)
    return int(match[1]) if match else None


def wanted_names(structure: Structure) -> set[str]:
    return {folded(column_name(field)) for field in structure if not column_number(field.column, True)}


def count_found(wanted: set[str], row: Sequence[str]) -> int:
    return len(wanted.intersection(map(folded, row[: MAX_COLUMNS + 1])))


def likely_columns(file: SourceFile, rows: Sequence[Sequence[str]]) -> list[str]:
    """With no fields to look for, the header is the first well-filled row that holds no figure."""
    if not file.source.header:
        return [f"#{number}" for number in range(1, max(map(len, rows), default=0) + 1)]
    filled = [{number: cell for number, cell in enumerate(row, 1) if cell} for row in rows]
    most = max(map(len, filled), default=0)
    wide = [row for row in filled if len(row) > most / 2]
    worded = (row for row in wide if all(re.search(r"[^\W\d]", cell) for cell in row.values()))
    header = next(worded, wide[0] if wide else {})
    uses = Counter(header.values())
    return [cell if uses[cell] == 1 else f"#{number}" for number, cell in header.items()]


def named_positions(file: SourceFile, header: Sequence[str], line: int | None) -> list[int]:
    """For each field, the index of its column."""
    check_width(file, len(header), line)
    by_name = defaultdict(list)
    for index, name in enumerate(header):
        by_name[folded(name)].append(index)
    positions, missing = [], []
    for field in file.structure:
        name, number = column_name(field), column_number(field.column, True)
        alike = list(range(len(header))[number - 1 : number]) if number else by_name[folded(name)]
        found = [index for index in alike if header[index].strip() == name] or alike
        if len(found) > 1:
            text = f"Columns {found[0] + 1} and {found[1] + 1} are both named {quoted(name)}."
            remedy = f'Rename one, or give the field {field.name} a "column" such as "#{found[0] + 1}".'
            raise file.error(causes.DOUBLED_COLUMN, f"{text} {remedy}", line)
        positions += found
        missing += [] if found else [name]
    if missing:
        taken = set(positions)
        raise missing_columns(file, missing, [n for i, n in enumerate(header) if i not in taken], line)
    return positions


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
    sentences.append('If the file has another name for it, set the field\'s "column".')
    if len(missing) == len(file.structure.fields):
        sentences.append('If it has no header, set "header: false"; for an unusual separator, "delimiter".')
    return file.error(causes.MISSING_COLUMN, " ".join(sentences), line)


def warn_of_records_above(
    file: SourceFile, rows: Iterable[tuple[int, Sequence[str]]], positions: Sequence[int]
) -> None:
    """Rows above the header are titles, unless they fill the columns as a record would."""
    for line, row in rows:
        if len(row) <= max(positions):
            continue
        cells = [(field.type, row[index]) for field, index in zip(file.structure, positions, strict=True)]
        figures = [cell for kind, cell in cells if cell and (kind.is_number or kind.kind in ("date", "numc"))]
        is_filled = sum(bool(cell) for _, cell in cells) > max(1, len(cells) / 2)
        if is_filled and figures and all(re.fullmatch(r"[-+(]?\d[\d.,/ -]*\)?", cell) for cell in figures):
            text = "This row looks like a record, but stands above the header and is not loaded."
            file.say(causes.RECORD_ABOVE_HEADER, f"{text} If it is one, move the header to the top.", line)
