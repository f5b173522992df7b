"""An init without data and a full load must see the source in the same state."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa

from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import in_target
from etlapp.loads.steps.readers import reader_of
from etlapp.loads.steps.safeguards.files.late_files import has_chosen_files
from etlapp.loads.steps.safeguards.pointers.passed_records import NotComparableError, PassedRecords
from etlapp.loads.steps.safeguards.repeats.bookings import from_same_source
from etlapp.loads.warehouse import storage
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.publishing.repeats.bookings import Booking, Overlap
from etlcore.remedies import RELOAD, START_ANEW, Action
from etlcore.sources.files.scope import files_in
from etlcore.sources.scope import DeltaPointer
from etlcore.sources.stores.scope import StoreBounds, StorePointer
from etlcore.transform.effect import Effect

CHANGED_BETWEEN = MessageKind("W", "POINTER", 6)


def check_init_without_data(request: LoadRequest, last: LoadRequest, effect: Effect, log: MessageLog) -> None:
    """For a delta. `last` is its load's previous one."""
    if not (effect.accumulates or last.is_without_data):
        return
    first = positions.moves_in_force(Route.of(request)).first()
    if not (first and first.request and first.request.is_without_data):
        return
    loads = full_loads(request, effect)
    if effect.accumulates:  # The load's own later runs have a hold of their own.
        loads = [full for full in loads if full.load_id != request.load_id or full.pk < last.pk]
    found, unknown = [], []
    for at, full in enumerate(loads, 1):
        name = f"request {full.pk} of {full.load_name}"
        try:
            if difference := _Check(request, last, full, effect).difference(loads[at:]):
                found.append(f"{name} {difference}")
        except NotComparableError as reason:
            unknown.append(f"{name} cannot be compared, as {reason}")
    if not (examples := (*found, *unknown)):
        return
    cause = f"{request.source_name} has changed between a full load and the init without data"
    advice, remedies = _way_out(request, effect, reads_files=bool(files_in(last.bounds)))
    advice += f" That reads only what {request.source_name} has now. "
    if found:
        advice += f"Setting the request green leaves the difference in {request.target.name}."
    else:
        cause = f"Loadlight cannot tell whether {cause}"
        advice = f"If it has not, set the request green. If it may have: {advice}You are asked only once."
    count = len(examples)
    log.report(Finding(CHANGED_BETWEEN, cause, count, "request", examples[:EXAMPLES], None, advice, remedies))


def full_loads(delta: LoadRequest, effect: Effect) -> list[LoadRequest]:
    """Those that stand in for its init, even if they found nothing."""
    empty = in_target(delta).filter(source=delta.source_id, written=0)
    green = (from_same_source(delta) | empty).filter(state__in=Light.GREEN.states)
    loads = green.filter(mode__in=("full", "snapshot"))
    fetched = (
        None if effect.accumulates else green.filter(mode="delta", load=delta.load_id, read__gt=0).last()
    )
    return list(loads.filter(pk__gt=fetched.pk) if fetched else loads)


def is_superseded(full: LoadRequest, later: Iterable[LoadRequest]) -> bool:
    own = full.settings
    return any(
        each.settings.filter in ({}, own.filter) and each.settings.transformation == own.transformation
        for each in later
    )


def _way_out(request: LoadRequest, effect: Effect, reads_files: bool) -> tuple[str, tuple[Action, ...]]:
    if not effect.accumulates:
        return "Reset the pointer and read everything.", (START_ANEW,)
    advice = "Let an init with data take the full load's place. "
    if request.target.kind == "destinations":
        steps = f"remove the rows of the full load and of this load from {request.target.name}"
    elif reads_files or request.settings.repeats == "allow":  # No second hold would offer the deletion.
        steps = "delete the full load's request"
    else:
        advice += "Read everything, and then delete the full load's request, as the next hold offers."
        return advice, (RELOAD,)
    return f"{advice}Set this request red, {steps}, reset the pointer and run again.", ()


class _Check:
    def __init__(self, request: LoadRequest, last: LoadRequest, full: LoadRequest, effect: Effect) -> None:
        self._request, self._last, self._full, self._adds = request, last, full, effect.accumulates
        self._pointer = request.pointer_before
        self._overlap = Overlap(
            storage(), *(Booking(each.plan.flow, each.load_name) for each in (request, full))
        )

    def difference(self, later: Sequence[LoadRequest]) -> str:
        overlap, full, last = self._overlap, self._full, self._last
        has_same_fields = overlap.of_fields() if self._adds else overlap.of_written_fields()
        if not (has_same_fields and overlap.has_same_keys_by_rule()):
            return ""
        if self._adds and self._request.settings.repeats != "allow" and self._is_doubled():
            return "has loaded changes that the delta adds again"
        if not last.is_without_data or full.pk > last.pk or is_superseded(full, later):
            return ""
        if self._request.source_store_id:
            is_lacking = overlap.has_any(
                self._changes(full.source_version, StorePointer.of(self._pointer).version)
            )
        elif has_chosen_files(last):
            return self._file_passed_over(later)
        else:
            is_lacking = self._records().are_lacking(later)
        return "lacks later changes, which the init has passed over" if is_lacking else ""

    def _is_doubled(self) -> bool:
        """Files are left out, as they are compared by their content."""
        request, full, last = self._request, self._full, self._last
        if request.source_store_id:
            up_to = min(full.source_version, request.source_version)
            return self._overlap.has_any(self._changes(StorePointer.of(self._pointer).version, up_to))
        if has_chosen_files(last):
            return False
        # A safety interval leaves the pointer behind records that an earlier full load has read.
        may_lag = last.is_without_data and DeltaPointer.of(self._pointer).type != "trigger"
        return (may_lag or full.pk > last.pk) and self._records().are_doubled()

    def _file_passed_over(self, later: Sequence[LoadRequest]) -> str:
        full = self._full
        if full.file or not full.extraction_started_at:
            return ""
        started, own = full.extraction_started_at.timestamp() * 1e9, files_in(self._request.bounds)
        paths = {file.path for file in own}
        files = [f for f in files_in(self._last.bounds) if f.changed_ns > started and f.path not in paths]
        read = set(full.contents.values_list("name", flat=True))
        new = [file for file in files if self._adds and positions.kept_name(file.path) not in read]
        if new or (files and self._records().are_lacking(later, files)):
            name = Path((new or files)[0].path).name
            return f"ran before {name} came or changed, which the init has passed over"
        return ""

    def _records(self) -> PassedRecords:
        return PassedRecords(self._request, self._full, self._overlap)

    def _changes(self, after: int, up_to: int) -> Iterable[pa.Table]:
        bounds = StoreBounds(after=after, version=up_to)
        return reader_of(RunContext.of(self._request)).read(bounds, MessageLog()) if after < up_to else ()
