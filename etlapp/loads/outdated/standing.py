"""Which of a load's requests still have rows in its target."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Count, Max, Q, QuerySet

from etlapp.loads.models import Light, LoadRequest, Rewrite, State
from etlapp.loads.models.notes import has_note
from etlapp.loads.outdated.answers import Answers
from etlapp.loads.outdated.editions import Edition, editions_of
from etlapp.loads.requests.pointers.routes import Route

IS_WHOLE_REBUILD = Q(is_rebuild=True, selection={})
IS_INIT = Q(mode="delta", pointer_before__isnull=True, is_without_data=False, is_rebuild=False)
_HAS_WRITTEN = Q(written__gt=0) | Q(filtered__gt=0) | Q(is_rebuild=True)
_READS_ALL = Q(mode__in=("full", "snapshot"))
_NONE = Q(pk__in=[])


@dataclass(frozen=True)
class _Runs:
    """The green requests of one plan. Each number is that of the last of its kind, or 0."""

    plan: int
    rebuild: int
    # These two have rejected nothing. The old row of a rejected record stays.
    init: int
    snapshot: int
    read_all: int


@dataclass(frozen=True)
class Batch:
    """Requests that ran one edition."""

    edition: Edition
    last: int
    # A person has set one green, or it is of a release that held fewer requests.
    has_unchecked: bool


class Standing:
    def __init__(self, route: Route, active: Edition, answers: Answers) -> None:
        self._route, self._active, self._answers = route, active, answers
        self._source, self._target = active.flow.ends_of(active.load)
        self.green = route.requests().filter(state__in=Light.GREEN.states).order_by()
        kinds = {
            "rebuild": IS_WHOLE_REBUILD,
            "init": IS_INIT & Q(rejected=0),
            "snapshot": Q(mode="snapshot", rejected=0),
            "read_all": _READS_ALL | IS_INIT,
        }
        lasts = self.green.values_list("plan").annotate(
            **{name: Max("pk", filter=kind, default=0) for name, kind in kinds.items()}
        )
        self._runs = [_Runs(*each) for each in lasts]
        self.editions = editions_of([each.plan for each in self._runs], active)

    @property
    def has_other_editions(self) -> bool:
        return any(edition is not self._active for edition in self.editions.values())

    @cached_property
    def unreplaced(self) -> QuerySet[LoadRequest]:
        """With those that wrote nothing, and those whose keys have all been overwritten."""
        plans = defaultdict(list)
        replaced_up_to = {edition: self._replaced_up_to(edition) for edition in set(self.editions.values())}
        for runs in self._runs:
            plans[replaced_up_to[self.editions[runs.plan]]].append(runs.plan)
        is_later = Q(_NONE, *(Q(plan__in=own, pk__gte=last) for last, own in plans.items()), _connector=Q.OR)
        stands = is_later & ~self._is_recomputed() & ~self._is_in_replaced_file()
        return self.green.filter(stands | Q(pk__in=self._uncovered_by_undo()))

    @property
    def likely(self) -> QuerySet[LoadRequest]:
        """All that may stand, as far as that can be told without reading data."""
        return self.unreplaced.filter(_HAS_WRITTEN)

    @cached_property
    def certain(self) -> QuerySet[LoadRequest]:
        """It may read their records, and the keys that they wrote."""
        leaving = [plan for plan, edition in self.editions.items() if self._leaves_fields(edition)]
        likely = self.likely.exclude(Q(pk__in=self._covered_in_parts()) & ~Q(plan__in=leaving))
        last = max((runs.read_all for runs in self._runs), default=0)
        if not self._active.only_overwrites or not likely.filter(pk__lt=last).exists():
            return likely
        from etlapp.loads.outdated.overwritten import last_writers  # It imports DuckDB.

        writers = last_writers(self.green, self.likely, last, self._answers)
        if writers is None:
            return likely
        stands = Q(pk__gte=last) | Q(pk__in=writers) | Q(plan__in=leaving)
        return likely.filter(stands | self._only_dropped_and_not_read_again())

    def batches(self, requests: QuerySet[LoadRequest]) -> list[Batch]:
        """The latest first."""
        is_unchecked = Q(is_approved=True) | Q(merged__isnull=True)
        found: dict[Edition, Batch] = {}
        by_plan = requests.values_list("plan").annotate(
            last=Max("pk"), waved=Count("pk", filter=is_unchecked)
        )
        for plan, last, unchecked in by_plan.order_by("-last"):
            if edition := self.editions.get(plan):  # Else it has turned green just now.
                later = found.get(edition, Batch(edition, last, False))
                found[edition] = Batch(edition, later.last, later.has_unchecked or unchecked > 0)
        return list(found.values())

    def _replaced_up_to(self, edition: Edition) -> int:
        """The requests of this edition before that number have been replaced."""
        last, has_init = 0, not self._active.flow.reads_files(self._source)
        for runs in self._runs:
            later = self.editions[runs.plan]
            if later.covers(edition) or later.settings.mode == "delta":
                last = max(last, runs.rebuild)
            if self._leaves_fields(edition):
                continue
            if later.covers(edition):
                last = max(last, runs.snapshot)
            if has_init and (later.covers(edition) or edition.settings.mode == "delta"):
                last = max(last, runs.init)
        return last

    def _covered_in_parts(self) -> list[int]:
        if not any(
            self.editions[runs.plan].filter and (runs.snapshot or runs.rebuild) for runs in self._runs
        ):
            return []
        from etlapp.loads.outdated.covered import covered_requests  # It imports the engine.

        # The old row of a rejected record may stay.
        return [] if self.likely.filter(rejected__gt=0) else covered_requests(self.green, self._answers)

    def _leaves_fields(self, edition: Edition) -> bool:
        """A field without a rule keeps its stored value, however often its row is loaded."""
        left = edition.written_fields - self._active.written_fields
        flow = self._active.flow
        return flow.target(self._target).is_keyed and any(map(flow.structure(self._target).find, left))

    def _is_recomputed(self) -> Q:
        """A rebuild from its requests' own records covers them under any filter."""
        if not any(runs.rebuild for runs in self._runs):
            return _NONE
        rebuilds = self.green.filter(IS_WHOLE_REBUILD, bounds__rebuilt__reads_source=False)
        return Q(pk__in=Rewrite.objects.filter(made_by__in=rebuilds).values("request"))

    def _uncovered_by_undo(self) -> list[int]:
        """The last rebuild has left them as they were read, trusting that later requests overwrite them."""
        last = max((runs.rebuild for runs in self._runs), default=0)
        noted = (
            self.green.filter(has_note(lambda notes: notes.overwritten), pk=last).first() if last else None
        )
        if noted is None:
            return []
        undone = self._route.requests().filter(state=State.UNDONE, undone_by__gt=last, pk__lt=last)
        latest = undone.aggregate(last=Max("pk", default=0))["last"]
        return [number for number in noted.notes.overwritten if number < latest]

    def _is_in_replaced_file(self) -> Q:
        destination = self._active.flow.destinations.get(self._target)
        if not (destination and destination.kind.writes_files and any(runs.read_all for runs in self._runs)):
            return _NONE
        by_place = self.green.values_list("receipt__place").annotate(
            count=Count("pk"), last=Max("pk", filter=_READS_ALL, default=0)
        )
        lasts = {place: last for place, count, last in by_place.filter(count__gt=1) if place and last}
        places = self.green.values_list("pk", "receipt__place") if lasts else ()
        if len(lasts) == 1 and len(by_place) == 1:  # As every night, so spare the list of numbers.
            return Q(pk__lt=max(lasts.values()))
        return Q(pk__in=[number for number, place in places if number < lasts.get(place, 0)])

    def _only_dropped_and_not_read_again(self) -> Q:
        """Such a request has no keys that could be overwritten, but other rules might keep its records."""
        if self._active.flow.reads_files(self._source):
            return Q(written=0)
        found = _NONE
        for edition in set(self.editions.values()):
            last = max(
                (runs.read_all for runs in self._runs if self.editions[runs.plan].covers(edition)), default=0
            )
            plans = [plan for plan, each in self.editions.items() if each is edition]
            found |= Q(written=0, plan__in=plans, pk__gte=last)
        return found
