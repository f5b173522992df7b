"""A merged text counts in each row that it spans, and a figure once. Across columns, both count once."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from etlcore.casting import quoted
from etlcore.fields import Field
from etlcore.messages import Finding
from etlcore.remedies import Setting
from etlcore.sources.files import causes
from etlcore.sources.files.formats.grids.book import Failed, Merge, Row, Sheet, is_filled, widened
from etlcore.sources.files.formats.grids.number_formats import look_of
from etlcore.sources.files.formats.grids.shown import cell_text
from etlcore.sources.files.source_file import SourceFile
from etlcore.staging.hints import hint_of
from etlcore.staging.respellings import filled_from_merge


class Spanned(NamedTuple):
    """Stands in the first column of a merged cell, in its rows below the first."""

    value: Any
    line: int  # Where the value stands.


def merged_rows(
    sheet: Sheet, on_covered: Callable[[int, Any], None] = lambda line, cell: None
) -> Iterator[Row]:
    """The filled rows. `on_covered` gets each value that a merged cell with another value hides."""
    begun, spanning = 0, dict[int, tuple[Merge, Any]]()
    for number, row in sheet.filled_rows():
        while begun < len(sheet.merges) and (merge := sheet.merges[begun]).top <= number:
            begun += 1
            if merge.top == number and merge.left < len(row) and is_filled(row[merge.left]):
                spanning[merge.left] = merge, row[merge.left]
        if spanning := {left: each for left, each in spanning.items() if each[0].bottom >= number}:
            row = widened(row, max(spanning) + 1)
        for merge, value in spanning.values():
            for column in range(merge.left, min(merge.right + 1, len(row))):
                if row[column] != value and is_filled(row[column]):
                    on_covered(number, row[column])
                row[column] = ""
            row[merge.left] = value if merge.top == number else Spanned(value, merge.top)
        # A record that is two rows high is one record.
        if not spanning or any(is_filled(cell) and not isinstance(cell, Spanned) for cell in row):
            yield number, row


def report_covered(file: SourceFile, line: int, cell: Any) -> None:
    cause = "Values that a merged cell hides are not read"
    example = f"{quoted(cell_text(cell))} in row {line}"
    file.log.report(Finding(causes.COVERED_BY_MERGE, cause, 1, "value", (example,)))


def unmerged(sheet: Sheet, at: int, cells: list[Any]) -> list[Any]:
    """For a column that no field takes."""

    def value(cell: Spanned) -> Any:
        is_figure = type(cell.value) in (int, float) and _kind(sheet, at, cell) != "code"
        return "" if is_figure else cell.value

    return [value(cell) if isinstance(cell, Spanned) else cell for cell in cells]


def fill_in(
    file: SourceFile, sheet: Sheet, field: Field, at: int, is_first: bool, cells: list[Any], lines: list[int]
) -> None:
    """Replaces each Spanned in `cells`, and gives it the line of its value in `lines`."""
    filled, in_doubt = 0, []
    for row, cell in enumerate(cells):
        if isinstance(cell, Spanned):
            repeats = _repeats(field, is_first, cell.value, _kind(sheet, at, cell))
            cells[row], lines[row] = cell.value if repeats else "", cell.line
            filled += bool(repeats)
            in_doubt += [f"{cell_text(cell.value)} in row {cell.line}"] if repeats is None else []
    if filled:
        file.log.report(filled_from_merge(field, filled))
    if in_doubt:
        file.log.report(_doubt(file, field, in_doubt))


def _kind(sheet: Sheet, at: int, cell: Spanned) -> str:
    look = look_of(sheet.number_format(cell.line, at))
    return look.kind if look else ""


def _repeats(field: Field, is_first: bool, value: Any, kind: str) -> bool | None:
    """None where nothing tells a number that names something from one that counts."""
    if field.type.kind in ("dec", "float") or field.unit or field.currency:
        return False
    is_number = type(value) in (int, float)
    if field.type.kind not in ("int", "text", "char") or kind == "code" or isinstance(value, Failed):
        return True
    if field.type.kind != "int" and not is_number:
        return True
    hint = hint_of(field.column) or hint_of(field.name)
    if hint in ("code", "label", "date") and kind in ("", "quantity"):
        return True
    if kind or hint or (is_number and value % 1 and field.type.kind == "int"):
        return False
    return True if is_first or field.type.kind != "int" else None


def _doubt(file: SourceFile, field: Field, places: list[str]) -> Finding:
    path = ("sources", file.structure.name, "fields", field.name, "type")
    cause = f"{field.name} has a whole number in a merged cell, which is read in its first row only"
    advice = (
        "That is right for a figure: make the field a dec. "
        "A code belongs in each row that it spans: make the field a text."
    )
    remedies = (
        Setting(f"{field.name} is a figure: count it once", path, "dec(19,0)"),
        Setting(f"{field.name} is a code: repeat it in each row", path, "text"),
    )
    examples = tuple(dict.fromkeys(places))
    return Finding(causes.MERGED_NUMBER, cause, len(places), "row", examples, None, advice, remedies)
