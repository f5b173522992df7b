"""The stores whose changes a load never follows, as they come from the load itself."""

from etlcore.checks.reading import fed_stores, stores_read
from etlcore.definitions.flow import Flow


def unfollowed_stores(flow: Flow, load: str) -> set[str]:
    """Its target, and the stores that are fed from it. `flow` holds all active objects."""
    return fed_stores(flow, load)


def reads_unfollowed(flow: Flow, load: str) -> set[str]:
    """Those of them that its rules or its code read."""
    return fed_stores(flow, load) & stores_read(flow, load)
