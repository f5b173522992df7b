"""The stores at an earlier moment, even once housekeeping has removed those versions."""

from uuid import uuid4

from etlapp.loads.models import StoreVersion
from etlapp.loads.steps.context import RunContext
from etlapp.loads.warehouse import StoreReaders, state_of
from etlcore.definitions.flow import Flow
from etlcore.stores.replaying import replayed
from etlcore.stores.state import StoreState, without_request


class EarlierStores(StoreReaders):
    """A version that is made again lies among the run's files, and lacks the requests deleted since."""

    def __init__(self, context: RunContext, as_of: int, flow: Flow | None = None) -> None:
        super().__init__(flow or context.flow, as_of)
        self._context = context

    def state(self, name: str, version: StoreVersion | None) -> StoreState:
        if version is None or version.state is not None:
            return state_of(version)
        empty = self.reader(name, StoreState())
        edits = version.store.store_versions.filter(is_edit=True, is_undone=False)
        if empty.store.type != "append" or not edits.filter(pk__lte=version.pk).exists():
            return replayed(empty, self._context.path(f"earlier-{uuid4().hex[:8]}"))
        # Its change log has reversals where rows have left. Without a later edit, it has only grown.
        if edits.filter(pk__gt=version.pk).exists():
            return state_of(version)
        later = version.store.received_requests.filter(activation__gt=version.pk)
        present = state_of(version.store.store_versions.latest("pk"))
        return without_request(present, *later.values_list("pk", flat=True))
