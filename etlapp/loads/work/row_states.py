"""An append store keeps every state that a delta sent of a row, and a sum behind it would add them all."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import Q

from etlapp.loads.leases import Lease
from etlapp.loads.models import Light, LoadRequest, Plan
from etlapp.loads.models.requests import REPOST
from etlapp.loads.warehouse import storage
from etlapp.loads.work.staged import staged_paths
from etlapp.loads.work.store_deltas import VALUE_GONE, StoreDelta, has_extremes
from etlapp.loads.work.trials import Trials
from etlcore.columns import arrow_schema
from etlcore.definitions.flow import Flow
from etlcore.extraction.cutting import cut_packages, numbered
from etlcore.extraction.keys import columns_behind, key_texts
from etlcore.fields import RECORD, RECORDMODE, Structure
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.remedies import Setting
from etlcore.settlement.effect import effect_of
from etlcore.stores.database import connect, quote_all, stream
from etlcore.stores.faults import key_text
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values
from etlcore.stores.snapshot import StoreSnapshot
from etlcore.stores.state import Delivery
from etlcore.transform.compiled import compile_load
from etlcore.transform.keys import copied_fields

STATES_SUMMED = MessageKind("W", "WATCH", 9)


def check_row_states(lease: Lease, delivery: Delivery, log: MessageLog) -> None:
    request, flow = lease.job.request, lease.job.request.plan.flow
    if not request.source_store_id or flow.stores[request.source_name].type != "append":
        return
    if has_extremes(request):
        _check_extremes(lease, delivery, log)
    if request.settings.repeats == "allow":
        return
    is_summing = any("sum" in each.values() for each in delivery.writes)
    if not (is_summing or has_extremes(request)):
        return
    with Trials.of(lease) as trials:
        for (_, key), senders in _senders(request).items() if is_summing else ():
            if senders[1:] and (
                rows := _summed_twice(request, trials, trials.stores[request.source_name], key, senders)
            ):
                log.report(_finding(request, key, rows))
    after = (request.bounds or {}).get("after") or 0
    for requests, new in _untraced(request.source_store_id, after, request.source_version):
        if finding := _sent_again(request, requests, new, "sum" if is_summing else "count"):
            log.report(finding)


def _check_extremes(lease: Lease, delivery: Delivery, log: MessageLog) -> None:
    request = lease.job.request
    with Trials.of(lease) as trials:
        for (_, key), senders in _senders(request).items():
            if senders[1:] and request.read and VALUE_GONE not in log.counts:
                advice = (
                    f"To count only the latest state, load a standard store with the key {', '.join(key)} "
                    f"from {request.source_name}, delete this load's requests, and let it read that store."
                )
                _LoggedStates(request, delivery, trials, key, senders).check_extremes(log, advice)


class _LoggedStates(StoreDelta):
    """A row's earlier states in the append store stand in for before images."""

    def __init__(
        self,
        request: LoadRequest,
        delivery: Delivery,
        trials: Trials,
        key: tuple[str, ...],
        senders: list[int],
    ) -> None:
        super().__init__(request, effect_of(request.plan.flow, request.load_name), delivery, trials)
        self._source, self._senders = replace(self._source, key=key), senders

    def _withdrawals(self) -> Iterator[pa.Table]:
        return self._states(self._source.key, is_latest=False)

    def _as_first_read(self, reversals: pa.Table) -> pa.Table:
        return reversals

    def _present(self) -> Iterator[pa.Table]:
        return self._states((), is_latest=True)

    def _states(self, shared: tuple[str, ...], is_latest: bool) -> Iterator[pa.Table]:
        """Those that have the `shared` fields' values in common with a record of the request."""
        store = self._trials.stores[self._request.source_name]
        fields, is_sent = (
            [self._source[name] for name in shared],
            f"list_contains({self._senders}, {REQUEST})",
        )
        join = f"SEMI JOIN read ON {same_values(fields, 'stored', 'read')}" if shared else ""
        latest = f"max({REQUEST}) FILTER ({is_sent}) OVER (PARTITION BY {quote_all(self._source.key)})"
        with connect(storage()) as database:
            if shared:
                database.register("read", pa.concat_tables(rows.select(shared) for rows in self._staged()))
            sql = f"""
                SELECT {quote_all([*store.structure.names, RECORDMODE])}
                FROM ({store.select_rows(database, store.state.parts)}) AS stored {join}
                QUALIFY {RECORDMODE} <> 'D' AND (NOT {is_sent} OR {REQUEST} = {latest}) = {is_latest}"""
            yield from cut_packages(numbered(stream(database, sql)), self._request.settings.package_size)


