"""The last look at a request, once it is first in line: held-back records, snapshot deletions, drift."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from django.db.models import Q

from etlapp.loads.booked.results import reverse_as_booked
from etlapp.loads.contributions.kept import replaces_states
from etlapp.loads.contributions.netting.inherited import inherited_deletions
from etlapp.loads.contributions.netting.nets import net
from etlapp.loads.contributions.netting.relating import must_rework_all
from etlapp.loads.error_stack.reposting import later_writes, place_repost, record_later_writes
from etlapp.loads.error_stack.stacking import HeldBack, hold_back
from etlapp.loads.error_stack.superseding import warn_of_rows_left_out
from etlapp.loads.jobs.leases import Lease
from etlapp.loads.models import Contributions, DataPackage, Light, LoadRequest, Phase, ReadContent, Rewrite
from etlapp.loads.models.requests import REPAIRS, REPOST
from etlapp.loads.repairs.computing import repaired
from etlapp.loads.repairs.effects import Repaired
from etlapp.loads.repairs.history import Standing, as_rewrites
from etlapp.loads.repairs.keeping_out.intervals import check_repairs_meanwhile
from etlapp.loads.repairs.keeping_out.results import keep_out
from etlapp.loads.repairs.snapshots import into_adding_store
from etlapp.loads.requests import journal, lifecycle, packages, states
from etlapp.loads.requests.growth.outgrown import check_zeros
from etlapp.loads.steps.context import Run, RunContext, packages_of
from etlapp.loads.steps.outputs import as_deletions
from etlapp.loads.steps.safeguards.appended.first_places import note_first_places
from etlapp.loads.steps.safeguards.currency_checks import check_currency_extract
from etlapp.loads.steps.safeguards.dropped.dropped_lines import tell_of_dropped_lines
from etlapp.loads.steps.safeguards.dropped.hidden_rows import check_hidden_rows
from etlapp.loads.steps.safeguards.dropped.snapshot_deletions import snapshot_deletions
from etlapp.loads.steps.safeguards.dropped.undelivered_keys import tell_of_undelivered_keys
from etlapp.loads.steps.safeguards.dropped.undone_rows import undone_rows
from etlapp.loads.steps.safeguards.dropped.watching import watch_for_drift
from etlapp.loads.steps.safeguards.files.corrected_files import rows_of_corrected_files
from etlapp.loads.steps.safeguards.files.corrected_runs import rows_of_corrected_run
from etlapp.loads.steps.safeguards.files.file_habits import check_file_habits
from etlapp.loads.steps.safeguards.files.late_appended_files import check_late_appended_files
from etlapp.loads.steps.safeguards.files.late_records import check_late_files
from etlapp.loads.steps.safeguards.files.outdated_files import rows_of_outdated_files
from etlapp.loads.steps.safeguards.files.unread_sheets import check_unread_sheets
from etlapp.loads.steps.safeguards.groups.delta_groups import check_delta_groups
from etlapp.loads.steps.safeguards.groups.package_cuts import check_package_cuts
from etlapp.loads.steps.safeguards.keys.chance_keys import check_chance_key
from etlapp.loads.steps.safeguards.keys.code_samples import note_codes
from etlapp.loads.steps.safeguards.keys.grown_keys import replaced_rows
from etlapp.loads.steps.safeguards.keys.respelled_codes import check_respelled_codes
from etlapp.loads.steps.safeguards.keys.respelled_keys import check_respelled_keys
from etlapp.loads.steps.safeguards.keys.respelled_lookups import check_respelled_lookups
from etlapp.loads.steps.safeguards.moved.moved_lines import rows_of_moved_lines
from etlapp.loads.steps.safeguards.moved.moved_rows import moved_rows
from etlapp.loads.steps.safeguards.pointers.pointer_checks import check_pointer
from etlapp.loads.steps.safeguards.pointers.table_deltas import check_table_delta
from etlapp.loads.steps.safeguards.repeats.appended_states import check_appended_states
from etlapp.loads.steps.safeguards.repeats.doubled import look_for_repeats
from etlapp.loads.steps.safeguards.repeats.duplicates import look_for_duplicates
from etlapp.loads.steps.safeguards.repeats.row_states import check_row_states
from etlapp.loads.steps.safeguards.reposts.corrected_images import check_corrected_images
from etlapp.loads.steps.safeguards.reversals.negated_years import report_negated_years
from etlapp.loads.steps.safeguards.reversals.own_images import check_own_images
from etlapp.loads.steps.safeguards.shares.spared_rows import spare_moved_rows
from etlapp.loads.steps.safeguards.shares.takeovers import check_takeovers
from etlcore.messages import MessageLog
from etlcore.publishing.contributions.shapes import Shape
from etlcore.stores.state import Output, ResultFile, TableFile
from etlcore.transform.effect import Effect, effect_of
from etlcore.transform.writes import written_fields


@dataclass
class _Checked:
    """What the checks have made of a request, beside their messages."""

    held: HeldBack = field(default_factory=HeldBack)
    output: Output | None = None  # None if its packages' results are all.
    deletions: list[object] | None = None
    replaced: list[object] | None = None
    later: Sequence[Output] = ()
    contents: Sequence[ReadContent] = ()
    drift: dict[DataPackage, MessageLog] = field(default_factory=dict)
    contributions: Contributions | None = None
    rewritten: Mapping[int, Standing] = field(default_factory=dict)
    removed: Sequence[TableFile] | None = None


def check_request(lease: Lease, effect: Effect) -> LoadRequest | None:
    """Gives the request if it may be published. Otherwise it is yellow or red now, and the job is over.

    It starts from the packages' own results each time, as the target's past may have changed since.
    """
    pinned, log = lease.job.request, MessageLog()
    context = RunContext.of(pinned, lease)
    pinned.output = None
    if must_rework_all(context, effect):
        with lease.committing() as request:
            lifecycle.rework_all(request)
        return None
    if pinned.mode in REPAIRS:
        checked = _of_repair(repaired(context, log))
    else:
        checked = (_check_changes if replaces_states(context) else _check_records)(context, effect, log)
    with lease.committing(ends_job=False) as request:
        request.bounds, request.key_changes = pinned.bounds, pinned.key_changes
        seen = _warnings(request)
        _record(request, checked.held, checked.drift, log)
        _keep(request, checked)
        if objection := states.objection_to_rejects(request):
            states.fail(request, Phase.PUBLICATION, objection)
        elif not states.hold_if_doubtful(request, has_news=not _warnings(request) <= seen):
            return request
        request.jobs.all().delete()
    return None


def _of_repair(found: Repaired) -> _Checked:
    deletions, replaced = found.vanished or None, found.replaced or None
    return _Checked(
        HeldBack(), found.output, deletions, replaced, rewritten=found.rewritten, removed=found.removed
    )


def _check_changes(context: RunContext, effect: Effect, log: MessageLog) -> _Checked:
    """For a delta from a store that takes back kept contributions. It needs few safeguards."""
    request, held = context.request, HeldBack()
    spare_moved_rows(context, effect, held, log)
    results = output_without(request, held)
    check_respelled_lookups(request, log)
    check_pointer(request, effect, log)
    check_zeros(request, log)
    check_currency_extract(request, results, log)
    shape = Shape(context.flow, context.load_name)
    if not (shape.copied_key and shape.only_overwrites_row):  # Else each key has one record and one row.
        look_for_duplicates(request, effect, results, _staged_behind(request, held), log)
    netted = net(context, held, results, log)
    output = netted.output or results
    written = [output, *as_deletions(request, netted.vanished, netted.replaced)]
    netted.vanished += inherited_deletions(context, written, log)
    outputs = [output, *as_deletions(request, netted.vanished, netted.replaced)]
    # With what it takes back, as a stored key that it reverses itself needs no new spelling.
    check_respelled_keys(context, replace(output, files=[f for each in outputs for f in each.files]), log)
    check_takeovers(request, effect, outputs, log)
    contents = [] if request.is_rebuild else look_for_repeats(context, effect, results, log)
    report_negated_years(request, output, log)
    check_package_cuts(context, log)
    deletions, replaced = netted.vanished or None, netted.replaced or None
    return _Checked(
        held, netted.output, deletions, replaced, contents=contents, contributions=netted.contributions
    )


def _check_records(context: RunContext, effect: Effect, log: MessageLog) -> _Checked:
    pinned = context.request
    held = hold_back(context, effect)
    moved = spare_moved_rows(context, effect, held, log)
    output = output_without(pinned, held)
    note_codes(pinned)
    check_respelled_lookups(pinned, log)
    deletions = deleted_keys(context, output, log)
    check_respelled_codes(context, log)
    replaced = _replaced(context, output, deletions, log)
    tell_of_undelivered_keys(context, [*(deletions or ()), *(replaced or ())], log)
    tell_of_dropped_lines(context, output, log)
    check_pointer(pinned, effect, log)
    check_zeros(pinned, log)
    check_chance_key(pinned, output, log)
    check_unread_sheets(pinned, log)
    check_file_habits(pinned, log)
    check_late_files(context, effect, log)
    check_late_appended_files(context, effect, log)
    check_currency_extract(pinned, output, log)
    later = place_repost(context, output, log) if pinned.mode == REPOST else []
    look_for_duplicates(pinned, effect, output, _staged_behind(pinned, held), log)
    check_takeovers(pinned, effect, [output, *as_deletions(pinned, deletions, replaced)], log)
    contents = [] if pinned.is_rebuild else look_for_repeats(context, effect, output, log)
    whole = output_without(pinned, HeldBack())
    drift = watch_for_drift(context, whole, moved, deletions, log)
    warn_of_rows_left_out(pinned, effect, log)
    check_corrected_images(pinned, effect, log)
    report_negated_years(pinned, whole, log)
    check_own_images(context, log)
    check_row_states(context, whole, log)
    check_hidden_rows(pinned, log)
    check_appended_states(pinned, output, log)
    check_package_cuts(context, log)
    check_table_delta(context, effect, whole, log)
    if not drift.logs and not any((kind.type, kind.id) == ("W", "WATCH") for kind in log.counts):
        check_delta_groups(context, effect, whole, log)
    check_repairs_meanwhile(pinned, log)
    reverse_as_booked(context, held, log)
    kept_out = keep_out(context, output_without(pinned, held), held, log)
    output = output_without(pinned, held)
    note_first_places(pinned, output)
    deletions = _with(deletions, drift.deletions)
    checked = _Checked(held, None, deletions, replaced, later, contents, drift.logs, rewritten=kept_out)
    return _in_place_of_earlier_rows(context, checked, output, log)


def _in_place_of_earlier_rows(
    context: RunContext, checked: _Checked, results: Output, log: MessageLog
) -> _Checked:
    if context.mode == "snapshot" and not context.flow.target(context.target_name).is_keyed:
        found = into_adding_store(context, results, log)
        return replace(checked, output=found.output if found.output.edit else None, rewritten=found.rewritten)
    netted = net(context, checked.held, results, log)
    deletions, replaced = _with(checked.deletions, netted.vanished), _with(checked.replaced, netted.replaced)
    return replace(
        checked,
        output=netted.output,
        deletions=deletions,
        replaced=replaced,
        contributions=netted.contributions,
    )


def _keep(request: LoadRequest, checked: _Checked) -> None:
    """In place of what an earlier check has kept. It all counts only once the request is green."""
    request.contents.all().delete()
    ReadContent.objects.bulk_create(checked.contents)
    request.snapshot_deletions, request.replaced_rows = checked.deletions, checked.replaced
    request.output = checked.output.content() if checked.output else None
    record_later_writes(request, checked.later)
    if checked.contributions:
        Contributions.objects.filter(request=request).delete()
        checked.contributions.save()
    request.rewrites_made.all().delete()
    Rewrite.objects.bulk_create(as_rewrites(request.pk, checked.rewritten))
    if checked.removed is not None:
        request.key_files = [file.content() for file in checked.removed]


def check_on_trial(context: RunContext, after: Sequence[Output]) -> list[Output]:
    """What it would write once `after` is published. Nothing is recorded."""
    request, log = context.request, MessageLog()
    effect = effect_of(request.plan.flow, request.load_name)
    if request.mode in REPAIRS:
        found = repaired(context, log)
        return [found.output, *as_deletions(request, found.vanished, found.replaced)]
    checked = _Checked(HeldBack() if replaces_states(context) else hold_back(context, effect))
    moved = spare_moved_rows(context, effect, checked.held, log, after)
    output = output_without(request, checked.held)
    if not replaces_states(context):
        checked.deletions = deleted_keys(context, output, log, after)
        checked.replaced = _replaced(context, output, checked.deletions, log)
        if request.settings.dropped_keys == "remove":
            whole = output_without(request, HeldBack())
            drift = watch_for_drift(context, whole, moved, checked.deletions, log, after)
            checked.deletions = _with(checked.deletions, drift.deletions)
        checked.later = later_writes(context, output, after) if request.mode == REPOST else []
        reverse_as_booked(context, checked.held, log)
        keep_out(context, output_without(request, checked.held), checked.held, log)
        output = output_without(request, checked.held)
    checked = _in_place_of_earlier_rows(context, checked, output, log)
    if replaces_states(context):
        written = [checked.output or output, *as_deletions(request, checked.deletions, checked.replaced)]
        checked.deletions = _with(checked.deletions, inherited_deletions(context, written, log, after))
    return [
        checked.output or output,
        *as_deletions(request, checked.deletions, checked.replaced),
        *checked.later,
    ]


def deleted_keys(
    context: RunContext, output: Output, log: MessageLog, after: Sequence[Output] = ()
) -> list[object] | None:
    """A key that only changes its spelling has not left the source."""
    return snapshot_deletions(context, log, after, check_respelled_keys(context, output, log))


def _replaced(
    context: RunContext, output: Output, deletions: Sequence[object] | None, log: MessageLog
) -> list[object] | None:
    """The first is for tables, and the second for stores."""
    rows = undone_rows(context, output, log) or replaced_rows(context, output, deletions, log)
    moved = [*moved_rows(context, output, log), *rows_of_corrected_files(context, output, log)]
    moved += rows_of_moved_lines(context, output, [*(rows or ()), *moved], log)
    moved += rows_of_outdated_files(context, moved, log)
    moved += rows_of_corrected_run(context, output, [*(rows or ()), *moved], log)
    return [*(rows or ()), *moved] if moved else rows


def _with(files: list[object] | None, more: list[object]) -> list[object] | None:
    return [*(files or ()), *more] if more else files


def _record(
    request: LoadRequest, held: HeldBack, drift: dict[DataPackage, MessageLog], log: MessageLog
) -> None:
    journal.erase(request, phase=Phase.PUBLICATION)
    packages.hold_back(request, held.by_package)
    for package, its_log in (*held.logs, *drift.items()):
        journal.record(request, Phase.PUBLICATION, its_log, package)
    journal.record(request, Phase.PUBLICATION, log)
    _relight_packages(request)


def _relight_packages(request: LoadRequest) -> None:
    """What the checks have found in a package counts for its light as its own messages do."""
    is_doubtful = Q(pk__in=request.message_counts.filter(type="W", package__isnull=False).values("package"))
    if request.settings.on_error == "review":
        settled = [p.pk for p in packages.with_discarded(request) if p.rejected == packages.discarded_in(p)]
        is_doubtful |= Q(rejected__gt=0) & ~Q(pk__in=settled)
    request.packages.filter(is_doubtful, light=Light.GREEN).update(light=Light.YELLOW)
    request.packages.filter(~is_doubtful, light=Light.YELLOW).update(light=Light.GREEN)


def _warnings(request: LoadRequest) -> set[tuple[str, int | None]]:
    """What the checks have given a person to decide on."""
    doubts = ("W", "E") if request.settings.on_error == "review" else ("W",)
    found = request.messages.filter(phase=Phase.PUBLICATION, type__in=doubts)
    return set(found.values_list("text", "record"))


def output_without(run: Run, held: HeldBack) -> Output:
    own = packages_of(run, "result")
    results = (held.by_package.get(each.number, {"result": each.result})["result"] for each in own)
    files = [ResultFile.model_validate(file) for file in results if file]
    return Output(run.number, files, written_fields(run.flow, run.load_name))


def _staged_behind(request: LoadRequest, held: HeldBack) -> list[str]:
    """The staged package of each file that it delivers."""
    own = request.packages.values_list("number", "result", "staged")
    return [
        staged["path"]
        for number, file, staged in own
        if held.by_package.get(number, {"result": file})["result"]
    ]
