"""What a request inherits from those that a remedy has deleted to make way for it."""

from django.db.models import Max, QuerySet

from etlapp.loads.models import Light, LoadRequest, StackEntry
from etlapp.loads.models.requests import REPOST
from etlapp.loads.routes import Route
from etlapp.loads.stack_entries import Stack


def replaced_paths(request: LoadRequest) -> set[str]:
    bounds = request.replaced.values_list("bounds", flat=True)
    return {file["path"] for each in bounds for file in (each or {}).get("files", ())}


def inherited_entries(request: LoadRequest) -> QuerySet[StackEntry]:
    """They keep their corrections if it rejects their records again."""
    return StackEntry.objects.filter(request__in=_replaced(request))


def owes_repost(request: LoadRequest) -> bool:
    """Whether reposted records have gone back to the stack for it. Ask just before it turns green."""
    return _replaced(request).filter(mode=REPOST).exists() and Stack.of(request).waiting.exists()


def _replaced(request: LoadRequest) -> QuerySet[LoadRequest]:
    """If the remedied request ends red, the load's next one inherits in its place."""
    own = Route.of(request).requests()
    if request.mode == REPOST:
        return own.none()
    green = own.filter(state__in=Light.GREEN.states).exclude(mode=REPOST)
    return own.filter(replaced_by__gt=green.aggregate(last=Max("pk", default=0))["last"])
