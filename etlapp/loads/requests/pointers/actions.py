"""What people do to a delta load's pointer: init without data, repeat and reset."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from django.db.models import QuerySet

from etlapp.access import audit
from etlapp.loads.locking import exclusive, needs_exclusive
from etlapp.loads.models import LoadRequest, PointerMove, State
from etlapp.loads.models.requests import OPEN_STATES
from etlapp.loads.requests import lifecycle
from etlapp.loads.requests.deleting import outbound, rollback
from etlapp.loads.requests.deleting.cube_totals import scans_outside_lock
from etlapp.loads.requests.plans import pin_plan
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.routes import Route
from etlapp.modeling import catalog
from etlcore.definitions.identity import place_of
from etlcore.errors import LoadlightError

Confirmed = Collection[int] | None  # The requests that a person has agreed to. None agrees to any.


@dataclass(frozen=True)
class Rereading:
    """The requests whose rows would count twice if they were read again, and what is done about that."""

    requests: dict[int, str]  # Each with a sentence.
    deletes: bool = False  # Otherwise their rows stay in a destination.

    @property
    def warning(self) -> str:
        if self.deletes:
            return "The target sums or appends, so these requests are deleted first:"
        return "The destination appends, and keeps the rows of these requests. They will be there twice:"


@dataclass(frozen=True)
class Step:
    """A line of a pointer's history."""

    move: PointerMove
    action: str
    is_in_force: bool


