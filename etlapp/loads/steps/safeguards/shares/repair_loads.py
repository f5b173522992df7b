"""Other loads that have read the same source in the same way, such as a repair load.

What they have delivered is only an earlier state of that source, and so no claim against a later one.
"""

from collections.abc import Callable

from django.db.models import Min, Q, QuerySet

from etlapp.loads.models import LoadRequest, StackEntry
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import Run
from etlcore.definitions.flow import Flow
from etlcore.definitions.identity import place_of
from etlcore.definitions.kinds import Place


def repairs_among(
    arrived: QuerySet[LoadRequest], run: Run, flow_of: Callable[[int], Flow], with_uploads: bool
) -> Q:
    """Only those whose records all pass this load's filter, and become the same keys."""
    own = run.settings

    def is_alike(flow: Flow, load: str) -> bool:
        theirs = flow.loads[load]
        is_within = all(theirs.filter.get(field) == lines for field, lines in own.filter.items() if lines)
        return is_within and theirs.transformation == own.transformation

    return of_same_source(arrived, run, flow_of, with_uploads, is_alike)


def full_repairs_among(
    arrived: QuerySet[LoadRequest],
    run: Run,
    flow_of: Callable[[int], Flow],
    with_uploads: bool,
    fits: Callable[[Flow, str], bool],
) -> Q:
    """Full loads with any transformation and filter that `fits`. They may write further keys."""

    def is_alike(flow: Flow, load: str) -> bool:
        return flow.loads[load].mode == "full" and fits(flow, load)

    return of_same_source(arrived, run, flow_of, with_uploads, is_alike)


def of_same_source(
    arrived: QuerySet[LoadRequest],
    run: Run,
    flow_of: Callable[[int], Flow],
    with_uploads: bool,
    is_alike: Callable[[Flow, str], bool],
) -> Q:
    """A load that is given its own files may read other data than the source's. It counts `with_uploads`."""
    found = Q(pk__in=[])
    if run.file and not with_uploads:
        return found
    same_ends = Q(source=run.source_id, target=run.target_id, load__isnull=False)
    others = arrived.filter(same_ends).exclude(load=run.load_id).order_by()
    if not with_uploads:
        others = others.exclude(load__in=others.exclude(file="").values("load"))
    origin = _origin(run.flow, run.load_name)
    for plan, load, name in others.values_list("plan", "load", "load_name").distinct():
        if _origin(flow_of(plan), name) == origin and is_alike(flow_of(plan), name):
            found |= Q(plan=plan, load=load)
    # A repost brings the state that its entries were read in, so a later repair load has the last word.
    if run.mode == REPOST:
        taken = StackEntry.objects.filter(taken_by=run.number)
        found &= Q(pk__lt=taken.aggregate(first=Min("request"))["first"] or 0)
    return found


def _origin(flow: Flow, load: str) -> tuple[Place, str]:
    """A source may have been pointed at an archive for that run."""
    source = flow.ends_of(load)[0]
    return place_of(flow, source), flow.sources[source].path if source in flow.sources else ""
