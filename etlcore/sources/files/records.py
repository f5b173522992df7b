"""Sources of the type `file`: finds their files and reads one after the other."""

import glob
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous
from etlcore.fields import DEFECT, FILE, LINE, NOTATION, Structure
from etlcore.messages import Message, MessageError, MessageLog
from etlcore.sources.files import causes
from etlcore.sources.files.choosing.latest_file import picked, tell_of_pick
from etlcore.sources.files.choosing.name_order import name_order
from etlcore.sources.files.formats.catalog import format_of, parts_of
from etlcore.sources.files.notation.inference import NotationFinder
from etlcore.sources.files.odd_rows import check_column_order, without_rules
from etlcore.sources.files.row_numbers import as_in_the_file, fields_in_the_file, numbered
from etlcore.sources.files.safeguards.credit_marks import with_signs
from etlcore.sources.files.safeguards.currency_signs import CurrencySigns
from etlcore.sources.files.safeguards.scales import check_scale
from etlcore.sources.files.safeguards.unread_columns import UnreadColumns
from etlcore.sources.files.source_file import LeftOut, Rows, SourceFile, printable
from etlcore.sources.files.spec import FileSource
from etlcore.sources.files.totals.leaving import without_totals
from etlcore.sources.files.totals.margins import without_margins
from etlcore.staging.notation.canonical import Notation
from etlcore.staging.notation.guards import unguarded


def matching_files(source: FileSource) -> list[Path]:
    """The files that the source reads, in name order."""
    paths = _all_matching(source)
    return [picked(source, paths)] if source.pick and paths else paths


def _all_matching(source: FileSource) -> list[Path]:
    if not source.path:
        return []
    path, base = Path(source.path), fixed_part(source)
    if base == path:
        return [path]
    found = (base / name for name in glob.glob(str(path.relative_to(base)), root_dir=base, recursive=True))  # noqa: PTH207
    # Excel keeps a lock file with this prefix beside an open workbook.
    return sorted(
        {path for path in found if not path.is_dir() and not path.name.startswith("~$")}, key=name_order
    )


def fixed_part(source: FileSource) -> Path:
    """The part of its path that exists. It is taken as it stands, as a folder's name may hold brackets."""
    path = Path(source.path)
    return next((part for part in (path, *path.parents) if _exists(part)), Path())


def read_source(
    source: FileSource,
    structure: Structure,
    log: MessageLog,
    paths: Sequence[Path] | None = None,
    check: Callable[[Path], None] = lambda path: None,
    left_out: list[LeftOut] | None = None,
    goes_on: bool = False,
) -> Iterator[pa.Table]:
    """Streams the source's fields as they are written, with LINE, FILE, NOTATION and DEFECT.

    `paths` take the place of the source's own. `check` sees each before it is opened.
    `left_out` collects examples of the rows that are no records. With `goes_on`, more files will follow.
    A fault of the source as a whole raises MessageError.
    """
    if source.row_number:
        own = as_in_the_file(source), fields_in_the_file(source, structure)
        yield from numbered(read_source(*own, log, paths, check, left_out, goes_on), source, structure)
        return
    if paths is None and source.pick and (every := _all_matching(source)):
        paths = [picked(source, every)]
        tell_of_pick(source, structure.name, every, log)
    if paths is None:
        paths = matching_files(source) or _unmatched(source.path)
    for path in paths:
        file = SourceFile(Path(path), source, structure, log, [] if left_out is None else left_out)
        yield from _read_unchanged(file, check)
    if log.missing_pages and not goes_on:
        log.add(log.missing_pages)


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False


def _unmatched(path: str) -> list[Path]:
    if not path:
        text = 'The source has no "path". Set one, or give the load a file.'
    elif "*" in path or "?" in path:
        text = f'No file matches {printable(path)}. Put one there, or change the "path".'
    else:
        return [Path(path.replace("[[]", "["))]  # Opening it tells what is wrong with it.
    raise MessageError(Message(causes.MISSING_FILE, text))


def _read_unchanged(file: SourceFile, check: Callable[[Path], None]) -> Iterator[pa.Table]:
    fingerprint = file.fingerprint()
    check(file.path)  # Only now, so that a link which is made after the check shows as a change.
    try:
        for part in parts_of(file):
            with part.blaming_damage():
                for table in _read(replace(part, captions=[])):
                    _check_unchanged(file, fingerprint)
                    yield table
    except MessageError:
        _check_unchanged(file, fingerprint)  # A file that is being written looks faulty in many ways.
        raise
    _check_unchanged(file, fingerprint)


def _check_unchanged(file: SourceFile, fingerprint: tuple[int, int, int]) -> None:
    if not _exists(file.path) or file.fingerprint() != fingerprint:
        text = "The file changed while it was read. Run the load again once the file is complete."
        raise file.error(causes.CHANGED_FILE, text)


def _read(file: SourceFile) -> Iterator[pa.Table]:
    records, signs, unread = 0, CurrencySigns(file), UnreadColumns(file)
    for rows in without_totals(file, _read_staged):
        records += rows.table.num_rows
        signs.look(rows)
        unread.look(rows)
        yield rows.table
    signs.report()
    unread.report()
    if records:
        check_scale(file)
    else:
        file.say(causes.NO_RECORDS, "Nothing came: the file has no records.")


def _read_staged(file: SourceFile) -> Iterator[Rows]:
    read = format_of(file).read

    def read_body(each: SourceFile) -> Generator[Rows, None, None]:
        yield from without_margins(each, without_rules(each, with_signs(each, read(each))))

    finder = NotationFinder(file, lambda: read_body(file.silently()))
    for rows in read_body(file):
        check_column_order(file, rows)
        yield replace(rows, table=_staged(file, rows, finder.notation_for(rows)))


def _staged(file: SourceFile, rows: Rows, notation: Notation) -> pa.Table:
    table = rows.table
    columns = {name: table[name] for name in file.structure.names}
    if mode := file.structure.find(file.source.record_mode):  # Many steps read it as it is staged.
        columns[mode.name] = unguarded(contiguous(table[mode.name]), notation.guards)
    for name, is_number in rows.true_numbers.items():
        if notation.decimal_of(file.structure[name]) == ",":
            cells = contiguous(table[name])
            columns[name] = pc.if_else(is_number, pc.replace_substring(cells, ".", ","), cells)
    zeros = pa.repeat(pa.scalar(0, pa.int32()), table.num_rows)
    columns[LINE] = table[LINE]
    columns[FILE] = pa.DictionaryArray.from_arrays(zeros, [file.name], safe=False)
    columns[NOTATION] = pa.DictionaryArray.from_arrays(zeros, [str(notation)], safe=False)
    columns[DEFECT] = table[DEFECT]
    return pa.table(columns)
