"""Changes a target's stored keys to their present spelling, as a request is published."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import count
from operator import or_

import pyarrow as pa
from django.db.models import Q, QuerySet

from etlapp.loads import warehouse
from etlapp.loads.models import LoadRequest, MessageCount, State, StoreVersion
from etlapp.loads.models.requests import HAS_ARRIVED
from etlapp.loads.steps.context import Run, RunContext
from etlapp.loads.steps.outputs import output_of, outputs_of
from etlapp.loads.steps.shipping import table_of
from etlcore.messages import MessageKind
from etlcore.publishing.keys.earlier_keys import EarlierKey, adds_up, moves_in_store, select_arriving
from etlcore.publishing.keys.spellings import parse_spelling
from etlcore.storage.duckdb_connection import Database, connect, quote_all
from etlcore.stores.activation.next_version import activate, joined
from etlcore.stores.activation.results import write_result
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import Activated, Output, ResultFile


def changes_keys(request: LoadRequest) -> bool:
    return bool(request.key_changes)


def activate_with_new_keys(
    context: RunContext, stores: warehouse.StoreReaders, requests: Sequence[LoadRequest]
) -> Activated:
    """As one activation, in which a request that changes keys meets all that came before it."""
    reader, folder = stores[context.request.target.name], context.path("activation")
    steps, waiting = [], list[Output]()
    for request in requests:
        if changes_keys(request):
            steps.append(activate(reader, waiting, folder))
            reader = replace(reader, state=steps[-1].state)
            waiting = key_moves(context, stores, reader, request)
        waiting += outputs_of(request)
    return joined([*steps, activate(reader, waiting, folder)])


def change_keys_in_table(request: LoadRequest) -> None:
    """Before the request's own transaction. If that fails, the keys are right all the same."""
    storage, key = warehouse.storage(), _key_of(request)
    with connect(storage) as database:
        arriving = select_arriving(storage, key.target, [output_of(request)])
        key.find(database, select_stored(database, request, key), arriving)
        table_of(request).change_keys(key, database)


def key_moves(
    context: RunContext, stores: warehouse.StoreReaders, reader: StoreReader, request: LoadRequest
) -> list[Output]:
    numbers = count(1)

    def write(rows: pa.Table) -> ResultFile:
        path = context.path(f"keys-{request.pk}-{next(numbers)}", ".parquet")
        return write_result(reader.storage, path, reader.store, reader.structure, rows)

    key = replace(_key_of(request), target=reader.structure)
    return moves_in_store(stores.flow, reader, key, output_of(request), write)


def _key_of(request: LoadRequest) -> EarlierKey:
    flow, name = request.plan.flow, request.target.name
    spellings = tuple(map(parse_spelling, request.key_changes or ()))
    return EarlierKey(flow.structure(name), spellings, adds_up(flow, name))


def select_stored(database: Database, run: Run, key: EarlierKey) -> str:
    """The keys in its target, with those of requests that wait for their activation."""
    flow, storage, name = run.flow, warehouse.storage(), run.target_name
    if name in flow.destinations:
        database.register("outside", table_of(run).keys_in(key))
        stored = ["FROM outside"]
    else:
        reader = warehouse.StoreReaders(flow, StoreVersion.present_id())[name]
        loaded = [output_of(each) for each in in_target(run).filter(state=State.LOADED)]
        stored = [reader.select(database)]
        stored += [select_arriving(storage, key.target, loaded)] if any(each.files for each in loaded) else []
    return " UNION ALL ".join(f"SELECT {quote_all(key.target.key)} FROM ({each})" for each in stored)


def in_target(run: Run) -> QuerySet[LoadRequest]:
    return LoadRequest.objects.filter(HAS_ARRIVED, target=run.target_id)


def has_keys(run: Run) -> bool:
    flow, name = run.flow, run.target_name
    if name in flow.stores:
        return flow.stores[name].type != "append"
    return flow.destinations[name].kind.keeps_rows


def said(*kinds: MessageKind) -> QuerySet[MessageCount]:
    is_said = reduce(or_, (Q(message_id=kind.id, number=kind.number) for kind in kinds))
    return MessageCount.objects.filter(is_said)
