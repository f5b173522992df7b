"""A load's first data, where a full load of files has already added the same records to its target."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from django.db.models import QuerySet

from etlapp.loads import warehouse
from etlapp.loads.models import Light, LoadRequest, StackEntry
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.outputs import in_target, output_of
from etlcore.fields import RECORDMODE, Structure
from etlcore.publishing.repeats.bookings import Booking
from etlcore.publishing.repeats.equal_amounts import Likeness, repeated_amounts
from etlcore.remedies import Action
from etlcore.storage.duckdb_connection import Database, connect, quote_all
from etlcore.stores.activation.incoming import select_incoming
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import select_parts
from etlcore.stores.state import Output
from etlcore.transform.writes import written_fields


@dataclass(frozen=True)
class Migration:
    """The requests of one full load of files, whose amounts `request` brings again."""

    request: LoadRequest
    earlier: Sequence[LoadRequest]
    likeness: Likeness
    is_replaceable: bool  # Deleting them loses nothing.
    is_enough: bool  # The request brings nothing else.

    @property
    def example(self) -> str:
        found = self.likeness
        return (
            f"{found.again:,} of the {found.earlier:,} {found.unit}s that {self.earlier[0].load_name} "
            f"wrote in {self._named} come again with the same amounts"
        )

    @property
    def advice(self) -> str:
        request = self.request
        removal = f"delete {self._named}"
        if request.target.kind != "stores":
            removal = f"remove the rows of {self._named} from the table and set this request green"
        if self.is_replaceable:
            advice = f"To let this load take over, {removal}."
        else:
            advice = f"If these are the same records, {removal}. Then load only the rest of the files again."
        if self.is_enough and request.mode == "delta" and not request.pointer_before:
            advice += (
                f" To keep those rows instead, set this request red and run an init without data before "
                f"{request.source_name} changes."
            )
        return f"{advice} If they are other records, set this request green."

    @property
    def remedies(self) -> list[Action]:
        first, *others = (each.pk for each in self.earlier if each.mode != REPOST)
        if others or not self.is_replaceable or self.request.target.kind != "stores":
            return []
        names = set(self.earlier[0].contents.values_list("name", flat=True))
        if len(names) > 1:  # The remedy would ask for each of those files by name.
            return []
        label = f"Delete request {first} with all its records, and load this one in its place"
        return [Action(label, "replace_request", {"earlier": first})]

    @property
    def _named(self) -> str:
        first, *others = (each.pk for each in self.earlier if each.mode != REPOST)
        if others[1:]:
            return f"the {len(others) + 1:,} requests of {self.earlier[0].load_name} from {first} on"
        return f"requests {first} and {others[0]}" if others else f"request {first}"


def possible_migrations(request: LoadRequest) -> QuerySet[LoadRequest]:
    """None unless it is the first with data of a load from a store, a table or an extractor."""
    written = in_target(request).filter(written__gt=0, load__isnull=False)
    own = written.filter(load=request.load_id, state__in=Light.GREEN.states)
    if request.mode == REPOST or request.reads_files or own.exists():
        return written.none()
    return written.filter(mode__in=("full", REPOST)).exclude(load=request.load_id)


def repeated_migrations(
    request: LoadRequest, output: Output, possible: QuerySet[LoadRequest]
) -> Iterator[Migration]:
    by_load: dict[int | None, list[LoadRequest]] = defaultdict(list)
    for other in possible.select_related("target").prefetch_related("plan") if output.files else ():
        if other.reads_files and (other.mode != REPOST or other.load_id in by_load):
            by_load[other.load_id].append(other)
    for earlier in by_load.values():
        if migration := _compare(request, output, earlier):
            yield migration


def _compare(request: LoadRequest, output: Output, earlier: Sequence[LoadRequest]) -> Migration | None:
    booking, storage = Booking(request.plan.flow, request.load_name), warehouse.storage()
    target, plans = booking.target, {each.plan_id: each for each in earlier}.values()
    ours = set(booking.added_fields)
    written = {name.casefold() for each in plans for name in _written_by(each)}
    theirs = {f.name for f in target if f.name.casefold() in written and f.name not in booking.key}
    figures = (theirs & set(target.key_figures)) - (_written_by(request) - ours)
    # Loads that each fill amounts of their own, such as plan and actual, may both count their records.
    if not (ours & figures and (ours <= figures or figures <= ours)):
        return None
    amounts = [field for field in target if field.name in ours & figures]
    with connect(storage) as database:
        selects, is_whole = _rows_of(database, request, earlier)
        if not selects:
            return None
        columns = f"{quote_all([*booking.key, *(field.name for field in amounts)])}, {RECORDMODE}"
        before = " UNION ALL ".join(f"SELECT {columns} FROM ({each})" for each in selects)
        present = select_incoming(storage, target, [output])
        if not (likeness := repeated_amounts(database, present, before, booking.key, amounts)):
            return None
    waiting = StackEntry.objects.filter(request__in=earlier, is_discarded=False, taken_by=None)
    has_all = is_whole and not likeness.lacking and theirs <= _written_by(request) and not waiting.exists()
    is_enough = not (likeness.further or request.rejected) and ours <= figures
    return Migration(request, earlier, likeness, has_all, is_enough)


def _written_by(request: LoadRequest) -> set[str]:
    return {name for writes in written_fields(request.plan.flow, request.load_name) for name in writes}


def _rows_of(
    database: Database, request: LoadRequest, earlier: Sequence[LoadRequest]
) -> tuple[list[str], bool]:
    """SQL for what they wrote, and whether that is all of it."""
    storage, name = warehouse.storage(), request.target.name
    kept: dict[int, list[LoadRequest]] = defaultdict(list)
    for each in earlier:
        if each.has_files:
            kept[each.plan_id].append(each)
    selects, known = [], set[int]()
    for alike in kept.values():
        outputs = [output for each in alike if (output := output_of(each)).files]
        if outputs and (structure := _structure_for(request, alike[0])):
            selects.append(select_incoming(storage, structure, outputs))
            known |= {each.request for each in outputs}
    # After housekeeping, an append store still has each request's rows, and a cube its totals.
    expired, spec = {each.pk for each in earlier if not each.has_files}, request.plan.flow.stores.get(name)
    if expired and spec and spec.type != "standard" and name in (stores := warehouse.present()):
        parts = [part for part in stores[name].state.parts if not expired.isdisjoint(part.requests)]
        rows = select_parts(database, storage, parts, request.plan.flow.structure(name))
        selects.append(f"FROM ({rows}) WHERE {REQUEST} IN {sorted(expired)}")
        known |= {number for part in parts for number in part.requests}
    return selects, all(each.pk in known for each in earlier)


def _structure_for(request: LoadRequest, other: LoadRequest) -> Structure | None:
    """A store's fields only grow. A table's may have had any other type."""
    now = request.plan.flow.structure(request.target.name)
    if request.target.kind == "stores":
        return now
    then = Booking(other.plan.flow, other.load_name).target
    fields = tuple(then.find(field.name) or field for field in now)
    is_alike = all(field.type.kind == now[field.name].type.kind for field in fields)
    return replace(now, fields=fields) if is_alike else None
