"""What a remedy would delete or put at risk, and why it cannot be taken if it cannot.

A remedy that deletes requests or reads everything must be able to read again all that it takes out.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from django.db.models import QuerySet

from etlapp.loads.models import Light, LoadRequest, State
from etlapp.loads.models.requests import REPOST
from etlapp.loads.requests import lifecycle
from etlapp.loads.requests.deleting import rollback
from etlapp.loads.requests.growth.steps import Growth, growth_of
from etlapp.loads.requests.holds.corrections import Named, corrections, outdated_versions
from etlapp.loads.requests.holds.needed_files import Needed, files_of, objection_to_files
from etlapp.loads.requests.holds.passed_files import loads_to_replace
from etlapp.loads.requests.holds.reasons import reasons_of
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.actions import DeltaLoad
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.safeguards.files.corrected_files import KEYS_LEFT
from etlapp.loads.steps.safeguards.files.file_versions import replaced_versions
from etlapp.loads.steps.safeguards.files.late_files import LATE_FILE, file_deltas, later_files, replaced_files
from etlapp.loads.steps.safeguards.pointers.stand_ins import inherited_files
from etlcore.errors import LoadlightError
from etlcore.messages import EXAMPLES, MessageKind
from etlcore.remedies import IGNORE_COLUMNS, SET_GREEN, STEPS, Remedy, Setting
from etlcore.sources.files.choosing.file_versions import Version
from etlcore.sources.files.spec import file_source


@dataclass(frozen=True)
class Outlook:
    deleted: Sequence[LoadRequest] = ()  # In their order.
    caution: str = ""  # What may be lost, where Loadlight cannot find out.
    obstacle: str = ""
    keeps_later_deltas: bool = False
    growth: Growth | None = None

    @property
    def needs_confirming(self) -> bool:
        return bool(self.deleted or self.caution or self.growth)

    @property
    def numbers(self) -> str:
        return " ".join(str(each.pk) for each in self.deleted)

    @property
    def token(self) -> str:
        """What a person confirms."""
        return self.growth.token if self.growth else self.numbers

    @property
    def hint(self) -> str:
        if self.obstacle:
            return f"Not possible now. {self.obstacle}"
        numbers = self.numbers.split()
        listed = ", ".join(numbers)
        if numbers[10:]:
            listed = f"{numbers[0]} to {numbers[-1]} of this load, {len(numbers):,} in all"
        deleting = f"Deletes request{'s' * (len(numbers) > 1)} {listed}." if numbers else ""
        return f"{deleting} {self.caution}".strip()


def outlook_of(request: LoadRequest, remedy: Remedy) -> Outlook:
    if getattr(remedy, "name", "") == IGNORE_COLUMNS:
        return Outlook()
    try:
        outlook = _of_remedy(request, remedy)
        if request.light == Light.RED and not outlook.deleted:
            lifecycle.require_restartable(request)
    except LoadlightError as error:
        return Outlook(obstacle=str(error))
    return outlook


def _of_remedy(request: LoadRequest, remedy: Remedy) -> Outlook:
    if isinstance(remedy, Setting):
        if remedy.path[-1] in ("file_order", "repeats"):  # A delta then chooses its files anew.
            _require_new_files(request)
        is_snapshot = (remedy.path[-1], remedy.value) == ("mode", "snapshot")
        return Outlook(caution=_caution(request) if is_snapshot else "")
    if remedy.name in STEPS:
        growth = growth_of(request, remedy)
        return Outlook(growth.deleted, growth=growth)
    return _OUTLOOKS[remedy.name](request, **remedy.arguments) if remedy.name in _OUTLOOKS else Outlook()


def _set_green(request: LoadRequest) -> Outlook:
    """It would pass every hold, though its label answers only one."""
    if request.state != State.HELD:
        raise LoadlightError(f"{request} is {request.state}. Restart it, and it asks again.")
    if (
        len(kinds := dict.fromkeys(f"{each.kind.id} {each.kind.number:03}" for each in reasons_of(request)))
        > 1
    ):
        raise LoadlightError(
            f"{request} is held for several reasons: {', '.join(kinds)}. "
            "Settle the others first, or set it green to accept them all."
        )
    return Outlook()


def _read_again(request: LoadRequest, choices: object = None) -> Outlook:
    if own := files_of([request]):
        _require_files(request, own)
    return Outlook()


def _start_anew(request: LoadRequest, choices: object = None) -> Outlook:
    """It deletes nothing, so earlier files matter only where the hold is about what they wrote."""
    needed = own = files_of([request])
    if is_held_for(request, KEYS_LEFT):
        read = [*_inherited(request), *files_of(file_deltas(request)), *own]
        needed = list({each[1].path: each for each in read}.values())
    elif is_held_for(request, LATE_FILE) and own:
        later = {file.path: (pk, file) for pk, files in later_files(request).items() for file in files}
        needed = [*later.values(), *own]
    left_out = replaced_files(request)
    if is_held_for(request, KEYS_LEFT):
        left_out |= {each.old for each in replaced_versions(request)}
    _require_files(request, [each for each in needed if each[1] not in left_out])
    return Outlook(caution=_caution(request))


def _inherited(request: LoadRequest) -> list[Needed]:
    """Where a full load's content is not known, any will do."""
    read = ((full.pk, file) for full, files in inherited_files(request).items() for file in files)
    return [(number, file) for number, file in read if file.sha256 or not Path(file.path).exists()]


