"""What has changed in looked-up stores."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from etlapp.loads.models import StoreVersion
from etlcore.definitions.flow import Flow
from etlcore.following.listing import StoreChanges
from etlcore.stores.state import ChangeLog, StoreState


def store_changes(flow: Flow, stores: Iterable[str], after: int, up_to: int) -> dict[str, StoreChanges]:
    """Of those that have changed between these StoreVersion ids. An undone activation counts as well."""
    names = [name for name in stores if name in flow.stores]
    versions = StoreVersion.objects.filter(store__name__in=names, pk__gt=after, pk__lte=up_to)
    logs = defaultdict[str, dict[int, Any]](dict)
    for version, name, log in versions.order_by("pk").values_list("pk", "store__name", "changes"):
        if log != {}:
            logs[name][version] = log
    return {name: _changes(flow, name, own) for name, own in logs.items()}


def _changes(flow: Flow, name: str, logs: dict[int, Any]) -> StoreChanges:
    """A version without a log has taken requests out. What it changed shows in the states around it."""
    swaps, unknown_at = {}, 0
    for version in (version for version, log in logs.items() if log is None):
        up_to_it = StoreVersion.objects.filter(store__name=name, pk__lte=version).order_by("-pk")
        after, before, *_ = [*up_to_it.values_list("state", flat=True)[:2], {}]
        if before is None or after is None:
            unknown_at = version
        else:
            swaps[version] = StoreState.model_validate(before), StoreState.model_validate(after)
    logged = {version: ChangeLog.model_validate(log) for version, log in logs.items() if log}
    return StoreChanges(flow.stores[name], flow.structure(name), logged, swaps, unknown_at)
