"""The rows of a transformation's table of rules."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from dataclasses import field as default

from django.urls import reverse

from etlapp.modeling.transformations.editing import Workbench, find_rule, rules_of
from etlapp.ui.editing.choices import AGGREGATIONS
from etlapp.ui.links import page_of, with_query
from etlapp.ui.problems import within
from etlcore.definitions.transformations import Rule
from etlcore.dryruns.simulation.values import SampledRule
from etlcore.errors import Problem
from etlcore.fields import Field
from etlcore.transform.writes import default_aggregation


@dataclass
class Row:
    name: str
    field: Field | None  # None if the target has lost the field since this rule was written.
    url: str
    panel_url: str
    rule_type: str = ""
    text: str = ""
    sources: list[str] = default(default_factory=list)
    aggregation: str = ""
    tone: str = ""
    active_type: str = ""  # If the draft changes the field's type.
    is_key: bool = False
    is_changed: bool = False
    is_inherited: bool = False


def rule_rows(bench: Workbench, group: str, problems: list[Problem]) -> Iterator[Row]:
    reference = bench.definition.reference
    active, active_target = bench.active.get(reference), bench.active.structure(bench.spec.target)
    panel = reverse("workbench:rule", args=[bench.name])
    orphans = [name for name in rules_of(bench.spec, group) if not bench.target.find(name)]
    for name in [*bench.target.names, *orphans]:
        field, own = bench.target.find(name), bench.rule(group, name)
        place = {"group": group, "field": name}
        row = Row(name, field, page_of(reference, **place), with_query(panel, **place))
        row.is_key = name in bench.target.key
        row.is_changed = own != find_rule(active, group, name) or name in bench.draft.target_changes
        if rule := own or bench.rule("", name):
            row.is_inherited = own is None
            row.tone = _tone([bench.rule_path(group if own else "", name), bench.field_path(name)], problems)
            _describe(row, bench, rule)
        elif name.casefold() in map(str.casefold, bench.spec.end_routine_fields):
            row.rule_type = "End routine"
        if field and row.rule_type:
            row.aggregation = _aggregation(bench, field, rule)
        if field and (before := active_target.find(name)) and before.type != field.type:
            row.active_type = str(before.type)
        yield row


def _describe(row: Row, bench: Workbench, rule: Rule) -> None:
    if rule.initial:
        row.rule_type = "Initial"
    elif rule.constant is not None:
        row.rule_type, row.text = "Constant", rule.constant
    elif rule.routine is not None:
        row.rule_type, row.text = "Routine", rule.routine.strip().rpartition("\n")[2].strip()
        words = set(re.findall(r"\w+", rule.routine))
        row.sources = [name for name in bench.source.names if name in words]
    else:
        row.rule_type, row.text = "Formula", rule.formula or ""
        if row.field and (sampled := SampledRule(bench.flow, bench.source, row.field, rule)).formula:
            row.rule_type, row.sources = sampled.formula.rule_type, sampled.reads


def _aggregation(bench: Workbench, field: Field, rule: Rule | None) -> str:
    store = bench.flow.stores.get(bench.spec.target)
    if store is None or store.type == "append" or field.name in bench.target.key:
        return ""
    stated = rule.aggregation if rule else None
    return AGGREGATIONS[stated or default_aggregation(bench.flow, bench.spec.target, field)]


def _tone(paths: list[tuple[str, ...]], problems: list[Problem]) -> str:
    own = [problem for path in paths for problem in within(path, problems)]
    return "" if not own else "yellow" if all(problem.is_warning for problem in own) else "red"