def _senders(request: LoadRequest) -> dict[tuple[int | None, tuple[str, ...]], list[int]]:
    """The requests that brought new states, by their source and the store's fields that hold its key."""
    green = LoadRequest.objects.filter(target=request.source_store_id, state__in=Light.GREEN.states)
    green = green.filter(activation__lte=request.source_version, load__isnull=False)
    senders = defaultdict[tuple[int | None, tuple[str, ...]], list[int]](list)
    for plan, load, source in green.order_by().values_list("plan", "load_name", "source").distinct():
        flow = Plan.objects.get(pk=plan).flow
        if sends_states(flow, load) and (key := stored_key(flow, load)):
            senders[source, key] += green.filter(plan=plan, load_name=load).values_list("pk", flat=True)
    return senders


def sends_states(flow: Flow, load: str) -> bool:
    spec = flow.sources.get(flow.ends_of(load)[0])
    if spec is None or spec.type == "file" or spec.record_mode:
        return False
    return bool(spec.delta and spec.delta.image == "new_status")


def stored_key(flow: Flow, load: str) -> tuple[str, ...]:
    """The target's fields that tell the source's rows apart, if it has them."""
    chain = compile_load(flow, load)
    key, target = chain[0].source.key, chain[-1].target
    holding = {name: own for own, name in copied_fields(chain, target.names).items()}
    if not key:
        return target.key
    return tuple(holding[name] for name in key) if holding.keys() >= set(key) else ()


def _untraced(
    store: int, after: int, up_to: int, behind: tuple[int, ...] = ()
) -> Iterator[tuple[list[LoadRequest], list[LoadRequest]]]:
    """By source, the requests whose rows the summing load cannot tell apart, and those that are new to it."""
    green = LoadRequest.objects.filter(target=store, state__in=Light.GREEN.states, written__gt=0)
    green = green.filter(activation__lte=up_to, load__isnull=False).order_by()
    by_source = defaultdict[int, Q](Q)
    for plan, load, source in green.values_list("plan", "load_name", "source").distinct():
        flow = Plan.objects.get(pk=plan).flow
        is_appended = getattr(flow.stores.get(flow.ends_of(load)[0]), "type", "") == "append"
        if is_appended or (sends_states(flow, load) and (behind or not stored_key(flow, load))):
            by_source[source] |= Q(plan=plan, load_name=load)
    for source, chosen in by_source.items():
        requests = list(green.filter(chosen).order_by("pk"))
        new = [each for each in requests if (each.activation_id or 0) > after]
        if new and not new[0].source_store_id:
            yield requests, new
        elif new and source not in (*behind, store):
            read = max((each.source_version for each in requests[: -len(new)]), default=0)
            yield from _untraced(source, read, max(each.source_version for each in new), (*behind, store))


def _sent_again(
    request: LoadRequest, requests: list[LoadRequest], new: list[LoadRequest], verb: str
) -> Finding | None:
    """Goes by the keys that those requests read. Without them, any delta by time or triggers may have."""
    flow, name = new[-1].plan.flow, new[-1].source_name
    source = flow.structure(name)
    cause = f"{request.source_name} holds both the earlier and the new state of rows of {name}"
    # A repost brings what its request has read but not written.
    if len(requests := [each for each in requests if each.mode != REPOST]) < 2:
        return None
    known = (
        [each for each in requests if each.has_files and _key_of(each) == source.key] if source.key else []
    )
    count, examples = repeated_keys(source, known, new) if known else (0, ())
    unit = "row"
    may_change = getattr(getattr(flow.sources[name], "delta", None), "type", "number") != "number"
    if not count and may_change and len(known) < len(requests):
        cause, count, unit = cause.replace(" holds ", " may hold ", 1), len(new), "request"
    advice = (
        f"To count only the latest state, load {name} into a standard store with the key of its rows, "
        "delete this load's requests, and let it read that store."
    )
    cause += f", and {request.target.name} would {verb} both"
    return (
        Finding(STATES_SUMMED, cause, count, unit, examples, None, advice, (_allowing(request),))
        if count
        else None
    )