def _reload(request: LoadRequest) -> Outlook:
    deleted = _with_dependents(request, list(_published(request)))
    _require_readable(request, deleted)
    return Outlook(deleted, _caution(request))


def _sum_and_reload(request: LoadRequest, fields: list[str]) -> Outlook:
    green = request.target.received_requests.filter(state__in=Light.GREEN.states)
    if other := green.exclude(load=request.load).first():
        raise LoadlightError(
            f"A field may begin to sum only while its store is empty, and request {other.pk} of "
            f"{other.load_name} has written to {request.target.name} too."
        )
    return _reload(request)


def _replace_files(request: LoadRequest, named: Named = ()) -> Outlook:
    corrected = corrections(request, _published(request), named)
    earlier = _published(request).filter(pk__in={number for number, _ in corrected})
    # A cube's totals do not depend on the order of its files.
    is_cube = request.plan.flow.target(request.target.name).type == "cube"
    loads, inherited = list[LoadRequest](), list[Needed]()
    if init := earlier.filter(is_without_data=True).last():
        loads, inherited = loads_to_replace(request, init, [file for pk, file in corrected if pk == init.pk])
    deleted = _with_dependents(request, [*loads, *earlier], is_cube)
    _require_readable(request, [each for each in deleted if each not in loads], corrected, inherited)
    return Outlook(deleted, keeps_later_deltas=is_cube)


def _leave_out_versions(request: LoadRequest) -> Outlook:
    outdated = {each.old for each in outdated_versions(request)}
    _require_files(request, [each for each in files_of([request]) if each[1] not in outdated])
    return Outlook()


def _replace_request(request: LoadRequest, earlier: int) -> Outlook:
    if not (old := LoadRequest.objects.filter(pk=earlier, state__in=Light.GREEN.states).first()):
        return Outlook()
    going = [each for each in rollback.preview(earlier) if each.request != request]
    reposts = LoadRequest.objects.filter(mode=REPOST, taken_entries__request=earlier)
    _require_none([each for each in going if each.request not in reposts], earlier)
    own = {trait for traits in request.contents.values_list("name", "digest") for trait in traits}
    files = list(old.contents.values_list("name", "digest"))
    names = {name for name, _ in files}
    lacking = sorted(names - {name for name, digest in files if not own.isdisjoint((name, digest))})
    renewed = {each.base for each in map(Version.of, own) if each.rank}
    lacking = [name for name in lacking if Version.of(name).base not in renewed]
    # A single file has been compared by its records, and may have another name by now.
    if len(names) > 1 and lacking:
        raise LoadlightError(
            f"Request {earlier} has also loaded {', '.join(lacking[:EXAMPLES])}, which this request lacks. "
            f"Put that back and run the load anew. To go on without it, delete request {earlier} on its page."
        )
    return Outlook([old, *(each.request for each in going)])


