"""Holds a request whose web page has a table that may hold records too, but is not joined to them."""

from collections.abc import Iterator

from etlcore.casting import quoted
from etlcore.remedies import Setting
from etlcore.sources.files import causes
from etlcore.sources.files.formats import headers
from etlcore.sources.files.formats.grids.choice import (
    ALL,
    UNNAMED,
    Chosen,
    continued_setting,
    fits,
    listed,
    opened,
)
from etlcore.sources.files.formats.grids.likeness import Records


def warn_of_further_tables(records: Records, read: list[str]) -> None:
    """Once someone has chosen the tables, only a new one holds a request."""
    file, book, chosen = records.file, records.book, records.chosen
    if book.part != "table" or file.source.sheet not in UNNAMED or file.source.sheet == ALL:
        return
    others = opened(file, book, [name for name in chosen.others if name not in read])
    if not (alike := [each for each in others if records.may_be_in(each) and not fits(file, each.top)]):
        return
    remedies = [*_other_names(records, alike[0])]
    if any(map(records.go_on_in, alike)):
        remedies.append(continued_setting(file.structure.name, book.part))
    advice = "have it read" if remedies else "export the data as CSV or .xlsx"
    text = (
        f'The table {listed(each.name for each in alike)} is like the records of "{chosen.name}", but lacks '
        f"their header and is not read. If it holds records, {advice}. "
        'If not, set "sheet" to the table to read.'
    )
    only = file.setting(f'Read only the table "{chosen.name}"', "sheet", chosen.name)
    file.say(causes.FURTHER_TABLE, text, None, *remedies, only)


def _other_names(records: Records, other: Chosen) -> Iterator[Setting]:
    """Where its header differs in a single column."""
    own, names = (each.top.names[each.top.header_index() or 0] for each in (records.chosen, other))
    pairs = zip(map(headers.folded, own), names, strict=False)
    changed = [(old, new) for old, new in pairs if old != headers.folded(new)]
    for field in records.file.structure if len(changed) == 1 and len(own) == len(names) else ():
        old, new = changed[0]
        if new and old in headers.declared_names([field]):
            path = ("sources", records.file.structure.name, "fields", field.name, "other_columns")
            yield Setting(
                f"Also read {field.name} from the column {quoted(new)}", path, [*field.other_columns, new]
            )
