"""Whether values that requests have looked up, or missed, are still what they were."""

from collections.abc import Iterable, Iterator

from etlapp.loads.following.changes import store_changes
from etlapp.loads.following.unfollowed import unfollowed_stores
from etlapp.loads.models import DataPackage, LoadRequest, StoreVersion
from etlapp.loads.warehouse import storage
from etlcore.checks.reading import stores_read
from etlcore.definitions.flow import Flow
from etlcore.following.affected import select_affected
from etlcore.following.listing import LookupFile
from etlcore.storage.duckdb_connection import connect

_REQUESTS_AT_ONCE = 500


def changed_lookups(requests: Iterable[LoadRequest], flow: Flow) -> list[str]:
    """The stores in which one has changed since its request saw them. `flow` holds all active objects."""
    by_number = {request.pk: request for request in requests}
    seen = {number: request.stores_as_of for number, request in by_number.items()}
    files, unlisted = list[LookupFile](), set[int]()
    for number, contents in _lookups_of(list(by_number)):
        if contents is None:
            unlisted.add(number)
        files += map(LookupFile.model_validate, contents or ())
    loads = {request.load_name for request in by_number.values()} & flow.loads.keys()
    unfollowed = {name for load in loads for name in unfollowed_stores(flow, load)}
    changed = _changed_since_plans([by_number[number] for number in unlisted]) - unfollowed
    if stores := {file.store for file in files} - unfollowed - changed:
        changes = store_changes(flow, stores, min(seen.values()), StoreVersion.present_id())
        for name, own in changes.items():
            earlier = [file for file in files if file.store == name and seen[file.request] < own.last]
            with connect(storage()) as database:
                sql = select_affected(database, storage(), earlier, changes, seen)
                if sql and database.execute(f"{sql} LIMIT 1").fetchall():
                    changed.add(name)
    return sorted(changed)


def _lookups_of(requests: list[int]) -> Iterator[tuple[int, list[object] | None]]:
    for start in range(0, len(requests), _REQUESTS_AT_ONCE):
        packages = DataPackage.objects.filter(request__in=requests[start : start + _REQUESTS_AT_ONCE])
        yield from packages.values_list("request", "lookups")


def _changed_since_plans(requests: list[LoadRequest]) -> set[str]:
    """For requests whose keys are not known."""
    firsts = {each.plan_id: each for each in sorted(requests, key=lambda each: -each.stores_as_of)}
    changed = set[str]()
    for request in firsts.values():
        read = stores_read(request.plan.flow, request.load_name)
        later = StoreVersion.objects.filter(store__name__in=read, pk__gt=request.stores_as_of)
        changed |= {name for name, log in later.values_list("store__name", "changes") if log != {}}
    return changed
