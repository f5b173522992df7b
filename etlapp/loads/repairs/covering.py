"""Which requests of a load a later snapshot, or a rebuild from the source, has replaced."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from django.db.models import Q, QuerySet

from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.models import Light, LoadRequest, Plan
from etlapp.loads.models.notes import Notes
from etlapp.loads.models.requests import REBUILD, REPOST
from etlapp.loads.repairs.history import has_own_rows
from etlapp.loads.steps.context import Run, RunContext
from etlcore.definitions.flow import Flow
from etlcore.definitions.identity import earlier_names
from etlcore.errors import LoadlightError
from etlcore.fields import POSITION, Structure
from etlcore.publishing.repairs.overlaps import overlap, passes
from etlcore.publishing.repairs.removals import Selections, parse_selections


@dataclass(frozen=True)
class Share:
    """An earlier request, with the selections of the later ones that have replaced some of its records."""

    request: LoadRequest
    own: Sequence[Selections]
    covers: Sequence[Sequence[Selections]]
    is_covered: bool

    def require_fields(self, source: Structure, with_own: bool = True) -> None:
        lists = (*self.covers, *([self.own] if with_own else []))
        if lost := sorted(
            {name for both in lists for each in both for name in each if not source.find(name)}
        ):
            raise LoadlightError(
                f"Which records of request {self.request.pk} count depends on a filter by {', '.join(lost)}, "
                f"which {source.name} no longer has. Add that field again, or run a snapshot without a "
                "filter."
            )

    @property
    def selections(self) -> list[Selections]:
        """All that its records may be tested against."""
        return [each for both in (self.own, *self.covers) for each in both]


def selections_of(run: Run, source: Structure, flow: Flow | None = None) -> list[Selections]:
    """What its records have passed. Those of a repost have met the filters of the requests that read them."""
    if isinstance(run, LoadRequest) and run.mode == REPOST:
        origins = LoadRequest.objects.filter(pk__in=run.taken_entries.values("request"))
        own = [
            _stated_selections(run if each.settings.mode == "delta" else each, source)
            for each in origins.select_related("plan")
        ]
        return own[0] if own and own.count(own[0]) == len(own) else [{}, {}]
    return _stated_selections(run, source, flow)


def _stated_selections(run: Run, source: Structure, flow: Flow | None = None) -> list[Selections]:
    """Its filter and its selection, under the present names of the source's fields."""
    flow = flow or run.flow
    names = {
        old.casefold(): new for new, old in earlier_names(flow.structure(run.source_name), source).items()
    }
    both = flow.loads[run.load_name].filter, parse_selections(run.selection)
    return [
        {names.get(name.casefold(), name): lines for name, lines in each.items() if lines} for each in both
    ]


def under_own_filter(context: RunContext, request: LoadRequest) -> Flow:
    """The present definitions for an earlier request. Only a delta follows a change of the filter."""
    if request.settings.mode == "delta":
        return context.flow
    own = _stated_selections(request, context.flow.structure(context.source_name))[0]
    if own == {name: lines for name, lines in context.settings.filter.items() if lines}:
        return context.flow
    settings = context.settings.model_copy(update={"filter": own})
    return context.flow.overlaid(Flow(loads={context.load_name: settings}))


def replaces_earlier(request: LoadRequest) -> bool:
    """Into a keyed target, a snapshot with rejected records has deleted nothing."""
    if request.mode == "snapshot":
        return request.snapshot_deletions is not None
    return request.mode == REBUILD and has_own_rows(request)


def shares(run: Run, with_covered: bool = False, without: int = 0, before: int = 0) -> Iterator[Share]:
    """Its load's green requests into its target, the latest first. `before` replaces its own number."""
    source, flow_of = run.flow.structure(run.source_name), cache(lambda plan: Plan.objects.get(pk=plan).flow)
    green = LoadRequest.objects.filter(load=run.load_id, target=run.target_id, state__in=Light.GREEN.states)
    earlier = green.filter(~Q(pk=without), pk__lt=before or run.number, is_without_data=False).select_related(
        "target"
    )
    covers: list[list[Selections]] = []
    for request in filter(has_own_rows, _latest_first(earlier)):
        own = selections_of(request, source, flow_of(request.plan_id))
        found = [(overlap(source, own, cover), cover) for cover in covers]
        is_covered = any(how == "inside" for how, _ in found)
        if with_covered or not is_covered:
            yield Share(request, own, [cover for how, cover in found if how == "unknown"], is_covered)
        if replaces_earlier(request) and not is_covered:
            # A snapshot of the first release has replaced all its load's rows, whatever its filter.
            covers.append([] if request.mode == "snapshot" and not request.notes.keeps_others else own)
            if not (any(covers[-1]) or with_covered):
                return


def note_others(context: RunContext) -> bool:
    """Whether a snapshot's load may have rows from outside its filter, which it notes for later ones."""
    source, own = context.flow.structure(context.source_name), own_selections(context)
    if has_others := any(own) and any(overlap(source, each.own, own) != "inside" for each in shares(context)):
        context.progress.add_notes(Notes(keeps_others=True))
    return has_others


def entries_inside(run: Run, stack: Stack) -> Iterator[int]:
    """The sequences of the waiting entries whose records a snapshot has read again, or would have."""
    source, waiting = stack.source, stack.waiting
    selections = selections_of(run, source)
    for request in LoadRequest.objects.filter(pk__in=waiting.values("request")).select_related("plan"):
        how = overlap(source, selections_of(request, source), selections)
        own = waiting.filter(request=request)
        if how == "inside":
            yield from own.values_list("sequence", flat=True)
        for rows in stack.as_staged(own) if how == "unknown" else ():
            yield from rows[POSITION].filter(passes(rows, source, *selections)).to_pylist()


def own_selections(context: RunContext) -> list[Selections]:
    return selections_of(context, context.flow.structure(context.source_name))


def _latest_first(requests: QuerySet[LoadRequest]) -> Iterator[LoadRequest]:
    """A few at a time, as the last snapshot usually covers all others."""
    rest = requests.order_by("-pk")
    while some := list(rest[:20]):
        yield from some
        rest = requests.filter(pk__lt=some[-1].pk).order_by("-pk")
