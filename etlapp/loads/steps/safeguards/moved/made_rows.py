"""The rows that a request's records have made before, and that neither they nor other records make now."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import Min, Q, QuerySet

from etlapp.loads.models import Light, LoadRequest, StackEntry
from etlapp.loads.models.requests import REPOST
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.appended.inbound_layer import is_row_for_row
from etlapp.loads.steps.safeguards.groups.earlier_records import EarlierRecords
from etlapp.loads.steps.safeguards.moved.moving_keys import moving_key
from etlapp.loads.steps.safeguards.moved.retraced_rows import retraced_rows
from etlapp.loads.steps.safeguards.shares.adopted_rows import adopted_by
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import storage
from etlcore.columns import arrow_schema, contiguous, counting
from etlcore.fields import POSITION, RECORD, RECORDMODE, Field, Structure
from etlcore.publishing import tracing
from etlcore.publishing.drift.row_makers import MAKER, RowMakers, read_makers
from etlcore.publishing.keys.written import IS_THERE
from etlcore.publishing.snapshot_deletions import make_table
from etlcore.publishing.stack_fields import field_map
from etlcore.sources.stores.scope import StoreBounds
from etlcore.staging.cutting import cut_packages, numbered
from etlcore.staging.keys import columns_behind, key_texts
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.layout import REQUEST
from etlcore.stores.parts import scan_file
from etlcore.stores.state import ResultFile, TableFile

_REPOSTED = 2**61  # A reposted record counts behind all that its request has read.


def left_rows(context: RunContext, record: Sequence[str]) -> pa.Table:
    """Their keys. `record` has the source's fields that name a record."""
    request = context.request
    made = _MadeRows(request, record)
    own = list(made.of(request))
    if any(rows[MAKER].null_count for rows in own):
        return _left_in_trial(context, record, made.target)
    own += (made.marked(request, *each) for each in dropped_states(context))
    touched = pa.chunked_array([chunk for rows in own for chunk in rows[MAKER].chunks], pa.string()).unique()
    earlier = _earlier(request)
    with connect(storage()) as database:
        makers = RowMakers(database, made.target)
        makers.add(own)
        makers.add(rows for other in earlier for rows in made.of(other, touched))
        if makers.left(touched):  # Only then do the other records matter.
            makers.add(rows for other in earlier for rows in made.of(other))
        return makers.left(touched)


def left_by_full_load(
    context: RunContext, record: Sequence[str], unwritten: str, may_drop: bool
) -> pa.Table | None:
    """As `left_rows`, but it traces only the load's keys that the request has left `unwritten`."""
    request = context.request
    made = _MadeRows(request, record)
    with connect(storage()) as database:
        if not make_table(database, "unwritten", unwritten):
            return None
        last = [number for (number,) in database.sql(f"SELECT DISTINCT {REQUEST} FROM unwritten").fetchall()]
        # Reposts and merged key files hold rows that count for other requests.
        writers = Q(pk__in=last) | Q(mode=REPOST) | Q(key_files__0__isnull=False)
        earlier = _earlier(request).filter(writers)
        makers = RowMakers(database, made.target)
        makers.add((rows for other in earlier for rows in made.of(other)), "unwritten")
        makers.add(made.of(request))
        makers.add(made.marked(request, *each) for each in (dropped_states(context) if may_drop else ()))
        left = [makers.left_by(request.pk)]
        if makers.has_unknown():
            left += retraced_rows(
                context, database, record, earlier.filter(pk__in=last, source=request.source_id)
            )
        return pa.concat_tables(left)


def _earlier(request: LoadRequest) -> QuerySet[LoadRequest]:
    adopted = [each.pk for each in adopted_by(request).requests if each.target_id == request.target_id]
    is_own = Q(**Route.of(request).filter()) | Q(pk__in=adopted)
    return LoadRequest.objects.filter(is_own, state__in=Light.GREEN.states).order_by("pk")


