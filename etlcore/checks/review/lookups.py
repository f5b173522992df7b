"""The reads of stores that a delta from a store cannot follow by key, or does not follow at all."""

from collections.abc import Iterator

from etlcore.checks.reading import fed_stores, reads_of
from etlcore.definitions.flow import Flow
from etlcore.errors import Problem

_OF_ITS_OWN = (
    "This reads {stores}, which the load fills itself or through later loads. Changes there are never "
    "followed, and the load cannot be rebuilt."
)
_NOT_BY_KEY = (
    "This reads {stores} without a key, so any change there makes the next delta rework all records. "
    "Use LOOKUP, ctx.lookup, or ctx.read with matching=."
)


def lookup_warnings(flow: Flow, load: str) -> Iterator[Problem]:
    source, target = flow.ends_of(load)
    if source not in flow.stores:
        return
    can_rework = target in flow.stores or flow.destinations[target].is_keyed
    reworks, fed = can_rework and flow.loads[load].lookups != "as_loaded", fed_stores(flow, load)
    for read in reads_of(flow, load):
        coarse = read.stores - fed if reworks and not read.is_by_key else set()
        for text, stores in ((_OF_ITS_OWN, read.stores & fed), (_NOT_BY_KEY, coarse)):
            if stores:
                named = ", ".join(f'"{name}"' for name in sorted(stores))
                yield Problem(read.path, text.format(stores=named), read.line, is_warning=True)
