"""Deleting the full load that stood in for an init without data leaves a gap which no delta fills."""

from collections.abc import Sequence

from django.db.models import Max, Q

from etlapp.loads.models import Decision, Light, LoadRequest, State
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.safeguards.files.late_files import named_deltas
from etlapp.loads.steps.safeguards.pointers.inits_without_data import is_superseded
from etlapp.loads.steps.safeguards.pointers.stand_ins import WHOLE, names_read, passed_files, writing_alike
from etlapp.loads.steps.safeguards.repeats.bookings import from_same_source
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.remedies import RELOAD, START_ANEW
from etlcore.sources.files.choosing.file_versions import superseded
from etlcore.sources.files.scope import files_in
from etlcore.transform.effect import Effect

STAND_IN_DELETED = MessageKind("W", "POINTER", 7)


def check_stand_ins(request: LoadRequest, effect: Effect, log: MessageLog) -> None:
    first = positions.moves_in_force(Route.of(request)).first()
    if not (first and first.request and first.request.is_without_data):
        return
    if not (lost := _lost(request, first.request)):
        return
    target = request.target.name
    cause = f"A full load that stood in for the init without data was deleted, and {target} lacks its rows"
    examples = tuple(
        f"request {full.pk} of {full.load_name}" + (f" had read {_listed(names)}" if names else "")
        for full, names in lost.items()
    )
    advice = (
        "No delta brings them back. Read everything, or set the request green to go on without them for good."
    )
    remedies = (RELOAD if effect.accumulates else START_ANEW,)
    log.report(
        Finding(STAND_IN_DELETED, cause, len(lost), "request", examples[:EXAMPLES], None, advice, remedies)
    )


def _listed(names: set[str]) -> str:
    return ", ".join(sorted(names)[:EXAMPLES]) + (" and more" if len(names) > EXAMPLES else "")


def files_left_behind(request: LoadRequest) -> list[str]:
    """The files of deleted stand-ins that the init after them does not find."""
    inits = Route.of(request).requests().filter(is_without_data=True, pointer_move__isnull=False)
    if request.pointer_before or not (init := inits.last()):
        return []
    own = {
        trait for file in files_in(request.bounds) for trait in (positions.kept_name(file.path), file.sha256)
    }
    own |= {positions.kept_name(file.path) for file in passed_files([init]) if file.sha256 in own}
    own |= {positions.kept_name(each.old.path) for each in positions.replacements(Route.of(request))}
    read = {positions.kept_name(file.path) for file in files_in(request.bounds)}
    return [
        f"{name} of request {full.pk}"
        for full, names in _lost(request, init).items()
        for name in sorted(names - own - superseded([*names, *read]).keys())
    ]


def _lost(request: LoadRequest, init: LoadRequest) -> dict[LoadRequest, set[str]]:
    """Those deleted since a delta last turned green, each with the names of the files that are lacking."""
    if request.target.kind != "stores":
        return {}  # A destination has handed the rows on.
    deltas = Route.of(request).requests().filter(mode="delta", state__in=Light.GREEN.states)
    asked = deltas.aggregate(last=Max("ended_at"))["last"] or init.started_at
    deleted = LoadRequest.objects.filter(
        Q(activation__isnull=False) | Q(technical_light=Light.GREEN),
        target=request.target_id,
        source=request.source_id,
        mode__in=WHOLE,
        state=State.DELETED,
        written__gt=0,
        decisions__action=Decision.Action.DELETE,
        decisions__made_at__gt=asked,
    )
    if not (loads := writing_alike(request, deleted.order_by("pk"))):
        return {}
    if first := named_deltas(request, with_given=True).filter(pk__gt=init.pk).first():
        # Repair loads do not count.
        loads = [full for full in loads if full.pk < first.pk or _is_whole(full, request)]
    staying = list(from_same_source(request).filter(mode__in=WHOLE))
    return {full: names for full in loads if (names := _lacking(full, staying, init)) is not None}


def _is_whole(full: LoadRequest, delta: LoadRequest) -> bool:
    return not full.file and full.settings.filter in ({}, delta.settings.filter)


def _lacking(full: LoadRequest, staying: Sequence[LoadRequest], init: LoadRequest) -> set[str] | None:
    """None if other full loads have brought its rows too."""
    others = [each for each in staying if is_superseded(full, [each])]
    if full.replaced_by_id in {each.pk for each in staying}:
        return None
    if not (names := {positions.kept_name(full.file)} if full.file else names_read(full)):
        is_covered = any(not each.file for each in others)
        return None if is_covered else {positions.kept_name(file.path) for file in passed_files([init])}
    there = {name for each in others for name in names_read(each)}
    return names - there - {old for old, new in superseded([*names, *there]).items() if new in there} or None
