"""Checks a load's way from source to target, and its selections."""

from collections.abc import Iterator

import pyarrow.compute as pc

from etlcore.checks.names import check_field_list, keyed, listed, unknown
from etlcore.checks.schedules import check_schedule
from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load, Selection
from etlcore.definitions.parts import Path, every_rule
from etlcore.destinations.checks import check_load_into_destination
from etlcore.errors import LoadlightError, Problem
from etlcore.fields import Field, Structure
from etlcore.transform.filters import PATTERNS, RANGES, bound, pattern_regex

MAX_FILTER_LINES = 10_000
MAX_PATTERN_LENGTH = 1000


def check_load(flow: Flow, name: str) -> Iterator[Problem]:
    load, path = flow.loads[name], ("loads", name)
    yield from check_schedule((*path, "schedule"), load.schedule)
    named = listed((*path, "transformation"), load.transformation)
    if len(named) == 1:
        named = [((*path, "transformation"), load.transformation[0])]
    missing = [(each_path, each) for each_path, each in named if each not in flow.transformations]
    for each_path, each in missing:
        yield unknown(each_path, "transformation", each, flow.transformations)
    if missing:
        return
    chain = [flow.transformations[each] for each in load.transformation]
    if all(flow.find_structure(end) for spec in chain for end in (spec.source, spec.target)):
        if fault := _fault_in_chain(flow, load):
            yield Problem((*path, "transformation"), fault)
            return
        yield from _check_mode(flow, name)
        yield from check_load_into_destination(flow, name)
    source = flow.structure(chain[0].source)
    yield from check_field_list(listed((*path, "semantic_key"), load.semantic_key), source)
    yield from check_filter(path, load, source)


def check_filter(path: Path, load: Load, source: Structure) -> Iterator[Problem]:
    yield from check_field_list(keyed((*path, "filter"), load.filter), source)
    for field, lines in load.filter.items():
        if len(lines) > MAX_FILTER_LINES:
            yield Problem((*path, "filter", field), f"Give at most {MAX_FILTER_LINES:,} lines for a field.")
        elif source.find(field):
            for index, line in enumerate(lines):
                yield from _check_selection((*path, "filter", field, index), line, source[field])


def _fault_in_chain(flow: Flow, load: Load) -> str:
    names = load.transformation
    first, last = flow.transformations[names[0]], flow.transformations[names[-1]]
    if len(names) == 2 and first.target != last.source:
        remedy = "Swap them." if last.target == first.source else "Both must name the same InfoSource."
        return f'"{names[0]}" writes "{first.target}", but "{names[1]}" reads "{last.source}". {remedy}'
    if len(names) == 2 and first.target not in flow.infosources:
        return f'Only an InfoSource can stand between the two. Give "{first.target}" a load of its own.'
    if first.source in flow.infosources:
        return f'The InfoSource "{first.source}" holds no data. List the transformation that fills it first.'
    if last.target in flow.infosources:
        return f'The InfoSource "{last.target}" keeps no data. List the transformation that reads it second.'
    if len(names) == 2 and first.source == last.target:
        return f'The store "{last.target}" would feed itself. Choose another target.'
    return ""


def _check_mode(flow: Flow, name: str) -> Iterator[Problem]:
    load, path = flow.loads[name], ("loads", name)
    first, last = flow.transformations[load.transformation[0]], flow.transformations[load.transformation[-1]]
    if load.request_by_request and not (load.mode == "delta" and first.source in flow.stores):
        yield Problem(
            (*path, "request_by_request"), "This applies only to a delta load from a store. Remove it."
        )
    destination = flow.destinations.get(last.target)
    if load.mode == "snapshot" and destination and not destination.is_keyed:
        text = f'A snapshot deletes by key, and the destination "{last.target}" has none. Use "full".'
        yield Problem((*path, "mode"), text)
    if load.mode != "snapshot" or last.target not in flow.stores:
        return
    stated = [(str(rule_path[-1]), rule.aggregation) for rule_path, rule in every_rule("", last)]
    stated += last.expert_aggregation.items()
    aggregated = dict.fromkeys(
        field for field, aggregation in stated if aggregation not in (None, "overwrite")
    )
    if aggregated and flow.stores[last.target].type == "standard":
        text = (
            f'A snapshot into a standard store overwrites it. Give {", ".join(aggregated)} "aggregation: '
            'overwrite", or use a cube.'
        )
        yield Problem((*path, "mode"), text)


def _check_selection(path: Path, line: Selection, field: Field) -> Iterator[Problem]:
    if line.high and line.option not in RANGES:
        yield Problem((*path, "high"), f'{line.option} takes only "low". For a range, use the option BT.')
    if line.option in PATTERNS:
        yield from _check_pattern(path, line, field)
        return
    keys = ("low", "high") if line.option in RANGES else ("low",)
    bounds = []
    for key in keys:
        try:
            bounds.append(bound(getattr(line, key), field.type))
        except LoadlightError as error:
            yield Problem((*path, key), f"Field {field.name}: {error}")
    if len(bounds) == 2 and not line.high:
        yield Problem(path, f'{line.option} needs "high" as well. For an open range, use GE or LT.')
    elif len(bounds) == 2 and pc.greater(*bounds).as_py():
        how = " as text" if field.type.kind in ("char", "text") else ""
        yield Problem(
            (*path, "high"), f'"{line.high}" comes before "{line.low}"{how}, so nothing lies between.'
        )


def _check_pattern(path: Path, line: Selection, field: Field) -> Iterator[Problem]:
    if not field.type.is_text:
        yield Problem((*path, "option"), f'A pattern needs text, and "{field.name}" is {field.type}. Use BT.')
    elif len(line.low) > MAX_PATTERN_LENGTH:
        yield Problem((*path, "low"), f"A pattern has at most {MAX_PATTERN_LENGTH:,} characters.")
    else:
        try:
            pattern_regex(line.low)
        except LoadlightError as error:
            yield Problem((*path, "low"), str(error))
