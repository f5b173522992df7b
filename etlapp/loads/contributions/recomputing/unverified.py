"""The deltas from stores that an earlier release has run. Importing this is quick."""

from collections.abc import Iterable

from django.db.models import OuterRef, Subquery

from etlapp.loads.jobs import background
from etlapp.loads.locking import exclusive
from etlapp.loads.models import BackgroundTask, Light, LoadRequest
from etlapp.loads.models.requests import REPOST
from etlapp.loads.outdated.active import Active
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.routes import Route
from etlapp.modeling.models import Definition
from etlcore.definitions.flow import Flow


class VerifyEarlierLoads(background.Arguments):
    kind = "verify_earlier_loads"

    def draft_code(self, subject: str) -> Iterable[Flow]:
        return ()


def unverified_loads() -> list[str]:
    """Those whose last request has kept no contributions. A file or a table without a key cannot tell."""
    green = LoadRequest.objects.filter(load=OuterRef("pk"), state__in=Light.GREEN.states).order_by("-pk")
    loads = Definition.objects.filter(kind="loads", active__isnull=False)
    lasts = LoadRequest.objects.filter(
        pk__in=loads.annotate(last=Subquery(green.values("pk")[:1])).values("last"),
        mode__in=("delta", REPOST),
        source__kind="stores",
        is_without_data=False,
        contributions__isnull=True,
    )
    if not (found := list(lasts.select_related("load").order_by("pk"))):
        return []
    active = Active()
    loaded = [(active.load(last.load.name), Route.of(last)) for last in found if last.load]
    return [
        load.name
        for load, route in loaded
        if load.route == route
        and active.flow.loads[load.name].mode == "delta"
        and positions.reached(route)
        and (load.target in active.flow.stores or active.flow.target(load.target).is_keyed)
    ]


def start_verifying(user: str) -> BackgroundTask | None:
    """Gives the task that does it, which may be under way already. None if no load needs it."""
    if not unverified_loads():
        return None
    with exclusive():
        running = VerifyEarlierLoads.tasks().filter(ended_at=None).first()
        return running or background.start(VerifyEarlierLoads(), user)
