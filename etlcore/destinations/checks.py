"""Checks of a destination's definition, and of a load into one. Importing this is quick."""

from collections.abc import Iterator

from etlcore.definitions.flow import Flow
from etlcore.definitions.kinds import Faults
from etlcore.definitions.targets import Destination
from etlcore.destinations.layout import REQUEST_FIELD, written_structure
from etlcore.errors import Problem
from etlcore.fields import RECORDMODE, Field, Structure

_ADDED_COLUMNS = {RECORDMODE: "record_mode_column", REQUEST_FIELD: "request_column"}


def check_destination(flow: Flow, name: str) -> list[Problem]:
    """For a destination whose fields have passed their own checks."""
    spec = flow.destinations[name]
    structure = written_structure(spec, flow.structure(name))
    shared = [*_added_columns(spec), *_twins(spec, structure)]
    return [*spec.kind.check(flow, spec, structure), *problems_of(name, shared)]


def check_load_into_destination(flow: Flow, name: str) -> Iterator[Problem]:
    if spec := flow.destinations.get(flow.ends_of(name)[1]):
        yield from spec.kind.check_load(spec, name, flow.loads[name])


def problems_of(name: str, faults: Faults) -> Iterator[Problem]:
    return (Problem(("destinations", name, *keys), text) for keys, text in faults)


def keys_of(spec: Destination, field: Field) -> tuple[str, ...]:
    return ("fields", field.name) if field.name in spec.fields else (_ADDED_COLUMNS[field.name],)


def _added_columns(spec: Destination) -> Faults:
    for setting in _ADDED_COLUMNS.values():
        if spec.key and getattr(spec, setting):
            yield (setting,), 'This applies only to a table that is appended to. Remove it, or the "key".'


def _twins(spec: Destination, structure: Structure) -> Faults:
    seen = set()
    for field in structure:
        if field.column.casefold() in seen:
            yield keys_of(spec, field), f'There is a column "{field.column}" already. Choose another name.'
        seen.add(field.column.casefold())
