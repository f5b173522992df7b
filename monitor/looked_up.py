"""The stores that each load reads beside its source. Telling takes a compilation, so the answers are kept."""

from datetime import datetime

from etlapp.loads.outdated.active import Active
from etlcore.checks.reading import stores_read

_known: dict[tuple[tuple[int, datetime], ...], set[str]] = {}


def looked_up_stores(active: Active) -> dict[str, set[str]]:
    """By load."""
    # With the times, as ids come round again after a restored backup.
    keys = {
        name: tuple(sorted((each.pk, each.activated_at) for each in active.load(name).versions))
        for name in active.load_names
    }
    earlier = _known.copy()
    present = {
        key: earlier[key] if key in earlier else stores_read(active.flow, name) for name, key in keys.items()
    }
    if present.keys() != earlier.keys():
        _known.clear()
        _known.update(present)
    return {name: present[key] for name, key in keys.items()}
