"""A table without a key would keep every state that a delta sends of a row, and nothing tells them apart."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pyarrow as pa

from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.outputs import in_target
from etlapp.loads.steps.safeguards.keys.key_history import written_by
from etlapp.loads.steps.safeguards.repeats.resent_rows import dropped_states, repeated_keys
from etlapp.loads.steps.safeguards.repeats.row_states import STATES_SUMMED
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import StoreReaders, storage
from etlcore.fields import Structure
from etlcore.messages import Finding, MessageLog
from etlcore.publishing.keys.written import IS_THERE, Written, select_keys
from etlcore.publishing.snapshot_deletions import first_keys, make_table
from etlcore.remedies import Setting
from etlcore.sources.sent_states import is_plain_table, sends_states, stored_key
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output


def check_appended_states(request: LoadRequest, output: Output, log: MessageLog) -> None:
    is_next = request.mode == "delta" and request.pointer_before and not request.repeats_id
    has_states = output.files or request.filtered
    if not (is_next and has_states and request.settings.repeats != "allow" and _appends_states(request)):
        return
    own = in_target(request).filter(load=request.load_id, source=request.source_id)
    init = own.filter(mode="delta", pointer_before__isnull=True).last()
    earlier = list(own.filter(pk__gte=init.pk if init else 0, written__gt=0).select_related("target"))
    source, name = request.plan.flow.structure(request.source_name), request.target.name
    if table := table_by_row(request):
        stores = StoreReaders(request.plan.flow, request.stores_as_of)
        with Trials(request.load_name, stores, request.pk, request.started_at.date()) as trials:
            dropped = dropped_states(request, table.key, trials) if request.filtered else ()
            count, examples = _sent_again(table, earlier, output, dropped)
    else:
        known = [each for each in earlier if each.has_files and _source_key(each) == source.key]
        count, examples = repeated_keys(source, [*known, request], [request])
    if count:
        cause = f"{name} has no key, and would keep the earlier states of rows that have changed"
        advice = (
            f"To keep only the latest state, set the request red, give {name} a key that holds "
            f"{', '.join(source.key)} and its table a unique index on it, and run the load again. "
            'For a history, a "request_column" tells the states apart.'
        )
        allowing = Setting("Append every state of a row", ("loads", request.load_name, "repeats"), "allow")
        log.report(Finding(STATES_SUMMED, cause, count, "row", examples, None, advice, (allowing,)))


def table_by_row(request: LoadRequest) -> Structure | None:
    """Such a table, with the fields that hold the source's key as its key, if it has them."""
    flow = request.plan.flow
    key = stored_key(flow, request.load_name) if _appends_states(request) else ()
    return replace(flow.structure(request.target.name), key=key) if key else None


def _appends_states(request: LoadRequest) -> bool:
    flow = request.plan.flow
    is_plain = is_plain_table(flow, request.target.name)
    return is_plain and sends_states(flow, request.load_name) and bool(_source_key(request))


def _source_key(request: LoadRequest) -> tuple[str, ...]:
    return request.plan.flow.structure(request.source_name).key


def _sent_again(
    table: Structure, earlier: Sequence[LoadRequest], output: Output, dropped: Iterable[pa.Table]
) -> tuple[int, tuple[str, ...]]:
    names = {name: name for name in table.key}
    history = filter(None, (written_by(each, names) for each in earlier))
    new = select_keys(storage(), table, [Written(output.request, names, output.files)])
    same_key = same_values((table[name] for name in table.key), "new", "old")
    with connect(storage()) as database:
        make_table(database, "sent", new)
        for keys in dropped:
            database.register("dropped", keys)
            database.execute("INSERT INTO sent BY NAME SELECT DISTINCT * FROM dropped")
        old = select_keys(storage(), table, history, among="sent")
        sql = f"FROM sent AS new SEMI JOIN ({old}) AS old ON {same_key} AND old.{IS_THERE}"
        return make_table(database, "again", sql), first_keys(database, "again", table)
