"""Checks a transformation's rules against its target."""

import re
from collections.abc import Collection, Iterator

import pyarrow as pa

from etlcore.casting import cast
from etlcore.checks.guarded import until_broken
from etlcore.checks.names import MAX_NAME_LENGTH, check_field_list, keyed, repeated
from etlcore.checks.results import certain_faults, rounding_faults
from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import Path, every_rule, rule_sets
from etlcore.definitions.transformations import Aggregation, Rule, Transformation
from etlcore.errors import Problem
from etlcore.fields import Field, Structure
from etlcore.formulas.compiler import FormulaError, compile_formula
from etlcore.rounding import constant_roundings

MAX_RULE_GROUPS = 1000


def check_rules(flow: Flow, name: str, broken_names: Collection[str]) -> Iterator[Problem]:
    """A formula that uses one of `broken_names` is left until that is put right."""
    spec = flow.transformations[name]
    if len(spec.rule_groups) > MAX_RULE_GROUPS:
        yield Problem(
            ("transformations", name, "rule_groups"), f"Give at most {MAX_RULE_GROUPS:,} rule groups."
        )
        return
    yield from _check_group_names(name, spec)
    target = flow.structure(spec.target)
    misnamed = [
        problem
        for path, rules in rule_sets(name, spec)
        for problem in check_field_list(keyed(path, rules), target)
    ]
    yield from misnamed
    for path, rule in every_rule(name, spec):
        if field := target.find(str(path[-1])):
            yield from check_aggregation(flow, (*path, "aggregation"), rule.aggregation, field, target)
            yield from _check_constant(path, rule, field)
            if rule.formula is not None and not _uses(rule.formula, broken_names):
                yield from until_broken(_check_formula(flow, path, rule, spec.source, field))
    yield from _check_coverage(name, spec, target, misnamed)


def check_aggregation(
    flow: Flow, path: Path, aggregation: Aggregation | None, field: Field, target: Structure
) -> Iterator[Problem]:
    store = flow.stores.get(target.name)
    if aggregation is None:
        return
    if store and store.type == "cube" and field.is_key_figure:
        if aggregation != "sum":
            yield Problem(
                path, f'A cube adds up its key figures, so "{aggregation}" cannot apply. Use "sum".'
            )
    elif aggregation == "overwrite":
        return
    elif target.name in flow.destinations:
        remedy = "Aggregate in a store, and load the destination from that."
        yield Problem(
            path, f'A destination only overwrites or appends, so "{aggregation}" cannot apply. {remedy}'
        )
    elif store is None or store.type == "append":
        kind = "An append store keeps" if store else "An InfoSource passes on"
        yield Problem(path, f'{kind} every record as it is, so "{aggregation}" cannot apply. Leave it out.')
    elif field.name in target.key:
        yield Problem(path, f'"{field.name}" is a key field, which is never aggregated. Leave this out.')
    elif aggregation == "sum" and not field.is_key_figure:
        cause = 'says "key_figure: false"' if field.type.is_number else f"is {field.type}"
        yield Problem(path, f'Only a key figure can be summed, and "{field.name}" {cause}. Use "overwrite".')
    elif field.type.kind in ("char", "text", "bool"):
        yield Problem(
            path,
            f'"{aggregation}" needs a number, date or time, and "{field.name}" is {field.type}. '
            'Use "overwrite".',
        )


def _check_group_names(name: str, spec: Transformation) -> Iterator[Problem]:
    groups = keyed(("transformations", name, "rule_groups"), spec.rule_groups)
    yield from repeated(groups)
    for path, group in groups:
        if not group.strip() or not group.isprintable() or len(group) > MAX_NAME_LENGTH or "/" in group:
            yield Problem(
                path, f'A rule group\'s name has 1 to {MAX_NAME_LENGTH} printable characters, and no "/".'
            )


def _check_constant(path: Path, rule: Rule, field: Field) -> Iterator[Problem]:
    if rule.constant is not None:
        faults = [failure.text for failure in cast(pa.array([rule.constant]), field.type).failures.values()]
        for fault in (*faults, *rounding_faults(constant_roundings(rule.constant, field))):
            yield Problem((*path, "constant"), f'The constant does not fit "{field.name}": {fault}')


def _check_formula(flow: Flow, path: Path, rule: Rule, source: str, field: Field) -> Iterator[Problem]:
    try:
        compile_formula(rule.formula or "", flow, flow.structure(source), field, rule.on_miss)
        errors = list(certain_faults(rule.formula or "", flow, flow.structure(source), field))
    except FormulaError as error:
        errors = [error]
    yield from (Problem((*path, "formula"), each.text, each.line, each.column) for each in errors)


def _uses(formula: str, names: Collection[str]) -> bool:
    return any(re.search(rf"(?<!\w){re.escape(name)}(_IN|_OUT)?(?!\w)", formula, re.I) for name in names)


def _check_coverage(
    name: str, spec: Transformation, target: Structure, misnamed: list[Problem]
) -> Iterator[Problem]:
    (shared_path, shared), *groups = rule_sets(name, spec)
    for path, own in groups or [(shared_path, {})]:
        filled = {field.casefold() for field in (*shared, *own, *spec.end_routine_fields)}
        if not filled:
            yield Problem(path, "No field has a rule. Add rules, or an expert routine.")
            continue
        for key in target.key:
            # A misspelt rule that was offered this field's name is one fault, not two.
            if key.casefold() not in filled and not any(each.text.endswith(f'"{key}"?') for each in misnamed):
                yield Problem(
                    path,
                    f'The key field "{key}" has no rule. Add one, or {{initial: true}} to leave it empty.',
                )
