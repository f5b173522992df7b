"""The lists of looked-up keys that requests keep: how long they stay, and under which store's name."""

from django.db.models import Q

from etlapp.loads.locking import needs_exclusive
from etlapp.loads.models import Contributions, DataPackage, Light, LoadRequest
from etlapp.modeling.catalog import active_flow
from etlcore.definitions.flow import Flow


@needs_exclusive
def expire_lookups() -> None:
    """They go with their packages' data, unless they tell whether a load is out of date."""
    flow = active_flow()
    compared = [name for name in flow.loads if _is_compared(flow, name)]
    stay = Q(load__name__in=compared, state__in=Light.GREEN.states)
    expired = LoadRequest.objects.filter(has_files=False).exclude(stay)
    DataPackage.objects.filter(request__in=expired, lookups__isnull=False).update(lookups=None)


@needs_exclusive
def rename_store(old: str, new: str) -> None:
    for holders in (DataPackage.objects, Contributions.objects):
        for pk, files in list(holders.filter(lookups__0__isnull=False).values_list("pk", "lookups")):
            renamed = [file | {"store": new} if file["store"] == old else file for file in files or ()]
            if renamed != files:
                holders.filter(pk=pk).update(lookups=renamed)


def _is_compared(flow: Flow, load: str) -> bool:
    settings, (source, target) = flow.loads[load], flow.ends_of(load)
    cannot_be_reworked = target in flow.destinations and not flow.destinations[target].is_keyed
    is_store_delta = source in flow.stores and settings.mode == "delta"
    # Any other delta from a store lists its lookups with its contributions, and they go with those.
    return cannot_be_reworked if is_store_delta else settings.lookups == "follow"
