"""The load's setting `dropped_keys`, for the rows whose latest record a filter or a routine drops."""

from collections.abc import Sequence

import pyarrow as pa

from etlapp.loads.steps.context import Run, RunContext
from etlapp.loads.steps.outputs import deletion_writer
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory, as_written
from etlapp.loads.steps.safeguards.shares.inherited_rows import with_inherited
from etlapp.loads.warehouse import storage
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.keys.ownership import select_owned
from etlcore.publishing.snapshot_deletions import History, deletion_rows, first_keys, make_table
from etlcore.remedies import Setting
from etlcore.storage.duckdb_connection import connect, quote_all, stream
from etlcore.stores.state import Output

ROWS_REMOVED = MessageKind("I", "WATCH", 20)
CAUSE = "The filter or a routine drops the latest records of rows that this load wrote"


def lasting_choices(run: Run, choices: Sequence[str] = ("remove", "keep")) -> list[Setting]:
    path, chosen = ("loads", run.load_name, "dropped_keys"), run.settings.dropped_keys
    return [Setting(f"Always {choice} such rows", path, choice) for choice in choices if choice != chosen]


def rows_removed(count: int, examples: tuple[str, ...]) -> Finding:
    return Finding(ROWS_REMOVED, CAUSE, count, "key", examples, advice="They are removed.")


def remove_own(
    context: RunContext, keys: pa.Table, output: Output, after: Sequence[Output], log: MessageLog
) -> tuple[pa.Table, list[object]]:
    """Gives those of the keys that are this load's, and the files that delete them."""
    request = context.request
    history = KeyHistory(request, after, with_repairs=True)
    now = [as_written(request, output.files)]
    own = [*history.own, History(request.pk, now)]
    owned = select_owned(storage(), history.target, own, history.rivals(context), "stale")
    return remove_among(context, keys, with_inherited(context, owned, now, "stale", after), log)


def remove_among(
    context: RunContext, keys: pa.Table, owned: str, log: MessageLog
) -> tuple[pa.Table, list[object]]:
    """`owned` is SQL that chooses from the keys, which it knows as the table `stale`."""
    target, write = context.flow.structure(context.target_name), deletion_writer(context, "stale")
    key = quote_all(target.key)
    with connect(storage()) as database:
        database.register("stale", keys)
        if count := make_table(database, "gone", f"SELECT {key} FROM ({owned})"):
            log.report(rows_removed(count, first_keys(database, "gone", target)))
        batches = filter(len, stream(database, f"FROM gone ORDER BY {key}"))
        files: list[object] = [write(deletion_rows(rows, target)).content() for rows in batches]
        return database.sql("FROM gone").to_arrow_table(), files
