"""Rebuilds a load that is no delta from a store, from its source or from what its requests have read."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from etlapp.loads.models import DataPackage, LoadRequest, StackEntry, State
from etlapp.loads.models.notes import Notes, Rebuilt
from etlapp.loads.models.requests import REPOST
from etlapp.loads.repairs.covering import Share, own_selections, shares
from etlapp.loads.repairs.effects import Repaired, Replaying, as_edit
from etlapp.loads.repairs.history import Standing, place_of_rows, removals, standing_of
from etlapp.loads.repairs.records import ExpiredError, records_of
from etlapp.loads.repairs.rewriting import Rewriter
from etlapp.loads.repairs.snapshots import check_losses, replaced_shares
from etlapp.loads.steps.context import RunContext, packages_of
from etlapp.loads.steps.cutting import runs_as
from etlapp.loads.steps.readers import reader_of
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory
from etlapp.loads.steps.safeguards.repeats.duplicates import look_for_duplicates
from etlapp.loads.warehouse import storage
from etlcore.checks.outdating import result_changes
from etlcore.checks.reading import stores_read, uses_time
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError
from etlcore.messages import MessageLog
from etlcore.publishing.contributions.files import RUN_AS
from etlcore.publishing.keys.written import IS_THERE, select_keys
from etlcore.publishing.repairs.overlaps import outside_all, overlap, passes
from etlcore.publishing.repairs.removals import parse_selections
from etlcore.publishing.write_sets import WriteSets, select_outputs
from etlcore.sources.reading import Reader
from etlcore.sources.scope import Bounds, Scope
from etlcore.staging.cutting import numbered
from etlcore.storage.duckdb_connection import quote_all
from etlcore.stores.layout import REQUEST
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.compiled import compile_load
from etlcore.transform.effect import effect_of
from etlcore.transform.keys import fields_behind_key
from etlcore.transform.writes import written_fields

_LOAD_ANEW = "Delete the load's requests and load the data again, or keep history as it is."


class RebuildReader:
    def __init__(self, context: RunContext) -> None:
        self._context, self._source = context, context.flow.structure(context.source_name)
        self._selection = parse_selections(context.selection)
        self._inner: Reader | None = None

    def scope(self, log: MessageLog) -> Scope:
        context, standing = self._context, list(shares(self._context))
        numbers = [share.request.pk for share in standing]
        if _reads_source(context, standing):
            place = max((place_of_rows(share.request) for share in standing), default=0)
            rebuilt = Rebuilt(reads_source=True, place=place, requests=numbers)
            return Scope(self._source_reader().scope(log).bounds | Notes(rebuilt=rebuilt))
        for share in standing:
            _require_same_reading(context, share.request)
        return Scope(Bounds() | Notes(rebuilt=Rebuilt(reads_source=False, requests=numbers)))

    def read(self, bounds: Bounds, log: MessageLog) -> Iterator[pa.Table]:
        rebuilt = Notes.of(bounds).rebuilt
        if rebuilt and rebuilt.reads_source:
            yield from filter(len, map(self._selected, numbered(self._source_reader().read(bounds, log))))
            return
        for share in reversed(list(shares(self._context))):
            if overlap(self._source, share.own, [self._selection]) == "apart":
                continue
            try:
                for rows in records_of(self._context, share.request, self._source):
                    if rows := self._selected(outside_all(rows, self._source, share.covers)):
                        yield rows.append_column(RUN_AS, pa.repeat(share.request.pk, rows.num_rows))
            except ExpiredError as error:
                raise LoadlightError(
                    f"{self._context.load_name} cannot be rebuilt. {error} {_LOAD_ANEW}"
                ) from error

    def kill(self) -> None:
        getattr(self._inner, "kill", lambda: None)()

    def close(self, log: MessageLog) -> None:
        getattr(self._inner, "close", lambda log: None)(log)

    def _source_reader(self) -> Reader:
        self._inner = self._inner or reader_of(self._context)
        return self._inner

    def _selected(self, rows: pa.Table) -> pa.Table:
        return rows.filter(passes(rows, self._source, self._selection)) if self._selection else rows


def _reads_source(context: RunContext, standing: Sequence[Share]) -> bool:
    """Not where the source would bring back what was undone, removed or corrected, or lacks history."""
    flow, load, requests = context.flow, context.load_name, [share.request for share in standing]
    if not (context.source_store_id or context.settings.mode == "snapshot") or not requests:
        return False
    first, effect = requests[-1].pk, effect_of(flow, load)
    own = context.route.requests().filter(pk__gte=first)
    entries = StackEntry.objects.filter(request__in=own).exclude(taken_by__mode__in=("full", "snapshot"))
    is_touched = own.filter(state=State.UNDONE).exists() or removals(context).filter(pk__gt=first).exists()
    source, selections = flow.structure(context.source_name), own_selections(context)
    runs = [s for s in standing if s.request.mode == "full" and overlap(source, s.own, selections) != "apart"]
    is_history = len(runs) > 1 and (
        (effect.accumulates and context.settings.repeats == "allow") or _has_timed_key(flow, load)
    )
    return not (is_touched or is_history or entries.exists() or requests[0].file)


def _has_timed_key(flow: Flow, load: str) -> bool:
    """A key with the day or the request is meant to keep every run."""
    return (
        uses_time(flow, load)
        and not effect_of(flow, load).accumulates
        and not _is_key_from_source(flow, load)
    )


def _is_key_from_source(flow: Flow, load: str) -> bool:
    chain = compile_load(flow, load)
    making = [rule for rule in chain[-1] if rule.target.name in chain[-1].target.key]
    return fields_behind_key(chain).is_complete and all(
        rule.spec.constant is not None
        or (rule.formula and rule.reads and "TODAY" not in (rule.spec.formula or "").upper())
        for rule in making
    )


def _key_rules(flow: Flow, load: str) -> object:
    chain = compile_load(flow, load)
    if len(chain) > 1 or not fields_behind_key(chain).is_complete:
        return [rules.spec for rules in chain]
    return sorted(
        (rule.path[2:], str(rule.spec)) for rule in chain[-1] if rule.target.name in chain[-1].target.key
    )


def _has_other_keys(context: RunContext, request: LoadRequest) -> bool:
    then, now = (request.plan.flow, request.load_name), (context.flow, context.load_name)
    return bool(result_changes(*then, *now)) and _key_rules(*then) != _key_rules(*now)


def _require_same_reading(context: RunContext, request: LoadRequest) -> None:
    """Staged records are only what the source sent then, and a request's deletions are only keys."""
    load, cause = context.load_name, ""
    is_filtered_anew = request.mode == "delta" and request.settings.filter != context.settings.filter
    has_deletions = request.mode != "snapshot" and (request.snapshot_deletions or request.replaced_rows)
    if request.source_id != context.source_id:
        cause = f"Request {request.pk} has read another source."
    elif is_filtered_anew and (not context.reads_files or effect_of(context.flow, load).overwrites):
        cause = (
            f"Its filter has changed since request {request.pk}. Reset its pointer, so that it reads "
            "everything."
        )
    elif has_deletions and (_has_other_keys(context, request) or _looks_up_key(context)):
        cause = (
            f"Request {request.pk} has deleted rows by their keys, and these keys may now be made otherwise."
        )
    if cause:
        raise LoadlightError(f"{load} cannot be rebuilt. {cause} {_LOAD_ANEW}")


