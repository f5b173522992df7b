"""An append store does not say which numbers its reversals negate. The loads that filled it do."""

from collections.abc import Iterator
from dataclasses import replace

from etlapp.loads.models import Light, LoadRequest, Plan
from etlcore.definitions.flow import Flow
from etlcore.definitions.identity import earlier_names
from etlcore.fields import Structure
from etlcore.transform.compiled import compile_load
from etlcore.transform.reversals import brings_reversals, turn_of


def negated_in(store: Structure, as_of: int, behind: tuple[str, ...] = ()) -> frozenset[str] | None:
    """None where some came from outside or through code, or where its loads disagree."""
    negated, kept = set[str](), set[str]()
    for flow, load, source in reversing_loads(store.name, as_of):
        chain = compile_load(flow, load)
        own = chain[0].source
        kind = getattr(flow.stores.get(own.name), "type", "")
        before = None
        if kind == "append" and source not in (*behind, store.name):
            before = negated_in(replace(own, name=source), as_of, (*behind, store.name))
        if (kind != "standard" and before is None) or not (results := turn_of(flow, chain, before).results):
            return None
        written = {rule.target.name for rule in chain[-1]}
        for name, then in earlier_names(chain[-1].target, store).items():
            if then in written:
                (negated if then in results else kept).add(name)
    return frozenset(negated) if negated and negated.isdisjoint(kept) else None


def reversing_loads(store: str, as_of: int, after: int = 0) -> Iterator[tuple[Flow, str, str]]:
    """The plan, the load and the source's present name of the requests that may have brought reversals."""
    green = LoadRequest.objects.filter(target__name=store, state__in=Light.GREEN.states, written__gt=0)
    green = green.filter(activation__gt=after, activation__lte=as_of, load__isnull=False).order_by()
    for plan, load, source, mode in green.values_list("plan", "load_name", "source__name", "mode").distinct():
        flow = Plan.objects.get(pk=plan).flow
        name = flow.ends_of(load)[0]
        reads_active_table = getattr(flow.stores.get(name), "type", "") == "standard" and mode == "full"
        if brings_reversals(flow, name) and not reads_active_table:
            yield flow, load, source