def _key_of(request: LoadRequest) -> tuple[str, ...]:
    return request.plan.flow.structure(request.source_name).key


def repeated_keys(
    source: Structure, requests: list[LoadRequest], new: list[LoadRequest]
) -> tuple[int, tuple[str, ...]]:
    fields, schema = [source[name] for name in source.key], pa.schema({"key": pa.string(), "by": pa.int64()})
    # Listed here, as the batches are read in another thread.
    paths = [(each.pk, path) for each in requests for path in staged_paths(each)]
    batches = (
        pa.record_batch([key_texts(rows, fields), pa.repeat(number, rows.num_rows)], schema)
        for number, path in paths
        if (rows := storage().read_arrow(path, columns_behind(fields))).num_rows
    )
    with connect(storage()) as database:
        database.register("read", pa.RecordBatchReader.from_batches(schema, batches))
        found = database.sql(
            f"""SELECT replace(key, chr(31), ', '), count(*) OVER () FROM read GROUP BY key
            HAVING min("by") < max("by") AND max("by") >= {new[0].pk} ORDER BY key LIMIT {EXAMPLES}"""
        ).fetchall()
    return found[0][1] if found else 0, tuple(f'{", ".join(source.key)} "{key}"' for key, _ in found)


def _allowing(request: LoadRequest) -> Setting:
    return Setting("Add up every state of a row", ("loads", request.load_name, "repeats"), "allow")


def _summed_twice(
    request: LoadRequest, trials: Trials, store: StoreSnapshot, key: tuple[str, ...], senders: list[int]
) -> pa.Table | None:
    """Those of the request's keys of which several states pass the load."""
    fields = [store.structure[name] for name in key]
    names, staged = [field.name for field in fields], list(request.packages.values_list("staged", flat=True))
    batches = (
        batch
        for file in staged
        for batch in storage().read_arrow(file["path"], names).select(names).to_batches()
    )
    passed = []
    with connect(storage()) as database:
        database.register("read", pa.RecordBatchReader.from_batches(arrow_schema(fields), batches))
        sql = f"""
            SELECT {quote_all([*store.structure.names, RECORDMODE, REQUEST])}
            FROM ({store.select_rows(database, store.state.parts)}) AS stored
            SEMI JOIN read ON {same_values(fields, "stored", "read")}
            WHERE list_contains({senders}, {REQUEST}) AND {RECORDMODE} <> 'D'
            QUALIFY count(DISTINCT {REQUEST}) OVER (PARTITION BY {quote_all(names)}) > 1"""
        for states in cut_packages(numbered(stream(database, sql)), request.settings.package_size):
            if rows := trials.rows(request.plan.flow, states):
                passed.append(states.select([*names, REQUEST]).take(pc.subtract(rows[RECORD].drop_null(), 1)))
    if not passed:
        return None
    counts = pa.concat_tables(passed).group_by(names).aggregate([(REQUEST, "count_distinct")])
    return counts.filter(pc.greater(counts[f"{REQUEST}_count_distinct"], 1)).select(names)


def _finding(request: LoadRequest, key: tuple[str, ...], rows: pa.Table) -> Finding:
    source, first = request.source_name, rows.sort_by([(name, "ascending") for name in rows.column_names])
    cause = (
        f"{source} holds both the earlier and the new state of rows, and {request.target.name} would sum both"
    )
    examples = tuple(
        key_text(first.slice(row, 1), rows.column_names) for row in range(min(len(rows), EXAMPLES))
    )
    advice = (
        f"To count only the latest state, load a standard store with the key {', '.join(key)} from {source}, "
        "delete this load's requests, and let it read that store."
    )
    return Finding(STATES_SUMMED, cause, len(rows), "row", examples, None, advice, (_allowing(request),))
