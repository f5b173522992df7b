"""A safety interval reads records again. Those that were undone or removed stay out until they change.

All of them were in the last delta's window too, so that request tells them: it has staged or kept out each.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import Q, QuerySet

from etlapp.loads.models import Light, LoadRequest, State
from etlapp.loads.models.notes import Notes
from etlapp.loads.models.requests import REMOVE, UNDO
from etlapp.loads.repairs.history import removed_files, standing_of
from etlapp.loads.repairs.keeping_out.files import RECORDS_STAY_OUT
from etlapp.loads.repairs.records import under
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.context import Run, RunContext
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import storage
from etlcore.columns import contiguous, counting
from etlcore.definitions.identity import earlier_names
from etlcore.fields import POSITION, RECORD
from etlcore.messages import Finding, Message, MessageKind, MessageLog
from etlcore.publishing.repairs.removals import select_removed
from etlcore.publishing.snapshot_deletions import make_table
from etlcore.publishing.write_sets import WriteSets, select_outputs
from etlcore.sources.generic_delta import Window, intervals
from etlcore.sources.scope import Bounds
from etlcore.staging.keys import key_texts
from etlcore.storage.duckdb_connection import Database, connect
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values
from etlcore.transform.effect import effect_of

RECORDS_MAY_RETURN = MessageKind("W", "REPAIR", 11)


def without_taken_out(
    context: RunContext, bounds: Bounds, batches: Iterable[pa.Table], log: MessageLog
) -> Iterable[pa.Table]:
    if not (context.mode == "delta" and context.pointer_before and _reads_again(context)):
        return batches
    last = last_readings(context, context.repeats_id)
    is_known = all(each.has_files or not (each.read or each.notes.kept_out) for each in last)
    if not is_known or _reaches_further(context, bounds):
        _warn("reads records again that are no longer kept for comparison", log)
    return _Interval(context, last).filtered(batches, log) if last and is_known else batches


def check_repairs_meanwhile(request: LoadRequest, log: MessageLog) -> None:
    if request.mode == "delta" and request.pointer_before and request.read and _reads_again(request):
        repairs = _repairs(request).filter(ended_at__gt=request.extraction_started_at or request.started_at)
        if repairs.exists():
            _warn("has read its source while an undo or a removal was running", log)


def last_readings(run: Run, repeats_id: int | None = None) -> list[LoadRequest]:
    """The last green delta and the undone ones after it, if any of their records must stay out."""
    if not (_reads_again(run) and _repairs(run).exists()):
        return []
    moves = positions.moves_built_on(Route.of(run), repeats_id)
    first = moves.exclude(request__state=State.UNDONE).values_list("request", flat=True).last() or 0
    last = list(LoadRequest.objects.filter(pk__in=moves.values("request"), pk__gte=first).order_by("pk"))
    return (
        last if last and (last[0].notes.kept_out or _repairs(run).filter(pk__gt=last[0].pk).exists()) else []
    )


def _reads_again(run: Run) -> bool:
    delta = run.flow.delta_of(run.source_name)
    if not delta or delta.type == "trigger":
        return False
    return intervals(delta, effect_of(run.flow, run.load_name).accumulates)[0] > 0


def _repairs(run: Run) -> QuerySet[LoadRequest]:
    green = LoadRequest.objects.filter(target=run.target_id, state__in=Light.GREEN.states)
    return green.filter(Q(mode=REMOVE) | Q(mode=UNDO, undoes__load=run.load_id))


def _reaches_further(context: RunContext, bounds: Bounds) -> bool:
    """Back to before a repair, and beyond the last window, as when it looks for numbers that came late."""
    if not (repair := _repairs(context).order_by("pk").last()):
        return False
    delta = context.flow.delta_of(context.source_name)
    moves = positions.moves_built_on(context.route, context.repeats_id)
    then, last = moves.filter(request__lt=repair.pk).last(), moves.last()
    if not (delta and then and then.request and last and last.request):
        return False
    own, before, repaired = (
        Window.of(delta, Bounds.of(each)) for each in (bounds, last.request.bounds, then.request.bounds)
    )
    ends = (before.after, repaired.up_to)
    return own.after is not None and all(end is not None and own.after < end for end in ends)


def _warn(cause: str, log: MessageLog) -> None:
    text = (
        f"This delta {cause}, so its safety interval may bring back rows that were undone or removed. Set "
        "it green, and remove such rows again."
    )
    log.add(Message(RECORDS_MAY_RETURN, text))


class _Interval:
    def __init__(self, context: RunContext, last: Sequence[LoadRequest]) -> None:
        self._context, self._last, self._source = context, last, context.flow.structure(context.source_name)
        known = [earlier_names(each.flow.structure(each.source_name), self._source) for each in last]
        self._fields = [field for field in self._source if all(field.name in names for names in known)]

    def filtered(self, batches: Iterable[pa.Table], log: MessageLog) -> Iterator[pa.Table]:
        context, files = self._context, list[dict[str, Any]]()
        with connect(storage()) as database:
            self._find_taken_out(database)
            for rows in filter(len, batches):
                places = counting(rows.num_rows, 0)
                database.register("read", pa.table({"text": key_texts(rows, self._fields), "place": places}))
                met = database.sql("SELECT place FROM read SEMI JOIN taken_out ON md5_number(text) = digest")
                is_out = pc.is_in(places, contiguous(met.to_arrow_table()["place"]))
                if is_out.true_count:
                    path = context.path(f"kept-out-{len(files)}", ".arrows")
                    files.append(asdict(storage().write_arrow(path, rows.filter(is_out))))
                if rest := rows.filter(pc.invert(is_out)):
                    yield rest
        with context.noting() as progress:
            progress.add_notes(Notes(kept_out=files))
        if count := sum(file["rows"] for file in files):
            cause = (
                "Records of the safety interval stay out, as they were undone or removed and are unchanged"
            )
            log.report(Finding(RECORDS_STAY_OUT, cause, count))

    def _find_taken_out(self, database: Database) -> None:
        database.execute("CREATE TEMP TABLE seen (digest UHUGEINT, place BIGINT, is_green BOOLEAN)")
        for request in self._last:
            then = request.flow.structure(request.source_name)
            kept_out = ((storage().read_arrow(file["path"]), False) for file in request.notes.kept_out)
            staged = ((rows, request.state != State.UNDONE) for rows in staged_rows(request))
            for rows, is_green in chain(kept_out, staged):
                texts = key_texts(under(self._source, then, rows), self._fields)
                places = rows[POSITION] if is_green else pa.repeat(0, rows.num_rows)
                database.register("read", pa.table({"text": texts, "place": places}))
                database.execute(f"INSERT INTO seen SELECT md5_number(text), place, {is_green} FROM read")
        database.execute(
            f"""CREATE TEMP TABLE taken_out AS SELECT digest FROM seen GROUP BY 1
            HAVING NOT bool_or(is_green AND {self._is_loaded(database)})"""
        )

    def _is_loaded(self, database: Database) -> str:
        """SQL for whether no removal has taken what the green request made of a record."""
        context, green = self._context, self._last[0]
        if green.state == State.UNDONE or not (files := removed_files(context, after=green.pk)):
            return "true"
        target, standing = context.flow.structure(context.target_name), standing_of(green)
        key = [target[name] for name in target.key]
        rows, void = (
            select_outputs(storage(), target, outputs, WriteSets(target), REQUEST)
            for outputs in ((standing.outputs or ())[:1], standing.removed)
        )
        same = same_values(key, "own", "removed")
        removed = (
            f"FROM ({rows}) AS own SEMI JOIN ({select_removed(storage(), key, files)}) AS removed ON {same}"
        )
        # A record without a row of its own may have been reposted or merged, and removed then.
        sql = f"""SELECT {POSITION} FROM ({rows}) WHERE {RECORD} IS NOT NULL
            EXCEPT SELECT {POSITION} FROM ({removed} UNION ALL {void})"""
        make_table(database, "loaded", sql)
        return "place IN (FROM loaded)"
