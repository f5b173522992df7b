"""Triggers that no source reads any more. Left in their database, they would fill their log for good."""

from contextlib import suppress

from etlapp.loads.requests.pointers.triggers import has_trigger_delta, triggers_of
from etlapp.modeling import catalog
from etlapp.modeling.connections import resolve
from etlapp.modeling.models import Definition
from etlcore.errors import LoadlightError
from etlcore.fields import Structure


def remove_before_deletion(source: Definition) -> None:
    """Call it outside `exclusive`: the database may be slow to answer."""
    if source.active and _has_triggers(source.active.content):
        try:
            triggers_of(source.name).remove()
        except LoadlightError as error:
            raise LoadlightError(
                f"Nothing was deleted, as the triggers of {source.name} could not be removed. {error} "
                "If that database is gone for good, take the delta off the source, and delete it then."
            ) from None
    _remove_earlier(source, in_use="")


def remove_abandoned() -> None:
    """Those of sources that were deleted, or given another connection or another kind of delta."""
    flow = catalog.active_flow()
    had_triggers = Definition.objects.filter(kind="sources", versions__content__icontains='"trigger"')
    for source in had_triggers.distinct():
        present = flow.sources.get(source.name) if source.active_id else None
        _remove_earlier(source, present.connection if present and has_trigger_delta(present) else "")


def _remove_earlier(source: Definition, in_use: str) -> None:
    """A database that does not answer is tried again by the next housekeeping."""
    from etlcore.databases.triggers.maintenance import Triggers

    connections = catalog.active_flow().connections
    contents = source.versions.values_list("content", flat=True)
    for name in {content["connection"] for content in contents if _has_triggers(content)} - {in_use}:
        with suppress(LoadlightError):
            if name not in connections:
                continue
            earlier = Triggers(resolve(name, connections[name]), "", Structure(source.name, ()), source.pk)
            # Two connections may lead to one database.
            if (token := earlier.token()) and not (in_use and triggers_of(source.name).token() == token):
                earlier.remove()


def _has_triggers(content: dict) -> bool:
    return bool((content.get("delta") or {}).get("type") == "trigger")
