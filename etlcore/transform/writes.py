"""Which of the target's fields a load writes, and how."""

from collections.abc import Collection

from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import every_rule
from etlcore.definitions.transformations import Aggregation, Transformation
from etlcore.fields import Field, Structure
from etlcore.transform.compiled import CompiledRules, compile_load

Writes = dict[str, Aggregation]


def written_fields(plan: Flow, load: str) -> list[Writes]:
    """The sets of fields that a result's WRITES column points into."""
    return distinct_writes(plan, compile_load(plan, load)[-1])


def distinct_writes(plan: Flow, rules: CompiledRules) -> list[Writes]:
    every = [group_writes(plan, rules, group) for group in rules.groups]
    every += [flag_writes(rules, group) for group in rules.groups if rules.flags_of(group)]
    every += [reversal_writes(plan, rules, group) for group in rules.groups if rules.flags_of(group)]
    return [writes for index, writes in enumerate(every) if writes not in every[:index]]


def group_writes(plan: Flow, rules: CompiledRules, group: str) -> Writes:
    stated = stated_aggregations(rules.spec, rules.target, group)
    return {
        field.name: stated[field.name] or default_aggregation(plan, rules.target.name, field)
        for field in rules.target
        if field.name in stated
    }


def flag_writes(rules: CompiledRules, group: str) -> Writes:
    """A flagged deletion changes no other field."""
    return _overwriting(rules.target, {*rules.target.key, *rules.flags_of(group)})


def reversal_writes(plan: Flow, rules: CompiledRules, group: str) -> Writes:
    """A flagged reverse image also takes its amounts out of the sums."""
    sums: Writes = {name: how for name, how in group_writes(plan, rules, group).items() if how == "sum"}
    is_cube = plan.target(rules.target.name).type == "cube"
    return flag_writes(rules, group) | ({} if is_cube else sums)


def stated_aggregations(spec: Transformation, target: Structure, group: str) -> dict[str, Aggregation | None]:
    """Each field that a rule group writes, with its aggregation unless that is left to the target."""
    if spec.expert_routine:
        stated = {target[name].name: aggregation for name, aggregation in spec.expert_aggregation.items()}
        return dict.fromkeys(target.names) | stated
    rules = [*spec.rules.items(), *spec.rule_groups.get(group, {}).items()]
    listed = dict.fromkeys(target[name].name for name in spec.end_routine_fields)
    return listed | {target[name].name: rule.aggregation for name, rule in rules}


def default_aggregation(plan: Flow, target: str, field: Field) -> Aggregation:
    is_cube = target in plan.stores and plan.stores[target].type == "cube"
    return "sum" if is_cube and field.is_key_figure else "overwrite"


def _overwriting(target: Structure, names: Collection[str]) -> Writes:
    return {name: "overwrite" for name in target.names if name in names}


def never_written(flow: Flow, name: str) -> list[str]:
    spec = flow.transformations[name]
    if spec.expert_routine:
        return []
    written = [*(str(path[-1]) for path, _ in every_rule(name, spec)), *spec.end_routine_fields]
    folded = {field.casefold() for field in written}
    return [field for field in flow.structure(spec.target).names if field.casefold() not in folded]
