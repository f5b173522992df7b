"""An append store keeps every state that a delta sent of a row, and a sum behind it would add them all."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import Q

from etlapp.loads.models import Light, LoadRequest, Plan
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import RunContext, version_before
from etlapp.loads.steps.safeguards.appended.inbound_layer import requests_read
from etlapp.loads.steps.safeguards.dropped.dropped_keys import drops_only_by_key
from etlapp.loads.steps.safeguards.repeats.resent_rows import dropped_states, repeated_keys
from etlapp.loads.steps.safeguards.reversals.replaced_states import VALUE_GONE, ReplacedStates, has_extremes
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import storage
from etlcore.columns import arrow_schema
from etlcore.fields import RECORD, RECORDMODE
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.remedies import Setting
from etlcore.sources.sent_states import is_plain_table, sends_states, stored_key
from etlcore.staging.cutting import cut_packages, numbered
from etlcore.storage.duckdb_connection import connect, quote_all, stream
from etlcore.stores.activation.faults import key_text
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output
from etlcore.transform.compiled import compile_load
from etlcore.transform.effect import effect_of

STATES_SUMMED = MessageKind("W", "WATCH", 9)


def check_row_states(context: RunContext, output: Output, log: MessageLog) -> None:
    request, flow = context.request, context.request.plan.flow
    if not request.source_store_id or flow.stores[request.source_name].type != "append":
        return
    if has_extremes(request):
        _check_extremes(context, output, log)
    if request.settings.repeats == "allow":
        return
    is_table = is_plain_table(flow, request.target.name)
    is_summing = is_table or any("sum" in each.values() for each in output.writes)
    if not (is_summing or has_extremes(request)):
        return
    for (_, key), senders in _senders(request).items() if is_summing else ():
        if senders[1:]:
            _check_sums(context, key, senders, log)
    after = version_before(request)
    for requests, new in _untraced(request.source_store_id, after, request.source_version):
        if is_table and not _key_of(new[-1]):  # As straight from such a source.
            continue
        if finding := _sent_again(request, requests, new, "sum" if is_summing else "count"):
            log.report(finding)


def _check_sums(context: RunContext, key: tuple[str, ...], senders: list[int], log: MessageLog) -> None:
    """A state is also outdated by one that the load into the append store has filtered out."""
    request, store = context.request, context.request.source_name
    dropping = requests_read(request).filter(pk__in=sorted(senders)[1:], filtered__gt=0)
    known, expired = list[LoadRequest](), list[LoadRequest]()
    for each in dropping if request.mode != REPOST else ():
        (known if each.has_files else expired).append(each)
    dropped = list[pa.Table]()
    for each in known:
        with Trials.of(context, each) as trials:
            for keys in dropped_states(each, key, trials):
                dropped.append(keys.append_column(REQUEST, pa.repeat(each.pk, len(keys))))
    with Trials.of(context) as trials:
        rows = _outdated(request, trials, key, senders, dropped)
    if expired := [each for each in expired if _may_change(each) and not _drops_whole_rows(each)]:
        cause = (
            f"{store} may hold outdated states of rows, as {expired[0].load_name} has filtered records out"
        )
        log.report(_finding(request, cause, len(expired), "request", (), key, expired[0].source_name))
    if rows:
        cause = f"{store} holds earlier states of rows that have changed since, and {_would(request)} them"
        first = rows.sort_by([(name, "ascending") for name in rows.column_names])[:EXAMPLES]
        examples = tuple(key_text(first.slice(row, 1), rows.column_names) for row in range(len(first)))
        # The append store lacks what its load filters out.
        origin = known[0].source_name if known else store
        log.report(_finding(request, cause, len(rows), "row", examples, key, origin))


def _drops_whole_rows(request: LoadRequest) -> bool:
    """A filter on the source's key treats all states of a row alike."""
    flow = request.plan.flow
    source = flow.structure(request.source_name)
    by_key = replace(
        effect_of(flow, request.load_name), behind_key=tuple(source[name] for name in source.key)
    )
    return drops_only_by_key(request, by_key)


def _may_change(request: LoadRequest) -> bool:
    delta = request.plan.flow.delta_of(request.source_name)
    return getattr(delta, "type", "number") != "number"


def _would(request: LoadRequest, verb: str = "sum") -> str:
    return f"{request.target.name} would {'keep' if request.target.kind == 'destinations' else verb}"


def _check_extremes(context: RunContext, output: Output, log: MessageLog) -> None:
    request = context.request
    with Trials.of(context) as trials:
        for (_, key), senders in _senders(request).items():
            if senders[1:] and request.read and VALUE_GONE not in log.counts:
                advice = (
                    f"To count only the latest state, load a standard store with the key {', '.join(key)} "
                    f"from {request.source_name}, delete this load's requests, and let it read that store."
                )
                _LoggedStates(request, output, trials, key, senders).check_extremes(log, advice)


