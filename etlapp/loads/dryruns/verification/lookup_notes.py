"""Why rows may differ although nothing has gone wrong: the values that they looked up have changed."""

from collections.abc import Iterator

from etlapp.loads.contributions.kept import kept_for
from etlapp.loads.following.changes import store_changes
from etlapp.loads.following.unfollowed import unfollowed_stores
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.pointers.fetched import Fetched
from etlcore.checks.reading import stores_read
from etlcore.publishing.contributions.shapes import Shape


def lookup_notes(context: RunContext, fetched: Fetched) -> Iterator[str]:
    flow, load = context.flow, context.load_name
    read = stores_read(flow, load) - unfollowed_stores(flow, load)
    since = fetched.deliveries[0].request.stores_as_of
    if fetched.rerun and (kept := kept_for(context, Shape(flow, load))):
        since = kept.followed_to
    else:
        since = max([since, *(r.stores_as_of for r in fetched.requests if r.is_rebuild and not r.selection)])
    if not (changed := ", ".join(sorted(store_changes(flow, read, since, context.stores_as_of)))):
        return
    cause = f"Values in {changed} have changed since records looked them up"
    if context.settings.lookups == "as_loaded":
        yield f"{cause}. This load keeps history as it was loaded, so their rows may rightly differ."
    elif fetched.rerun:
        yield f"{cause}, so their rows may differ until the next delta has reworked them."
    else:
        yield f"{cause}, so their rows may differ until the load is rebuilt."
