"""A delta reads a file again once it has grown, or after an earlier one. Its old lines are nothing new."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from etlapp.loads.models import State
from etlapp.loads.repairs.history import removals, removed_files
from etlapp.loads.requests.pointers import positions
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import storage
from etlcore.fields import FILE, LINE, POSITION
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.repairs.removals import REMOVED_BY, select_removed
from etlcore.publishing.snapshot_deletions import first_keys, make_table
from etlcore.publishing.write_sets import WriteSets, select_outputs
from etlcore.sources.files.choosing.known_files import File
from etlcore.sources.files.scope import FilePointer, files_in
from etlcore.sources.files.source_file import file_name, outer_names
from etlcore.storage.duckdb_connection import connect, stream
from etlcore.stores.layout import PART, REQUEST, ROW
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output
from etlcore.transform.effect import effect_of

RECORDS_STAY_OUT = MessageKind("I", "REPAIR", 10)

_ALL_LINES = 2**62
_BLOCK = 2**20


def removed_lines(context: RunContext, output: Output, log: MessageLog) -> Iterator[pa.Table]:
    """The PART and ROW of the rows that a removal has taken since their lines were loaded."""
    is_next = context.mode == "delta" and context.pointer_before and not context.file
    if not (is_next and output.files and files_in(context.bounds) and removals(context).exists()):
        return
    if not effect_of(context.flow, context.load_name).only_overwrites or not (lines := list(_known(context))):
        return
    target = context.flow.structure(context.target_name)
    key = [target[name] for name in target.key]
    with connect(storage()) as database:
        database.execute("CREATE TEMP TABLE known (name TEXT, last BIGINT, request BIGINT)")
        database.executemany("INSERT INTO known VALUES (?, ?, ?)", lines)
        database.execute("CREATE TEMP TABLE old (__at BIGINT, __since BIGINT)")
        for rows in staged_rows(context, [FILE, LINE, POSITION]):
            database.register(
                "read",
                pa.table([outer_names(rows[FILE]), rows[LINE], rows[POSITION]], ["name", "line", "place"]),
            )
            database.execute(
                """INSERT INTO old SELECT place, min(request) FROM read JOIN known USING (name)
                WHERE line <= last GROUP BY 1"""
            )
        results = select_outputs(storage(), target, [output], WriteSets(target), REQUEST)
        sql = f"""FROM (FROM ({results}) JOIN old ON __at = {POSITION}) AS own
            SEMI JOIN ({select_removed(storage(), key, removed_files(context))}) AS removed
            ON {same_values(key, "own", "removed")} AND {REMOVED_BY} > __since"""
        if count := make_table(database, "again", sql):
            cause = "Removed rows stay out, as their lines were only read again"
            log.report(Finding(RECORDS_STAY_OUT, cause, count, "row", first_keys(database, "again", target)))
            yield from stream(database, f"SELECT {PART}, {ROW} FROM again")


def _known(context: RunContext) -> Iterator[tuple[str, int, int]]:
    """A file's name, and the last line that a request has loaded as it is now, with that request."""
    moves = positions.moves_built_on(context.route, context.repeats_id).exclude(request__state=State.UNDONE)
    versions: dict[str, list[tuple[int, File]]] = {file.path: [] for file in files_in(context.bounds)}
    for number, value in moves.values_list("request", "value"):
        for file in FilePointer.of(value).files:
            versions.get(file.path, []).append((number, file))
    numbers = list(removals(context).values_list("pk", flat=True))
    for file in files_in(context.bounds):
        loaded = versions[file.path]
        if loaded and _lines_of(loaded[-1][1], file):
            before = ([each for each in loaded if each[0] < removal][-1:] for removal in numbers)
            for number, then in dict(each for last in before for each in last).items():
                yield file_name(file.path), _lines_of(then, file), number


def _lines_of(then: File, now: File) -> int:
    """How many lines the file has kept of that version, if it starts with all of it."""
    if then.size >= now.size:
        return _ALL_LINES if then.sha256 == now.sha256 else 0
    digest, count = hashlib.sha256(), 0
    with suppress(OSError), Path(now.path).open("rb") as file:
        block = b""
        for start in range(0, then.size, _BLOCK):
            digest.update(block := file.read(min(_BLOCK, then.size - start)))
            count += block.count(b"\n")
        count += not block.endswith(b"\n") and file.read(1) in b"\r\n"
    return count if digest.hexdigest() == then.sha256 else 0
