"""Whether a delta that starts at its load's pointer leaves the target whole."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Max, Q, QuerySet

from etlapp.loads.models import Decision, Light, LoadRequest, PointerMove, State, StoreVersion
from etlapp.loads.models.requests import REBUILD
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps import addresses, shipping
from etlapp.loads.steps.safeguards.files.late_files import has_chosen_files
from etlapp.loads.steps.safeguards.files.unread_sheets import reads_other_sheets
from etlapp.loads.steps.safeguards.pointers.inits_without_data import check_init_without_data
from etlapp.loads.steps.safeguards.pointers.lost_stand_ins import check_stand_ins, files_left_behind
from etlapp.loads.steps.safeguards.row_choices import also_removing_undone
from etlcore.definitions.identity import column_of, earlier_names, place_of
from etlcore.messages import EXAMPLES, Finding, Message, MessageKind, MessageLog
from etlcore.remedies import START_ANEW, Action, Remedy, Setting
from etlcore.sources.files.choosing.known_files import File
from etlcore.sources.files.choosing.replaced_files import replaced_among
from etlcore.sources.files.scope import FilePointer, files_in
from etlcore.transform.effect import Effect

SET_OTHERWISE = MessageKind("W", "POINTER", 1)
FILES_MISSING = MessageKind("W", "POINTER", 2)
FILES_NOT_READ = MessageKind("I", "POINTER", 3)
ROWS_UNDONE = MessageKind("W", "POINTER", 4)
TABLE_GONE = MessageKind("W", "POINTER", 5)

_RESET = 'set the request red and reset the pointer, on the load\'s page or with "loadlight pointer"'


def check_pointer(request: LoadRequest, effect: Effect, log: MessageLog) -> None:
    if request.mode != "delta" or request.is_without_data:
        return
    green = Route.of(request).requests().filter(state__in=Light.GREEN.states)
    deltas = green.filter(mode="delta")
    last, reads_files = deltas.last(), has_chosen_files(request)
    if last and request.pointer_before:
        _warn_of_changes(last, request, effect, log)
        _warn_of_dropped_table(last, request, log)
        if effect.overwrites and request.source_store_id:
            _warn_of_undone_rows(last, request, log)
        if effect.accumulates and not reads_files:  # Files are known by their content.
            _warn_of_full_runs(green.filter(mode="full", written__gt=0, pk__gt=last.pk), request, log)
        check_init_without_data(request, last, effect, log)
        check_stand_ins(request, effect, log)
    elif last and reads_files:
        _warn_of_files_in_dropped_table(last, request, deltas, log)
    if reads_files:
        _warn_of_missing_files(request, log)


def _warn_of_changes(last: LoadRequest, request: LoadRequest, effect: Effect, log: MessageLog) -> None:
    """Once one request is green under the new definitions, the next is compared with that."""
    found = [*_changes(last, request), *addresses.moves(last, request), *_detours(last, request)]
    if not (changes := tuple(dict.fromkeys(found))):
        return
    may_reset = not effect.accumulates or _has_new_table(last, request)
    advice = (
        f"This delta reads only what came after request {last.pk}, so {request.target.name} may lack earlier "
        "rows or keep some that no longer belong. Set the request green to go on from the pointer, as is "
        f"right where the same data has only moved.{'' if may_reset else f' To read everything, {_RESET}.'}"
    )
    cause = "The load's pointer was set under other definitions"
    remedies = (START_ANEW,) if may_reset else ()
    log.report(Finding(SET_OTHERWISE, cause, len(changes), "change", changes, None, advice, remedies))


def _is_dropped(last: LoadRequest, request: LoadRequest) -> bool:
    spec = request.plan.flow.destinations.get(request.target.name)
    if not (spec and spec.kind.keeps_rows) or spec.dropped_by_reader or _has_new_table(last, request):
        return False
    written = Route.of(request).requests().filter(state__in=Light.GREEN.states, written__gt=0)
    return written.exists() and not shipping.table_of(request).exists()


def _warn_of_dropped_table(last: LoadRequest, request: LoadRequest, log: MessageLog) -> None:
    if not _is_dropped(last, request):
        return
    name, table = request.target.name, place_of(request.plan.flow, request.target.name).table
    text = (
        f"The table {table} is gone, and this delta would make it anew with only what came after "
        f"request {last.pk}. Set the request green if the earlier rows are not needed there."
    )
    label = "Its reader drops the table: always make it anew"
    remedies: tuple[Remedy, ...] = (START_ANEW,)
    if request.plan.flow.destinations[name].kind.has("dropped_by_reader"):
        remedies += (Setting(label, ("destinations", name, "dropped_by_reader"), True),)
    log.add(Message(TABLE_GONE, text, remedies=remedies))


def _warn_of_files_in_dropped_table(
    last: LoadRequest, request: LoadRequest, deltas: QuerySet[LoadRequest], log: MessageLog
) -> None:
    """An init fills the table anew only with the files that are still there."""
    if not _is_dropped(last, request):
        return
    read = {trait for file in files_in(request.bounds) for trait in (file.path, file.sha256)}
    init = deltas.filter(pointer_before__isnull=True, pointer_after__isnull=False).last()
    since = deltas.filter(pk__gte=init.pk if init else 0, is_without_data=False)
    loaded = _files(PointerMove.objects.filter(request__in=since))
    gone = {file.path: number for number, file in loaded if read.isdisjoint((file.path, file.sha256))}
    cause = "Files whose rows were in the dropped table are not read again"
    _report_missing(request, cause, [f"{path} of request {number}" for path, number in gone.items()], log)


def _has_new_table(last: LoadRequest, request: LoadRequest) -> bool:
    name = request.target.name
    return place_of(last.plan.flow, name) != place_of(request.plan.flow, name)


def _detours(last: LoadRequest, request: LoadRequest) -> Iterator[str]:
    """What the load did to its target under definitions that it has left again."""
    since = LoadRequest.objects.filter(load=request.load, target=request.target_id, pk__gt=last.pk)
    since = since.filter(state__in=Light.GREEN.states)
    for name in sorted(set(since.exclude(source=request.source_id).values_list("source_name", flat=True))):
        yield f"the load has read {name} meanwhile"
    snapshots = since.filter(source=request.source_id, mode="snapshot").order_by().values("plan")
    for snapshot in since.filter(pk__in=snapshots.annotate(last=Max("pk")).values("last")).order_by("pk"):
        yield from _changes(snapshot, request)


def _changes(last: LoadRequest, request: LoadRequest) -> Iterator[str]:
    then, now, source = last.plan.flow, request.plan.flow, request.source_name
    for name in (source, request.target.name):
        if (old := place_of(then, name)) != (new := place_of(now, name)):
            yield f"{name} was {old} and is now {new}"
    if reads_other_sheets(last, request):
        yield f"{source} reads another sheet"
    old_fields, new_fields = then.structure(source), now.structure(source)
    # A whole rebuild has applied its filter to the earlier records too.
    later = Route.of(request).requests().filter(pk__gt=last.pk, state__in=Light.GREEN.states)
    filtered = (later.filter(mode=REBUILD, selection={}).last() if last.mode == "delta" else None) or last
    by_then = filtered.plan.flow.structure(source)
    names = earlier_names(by_then, new_fields)
    old_filter = {by_then[name].name: set(own) for name, own in filtered.settings.filter.items() if own}
    new_filter = {
        names.get(new_fields[name].name): set(own) for name, own in request.settings.filter.items() if own
    }
    if (
        old_filter != new_filter and source not in now.stores
    ):  # Such a load is out of date, until it is rebuilt.
        yield "the filter has changed"
    old_delta, new_delta = then.delta_of(source), now.delta_of(source)
    if not (old_delta and new_delta):
        return
    if old_delta.field and new_delta.field:
        columns = column_of(old_fields[old_delta.field]), column_of(new_fields[new_delta.field])
        if columns[0] != columns[1]:
            yield f"the delta followed the column {columns[0]} and now follows {columns[1]}"
    if {old_delta.clock, new_delta.clock} == {"local", "utc"}:
        yield f"the delta's clock was {old_delta.clock} and is now {new_delta.clock}"


def _warn_of_undone_rows(last: LoadRequest, request: LoadRequest, log: MessageLog) -> None:
    """A table keeps what a deleted request wrote, and no change log takes that back."""
    kept = Route.of(request).requests().filter(state=State.DELETED, receipt__isnull=False, pk__gt=last.pk)
    undone = StoreVersion.objects.filter(store=request.source_store_id, is_undone=True)
    first = undone.filter(pk__gt=last.source_version).order_by("pk").values_list("pk", flat=True).first()
    numbers = list(kept.filter(source_version__gte=first).values_list("pk", flat=True)) if first else []
    if not numbers:
        return
    cause = f"The table keeps changes that were deleted from {request.source_name} since"
    examples = tuple(f"request {number}" for number in numbers[:EXAMPLES])
    advice = "No delta takes them back. Setting the request green leaves them in the table."
    remedies = (also_removing_undone(START_ANEW), START_ANEW)
    log.report(Finding(ROWS_UNDONE, cause, len(numbers), "request", examples, None, advice, remedies))


def _warn_of_full_runs(full: QuerySet[LoadRequest], request: LoadRequest, log: MessageLog) -> None:
    numbers = list(full.values_list("pk", flat=True))
    if not numbers or request.settings.repeats == "allow":
        return
    advice = (
        f"{request.target.name} adds rows up, so those that this delta reads again would count twice. Set "
        "the request green if they are all new. If not, set it red, delete those requests and run again."
    )
    cause = "The load has run as a full load, which does not move the pointer"
    examples = tuple(f"request {number}" for number in numbers[:EXAMPLES])
    log.report(Finding(SET_OTHERWISE, cause, len(numbers), "request", examples, advice=advice))


def _warn_of_missing_files(request: LoadRequest, log: MessageLog) -> None:
    cause = "Files that deleted requests had loaded are not read again"
    _report_missing(request, cause, [*files_left_behind(request), *_missing_files(request)], log)


def _report_missing(request: LoadRequest, cause: str, missing: list[str], log: MessageLog) -> None:
    if not missing:
        return
    examples = tuple(missing[:EXAMPLES])
    if request.file:  # One file was chosen on purpose.
        log.report(Finding(FILES_NOT_READ, cause, len(missing), "file", examples))
        return
    rest = f" The others are {'; '.join(missing[EXAMPLES:100])}." if missing[EXAMPLES:] else ""
    advice = (
        f"They are no longer where the source looks, so {request.target.name} would lack their rows.{rest} "
        "Put them back and read again, or set the request green to go on without them for good."
    )
    remedy = Action("The files are back: read again", "read_again")
    log.report(Finding(FILES_MISSING, cause, len(missing), "file", examples, None, advice, (remedy,)))


def _missing_files(request: LoadRequest) -> list[str]:
    """Of the requests deleted since a delta last looked through the source's folder and turned green."""
    spec = request.plan.flow.destinations.get(request.target.name)
    if spec and spec.kind.undo.run is None:
        return []  # It keeps the rows of a deleted request.
    route = Route.of(request)
    moves = PointerMove.objects.filter(
        **route.filter(), request__state=State.DELETED, request__is_without_data=False
    ).exclude(request__replaced_by__file__gt="")  # A corrected upload stands for the earlier one.
    deletion: dict[str, Any] = {"request__decisions__action": Decision.Action.DELETE}
    # One that was deleted since has settled what was owed before it, and only its own files are owed now.
    once_green = route.requests().filter(Q(state__in=Light.GREEN.states) | Q(pointer_move__isnull=False))
    if looked := once_green.filter(mode="delta", file="").aggregate(last=Max("ended_at"))["last"]:
        deletion["request__decisions__made_at__gt"] = looked
    owed = {file.sha256: (file, number) for number, file in _files(moves.filter(**deletion))}
    if not owed:
        return []
    first = min(number for _, number in owed.values())
    since = _files(positions.moves_in_force(Route.of(request)).filter(request__gt=first))
    read = [*(file for _, file in since), *files_in(request.bounds)]
    corrected = [file.path for file in read if file.sha256 not in owed]
    at_hand = [file for pointer in positions.history(request) for file in FilePointer.of(pointer).files]
    at_hand += read
    gone = (file for file, _ in owed.values())
    replaced = replaced_among(gone, positions.replacements(route), at_hand)
    settled = {file.sha256 for file in (*at_hand, *replaced)} | positions.empty_files(route)
    missing = []
    for digest, (file, number) in owed.items():
        if digest not in settled and file.path in corrected:
            corrected.remove(file.path)  # Other content at its path stands for it.
        elif digest not in settled:
            missing.append(f"{file.path} of request {number}")
    return missing


def _files(moves: QuerySet[PointerMove]) -> Iterator[tuple[int, File]]:
    for number, value in list(moves.values_list("request", "value")):
        yield from ((number, file) for file in (FilePointer.of(value).files if value else ()))
