"""What the loads into and out of an append store need to know of each other."""

from collections.abc import Iterator

from django.db.models import QuerySet

from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.steps.context import Run, version_before
from etlapp.modeling import catalog
from etlcore.definitions.flow import Flow
from etlcore.publishing.drift.watch import fixed_by_filter
from etlcore.transform.compiled import compile_load
from etlcore.transform.effect import effect_of
from etlcore.transform.keys import fields_behind, key_source_fields
from etlcore.transform.writes import written_fields


def is_append_store(flow: Flow, name: str) -> bool:
    return getattr(flow.stores.get(name), "type", "") == "append"


def requests_read(run: Run) -> QuerySet[LoadRequest]:
    """Those of its source store."""
    green = LoadRequest.objects.filter(target=run.source_store_id, state__in=Light.GREEN.states)
    after = version_before(run)
    last = run.source_version if after else run.stores_as_of
    return green.filter(activation__gt=after, activation__lte=last).order_by("pk")


def as_read_onward(run: Run) -> Flow | None:
    """Its plan, as if the append store that it fills were the target that another load overwrites from it."""
    flow, name = run.flow, run.target_name
    if not is_append_store(flow, name):
        return None
    for key in sorted(_overwritten_keys(catalog.active_flow(), name), key=len):
        if set(key) <= set(flow.structure(name).names):
            store = flow.stores[name].model_copy(update={"type": "standard", "key": key})
            if is_row_for_row(keyed := flow.overlaid(Flow(stores={name: store})), run.load_name):
                return keyed
    return None


def onward_flow(run: Run) -> Flow:
    """Its plan as read onward, or else as it is."""
    return as_read_onward(run) or run.flow


def is_row_for_row(flow: Flow, load: str) -> bool:
    """Under a shorter key than the source's, a row may come from another record than the one at hand."""
    source = flow.structure(flow.ends_of(load)[0])
    return set(source.key) <= {*key_source_fields(flow, load), *fixed_by_filter(flow, load, source)}


def overwriting_fields(flow: Flow, load: str) -> list[str]:
    """The source's fields that decide what the load overwrites a row with."""
    chain, writes = compile_load(flow, load), written_fields(flow, load)
    source, names = chain[0].source, {n for each in writes for n, how in each.items() if how == "overwrite"}
    behind = fields_behind(chain, names)
    read = behind.names | {source[name].name for name in flow.loads[load].filter}
    return [name for name in source.names if name in read or not behind.is_complete]


def _overwritten_keys(active: Flow, store: str, *passed: str) -> Iterator[tuple[str, ...]]:
    """The store's fields behind the key of each such target, also through further append stores."""
    for load in (load for load in active.loads if active.ends_of(load)[0] == store):
        effect, target = effect_of(active, load), active.ends_of(load)[1]
        if effect.overwrites and effect.behind_key and not effect.accumulates:
            yield tuple(field.name for field in effect.behind_key)
        elif is_append_store(active, target) and target not in (store, *passed):
            for key in _overwritten_keys(active, target, store, *passed):
                if names := fields_behind(compile_load(active, load), key).names:
                    yield tuple(name for name in active.structure(store).names if name in names)
