"""A source's triggers, and how much of their log its loads still need."""

from datetime import timedelta
from typing import TYPE_CHECKING

from django.db.models import Min, Q
from django.utils import timezone

from etlapp.loads.models import LoadRequest, PointerMove, Retention, State
from etlapp.loads.models.requests import OPEN_STATES
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.routes import Route
from etlapp.modeling import catalog
from etlapp.modeling.connections import resolve
from etlcore.definitions.sources import Source
from etlcore.errors import LoadlightError
from etlcore.sources.scope import Pointer
from etlcore.sources.sql.scope import (
    TriggerPointer,
    as_trigger_pointer,
)

if TYPE_CHECKING:
    from etlcore.databases.triggers.maintenance import Report, Triggers


def has_trigger_delta(source: Source | None) -> bool:
    return bool(source and source.delta and source.delta.type == "trigger")


def triggers_of(source_name: str, must_use_them: bool = True) -> "Triggers":
    """A source that no longer has a trigger delta may still have triggers to remove."""
    from etlcore.databases.triggers.maintenance import Triggers

    definition = catalog.find("sources", source_name)
    flow = catalog.flow_of(catalog.versions_needed([definition]))
    source = flow.sources[source_name]
    if "trigger" not in source.kind.deltas or (must_use_them and not has_trigger_delta(source)):
        raise LoadlightError(f'The source "{source_name}" has no delta of type trigger.')
    database = resolve(source.connection, flow.connections[source.connection])
    reads_deleted = bool(source.delta and source.delta.read_deleted is not False)
    table = source.kind.place(source).table
    return Triggers(database, table, flow.structure(source_name), definition.pk, reads_deleted)


def remove(source_name: str) -> list[str]:
    """Gives the loads whose pointers are of no use from now on."""
    triggers = triggers_of(source_name, must_use_them=False)
    if busy := LoadRequest.objects.filter(
        source_name=source_name, state__in=(State.QUEUED, State.RUNNING)
    ).first():
        raise LoadlightError(f"{busy} is reading {source_name}. Wait for it, or cancel it.")
    triggers.remove()
    return stale_loads(source_name, None)


def stale_loads(source_name: str, report: "Report | None") -> list[str]:
    """Those whose pointers the log, as it is now, cannot serve."""
    position = report.condition.position if report and report.condition.is_sound else None
    return [
        load
        for load, move in _last_moves(source_name).items()
        if (pointer := as_trigger_pointer(move.value))
        and (position is None or position.gap_before(pointer.log, pointer.batch))
    ]


def needed_pointers(source_name: str) -> list[Pointer]:
    """Every place in the log from which a load may yet start: next time, in a repeat, or after a rollback."""
    recent = Q(started_at__gte=timezone.now() - timedelta(days=Retention.get().rollback_days))
    requests = LoadRequest.objects.filter(source_name=source_name, mode="delta").exclude(state=State.DELETED)
    log = TriggerPointer.key(lambda pointer: pointer.log)
    earliest = requests.filter(recent).values("load", f"pointer_after__{log}").annotate(first=Min("pk"))
    numbers = [each["first"] for each in earliest]
    numbers += [move.request_id for move in _last_moves(source_name).values()]
    ends = requests.filter(Q(pk__in=numbers) | Q(state__in=OPEN_STATES) | (recent & Q(repeats__isnull=False)))
    return [end for both in ends.values_list("pointer_before", "pointer_after") for end in both if end]


def _last_moves(source_name: str) -> dict[str, PointerMove]:
    versions = catalog.active_versions()
    flow = catalog.flow_of(versions.values())
    moves = {
        name: positions.moves_in_force(Route.of_load(version.definition, flow)).last()
        for (kind, name), version in versions.items()
        if kind == "loads" and flow.ends_of(name)[0] == source_name
    }
    return {name: move for name, move in moves.items() if move}
