"""An init without data and a full load must see the source in the same state, if the target adds."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads import pointers
from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.routes import Route
from etlapp.loads.warehouse import storage
from etlapp.loads.work.bookings import from_same_source
from etlapp.loads.work.late_files import files_in
from etlapp.loads.work.readers import reader_of
from etlapp.loads.work.staged import staged_rows
from etlcore.columns import arrow_type
from etlcore.definitions.sources import Delta
from etlcore.extraction.delta import Window
from etlcore.extraction.keys import key_texts
from etlcore.fields import MAX_PRECISION, FieldType
from etlcore.fitting import fit
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.remedies import RELOAD
from etlcore.settlement.bookings import Booking, Overlap

CHANGED_BETWEEN = MessageKind("W", "POINTER", 6)


def check_init_without_data(request: LoadRequest, last: LoadRequest, log: MessageLog) -> None:
    """For a delta into a target that adds. `last` is its load's previous one."""
    first = pointers.moves_in_force(Route.of(request)).first()
    if not (first and first.request and first.request.is_without_data) or request.settings.repeats == "allow":
        return
    full = from_same_source(request).filter(mode="full", state__in=Light.GREEN.states)
    # The load's own later runs have a hold of their own.
    others = list(full.exclude(load=request.load_id, pk__gt=last.pk))
    check = _Check(request, last)
    if not (found := [example for other in others if (example := check.example(other, others[-1]))]):
        return
    cause = f"{request.source_name} has changed between a full load and the init without data"
    advice = "Let an init with data take the full load's place. "
    remedies = () if files_in(last.bounds) else (RELOAD,)
    if remedies:
        advice += "Read everything, and then delete the full load's request, as the next hold offers. "
    else:
        advice += "Set this request red, delete the full load's request, reset the pointer and run again. "
    advice += (
        f"That reads only what {request.source_name} has now. "
        f"Setting the request green leaves the difference in {request.target.name}."
    )
    examples = tuple(found[:EXAMPLES])
    log.report(Finding(CHANGED_BETWEEN, cause, len(found), "request", examples, None, advice, remedies))


class _Check:
    def __init__(self, request: LoadRequest, last: LoadRequest) -> None:
        self._request, self._last, self._pointer = request, last, request.pointer_before or {}
        self._source = request.plan.flow.structure(request.source_name)
        self._spec = request.plan.flow.sources.get(request.source_name)

    def example(self, full: LoadRequest, latest: LoadRequest) -> str:
        bookings = (Booking(each.plan.flow, each.load_name) for each in (self._request, full))
        overlap, name = Overlap(storage(), *bookings), f"request {full.pk} of {full.load_name}"
        if not (overlap.of_fields() and overlap.has_same_keys_by_rule()):
            return ""
        if overlap.has_any(self._doubled(full)):
            return f"{name} has loaded changes that the delta adds again"
        if self._last.is_without_data and full.pk < self._last.pk:
            if full == latest and (file := self._file_passed_over(full)):
                return f"{name} ran before {file} came, which the init has passed over"
            with closing(self._skipped(full)) as skipped:
                if overlap.has_any(skipped):
                    return f"{name} lacks later changes, which the init has passed over"
        return ""

    def _doubled(self, full: LoadRequest) -> Iterator[pa.Table]:
        """Files are not among them, as they are compared by their content."""
        request = self._request
        if request.source_store_id:
            yield from self._changes(
                self._pointer["version"], min(full.source_version, request.source_version)
            )
        elif not (self._delta and (self._last.is_without_data or full.pk > self._last.pk)):
            return
        elif self._delta.type == "trigger":
            key = [self._source[name] for name in self._source.key]
            known = pa.chunked_array([key_texts(rows, key) for rows in staged_rows(request)], pa.string())
            for rows in self._staged(full) if request.read else ():
                yield rows.filter(pc.is_in(key_texts(rows, key), known))
        else:
            # Also those that a safety interval leaves to a later delta.
            bounds = {"after": self._pointer["value"], "up_to": None, "is_init": False}
            after = Window.of(self._delta, bounds).after
            for rows in self._staged(full):
                values = self._values(rows)
                is_later = pc.is_valid(values) if after is None else pc.greater(values, self._scalar(after))
                yield rows.filter(is_later)

    def _skipped(self, full: LoadRequest) -> Generator[pa.Table]:
        if self._request.source_store_id:
            yield from self._changes(full.source_version, self._pointer["version"])
        elif self._delta and self._delta.field:
            tops = (pc.max(self._values(rows)).as_py() for rows in self._staged(full))
            if (top := max((each for each in tops if each is not None), default=None)) is not None:
                after = format(top, "f") if self._delta.type == "number" else top.isoformat()
                bounds = {"after": after, "up_to": self._pointer["value"], "is_init": False}
                yield from reader_of(self._request).read(bounds, MessageLog())

    def _file_passed_over(self, full: LoadRequest) -> str:
        if full.file or not full.ended_at:
            return ""
        read, ended = set(full.contents.values_list("name", flat=True)), full.ended_at.timestamp() * 1e9
        later = (file.path for file in files_in(self._last.bounds) if file.changed_ns > ended)
        return next((Path(path).name for path in later if pointers.kept_name(path) not in read), "")

    def _changes(self, after: int, up_to: int) -> Iterable[pa.Table]:
        bounds = {"after": after, "version": up_to}
        return reader_of(self._request).read(bounds, MessageLog()) if after < up_to else ()

    def _staged(self, full: LoadRequest) -> Iterator[pa.Table]:
        packages = staged_rows(full) if full.has_files else ()
        return (rows for rows in packages if set(self._source.names) <= set(rows.column_names))

    @cached_property
    def _delta(self) -> Delta | None:
        return self._spec.delta if self._spec and self._spec.type == "sql" else None

    @cached_property
    def _type(self) -> FieldType:
        assert self._delta
        if self._delta.type == "number":
            return FieldType("dec", MAX_PRECISION, self._source[self._delta.field].type.scale)
        return FieldType("date" if self._delta.type == "date" else "timestamp")

    def _values(self, rows: pa.Table) -> pa.Array:
        assert self._delta
        return fit(rows[self._source[self._delta.field].name], self._type).values

    def _scalar(self, value: object) -> pa.Scalar:
        return pa.scalar(value, arrow_type(self._type))