class _LoggedStates(ReplacedStates):
    """A row's earlier states in the append store stand in for before images."""

    def __init__(
        self,
        request: LoadRequest,
        output: Output,
        trials: Trials,
        key: tuple[str, ...],
        senders: list[int],
    ) -> None:
        super().__init__(request, effect_of(request.plan.flow, request.load_name), output, trials)
        self._source, self._senders = replace(self._source, key=key), senders

    def _withdrawals(self) -> Iterator[pa.Table]:
        return self._states(self._source.key, is_latest=False)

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
                database.register(
                    "read",
                    pa.concat_tables(rows.select(shared) for rows in staged_rows(self._request, shared)),
                )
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


def _untraced(
    store: int, after: int, up_to: int, behind: tuple[int, ...] = ()
) -> Iterator[tuple[list[LoadRequest], list[LoadRequest]]]:
    """By source, the requests whose rows the summing load cannot tell apart, and those that are new to it."""
    green = LoadRequest.objects.filter(target=store, state__in=Light.GREEN.states)
    # One that has written nothing may have filtered a row's new state out, or have read such a request.
    green = green.filter(Q(written__gt=0) | Q(filtered__gt=0) | Q(source_store__isnull=False))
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
    cause = f"{request.source_name} holds earlier states of rows that have changed in {name} since"
    # A repost brings what its request has read but not written.
    if len(requests := [each for each in requests if each.mode != REPOST]) < 2:
        return None
    known = (
        [each for each in requests if each.has_files and _key_of(each) == source.key] if source.key else []
    )
    count, examples = repeated_keys(source, known, new) if known else (0, ())
    unit = "row"
    if not count and _may_change(new[-1]) and len(known) < len(requests):
        cause, count, unit = cause.replace(" holds ", " may hold ", 1), len(new), "request"
    cause += f", and {_would(request, verb)} them"
    return _finding(request, cause, count, unit, examples, source.key, name) if count else None


def _key_of(request: LoadRequest) -> tuple[str, ...]:
    return request.plan.flow.structure(request.source_name).key


def _outdated(
    request: LoadRequest, trials: Trials, key: tuple[str, ...], senders: list[int], dropped: list[pa.Table]
) -> pa.Table | None:
    """Those of the request's keys and of the `dropped` ones of which an earlier state passes the load."""
    flow, store = request.plan.flow, trials.stores[request.source_name]
    fields = [store.structure[name] for name in key]
    names, staged = [field.name for field in fields], list(request.packages.values_list("staged", flat=True))
    schema, columns = arrow_schema(fields).append(pa.field(REQUEST, pa.int64())), quote_all(names)
    read = (storage().read_arrow(file["path"], names).select(names) for file in staged)
    tables = chain((rows.append_column(REQUEST, pa.repeat(0, len(rows))) for rows in read), dropped)
    batches = (
        batch for rows in tables for batch in rows.rename_columns(schema.names).cast(schema).to_batches()
    )
    # A standard store can take a deletion, and a flag declares that deleted rows stay.
    takes_deletions = flow.target(request.target.name).type == "standard"
    is_state = f"{RECORDMODE} <> 'D'"
    is_later = is_state if takes_deletions or compile_load(flow, request.load_name)[-1].flags else "true"
    passed = []
    with connect(storage()) as database:
        database.register("read", pa.RecordBatchReader.from_batches(schema, batches))
        sql = f"""
            SELECT {quote_all([*store.structure.names, RECORDMODE])} FROM (
                SELECT stored.*, __dropped FROM ({store.select_rows(database, store.state.parts)}) AS stored
                JOIN (SELECT {columns}, max({REQUEST}) AS __dropped FROM read GROUP BY ALL) AS asked
                    ON {same_values(fields, "stored", "asked")}
                WHERE list_contains({senders}, {REQUEST})
            ) QUALIFY {is_state} AND {REQUEST} < greatest(
                __dropped, max({REQUEST}) FILTER ({is_later}) OVER (PARTITION BY {columns})
            )"""
        for states in cut_packages(numbered(stream(database, sql)), request.settings.package_size):
            if rows := trials.rows(flow, states):
                passed.append(states.select(names).take(pc.subtract(rows[RECORD].drop_null(), 1)))
    return pa.concat_tables(passed).group_by(names).aggregate([]) if passed else None


def _finding(
    request: LoadRequest,
    cause: str,
    count: int,
    unit: str,
    examples: tuple[str, ...],
    key: tuple[str, ...],
    origin: str,
) -> Finding:
    keyed = f"the key {', '.join(key)}" if key else "the key of its rows"
    emptying = " and their rows in the table" * (request.target.kind == "destinations")
    advice = (
        f"To count only the latest state, load a standard store with {keyed} from {origin}, with no filter. "
        f"Delete this load's requests{emptying}, and let it read and filter that store."
    )
    allowing = Setting("Add up every state of a row", ("loads", request.load_name, "repeats"), "allow")
    return Finding(STATES_SUMMED, cause, count, unit, examples, None, advice, (allowing,))
