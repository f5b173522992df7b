"""Contributions and rewrites that can no longer count.

A request whose deletion would bring them back into force finds them gone. Its load then recomputes its
contributions, and a repair that needs a rewrite's rows is refused.
"""

from collections.abc import Iterator
from datetime import datetime

from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from etlapp.admin.housekeeping.key_files import at_rest
from etlapp.loads.error_stack.entries import in_pieces
from etlapp.loads.locking import needs_exclusive
from etlapp.loads.models import Contributions, Light, LoadRequest, PointerMove, Rewrite, State
from etlapp.loads.models.requests import HAS_ARRIVED, OPEN_STATES
from etlapp.loads.outdated.active import Active
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.routes import Route
from etlapp.modeling.models import Definition
from etlcore.publishing.contributions.shapes import keeps_contributions


@needs_exclusive
def expire_contributions(cutoff: datetime) -> None:
    Contributions.objects.filter(request__in=_spent()).delete()
    routes = Contributions.objects.values_list("request__load", "request__source", "request__target")
    active = Active()
    for route in [Route(*ids) for ids in routes.order_by().distinct()]:
        if route.requests().filter(state__in=OPEN_STATES).exists():
            continue
        own = Contributions.objects.filter(request__in=at_rest(route.requests()))
        if _is_given_up(route, active, cutoff):
            own.delete()
            continue
        for numbers in in_pieces(_covered(own, cutoff)):
            own.filter(request__in=numbers).delete()


@needs_exclusive
def expire_rewrites(cutoff: datetime) -> None:
    rewrites = Rewrite.objects.filter(made_by__in=at_rest(LoadRequest.objects.all()))
    rewrites.filter(made_by__in=_spent().exclude(state=State.UNDONE)).delete()
    newer = Rewrite.objects.filter(
        request=OuterRef("request"),
        made_by__gt=OuterRef("made_by"),
        made_by__state__in=Light.GREEN.states,
        made_by__ended_at__lt=cutoff,
    )
    # The row stays, or its request would seem to stand for its own results again.
    with_rows = rewrites.filter(outputs__0__isnull=False)
    with_rows.filter(Exists(newer) | Q(made_by__in=_spent())).update(outputs=None)


def _spent() -> QuerySet[LoadRequest]:
    """Red ones whose packages have gone, so that a restart would begin anew."""
    return LoadRequest.objects.filter(has_files=False, state__in=Light.RED.states).exclude(HAS_ARRIVED)


def _covered(own: QuerySet[Contributions], cutoff: datetime) -> Iterator[int]:
    """By a merge or an init that is older than the cutoff. What a verification has found stays."""
    columns = ("request", "since", "request__state", "request__ended_at", "is_recomputed", "differing_keys")
    covered_from, is_mended = None, False
    for number, since, state, ended_at, is_recomputed, differing in own.order_by("-request").values_list(
        *columns
    ):
        is_green = state in Light.GREEN.states
        if covered_from is not None and number >= covered_from:
            if is_mended or not (is_recomputed and differing and is_green):
                yield number
        elif is_green and ended_at and ended_at < cutoff:
            covered_from, is_mended = since, is_mended or not differing


def _is_given_up(route: Route, active: Active, cutoff: datetime) -> bool:
    """Whether no delta has been able to build on them since before the cutoff."""
    load = Definition.objects.get(pk=route.load_id or 0)
    if load.active_id is None:
        return load.edited_at < cutoff
    now = active.load(load.name)
    if now.route == route and keeps_contributions(active.flow, load.name):
        moves = PointerMove.objects.filter(**route.filter())
        return not positions.reached(route) and not moves.filter(moved_at__gte=cutoff).exists()
    last = Contributions.objects.filter(request__in=route.requests()).aggregate(last=Max("request"))["last"]
    has_moved_on = load.requests.filter(pk__gt=last, state__in=Light.GREEN.states, ended_at__lt=cutoff)
    return has_moved_on.exists() or all(version.activated_at < cutoff for version in now.versions)
