"""Notes the sheets that have the fields' columns and are not read, to compare them with earlier ones."""

from contextlib import suppress
from hashlib import sha256

from etlcore.messages import MessageError, SeenSheet, SeenWorkbook
from etlcore.sources.formats import headers
from etlcore.sources.formats.grids.book import Book, Sheet, is_filled
from etlcore.sources.formats.grids.choice import Chosen, fits, opened
from etlcore.sources.source_file import SourceFile


def note_sheets(file: SourceFile, book: Book, chosen: Chosen) -> None:
    if file.log.workbooks is None or book.part != "sheet":
        return
    sheets = []
    for name in book.names:
        if name == chosen.name:
            sheets.append(SeenSheet(name, "", True))
        elif name not in book.hidden:
            with suppress(MessageError):  # A sheet past the limits need not stop the one that is named.
                others = (each for each in opened(file, book, [name]) if _is_like(file, each, chosen))
                sheets += (SeenSheet(name, _digest(each.sheet), fits(file, each.top)) for each in others)
    own = _digest(chosen.sheet) if sheets[1:] else ""
    sheets = [each._replace(digest=own) if each.name == chosen.name else each for each in sheets]
    file.log.workbooks.append(SeenWorkbook(file.name, chosen.name, sheets))


def _is_like(file: SourceFile, other: Chosen, chosen: Chosen) -> bool:
    """Whether it has rows under most of the columns. Half will do if it has as many columns in all."""
    top, wanted = other.top, headers.wanted_names(file.structure)
    if (index := top.header_index()) is None:
        return False
    if not (file.source.header and wanted):
        return top.width == chosen.top.width and fits(file, top)
    names, own = top.names[index], chosen.top.names[chosen.top.header_index() or 0]
    is_as_wide = sum(map(bool, names)) == sum(map(bool, own))
    return index + 1 < len(top.lines) and 2 * headers.count_found(wanted, names) + is_as_wide > len(wanted)


def _digest(sheet: Sheet) -> str:
    digest = sha256()
    for _, row in sheet.filled_rows():
        digest.update(ascii([(at, cell) for at, cell in enumerate(row) if is_filled(cell)]).encode())
    return digest.hexdigest()[:16]
