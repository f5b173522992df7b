"""Where each delta load has got to."""

import json
from typing import Any

from django.db.models import QuerySet

from etlapp.loads.models import LoadRequest, PointerMove, State
from etlapp.modeling.models import Definition
from etlcore.definitions.flow import Flow


def route_of(flow: Flow, load: str) -> str:
    return json.dumps(flow.ends_of(load))


def moves_in_force(load: Definition | None, route: str) -> QuerySet[PointerMove]:
    """The moves since the last reset, without those of deleted requests."""
    moves = PointerMove.objects.filter(load=load, route=route).exclude(request__state=State.DELETED)
    last_reset = moves.filter(value__isnull=True).last()
    return moves.filter(pk__gt=last_reset.pk) if last_reset else moves


def history(request: LoadRequest) -> list[dict[str, Any]]:
    return [value for value in _moves(request).values_list("value", flat=True) if value]


def current(request: LoadRequest) -> dict[str, Any] | None:
    return _moves(request).values_list("value", flat=True).last()


def reached(request: LoadRequest) -> dict[str, Any] | None:
    """The load's pointer, even for a repeat, which starts before it."""
    moves = moves_in_force(request.load, route_of(request.plan.flow, request.load_name))
    return moves.values_list("value", flat=True).last()


def move(request: LoadRequest) -> None:
    """Call it in the transaction that turns the request green."""
    if request.load and request.pointer_after:
        route = route_of(request.plan.flow, request.load_name)
        moved = {"request": request, "value": request.pointer_after, "user": request.started_by}
        PointerMove.objects.create(load=request.load, route=route, **moved)


def _moves(request: LoadRequest) -> QuerySet[PointerMove]:
    """Those on which the request builds."""
    moves = moves_in_force(request.load, route_of(request.plan.flow, request.load_name))
    return moves.filter(request__lt=request.repeats_id) if request.repeats_id else moves
