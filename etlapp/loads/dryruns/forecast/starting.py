"""Asking a worker what publishing a held request would do."""

import hashlib
from collections.abc import Iterable

from django.db.models import Max, QuerySet

from etlapp.loads.jobs import background
from etlapp.loads.locking import exclusive
from etlapp.loads.models import BackgroundTask, Light, LoadRequest, StackChange, State
from etlapp.loads.models.requests import OPEN_STATES
from etlcore.definitions.flow import Flow


class MakeForecast(background.Arguments):
    kind = "forecast"

    request: int

    def draft_code(self, subject: str) -> Iterable[Flow]:
        return ()


def ahead_of(request: LoadRequest) -> QuerySet[LoadRequest]:
    """Those that would reach its target before it, in order."""
    line = LoadRequest.objects.filter(target=request.target_id, state__in=[*OPEN_STATES, State.LOADED])
    return line.filter(pk__lt=request.pk).order_by("pk")


def basis_of(request: LoadRequest) -> str:
    """Changes whenever a forecast for the request may."""
    facts = [
        request.marker,
        request.publication_started_at,
        request.ended_at,
        request.target.active_id,
        request.target.store_versions.aggregate(last=Max("pk")),
        request.target.received_requests.filter(state__in=Light.GREEN.states).aggregate(last=Max("pk")),
        StackChange.objects.aggregate(last=Max("pk")),
        list(ahead_of(request).values_list("pk", "technical_light", "ended_at")),
    ]
    return f"{request.pk}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}"


def forecast_for(request: LoadRequest, user: str) -> BackgroundTask:
    """Everyone who looks shares one background task, for as long as its basis holds and it has not failed."""
    with exclusive():
        basis = basis_of(request)
        task = MakeForecast.latest(basis)
        if task is None or task.error:
            task = background.start(MakeForecast(request=request.pk), user, basis)
    return task
