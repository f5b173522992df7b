"""What a rebuild does to its target, once its packages have run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pyarrow.compute as pc

from etlapp.loads.booked.reruns import Reruns
from etlapp.loads.models import DataPackage, LoadRequest, State
from etlapp.loads.models.requests import REPOST
from etlapp.loads.repairs.covering import own_selections, selections_of, shares
from etlapp.loads.repairs.effects import Repaired, Replaying, as_edit
from etlapp.loads.repairs.history import Standing, reads_source, standing_of
from etlapp.loads.repairs.rebuilding.dropped import with_dropped_keys
from etlapp.loads.repairs.rebuilding.refusals import has_other_keys, refusal
from etlapp.loads.repairs.records import ExpiredError, records_of
from etlapp.loads.repairs.rereading.changes import changes_since
from etlapp.loads.repairs.rereading.records import PresentRecords
from etlapp.loads.repairs.rewriting import Rewriter
from etlapp.loads.repairs.snapshots import check_losses, replaced_shares
from etlapp.loads.steps.context import RunContext, packages_of
from etlapp.loads.steps.cutting import runs_as
from etlapp.loads.steps.outputs import in_target
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory
from etlapp.loads.steps.safeguards.repeats.duplicates import look_for_duplicates
from etlapp.loads.warehouse import storage
from etlcore.checks.review.load import condenses_packages
from etlcore.errors import LoadlightError
from etlcore.fields import ONLOOKER, POSITION
from etlcore.messages import MessageLog
from etlcore.publishing.contributions.files import RUN_AS
from etlcore.publishing.keys.written import IS_THERE, select_keys
from etlcore.publishing.repairs.overlaps import outside_all, overlap
from etlcore.publishing.repairs.removals import parse_selections
from etlcore.publishing.write_sets import WriteSets, select_outputs
from etlcore.storage.duckdb_connection import quote_all
from etlcore.stores.layout import REQUEST
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.effect import effect_of
from etlcore.transform.progress import UNTIED
from etlcore.transform.writes import written_fields


def rebuilt(context: RunContext, log: MessageLog) -> Repaired:
    notes = context.notes.rebuilt
    assert notes
    if notes.requests != [share.request.pk for share in shares(context)]:
        raise LoadlightError(
            f"The requests of {context.load_name} have changed since this rebuild began. Start it again."
        )
    is_keyed = context.flow.target(context.target_name).is_keyed
    packages = _by_origin(context)
    results = _results(context, packages, log)
    try:
        rewritten = (
            _from_source(context, results, is_keyed, log)
            if notes.reads_source
            else with_dropped_keys(context, _from_staged(context, results, is_keyed), packages, log)
        )
        rewritten |= _without_deleted(context)
        own = results.get(None)
        return (
            _replayed(context, rewritten, own and replace(own, request=notes.place))
            if is_keyed
            else as_edit(context, rewritten, own)
        )
    except ExpiredError as error:
        raise refusal(context, error) from error


def _by_origin(context: RunContext) -> dict[int | None, list[DataPackage]]:
    """Its packages, by the request that they stand for."""
    by_origin: dict[int | None, list[DataPackage]] = defaultdict(list)
    for package in packages_of(context):
        staged = storage().read_arrow(package.staged["path"], [RUN_AS, ONLOOKER, POSITION])
        has_onlookers = ONLOOKER in staged.column_names and pc.any(staged[ONLOOKER]).as_py()
        if has_onlookers and condenses_packages(context.flow, context.load_name):
            raise LoadlightError(UNTIED)
        by_origin[runs_as(staged)].append(package)
    return by_origin


def _results(
    context: RunContext, by_origin: dict[int | None, list[DataPackage]], log: MessageLog
) -> dict[int | None, Output]:
    """Records of one request must not overwrite each other now."""
    found, effect = {}, effect_of(context.flow, context.load_name)
    reruns = Reruns(context)
    for origin, packages in by_origin.items():
        made = [each for each in packages if each.result]
        files = [ResultFile.model_validate(each.result) for each in made]
        found[origin] = Output(context.number, files, written_fields(context.flow, context.load_name))
        for package in packages if reruns.is_needed else ():
            reruns.note(storage().read_arrow(package.staged["path"]))
        earlier = LoadRequest.objects.filter(pk=origin or 0).first()
        is_settled = earlier and (
            earlier.mode == REPOST
            or not (has_other_keys(context, earlier) or changes_since(earlier, context, ()).layout)
        )
        if not (context.is_dry_run or is_settled):
            look_for_duplicates(
                context.request, effect, found[origin], [each.staged["path"] for each in made], log
            )
        found[origin] = reruns.mirrored(found[origin])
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
    rewriter, present, rewritten = Rewriter(context), PresentRecords(context), dict[int, Standing]()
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
            for rows in present.of(request, *share.selections)
        )
        rest = rewriter.rewritten(request, None if is_whole else staying, new)
        if deletions := _deletions(context, request, standing):
            rest = replace(rest, outputs=[*(rest.outputs or [Output(request.pk, [], [])]), *deletions])
        rewritten[request.pk] = rest
    return rewritten


def _deletions(context: RunContext, request: LoadRequest, standing: Standing) -> Sequence[Output]:
    """Those that an earlier rebuild has given it are found again, if the keys are now made otherwise."""
    has_own = request.snapshot_deletions or request.replaced_rows
    if request.mode == "snapshot" or not (has_own or (standing.outputs or ())[1:]):
        return []
    if standing.outputs is None:
        raise ExpiredError(f"Housekeeping has removed the keys that request {request.pk} deleted.")
    made_by = LoadRequest.objects.get(pk=standing.as_of)
    is_void = not has_own and made_by.is_rebuild and has_other_keys(context, made_by)
    return [] if is_void else standing.outputs[1:]


def _without_deleted(context: RunContext) -> dict[int, Standing]:
    """A table has kept the rows of the load's deleted requests."""
    source, rewriter = context.flow.structure(context.source_name), Rewriter(context)
    rebuilt = own_selections(context) if reads_source(context) else [parse_selections(context.selection)]
    deleted = in_target(context).filter(load=context.load_id, state=State.DELETED, pk__lt=context.number)
    found = {}
    for request in deleted.select_related("plan"):
        how = overlap(source, selections_of(request, source), rebuilt)
        if how != "apart" and standing_of(request).outputs != []:
            staying = (outside_all(rows, source, [rebuilt]) for rows in records_of(context, request, source))
            found[request.pk] = rewriter.rewritten(request, None if how == "inside" else staying)
    return found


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
        has_other_keys(context, each) for each in {r.plan_id: r for r in requests}.values()
    )
    return replaying.repaired(keys, rewritten, fields, own, flags=flags)
