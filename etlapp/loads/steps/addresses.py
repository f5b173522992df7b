"""Which databases a delta has found behind its connections' variables. A plan holds only their names."""

from collections.abc import Iterator
from contextlib import suppress

from etlapp.loads.models import LoadRequest
from etlapp.modeling.connections import resolve
from etlcore.definitions.identity import database_at
from etlcore.messages import MessageError


def present_addresses(request: LoadRequest) -> dict[str, str]:
    """In this worker's environment."""
    flow, found = request.plan.flow, {}
    for end, name in _ends(request).items():
        spec = flow.sources.get(name) or flow.destinations.get(name)
        if spec and (connection := spec.connection) and flow.connections[connection].url_env:
            with suppress(MessageError):  # Whatever opens the connection reports that.
                found[end] = database_at(resolve(connection, flow.connections[connection]).url)
    return found


def moves(last: LoadRequest, request: LoadRequest) -> Iterator[str]:
    then, now = last.notes.addresses, request.notes.addresses
    for end, name in _ends(request).items():
        if end in then and end in now and then[end] != now[end]:
            yield f"the connection of {name} led to {then[end]} and now leads to {now[end]}"


def _ends(request: LoadRequest) -> dict[str, str]:
    return {"source": request.source_name, "target": request.target.name}
