"""Notices a table of a web page that may go on with the records, but is too unlike them to be joined."""

import re

from etlcore.sources import causes
from etlcore.sources.formats.column_kinds import are_nearly_alike, column_kinds
from etlcore.sources.formats.grids.book import Book
from etlcore.sources.formats.grids.choice import ENDS, Chosen, listed, opened
from etlcore.sources.source_file import SourceFile
from etlcore.sources.totals.words import ANY_LABEL

_SUMMARY = re.compile(rf"{ANY_LABEL}|:$|\b(balance|sol?de|page|seite)\b|saldo|kontostand")


def warn_of_further_tables(file: SourceFile, book: Book, chosen: Chosen) -> None:
    if book.part != "table" or file.source.sheet not in ("", *ENDS):
        return
    body = chosen.top.texts[(chosen.top.header_index() or 0) + 1 if file.source.header else 0 :]
    kinds, later = column_kinds(body), book.names[book.names.index(chosen.name) + 1 :]
    width = len(chosen.top.likely_columns())
    if names := [each.name for each in opened(file, book, later) if _goes_on(each.top.texts, kinds, width)]:
        text = (
            f'The table {listed(names)} has no header and values like the records of "{chosen.name}", but '
            "its columns do not line up with those, and it is not read. If it holds records, export the data "
            'as CSV or .xlsx. If not, set "sheet" to the table to read.'
        )
        remedy = file.setting(f'Read only the table "{chosen.name}"', "sheet", chosen.name)
        file.say(causes.FURTHER_TABLE, text, None, remedy)


def _goes_on(rows: list[list[str]], kinds: list[str], width: int) -> bool:
    most = max(sum(map(bool, row)) for row in rows)
    full = [row for row in rows if 2 * sum(map(bool, row)) > most]
    if not (records := [row for row in full if not any(map(_SUMMARY.search, row))]):
        return False
    own = column_kinds(records)
    has_figures, starts_with_one = ({"date", "number"} & {*each} for each in (own, column_kinds(full[:1])))
    if not any(kinds):  # The header may stand in a table of its own.
        return bool(starts_with_one) and 2 * most > width
    is_headed = not starts_with_one if has_figures else len(records) < 2
    return not is_headed and are_nearly_alike(kinds, own)
