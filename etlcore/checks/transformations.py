"""Checks a transformation's ends and routines."""

from collections.abc import Collection, Iterator

from etlcore.checks.guarded import until_broken
from etlcore.checks.names import NOUNS, check_field_list, keyed, listed, unknown
from etlcore.checks.rules import check_aggregation, check_rules
from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import Code, every_code, every_rule
from etlcore.errors import Problem
from etlcore.routines.checks.code import assigned_fields, check_code
from etlcore.routines.checks.sql import check_sql, sql_assigned_fields


def check_transformation(flow: Flow, name: str, broken_names: Collection[str]) -> Iterator[Problem]:
    spec = flow.transformations[name]
    yield from _check_ends(flow, name)
    for code in every_code(name, spec):
        yield from until_broken(_check_code(flow, code))
    if spec.target in flow.sources:
        return
    if spec.expert_routine:
        yield from until_broken(_check_expert(flow, name))
        return
    if spec.expert_aggregation:
        yield Problem(
            ("transformations", name, "expert_aggregation"),
            'There is no expert routine. Remove this, and give each rule its "aggregation".',
        )
    yield from until_broken(check_rules(flow, name, broken_names))
    yield from until_broken(_check_end_routine_fields(flow, name))


def _check_ends(flow: Flow, name: str) -> Iterator[Problem]:
    spec, path = flow.transformations[name], ("transformations", name)
    if not flow.find_structure(spec.source):
        known = [*flow.sources, *flow.infosources, *flow.stores]
        yield unknown((*path, "source"), "source, InfoSource or store", spec.source, known)
    elif spec.source in flow.destinations:
        text = f'"{spec.source}" is a destination, which is only written. To read it, define a source.'
        yield Problem((*path, "source"), text)
    target = flow.find_structure(spec.target)
    if target is None:
        known = [*flow.infosources, *flow.stores, *flow.destinations]
        yield unknown((*path, "target"), "store, destination or InfoSource", spec.target, known)
    elif target.kind == "sources":
        yield Problem(
            (*path, "target"), f'"{spec.target}" is a source. A target is a store, destination or InfoSource.'
        )
    elif spec.source == spec.target:
        yield Problem(
            (*path, "target"),
            f'The {NOUNS[target.kind]} "{spec.target}" would feed itself. Choose another target.',
        )
    elif target.kind == "infosources" and spec.source in flow.infosources:
        yield Problem(
            (*path, "target"), "A load passes through one InfoSource at most. Choose a store as the target."
        )


def _check_code(flow: Flow, code: Code) -> Iterator[Problem]:
    if code.is_sql:
        yield from check_sql(code.path, code.text, flow)
    else:
        yield from check_code(code.path, code.text, code.function, flow)


def _check_expert(flow: Flow, name: str) -> Iterator[Problem]:
    spec, path = flow.transformations[name], ("transformations", name)
    for key in ("start_routine", "rules", "rule_groups", "end_routine", "end_routine_fields"):
        if getattr(spec, key):
            yield Problem(
                (*path, key),
                "An expert routine takes the place of all rules and routines. "
                f'Remove "{key}" or "expert_routine".',
            )
    target = flow.structure(spec.target)
    named = keyed((*path, "expert_aggregation"), spec.expert_aggregation)
    yield from check_field_list(named, target)
    for field_path, field in named:
        if target.find(field):
            yield from check_aggregation(
                flow, field_path, spec.expert_aggregation[field], target[field], target
            )


def _check_end_routine_fields(flow: Flow, name: str) -> Iterator[Problem]:
    spec, path = flow.transformations[name], ("transformations", name, "end_routine_fields")
    target = flow.structure(spec.target)
    misnamed = list(check_field_list(listed(path, spec.end_routine_fields), target))
    yield from misnamed
    if spec.end_routine_fields and not spec.end_routine:
        yield Problem(
            path, "There is no end routine, so every load would empty these fields. Remove the list."
        )
    if misnamed or not spec.end_routine:
        return
    ruled = (str(rule_path[-1]) for rule_path, _ in every_rule(name, spec))
    filled = {field.casefold() for field in (*ruled, *spec.end_routine_fields)}
    python, sql = spec.end_routine.python, spec.end_routine.sql
    for field in sql_assigned_fields(sql, target) if sql else assigned_fields(python or "", target):
        if field.casefold() not in filled:
            yield Problem(
                ("transformations", name, "end_routine"),
                f'The end routine sets "{field}", which has no rule, so its requests will turn red. '
                f'Add {field} to "end_routine_fields".',
                is_warning=True,
            )