def _looks_up_key(context: RunContext) -> bool:
    chain = compile_load(context.flow, context.load_name)
    making = [rule for rule in chain[-1] if rule.target.name in chain[-1].target.key]
    is_plain = len(chain) == 1 and fields_behind_key(chain).is_complete
    is_plain &= all(
        not rule.spec.routine
        and not (rule.formula and any(kind == "stores" for kind, _ in rule.formula.needs))
        for rule in making
    )
    return not is_plain and bool(stores_read(context.flow, context.load_name))


def rebuilt(context: RunContext, log: MessageLog) -> Repaired:
    notes = context.notes.rebuilt
    assert notes
    if notes.requests != [share.request.pk for share in shares(context)]:
        raise LoadlightError(
            f"The requests of {context.load_name} have changed since this rebuild began. Start it again."
        )
    is_keyed = context.flow.target(context.target_name).is_keyed
    results = _results(context, log)
    try:
        rewritten = (
            _from_source(context, results, is_keyed, log)
            if notes.reads_source
            else _from_staged(context, results, is_keyed)
        )
        own = results.get(None)
        return (
            _replayed(context, rewritten, own and replace(own, request=notes.place))
            if is_keyed
            else as_edit(context, rewritten, own)
        )
    except ExpiredError as error:
        raise LoadlightError(f"{context.load_name} cannot be rebuilt. {error} {_LOAD_ANEW}") from error


