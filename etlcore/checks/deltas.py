"""Checks a source's delta, and refuses the loads in which a delta would count a row twice or fail."""

from collections.abc import Iterator

from etlcore.checks.names import unknown_field
from etlcore.definitions.flow import Flow
from etlcore.definitions.sources import Delta, Source
from etlcore.errors import Problem
from etlcore.fields import Structure
from etlcore.sources.generic_delta import intervals
from etlcore.transform.effect import effect_of
from etlcore.transform.writes import written_fields

# SAP keeps dates and timestamps as digits.
_FIELD_KINDS = {
    "date": ("date", "char", "numc", "text"),
    "timestamp": ("timestamp", "char", "numc", "text", "dec"),
    "number": ("int", "dec", "numc"),
}
_LONGEST_INTERVALS = {"date": 36_500, "timestamp": 36_500 * 86_400}
_SETTINGS = {
    "date": ("field", "lower", "upper", "image", "clock"),
    "timestamp": ("field", "lower", "upper", "image", "clock"),
    "number": ("field", "lower", "upper", "image"),
    "trigger": ("read_deleted",),
}


def check_delta(flow: Flow, name: str) -> Iterator[Problem]:
    source, path = flow.sources[name], ("sources", name, "delta")
    if (delta := source.delta) is None:
        return
    structure = flow.structure(name)
    for key, value in delta.content().items():
        if value is not False and key not in ("type", *_SETTINGS[delta.type]):
            yield Problem((*path, key), f'A {delta.type} delta has no "{key}". Remove it.')
    faults = _trigger_faults(source) if delta.type == "trigger" else _generic_faults(source, delta, structure)
    yield from (Problem((*path, key), text) for key, text in faults)
    if delta.type != "trigger" and delta.field and not structure.find(delta.field):
        yield unknown_field((*path, "field"), delta.field, structure.name, structure.names)


def _trigger_faults(source: Source) -> Iterator[tuple[str, str]]:
    place = source.kind.place(source)
    if "trigger" not in source.kind.deltas or place.query:
        yield "type", 'Triggers need a source of type sql with a "table". Use date, timestamp or number.'
    elif not source.key:
        yield "type", 'Triggers log the keys of changed rows. Give the source its "key".'
    elif source.record_mode:
        yield "type", 'Triggers set the record mode themselves. Remove "record_mode".'


def _generic_faults(source: Source, delta: Delta, structure: Structure) -> Iterator[tuple[str, str]]:
    field, kinds = structure.find(delta.field), _FIELD_KINDS[delta.type]
    if delta.type not in source.kind.deltas:
        known = ", ".join(source.kind.deltas)
        yield "type", f"A source of type {source.type} has no {delta.type} delta. Use one of: {known}."
    if not delta.field and source.kind.reads_table:
        yield "type", f'A {delta.type} delta needs the "field" that rises when a row is added or changed.'
    if field and field.type.kind not in kinds:
        needed = f"A {delta.type} delta needs a field of type {', '.join(kinds[:-1])} or {kinds[-1]}"
        yield "field", f'{needed}, and "{field.name}" is {field.type}. Change one of the two types.'
    if delta.lower and delta.image == "additive":
        yield "lower", 'A lower interval reads rows again, and additive rows would count twice. Use "upper".'
    for key in ("lower", "upper"):
        if delta.type in _LONGEST_INTERVALS and (getattr(delta, key) or 0) > _LONGEST_INTERVALS[delta.type]:
            yield key, "A safety interval spans at most 100 years."


def check_delta_load(flow: Flow, load: str) -> Iterator[Problem]:
    """For a delta load that has passed its checks."""
    name, target = flow.ends_of(load)
    source, path = flow.sources.get(name), ("loads", load, "mode")
    if source and (objection := source.kind.objection_to_delta(source, name)):
        yield Problem(path, objection)
    if source is None or source.kind.reads_files:
        return
    if (delta := source.delta) is None:
        yield Problem(path, f'The source "{name}" has no "delta". Give it one, or use "full" or "snapshot".')
        return
    accumulates, key = effect_of(flow, load).accumulates, flow.structure(target).key
    ways = (entry for writes in written_fields(flow, load) for entry in writes.items())
    summed = ", ".join(dict.fromkeys(field for field, how in ways if how == "sum" and field not in key))
    if summed and delta.image == "new_status":
        other = "" if delta.type == "trigger" else ' If rows never change, give the delta "image: additive".'
        yield Problem(
            path,
            f'The delta of "{name}" sends the new status of a row, and "{target}" sums {summed}: 100 changed '
            f"to 70 would give 170. Overwrite a standard store first, and sum its change log.{other}",
        )
    elif accumulates and delta.lower and delta.image != "additive":
        yield Problem(
            path,
            f'The delta of "{name}" has a lower interval, which reads rows again, and "{target}" would '
            'append them twice. Use "upper" in its place.',
        )
    elif delta.type == "date" and intervals(delta, accumulates) == (0, 0):
        text = f'With no safety interval, what "{name}" gets later on the day of a load is never read.'
        yield Problem(path, f'{text} Set the delta\'s "upper" or "lower" to 1.', is_warning=True)
