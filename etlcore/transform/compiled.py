"""A load's rules, compiled once, and what each of them reads."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import PACKAGE_ROUTINES
from etlcore.definitions.transformations import Rule, Transformation
from etlcore.fields import Field, Structure
from etlcore.formulas.compiler import Formula, compile_formula
from etlcore.routines.checks.reading_code import fields_read

ONLY_GROUP = ""  # Stands for `rules` in a transformation without rule groups.


@dataclass(frozen=True, eq=False)
class CompiledRule:
    path: tuple[str, ...]
    spec: Rule
    target: Field
    formula: Formula | None
    reads: frozenset[str] | None  # Source fields; None for a routine that may read any.
    is_delete_flag: bool


@dataclass(frozen=True)
class CompiledRules:
    name: str
    spec: Transformation
    source: Structure
    target: Structure
    groups: dict[str, dict[str, CompiledRule]]  # Groups share the rules that they do not replace.

    def __iter__(self) -> Iterator[CompiledRule]:
        return iter(dict.fromkeys(rule for rules in self.groups.values() for rule in rules.values()))

    def may_read(self, name: str) -> bool:
        has_code = self.spec.start_routine or self.spec.expert_routine
        return bool(has_code) or any(rule.reads is None or name in rule.reads for rule in self)

    def flags_of(self, group: str) -> set[str]:
        return {name for name, rule in self.groups[group].items() if rule.is_delete_flag}

    @property
    def flags(self) -> set[str]:
        return {rule.target.name for rule in self if rule.is_delete_flag}


def compile_load(plan: Flow, load: str) -> list[CompiledRules]:
    compiled: list[CompiledRules] = []
    for name in plan.loads[load].transformation:
        compiled.append(compile_rules(plan, name, compiled[-1].flags if compiled else ()))
    return compiled


def compile_rules(plan: Flow, name: str, source_flags: Collection[str] = ()) -> CompiledRules:
    """`source_flags` are an InfoSource's fields that hold the delete flag."""
    spec = plan.transformations[name]
    source, target = plan.structure(spec.source), plan.structure(spec.target)

    def compiled(path: tuple[str, ...], rule: Rule) -> CompiledRule:
        field = target[path[-1]]
        if rule.formula is None:
            read = frozenset[str]() if rule.routine is None else fields_read(rule.routine)
            return CompiledRule(path, rule, field, None, read and read.intersection(source.names), False)
        formula = compile_formula(rule.formula, plan, source, field, rule.on_miss)
        is_flag = formula.uses_delete_flag or not formula.fields.isdisjoint(source_flags)
        return CompiledRule(path, rule, field, formula, formula.fields.intersection(source.names), is_flag)

    def by_field(rules: dict[str, Rule], *keys: str) -> dict[str, CompiledRule]:
        path = ("transformations", name, *keys)
        return {target[field].name: compiled((*path, field), rule) for field, rule in rules.items()}

    shared = by_field(spec.rules, "rules")
    groups = {group: shared | by_field(own, "rule_groups", group) for group, own in spec.rule_groups.items()}
    return CompiledRules(name, spec, source, target, groups or {ONLY_GROUP: shared})


def routines_of(plan: Flow, load: str) -> list[tuple[str, ...]]:
    """Their paths in a flow file. A field routine counts too, as it may keep state in the global part."""
    paths: list[tuple[str, ...]] = []
    for rules in compile_load(plan, load):
        paths += [("transformations", rules.name, k) for k in PACKAGE_ROUTINES if getattr(rules.spec, k)]
        paths += [(*rule.path, "routine") for rule in rules if rule.spec.routine]
    return paths
