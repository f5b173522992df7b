"""The contributions that count for a load's next request."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Q, QuerySet

from etlapp.loads.models import Contributions, Light, LoadRequest, State
from etlapp.loads.models.requests import REPOST
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.context import Run
from etlcore.fields import FieldType
from etlcore.following.listing import LookupFile
from etlcore.publishing.contributions.files import ContributionFile, Layout
from etlcore.publishing.contributions.shapes import Shape
from etlcore.stores.checks import loss_in_retyping

RELATIONS = ("", "groups", "all")  # Of a package's records, from the narrowest.

_AT_ONCE = 32


@dataclass(frozen=True)
class Kept:
    rows: Sequence[Contributions] = ()  # The oldest first. None before an init.

    @cached_property
    def segments(self) -> list[list[ContributionFile]]:
        return [list(map(ContributionFile.model_validate, each.files)) for each in self.rows]

    @property
    def lookups(self) -> list[LookupFile]:
        return [LookupFile.model_validate(file) for each in self.rows for file in each.lookups]

    @property
    def stores(self) -> set[str]:
        """Those that its records have looked up."""
        return {file["store"] for each in self.rows for file in each.lookups}

    @property
    def followed_to(self) -> int:
        return self.rows[-1].followed_to

    @property
    def passed_over(self) -> list[str]:
        rework = self.rows[-1].request.notes.rework if self.stores else None
        return rework.passed_over if rework else []

    @property
    def relates(self) -> str:
        return self.rows[-1].relates if self.rows else ""

    @property
    def is_trusted(self) -> bool:
        """Whether they are what the target has got."""
        return not (self.rows and self.rows[-1].differing_keys)

    def fits(self, layout: Layout) -> bool:
        """A store only grows, but a destination's fields and an append store's telling fields can change."""
        wanted = {field.name.casefold() for field in layout.key_fields}
        for fields in {tuple(file.fields.items()) for files in self.segments for file in files}:
            now = [(layout.structure.find(name), FieldType.parse(kind)) for name, kind in fields]
            if any(field is None or loss_in_retyping(kind, field.type) for field, kind in now):
                return False
            if not layout.source.key and not wanted <= {name.casefold() for name, _ in fields}:
                return False
        return True


def replaces_states(run: Run) -> bool:
    """Whether its records replace their keys' earlier contributions, so that no image needs watching."""
    return run.notes.rework is not None and Shape(run.flow, run.load_name).has_states


def green_requests(route: Route) -> QuerySet[LoadRequest]:
    return route.requests().filter(state__in=Light.GREEN.states)


def kept_for(run: Run, shape: Shape) -> Kept | None:
    """None if they have to be recomputed. A destination that appends gets a repeat as it got the first."""
    before = run.repeats_id if run.repeats_id and shape.appends else run.number
    kept = kept_before(Route.of(run), before)
    if not (kept and kept.fits(shape.layout)):
        return None
    known = run.notes.rework.recomputed_for if run.notes.rework else ()
    return kept if set(overtaking(run, shape, kept)) <= set(known) else None


def kept_before(route: Route, number: int) -> Kept | None:
    rows: list[Contributions] = []
    for pk, since in _newest_first(route, number):
        if rows and pk >= rows[-1].since:
            continue
        if since is None:
            return None
        rows.append(Contributions(request_id=pk, since=since))
        if since == 0:
            whole = Contributions.objects.filter(request__in=[each.request_id for each in rows])
            return Kept(list(whole.order_by("request_id")))
    return None


def _newest_first(route: Route, before: int) -> Iterator[tuple[int, int | None]]:
    """Each green request with its `since`. Those that a merge covers are passed over where that is known."""
    requests = green_requests(route).order_by("-pk").values_list("pk", "contributions__since")
    while some := list(requests.filter(pk__lt=before)[:_AT_ONCE]):
        yield from some
        before = min(some[-1][0], *(pk if since is None else since for pk, since in some))


def overtaking(run: Run, shape: Shape, kept: Kept) -> Iterator[int]:
    """The requests by which other loads have since booked this load's records, or respelled its keys."""
    later = LoadRequest.objects.filter(
        target=run.target_id, pk__gt=kept.rows[-1].request_id, pk__lt=run.number, state__in=Light.GREEN.states
    )
    of_source = Q(source=run.source_id, written__gt=0) & ~Q(load=run.load_id)
    for other in later.filter(of_source | Q(key_changes__isnull=False)).select_related("plan"):
        if other.key_changes or _stands_in(run, shape, other):
            yield other.pk


def _stands_in(run: Run, shape: Shape, other: LoadRequest) -> bool:
    if other.settings.transformation != run.settings.transformation or other.settings.mode == "delta":
        return False
    return bool(began_without_data(Route.of(run))) or (other.mode == REPOST and not shape.is_keyed)


def stand_ins(run: Run) -> list[int]:
    """The requests of other loads that have brought the first rows of a load that began without data."""
    ends = {"source": run.source_id, "target": run.target_id, "state__in": Light.GREEN.states}
    others = LoadRequest.objects.filter(**ends, pk__lt=run.number).exclude(load=run.load_id)
    return [
        other.pk
        for other in others.select_related("plan")
        if other.settings.transformation == run.settings.transformation and other.settings.mode != "delta"
    ]


def began_without_data(route: Route) -> int:
    """The number of its last init if that was one without data, and else 0."""
    inits = (
        green_requests(route)
        .filter(mode="delta")
        .filter(Q(pointer_before__isnull=True) | Q(is_without_data=True))
    )
    number, is_without_data = inits.values_list("pk", "is_without_data").last() or (0, False)
    return number if is_without_data else 0


def left_in_table(run: Run, kept: Kept) -> list[ContributionFile]:
    """A table keeps the rows of deleted requests, and their keys may not be those of the contributions."""
    deleted = Route.of(run).requests().filter(state=State.DELETED, receipt__isnull=False)
    if not (kept.rows and run.target_name in run.flow.destinations):
        return []
    rows = Contributions.objects.filter(request__in=deleted, request__gt=kept.rows[-1].request_id)
    return [ContributionFile.model_validate(file) for each in rows for file in each.files]
