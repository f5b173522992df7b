"""What a request inherits from those that were deleted to make way for it."""

from django.db.models import Max, QuerySet

from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.models import Decision, Light, LoadRequest, StackEntry
from etlapp.loads.models.requests import REPOST
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.context import Run
from etlcore.sources.files.scope import files_in


def replaced_paths(run: Run) -> set[str]:
    bounds = LoadRequest.objects.filter(replaced_by=run.number).values_list("bounds", flat=True)
    return {file.path for each in bounds for file in files_in(each)}


def inherited_entries(request: LoadRequest) -> QuerySet[StackEntry]:
    """They keep their corrections if it rejects their records again."""
    return StackEntry.objects.filter(request__in=_replaced(request))


def corrected_entries_of_deleted(request: LoadRequest) -> QuerySet[StackEntry]:
    """Of the load's requests that were deleted since it last read its source."""
    if request.mode == REPOST or request.source_store_id:
        return StackEntry.objects.none()
    own = Route.of(request).requests().exclude(mode=REPOST)
    deletions = Decision.objects.filter(request__in=own, action=Decision.Action.DELETE)
    if last := own.filter(state__in=Light.GREEN.states).aggregate(last=Max("ended_at"))["last"]:
        deletions = deletions.filter(made_at__gt=last)
    entries = StackEntry.objects.filter(request__in=deletions.values("request"), is_discarded=False)
    return entries.exclude(original="")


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
