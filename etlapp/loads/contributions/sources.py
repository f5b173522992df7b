"""A load's source store as it was at the load's pointer."""

from dataclasses import replace

from etlapp.loads.models import LoadRequest, State
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.earlier_stores import EarlierStores
from etlapp.loads.steps.readers import activations_after
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import without_request


def source_at(context: RunContext, version: int) -> StoreReader:
    name = context.source_name
    if not activations_after(context.source_id, version).filter(pk__lte=context.stores_as_of).exists():
        return context.stores[name]
    store = EarlierStores(context, version)[name]
    # A request may have left an append store or a cube before it was fetched.
    deleted = LoadRequest.objects.filter(target=context.source_id, state=State.DELETED)
    return replace(store, state=without_request(store.state, *deleted.values_list("pk", flat=True)))
