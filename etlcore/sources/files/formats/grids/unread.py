"""Notes the sheets and tables that may hold records and are not read, to compare them with earlier ones."""

import re
from contextlib import suppress
from hashlib import sha256

from etlcore.messages import MessageError, SeenSheet, SeenWorkbook
from etlcore.sources.files.formats.grids.book import Sheet, is_filled
from etlcore.sources.files.formats.grids.choice import Chosen, fits, opened
from etlcore.sources.files.formats.grids.likeness import Records
from etlcore.staging.notation.dates import is_date


def note_sheets(records: Records, read: list[str]) -> None:
    file, book, chosen = records.file, records.book, records.chosen
    if file.log.workbooks is None:
        return
    sheets = []
    for name in book.names:
        if name == chosen.name:
            sheets.append(SeenSheet(name, "", True, False, _mark(records, chosen)))
        elif name not in book.hidden and name not in read:
            with suppress(MessageError):  # A sheet past the limits need not stop the one that is named.
                sheets += (
                    _seen(records, each) for each in opened(file, book, [name]) if records.may_be_in(each)
                )
    own = _digest(chosen.sheet) if sheets[1:] else ""
    sheets = [each._replace(digest=own) if each.name == chosen.name else each for each in sheets]
    file.log.workbooks.append(SeenWorkbook(file.name, chosen.name, sheets))


def _seen(records: Records, other: Chosen) -> SeenSheet:
    is_fit, goes_on = fits(records.file, other.top), records.go_on_in(other)
    return SeenSheet(other.name, _digest(other.sheet), is_fit, goes_on, _mark(records, other))


def _mark(records: Records, table: Chosen) -> str:
    if records.book.part != "table":
        return ""
    role = "read" if table is records.chosen else "fits" if fits(records.file, table.top) else "like"
    words = re.findall(r"[^\W\d_]+", records.book.headings[table.name])
    lasting = (word for word in words if not is_date(f"1 {word} 2000", ""))  # Without a month's name.
    return " ".join((role, str(table.top.width), *lasting))


def _digest(sheet: Sheet) -> str:
    digest = sha256()
    for _, row in sheet.filled_rows():
        digest.update(ascii([(at, cell) for at, cell in enumerate(row) if is_filled(cell)]).encode())
    return digest.hexdigest()[:16]