def dropped_states(context: RunContext) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Staged records that were dropped, and the rows of their keys.

    Such a row is left to the watch if its key tells whose it is. Otherwise its record counts as deleted.
    """
    request, flow, load = context.request, context.request.plan.flow, context.request.load_name
    has_images = getattr(flow.stores.get(request.source_name), "type", "") == "standard"
    if not request.filtered or has_images or request.settings.dropped_keys == "keep":
        return
    plan, mode = tracing.key_plan(flow, load), tracing.mode_column(flow, load)
    fate = "" if is_row_for_row(flow, load) else "D"
    with Trials.of(context) as trials:
        for package in request.packages.filter(filtered__gt=0).defer("steps", "printed"):
            staged = storage().read_arrow(package.staged["path"])
            passed = storage().read_parquet(package.result["path"], [RECORD]) if package.result else None
            if passed and passed[RECORD].null_count:
                continue
            rejected = storage().read_arrow(package.rejects["path"], [RECORD]) if package.rejects else None
            known = [chunk for each in (passed, rejected) if each for chunk in each[RECORD].chunks]
            staged = staged.filter(
                pc.invert(pc.is_in(counting(len(staged), 1), contiguous(pa.chunked_array(known, pa.int64()))))
            )
            if mode in staged.column_names:
                staged = staged.filter(pc.invert(pc.is_in(staged[mode], pa.array(["X"]))))
            deletions = tracing.as_deletions(plan, load, staged) if staged else None
            if deletions and (rows := trials.rows(plan, deletions)):
                yield deletions, tracing.with_mode(rows, RECORDMODE, fate)


def keep_makers(requests: Sequence[LoadRequest], stem: str) -> list[dict[str, Any]]:
    """More key files for requests of one plan, as a record may move long after their packages are gone."""
    moving = moving_key(requests[-1])
    if not moving or moving.identity:
        return []
    made = _MadeRows(requests[-1], moving.record)
    with connect(storage()) as database:
        makers = RowMakers(database, made.target)
        makers.add(rows.filter(pc.is_valid(rows[MAKER])) for each in requests for rows in made.of(each))
        return list(makers.write(storage(), stem))


class _MadeRows:
    def __init__(self, request: LoadRequest, record: Sequence[str]) -> None:
        self._request, self._flow = request, request.plan.flow
        self._record = [self._flow.structure(request.source_name)[name] for name in record]
        self.target = self._flow.structure(request.target.name)
        self._key = [self.target[name] for name in self.target.key]

    def of(self, request: LoadRequest, among: pa.Array | None = None) -> Iterator[pa.Table]:
        """What RowMakers takes, for all its records or some. A row without RECORD has no MAKER."""
        if not self._fits(request):
            return
        if request.key_files is not None:
            for rows in read_makers(storage(), self.target, map(TableFile.model_validate, request.key_files)):
                yield rows if among is None else rows.filter(pc.is_in(rows[MAKER], among))
        elif request.has_files and (fields := self._record_in(request)):
            for path, result in request.packages.filter(written__gt=0).values_list("staged__path", "result"):
                staged = storage().read_arrow(path, [*columns_behind(fields), POSITION])
                if not result or not {field.name for field in fields} <= set(staged.column_names):
                    continue
                states = self._states(request, staged, fields)
                if among is None or pc.any(pc.is_in(states[MAKER], among)).as_py():
                    for rows in scan_file(storage(), ResultFile(**result), self._key, [RECORDMODE, RECORD]):
                        rows = self._joined(states, rows)
                        yield rows if among is None else rows.filter(pc.is_in(rows[MAKER], among))

    def marked(self, request: LoadRequest, staged: pa.Table, rows: pa.Table) -> pa.Table:
        return self._joined(self._states(request, staged, self._record), rows)

    def _joined(self, states: pa.Table, rows: pa.Table) -> pa.Table:
        rows = rows.filter(pc.not_equal(rows[RECORDMODE], "X"))
        own = states.take(pc.subtract(rows[RECORD], 1))
        is_there = pc.invert(pc.is_in(rows[RECORDMODE], pa.array(["D", "R"])))
        keys = {name: rows[name] for name in self.target.key}
        return pa.table(keys | {name: own[name] for name in own.column_names} | {IS_THERE: is_there})

    def _states(self, request: LoadRequest, staged: pa.Table, fields: Sequence[Field]) -> pa.Table:
        positions, numbers = staged[POSITION].to_numpy(), np.full(len(staged), request.pk)
        if request.mode == REPOST and len(staged) and (runs := _origins(request, positions)):
            firsts, origins = np.array(runs).T
            numbers = origins[(np.searchsorted(firsts, positions, "right") - 1).clip(0)]
            positions = positions + _REPOSTED
        makers = contiguous(key_texts(staged, fields)).fill_null("")
        return pa.table({MAKER: makers, REQUEST: numbers, POSITION: positions})

    def _record_in(self, request: LoadRequest) -> list[Field]:
        """The fields that name a record, as they were called then. None if one was missing."""
        then = request.plan.flow
        stored = field_map(then, request.load_name, self._flow, self._request.load_name).stored
        found = [then.structure(request.source_name).find(stored[field.name]) for field in self._record]
        return list(filter(None, found)) if all(found) else []

    def _fits(self, request: LoadRequest) -> bool:
        """A store's fields can only grow, but a table's can change in any way."""
        then = request.plan.flow.structure(request.target.name)
        kinds = (getattr(then.find(field.name), "type", None) == field.type for field in self._key)
        return request.target.kind == "stores" or all(kinds)


def _origins(repost: LoadRequest, sequences: np.ndarray) -> list[tuple[int, int]]:
    """The requests that read these entries, each behind the sequence of its first."""
    span = int(sequences.min()), int(sequences.max())
    entries = StackEntry.objects.filter(load=repost.load_id, sequence__range=span).order_by()
    return sorted(entries.values("request").annotate(first=Min("sequence")).values_list("first", "request"))


def _left_in_trial(context: RunContext, record: Sequence[str], target: Structure) -> pa.Table:
    """Where a routine returns no RECORD, only running the records again tells which rows are theirs."""
    request, nothing = context.request, arrow_schema(target).empty_table().select(target.key)
    if request.source_store_id and not (request.bounds and StoreBounds.of(request.bounds).is_delta):
        return nothing  # Only a delta tells which version of the store it follows.
    earlier = EarlierRecords(request, record)
    changes = pa.concat_tables(earlier.changes())
    if not (before := list(filter(len, earlier.sharing(record, changes)))):
        return nothing
    with Trials.of(context) as trials, connect(storage()) as database:
        makers = RowMakers(database, target)

        def add(maker: str, state: int, records: Iterable[pa.Table]) -> bool:
            for staged in cut_packages(numbered(records), request.settings.package_size):
                if (rows := trials.rows(request.plan.flow, staged)) is None:
                    return False  # A routine may refuse the trial, which proves nothing.
                rows = rows.filter(pc.is_in(rows[RECORDMODE], pa.array(["", "N"]))).select(target.key)
                for name, value in ((MAKER, maker), (REQUEST, state), (POSITION, 0), (IS_THERE, True)):
                    rows = rows.append_column(name, pa.repeat(value, len(rows)))
                makers.add([rows])
            return True

        touched = pa.array(["touched"])
        is_run = add("touched", 0, before) and add("touched", 1, [earlier.after(changes[:0], changes)])
        makers.end("touched", 1)
        if is_run and makers.left(touched):
            others = (
                rows.filter(pc.invert(earlier.is_among(rows, record, changes)))
                for rows in earlier.sharing((), changes)
            )
            is_run = add("others", 0, others)
        return makers.left(touched) if is_run else nothing