def _published(request: LoadRequest) -> QuerySet[LoadRequest]:
    own = LoadRequest.objects.filter(load=request.load, target=request.target_id)
    return own.filter(state__in=Light.GREEN.states).order_by("pk")


def _with_dependents(
    request: LoadRequest, chosen: Sequence[LoadRequest], keeps_later_deltas: bool = False
) -> list[LoadRequest]:
    found: dict[int, LoadRequest] = {}
    loads = {each.load_id for each in (request, *chosen)}
    for first in chosen:
        if first.pk not in found:
            going = rollback.preview(first.pk, keeps_later_deltas)
            _require_none([each for each in going if each.request.load_id not in loads], first.pk)
            found |= {first.pk: first} | {each.request.pk: each.request for each in going}
    return [found[pk] for pk in sorted(found) if pk != request.pk]


def _require_none(others: Sequence[rollback.Casualty], number: int) -> None:
    if others:
        listed = "; ".join(map(str, others[:EXAMPLES])) + ("; and more" if others[EXAMPLES:] else "")
        raise LoadlightError(f"Delete request {number} on its page, as these go with it: {listed}.")


def _require_readable(
    request: LoadRequest,
    deleted: Sequence[LoadRequest],
    corrected: Iterable[Needed] = (),
    inherited: Iterable[Needed] = (),
) -> None:
    for each in (each for each in deleted if each.read and each.mode != REPOST):
        if each.source_id != request.source_id:
            why = f"has read {each.source_name}, which the load no longer reads"
        elif request.reads_files and each.mode != "delta":
            why = f"was a {each.mode} load, so it is not known whether its files are still the same"
        else:
            continue
        raise LoadlightError(f"{each} {why}. If its records are not needed, delete it on its page.")
    replaced, empty = set(corrected), positions.empty_files(Route.of(request))
    needed = (each for each in [*inherited, *files_of([*deleted, request])] if each not in replaced)
    _require_files(request, [each for each in needed if each[1].sha256 not in empty])


def _require_new_files(request: LoadRequest) -> None:
    if own := files_of([request]):
        loaded = {(file.path, file.sha256) for _, file in files_of(file_deltas(request))}
        _require_files(request, [each for each in own if (each[1].path, each[1].sha256) not in loaded])


def _require_files(request: LoadRequest, needed: Sequence[Needed]) -> None:
    delta = DeltaLoad(request.load.name if request.load else request.load_name)
    source = file_source(delta.flow, delta.source)
    if source and (objection := objection_to_files(request, source, needed)):
        raise LoadlightError(objection)


def _caution(request: LoadRequest) -> str:
    source = request.plan.flow.sources.get(request.source_name)
    if source is None or request.reads_files or not _published(request).filter(written__gt=0).exists():
        return ""
    return (
        f"It reads only what {request.source_name} has now. If old rows have been purged there, "
        f"{request.target.name} can lose what they brought."
    )


def is_held_for(request: LoadRequest, kind: MessageKind) -> bool:
    return request.message_counts.filter(message_id=kind.id, number=kind.number).exists()


_OUTLOOKS: dict[str, Callable[..., Outlook]] = {
    "leave_out_versions": _leave_out_versions,
    "read_again": _read_again,
    "reload": _reload,
    "replace_files": _replace_files,
    "replace_request": _replace_request,
    SET_GREEN: _set_green,
    "start_anew": _start_anew,
    "sum_and_reload": _sum_and_reload,
}
