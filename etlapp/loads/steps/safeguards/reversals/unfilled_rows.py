"""The rows that a store's before images name, and that none of its present records fills any more."""

from collections.abc import Sequence

from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import in_target
from etlapp.loads.steps.safeguards.dropped.dropped_keys import select_written
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory, KeyReader, as_written
from etlapp.loads.steps.safeguards.moved.moved_rows import moved_finding, removes_old_rows, rows_writer
from etlapp.loads.steps.safeguards.row_choices import MOVED
from etlapp.loads.warehouse import storage
from etlcore.messages import MessageLog
from etlcore.publishing.drift.moved_rows import moved_in
from etlcore.publishing.drift.shared_rows import LEFT_BEHIND
from etlcore.publishing.keys.written import IS_THERE, select_keys
from etlcore.storage.duckdb_connection import Database, quote_all
from etlcore.stores.state import Output


def remove_unfilled(
    context: RunContext, database: Database, output: Output, after: Sequence[Output], log: MessageLog
) -> list[object]:
    """The files that delete the rows of LEFT_BEHIND, if a person has chosen that.

    An earlier choice does not cover a row that another load has delivered since, as that may still fill it.
    """
    request = context.request
    if not removes_old_rows(request):
        return []
    if not MOVED.removes(request) and _are_taken_over(context, database, output, after):
        return []
    target = request.plan.flow.structure(request.target.name)
    found = moved_in(database, target, f"FROM {LEFT_BEHIND}", rows_writer(context, "unfilled"))
    log.report(moved_finding(request, found))
    return [file.content() for file in found.deletions]


def outlast_reload(request: LoadRequest, database: Database) -> bool:
    """Whether another load has written one of them too, so that it stays without this load's requests."""
    reader, others = KeyReader(request), in_target(request).exclude(load=request.load_id)
    written = [*filter(None, map(reader.written, others.select_related("target")))]
    keys = select_keys(storage(), reader.target, written, among=LEFT_BEHIND)
    return bool(written and database.sql(f"FROM ({keys}) WHERE {IS_THERE}").limit(1).fetchall())


def _are_taken_over(context: RunContext, database: Database, output: Output, after: Sequence[Output]) -> bool:
    request = context.request
    history = KeyHistory(request, after, with_repairs=True)
    if not (rivals := history.rivals(context)):
        return False
    key = quote_all(history.target.key)
    theirs = select_keys(storage(), history.target, rivals, among=LEFT_BEHIND)
    own = select_written(context, request.plan.flow, as_written(request, output.files), LEFT_BEHIND, after)
    taken = f"SELECT {key} FROM ({theirs}) WHERE {IS_THERE} EXCEPT SELECT {key} FROM ({own})"
    return bool(database.sql(taken).limit(1).fetchall())
