"""A transformation's draft among the active objects, and the edits that pages make to it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from etlapp.modeling.activation import changes_of, check_changes
from etlapp.modeling.catalog import active_flow, filled_targets
from etlapp.modeling.drafts import Draft, read_draft, save_draft
from etlapp.modeling.models import Definition
from etlcore.checks.rule_changes import check_key_rules, stored_keys
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import every_rule
from etlcore.definitions.transformations import Aggregation, Routine, Rule, Transformation
from etlcore.errors import LoadlightError, Problem
from etlcore.fields import FieldType, Structure
from etlcore.stores.checks import loss_in_retyping
from etlcore.transform.writes import default_aggregation

_KEPT_FIRST: tuple[Aggregation, ...] = ("sum", "max", "min", "overwrite")


@dataclass(frozen=True)
class Workbench:
    """Each edit returns a new one. The group "" holds the rules that all groups share."""

    definition: Definition
    draft: Draft
    active: Flow

    @classmethod
    def open(cls, definition: Definition) -> Self:
        return cls(definition, read_draft(definition), active_flow())

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def spec(self) -> Transformation:
        return self.draft.spec

    @cached_property
    def changes(self) -> Flow:
        return changes_of(self.definition.reference, self.draft, self.active)

    @cached_property
    def flow(self) -> Flow:
        return self.active.overlaid(self.changes)

    @cached_property
    def source(self) -> Structure:
        return self.flow.structure(self.spec.source)

    @cached_property
    def target(self) -> Structure:
        return self.flow.structure(self.spec.target)

    @property
    def target_spec(self) -> Any:
        return _structure_spec(self.flow, self.spec.target)

    def problems(self) -> list[Problem]:
        return check_changes(self.changes)

    def save(self, user: str) -> None:
        save_draft(self.definition, self.draft, user)

    def objection_to(self, field: str, wanted: FieldType) -> str:
        """Why a draft that gives the target's field this type could not be activated."""
        store = self._target_store
        if store and store.builtin:
            return f"{store.name} is built in. Write a formula that gives the type that it has"
        stored = self.active.structure(self.spec.target).find(field)
        if store and store.holds_data and stored and (loss := loss_in_retyping(stored.type, wanted)):
            return (
                f"{store.name} holds data, and {loss}. Add a field of type {wanted} to the store "
                "for the result, or delete the store's requests first"
            )
        return ""

    def stored_keys(self) -> dict[str, str]:
        return stored_keys(self.flow, self.spec.target, filled_targets())

    def key_changes(self) -> list[Problem]:
        return list(check_key_rules(self.active, self.flow, self.name, filled_targets()))

    @cached_property
    def _target_store(self) -> Definition | None:
        return Definition.objects.filter(kind="stores", name=self.spec.target, active__isnull=False).first()

    def rule(self, group: str, field: str) -> Rule | None:
        return find_rule(self.spec, group, field)

    def rule_in_force(self, group: str, field: str) -> Rule | None:
        """The group's own rule, or else the shared one."""
        return self.rule(group, field) or self.rule("", field)

    def rule_path(self, group: str, field: str) -> tuple[str, ...]:
        within = ("rule_groups", group) if group else ("rules",)
        return (*self.definition.reference, *within, _key(rules_of(self.spec, group), field))

    def field_path(self, field: str) -> tuple[str, ...]:
        return (*(self.flow.find_structure(self.spec.target) or ()), "fields", field)

    def with_settings(self, **settings: Any) -> Self:
        return replace(self, draft=replace(self.draft, spec=self.spec.model_copy(update=settings)))

    def with_rule(self, group: str, field: str, rule: Rule | None) -> Self:
        if self.spec.expert_routine:
            raise LoadlightError("The expert routine takes the place of all rules. Delete it to have rules.")
        self.require_group(group)
        own = rules_of(self.spec, group)
        rules = {name: found for name, found in (own | {_key(own, field): rule}).items() if found}
        if group:
            return self.with_settings(rule_groups=self.spec.rule_groups | {group: rules})
        return self.with_settings(rules=rules)

    def with_target_fields(self, fields: dict[str, FieldSpec]) -> Self:
        active = _structure_spec(self.active, self.spec.target).fields
        wanted = self.draft.target_changes | fields
        changes = {name: spec for name, spec in wanted.items() if spec != active.get(name)}
        return replace(self, draft=replace(self.draft, target_changes=changes))

    def with_target_type(self, field: str, type_name: str) -> Self:
        before = self.active.structure(self.spec.target).find(field)
        if (
            before and str(before.type) == type_name
        ):  # Back to the active field, whose InfoObject may give it.
            written = _structure_spec(self.active, self.spec.target).fields[before.name]
        else:
            written = self.target_spec.fields[field].model_copy(update={"type": type_name})
        return self.with_target_fields({field: written})

    def with_group(self, group: str) -> Self:
        if not group or not group.isprintable() or "/" in group:
            raise LoadlightError('Give the rule group a name of printable characters, without "/".')
        if group.casefold() in map(str.casefold, self.spec.rule_groups):
            raise LoadlightError(f'There is a rule group "{group}" already. Choose another name.')
        return self.with_settings(rule_groups=self.spec.rule_groups | {group: {}})

    def without_group(self, group: str) -> Self:
        groups = {name: rules for name, rules in self.spec.rule_groups.items() if name != group}
        return self.with_settings(rule_groups=groups)

    def with_expert_routine(self, routine: Routine) -> Self:
        """It takes the place of the rules and the other routines, and inherits how the rules aggregate."""
        return self.with_settings(
            expert_routine=routine,
            expert_aggregation={name: ways[0] for name, ways in self.aggregations().items()},
            start_routine=None,
            rules={},
            rule_groups={},
            end_routine=None,
            end_routine_fields=(),
        )

    def aggregations(self) -> dict[str, list[Aggregation]]:
        """The fields for which a rule states one, each with all the ways of its groups."""
        found: dict[str, list[Aggregation]] = {}
        stated = {
            str(path[-1]).casefold() for path, rule in every_rule(self.name, self.spec) if rule.aggregation
        }
        for field in (field for field in self.target if field.name.casefold() in stated):
            default = default_aggregation(self.flow, self.spec.target, field)
            rules = (self.rule_in_force(group, field.name) for group in self.spec.rule_groups or [""])
            ways = {rule.aggregation or default for rule in rules if rule}
            found[field.name] = [way for way in _KEPT_FIRST if way in ways]
        return {name: ways for name, ways in found.items() if ways}

    def without_routine(self, kind: str) -> Self:
        emptied: dict[str, dict[str, Any]] = {
            "global_part": {"global_part": ""},
            "start_routine": {"start_routine": None},
            "end_routine": {"end_routine": None, "end_routine_fields": ()},
            "expert_routine": {"expert_routine": None, "expert_aggregation": {}},
        }
        return self.with_settings(**emptied[kind])

    def require_group(self, group: str) -> None:
        if group and group not in self.spec.rule_groups:
            raise LoadlightError(f'There is no rule group "{group}" any more. Reload the page.')

    def fields_without_rule(self) -> list[str]:
        """Those that at least one group leaves alone."""
        groups = list(self.spec.rule_groups.values()) or [{}]
        ruled = set.intersection(*({name.casefold() for name in self.spec.rules | rules} for rules in groups))
        return [name for name in self.target.names if name.casefold() not in ruled]


def rules_of(spec: Transformation, group: str) -> dict[str, Rule]:
    return spec.rule_groups.get(group, {}) if group else spec.rules


def find_rule(spec: Transformation | None, group: str, field: str) -> Rule | None:
    rules = rules_of(spec, group) if spec else {}
    return rules.get(_key(rules, field))


def _key(names: Iterable[str], field: str) -> str:
    """A flow file may spell a rule's field in another case than its target does."""
    return field if field in names else next((n for n in names if n.casefold() == field.casefold()), field)


def _structure_spec(flow: Flow, name: str) -> Any:
    reference = flow.find_structure(name)
    return flow.get(reference) if reference else None