def _results(context: RunContext, log: MessageLog) -> dict[int | None, Output]:
    """By the request that they stand for. Records of one request must not overwrite each other now."""
    by_origin: dict[int | None, list[DataPackage]] = defaultdict(list)
    for package in packages_of(context, "staged", "result"):
        by_origin[runs_as(storage().read_arrow(package.staged["path"], [RUN_AS]))].append(package)
    found, effect = {}, effect_of(context.flow, context.load_name)
    for origin, packages in by_origin.items():
        made = [each for each in packages if each.result]
        files = [ResultFile.model_validate(each.result) for each in made]
        found[origin] = Output(context.number, files, written_fields(context.flow, context.load_name))
        earlier = LoadRequest.objects.filter(pk=origin or 0).first()
        is_settled = earlier and (earlier.mode == REPOST or not _has_other_keys(context, earlier))
        if not (context.is_dry_run or is_settled):
            look_for_duplicates(
                context.request, effect, found[origin], [each.staged["path"] for each in made], log
            )
    return found


def _from_source(
    context: RunContext, results: dict[int | None, Output], is_keyed: bool, log: MessageLog
) -> dict[int, Standing]:
    found = [(share, rest) for share, rest in replaced_shares(context, with_covered=is_keyed) if rest]
    found = [
        (share, rest)
        for share, rest in found
        if not (share.is_covered and standing_of(share.request).outputs == [])
    ]
    if context.settings.mode == "snapshot":
        replaced = [(share.request, rest) for share, rest in found if not share.is_covered]
        check_losses(context, replaced, results.get(None) or Output(context.number, [], []), log)
    return {share.request.pk: rest for share, rest in found}


def _from_staged(
    context: RunContext, results: dict[int | None, Output], is_keyed: bool
) -> dict[int, Standing]:
    source, selection = context.flow.structure(context.source_name), parse_selections(context.selection)
    rewriter, rewritten = Rewriter(context), dict[int, Standing]()
    for share in shares(context, with_covered=is_keyed):
        request, new, standing = share.request, results.get(share.request.pk), standing_of(share.request)
        if share.is_covered:
            rewritten |= {} if standing.outputs == [] else {request.pk: rewriter.rewritten(request)}
            continue
        is_whole = overlap(source, share.own, [selection]) == "inside"
        if not (is_whole or new or share.covers):
            continue
        staying = (
            outside_all(rows, source, [[selection], *share.covers])
            for rows in records_of(context, request, source)
        )
        rest = rewriter.rewritten(request, None if is_whole else staying, new)
        if request.mode != "snapshot" and (request.snapshot_deletions or request.replaced_rows):
            if standing.outputs is None:
                raise ExpiredError(f"Housekeeping has removed the keys that request {request.pk} deleted.")
            rows = rest.outputs or [Output(request.pk, [], [])]
            rest = replace(rest, outputs=[*rows, *standing.outputs[1:]])
        rewritten[request.pk] = rest
    return rewritten


def _replayed(context: RunContext, rewritten: dict[int, Standing], own: Output | None) -> Repaired:
    """The keys that the load has now, and those that it will have. A row flagged as deleted stays."""
    history, replaying = KeyHistory(context), Replaying(context)
    target, key = history.target, quote_all(history.target.key)
    if history.unknown:
        raise ExpiredError(f"The keys that request {history.unknown[0]} wrote are no longer known.")
    before = select_keys(storage(), target, [each for part in history.own[:1] for each in part.requests])
    requests = [each for each in replaying.requests if each.load_id == context.load_id]
    outputs = [
        *filter(None, [own]),
        *(each for rest in rewritten.values() for each in (rest.outputs or ())[:1]),
    ]
    if context.settings.mode != "snapshot" and not own:  # An init may have been told to keep earlier rows.
        outputs += [
            each
            for request in requests
            if request.pk in rewritten
            for each in (standing_of(request).outputs or ())[:1]
        ]
    after = select_outputs(storage(), target, outputs, WriteSets(target), REQUEST)
    keys = f"SELECT {key} FROM ({before}) WHERE {IS_THERE} UNION ALL SELECT {key} FROM ({after})"
    fields = replaying.fields_of([each for each in requests if each.pk in rewritten]) | history.fields_of(
        context
    )
    flags = bool(own) and not any(
        _has_other_keys(context, each) for each in {r.plan_id: r for r in requests}.values()
    )
    return replaying.repaired(keys, rewritten, fields, own, flags=flags)
