"""Amounts whose sign is only in their number format, as ledgers export them with Dr and Cr."""

from collections.abc import Mapping

from etlcore.fields import Field
from etlcore.messages import Finding
from etlcore.sources.files import causes
from etlcore.sources.files.formats.grids.book import Sheet
from etlcore.sources.files.formats.grids.number_formats import CREDIT, DEBIT, side_of
from etlcore.sources.files.source_file import SourceFile


def negative_rows(
    file: SourceFile, sheet: Sheet, field: Field, at: int, sides: Mapping[int, str]
) -> list[int]:
    """Takes the side that each row shows. Cr alone is no sign: it may be a column of credits, or crores."""
    if not sides or not (found := _sides_of_column(sheet, at)):
        return []
    habits = (file.log.habits, *file.log.earlier_habits)
    known = next((each.sides[field.name] for each in habits if field.name in each.sides), [])
    positive = known[0] if known else DEBIT if DEBIT in found else CREDIT
    file.log.habits.sides[field.name] = [positive, *({*known, *found} - {positive})]
    if known == [CREDIT] and DEBIT in found:
        text = (
            f"{field.name} shows Dr for the first time. Earlier files had only Cr, read as positive, "
            "so Dr is read as negative. If that is right, set the request green. If Cr should be negative, "
            "delete this request and the earlier ones, and load a file with Dr first."
        )
        file.say(causes.FIRST_DEBITS, text)
    if rows := [row for row, side in sides.items() if side != positive]:
        cause = f"{field.name} is read as negative where its format shows {sides[rows[0]]}"
        file.log.report(Finding(causes.SIGN_FROM_FORMAT, cause, len(rows), "value"))
    return rows


def _sides_of_column(sheet: Sheet, at: int) -> set[str]:
    """None of them if its numbers have signs of their own."""
    if at not in sheet.sides:
        found = {
            (side, row[at] < 0)
            for line, row in sheet.rows()
            if at < len(row) and type(row[at]) in (int, float) and row[at]
            if (side := side_of(sheet.number_format(line, at)))
        }
        # A minus on some amounts of a side marks reversals. On all of them, it is the sign of that side.
        is_signed = any(is_negative and (side, False) not in found for side, is_negative in found)
        sheet.sides[at] = set() if is_signed else {side for side, _ in found}
    return sheet.sides[at]