class DeltaLoad:
    def __init__(self, name: str) -> None:
        self.load = catalog.find("loads", name)
        self.flow = catalog.flow_of(catalog.versions_needed([self.load]))
        if (mode := self.flow.loads[name].mode) != "delta":
            raise LoadlightError(f"{name} is a {mode} load, and only a delta load has a pointer.")
        self.name, (self.source, self.target) = name, self.flow.ends_of(name)
        self.route = Route.of_load(self.load, self.flow)

    @property
    def last_move(self) -> PointerMove | None:
        return self._moves().last()

    @property
    def moves(self) -> QuerySet[PointerMove]:
        """All that it ever made from this source to this target, the latest first."""
        return PointerMove.objects.filter(**self.route.filter()).select_related("request").order_by("-pk")

    def steps(self, moves: Collection[PointerMove]) -> Iterator[Step]:
        in_force = set(self._moves().filter(pk__in=[move.pk for move in moves]).values_list("pk", flat=True))
        return (Step(move, _action(move), move.pk in in_force) for move in moves)

    def init_without_data(self, user: str, file: Path | None = None) -> LoadRequest:
        with exclusive():
            if move := self.last_move:
                raise LoadlightError(f"{self.name} has its pointer already, at {move}. Reset it first.")
            self._audit(user, "Init without data started")
            return self._submit(user, is_without_data=True, file=str(file or ""))

    @scans_outside_lock
    def repeat(self, user: str, confirmed: Confirmed = ()) -> LoadRequest:
        """Starts where the last delta started, and reads up to the present."""
        with exclusive():
            last = self._first_read_again("repeat")
            self._make_way(self.rereading("repeat"), user, confirmed, "Read again by a repeat.")
            self._audit(user, f"Repeat of request {last.pk} started")
            return self._submit(user, repeats=last.repeats or last, file=last.file)

    @scans_outside_lock
    def reset(self, user: str, confirmed: Confirmed = ()) -> list[int]:
        """The next run is an init. Gives the requests that were deleted for it."""
        with exclusive():
            rereading = self.rereading("reset")
            self._make_way(rereading, user, confirmed, "The load's pointer was reset.")
            positions.reset(self.route, user)
            self._audit(user, "Reset")
        return list(rereading.requests) if rereading.deletes else []

    @needs_exclusive
    def reset_for(self, request: LoadRequest, user: str) -> None:
        """So that a held or red request runs again as an init."""
        from etlapp.loads.steps.safeguards.pointers.pointer_checks import TABLE_GONE
        from etlcore.transform.effect import effect_of

        if Route.of(request) != self.route:
            raise LoadlightError(f"{self.name} has another source or target by now. Run it anew.")
        if (move := self.last_move) is None or move.request is None:
            return
        is_same_place = place_of(move.request.plan.flow, self.target) == place_of(self.flow, self.target)
        is_dropped = request.message_counts.filter(
            message_id=TABLE_GONE.id, number=TABLE_GONE.number
        ).exists()
        if is_same_place and not is_dropped and effect_of(self.flow, self.name).accumulates:
            raise LoadlightError(f"{self.target} adds rows up. Reset the pointer on the page of {self.name}.")
        positions.reset(self.route, user)
        self._audit(user, "Reset")

    def rereading(self, action: Literal["repeat", "reset"]) -> Rereading:
        from etlcore.transform.effect import effect_of

        first = self._first_read_again(action)
        again = LoadRequest.objects.filter(pk__in=self._moves().values("request"), pk__gte=first.pk)
        standing = again.exclude(state=State.UNDONE).order_by("pk")
        if not (effect_of(self.flow, self.name).accumulates and standing):
            return Rereading({})
        if self.target not in self.flow.stores:
            counts = standing.filter(written__gt=0).values_list("pk", "written")
            return Rereading({pk: f"Request {pk} wrote {count:,} rows" for pk, count in counts})
        start, casualties = standing[0], rollback.preview(standing[0].pk)
        # An undone request would come back with the deletion of its undo.
        if again.filter(pk__lt=start.pk, undone_by__in=[each.request.pk for each in casualties]).exists():
            start, casualties = first, rollback.preview(first.pk)
        others = {casualty.request.pk: str(casualty) for casualty in casualties}
        return Rereading({start.pk: f"{start} ({self.name} into {self.target}) is read again"} | others, True)

    def _first_read_again(self, action: str) -> LoadRequest:
        if busy := self.load.requests.filter(state__in=OPEN_STATES).order_by("pk").last():
            raise LoadlightError(f"{busy} of {self.name} is still {busy.state}. Let it end, or set it red.")
        if in_doubt := self.load.requests.filter(is_committing=True).first():
            outbound.require_revocable(in_doubt)
        move = self.last_move if action == "repeat" else self._moves().first()
        if move is None or move.request is None:
            raise LoadlightError(f"{self.name} has no pointer, so there is nothing to {action}. Run it.")
        if action == "repeat" and move.request.is_without_data:
            raise LoadlightError(
                f"{move.request} read no data. To read all, reset the pointer and run the load."
            )
        return move.request

    def _make_way(self, rereading: Rereading, user: str, confirmed: Confirmed, reason: str) -> None:
        if confirmed is not None and not rereading.requests.keys() <= set(confirmed):
            listed = "".join(f"\n  {sentence}." for sentence in rereading.requests.values())
            raise rollback.UnconfirmedError(rereading.warning + listed)
        if rereading.deletes:
            rollback.delete_request(next(iter(rereading.requests)), user, rereading.requests, reason)

    def _audit(self, user: str, detail: str) -> None:
        audit.record(audit.Action.POINTER, user, f"Pointer of {self.name}", detail)

    def _submit(self, user: str, **settings: object) -> LoadRequest:
        request = LoadRequest(load=self.load, load_name=self.name, **settings)
        return lifecycle.submit(request, pin_plan([self.load]), user)

    def _moves(self) -> QuerySet[PointerMove]:
        return positions.moves_in_force(self.route)


def _action(move: PointerMove) -> str:
    if (request := move.request) is None:
        return "Reset"
    action = "Repeat" if request.repeats_id else "Delta" if request.pointer_before else "Init"
    action += " without data" if request.is_without_data else ""
    action = "Rebuild" if request.is_rebuild else action
    return f"{action}, {request.state}" if request.state in (State.DELETED, State.UNDONE) else action
