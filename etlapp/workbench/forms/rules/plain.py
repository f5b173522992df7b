"""The small forms of the rule types that need no function, and what all rule forms share."""

from collections.abc import Mapping
from typing import Any, ClassVar

from django import forms

from etlapp.modeling.transformations.editing import Workbench
from etlapp.ui.editing.choices import TypeField, aggregation_choices, attributes_of, field_choices, offer
from etlapp.ui.editing.code_field import CodeField
from etlcore.definitions.transformations import Rule
from etlcore.fields import Field
from etlcore.formulas.language.syntax import Node, written_name
from etlcore.formulas.reference.tables import REFERENCE_FLOW
from etlcore.routines.catalog import TEMPLATES

Values = dict[str, Any]

COMMON = ("target_type", "aggregation")
_MISSES = {
    "empty": "Leave the field empty",
    "warn": "Leave it empty and warn, which makes the request yellow",
    "reject": "Reject the record",
}


def miss_field() -> forms.ChoiceField:
    return forms.ChoiceField(label="If a lookup finds nothing", choices=_MISSES)


class RuleForm(forms.Form):
    key: ClassVar[str]
    label: ClassVar[str]
    purpose: ClassVar[str]
    reshaping: ClassVar[tuple[str, ...]] = ()  # The choices on which its other fields depend.

    def __init__(self, bench: Workbench, field: Field, values: Mapping[str, Any], is_bound: bool) -> None:
        defaults = {
            "target_type": str(field.type),
            "source": getattr(bench.source.find(field.name), "name", ""),
        }
        given = {name: value for name, value in values.items() if value not in ("", None)}
        super().__init__(values if is_bound else None, initial=defaults | given, use_required_attribute=False)
        self.bench, self.field = bench, field
        self.suggestions: dict[str, dict[str, str]] = {}
        self.shape()
        if bench.spec.target not in REFERENCE_FLOW.stores:
            self.fields["target_type"] = TypeField(label="Type of the target field")
        if ways := aggregation_choices(bench.flow, bench.target, field):
            self.fields["aggregation"] = forms.ChoiceField(required=False, choices=ways)

    def shape(self) -> None:
        """Gives the fields their search help."""

    def read(self, rule: Rule, tree: Node | None) -> Values | None:
        """The values with which this form writes that rule, or None if it cannot."""
        raise NotImplementedError

    def content(self) -> Values:
        """What a flow file says for this rule, but its aggregation and miss choice."""
        raise NotImplementedError

    def rule(self) -> Rule:
        data = self.cleaned_data
        return Rule(
            **self.content(),
            aggregation=data.get("aggregation") or None,
            on_miss=data.get("on_miss", "empty"),
        )

    def result(self, group: str) -> Workbench:
        bench = self.bench.with_rule(group, self.field.name, self.rule())
        new_type = self.cleaned_data.get("target_type")
        return bench.with_target_type(self.field.name, new_type) if new_type else bench

    def own_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.fields if name not in COMMON]

    def common_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in COMMON if name in self.fields]


class DirectForm(RuleForm):
    key, label, purpose = "direct", "Direct assignment", "The value of a source field, as it is."

    source = forms.ChoiceField(label="Source field")

    def shape(self) -> None:
        offer(self, "source", field_choices(self.bench.source), "Choose a field")

    def read(self, rule: Rule, tree: Node | None) -> Values | None:
        found = (
            self.bench.source.find(tree.value)
            if tree and tree.kind == "name" and not tree.attribute
            else None
        )
        return {"source": found.name} if found else None

    def content(self) -> Values:
        return {"formula": written_name(self.cleaned_data["source"])}


class ConstantForm(RuleForm):
    key, label, purpose = "constant", "Constant", "The same value in every record."

    constant = forms.CharField(
        label="Value", required=False, strip=False, help_text="Without quotes: EUR, 1234.56 or 2024-03-02."
    )

    def read(self, rule: Rule, tree: Node | None) -> Values | None:
        return None if rule.constant is None else {"constant": rule.constant}

    def content(self) -> Values:
        return {"constant": self.cleaned_data["constant"]}


class InitialForm(RuleForm):
    key, label = "initial", "Initial"
    purpose = "Every load empties the field. With no rule at all, it would keep its stored value."

    def read(self, rule: Rule, tree: Node | None) -> Values | None:
        return {} if rule.initial else None

    def content(self) -> Values:
        return {"initial": True}


class FormulaForm(RuleForm):
    key, label, purpose = "formula", "Formula", "Source fields, 'text', numbers, operators and functions."

    formula = CodeField("formula", lines=4, help_text="Ctrl+Space lists fields and functions.")
    on_miss = miss_field()

    def read(self, rule: Rule, tree: Node | None) -> Values | None:
        return None if rule.formula is None else {"formula": rule.formula}

    def content(self) -> Values:
        return {"formula": self.cleaned_data["formula"]}


class FieldRoutineForm(RuleForm):
    key, label = "routine", "Routine"
    purpose = "Python that runs for each record. Where a formula can do the same, it is much faster."

    routine = CodeField("python", lines=10, initial=TEMPLATES["rule"])

    def read(self, rule: Rule, tree: Node | None) -> Values | None:
        return None if rule.routine is None else {"routine": rule.routine}

    def content(self) -> Values:
        return {"routine": self.cleaned_data["routine"]}


class AttributeForm(RuleForm):
    key, label = "attribute", "Navigation attribute"
    purpose = "A field from the master data of a source field's InfoObject."

    attribute = forms.ChoiceField()
    on_miss = miss_field()

    def shape(self) -> None:
        choices = self._attributes()
        offer(self, "attribute", choices, "Choose an attribute")
        if not choices:
            self.fields["attribute"].help_text = "No source field has an InfoObject with master data."

    def _attributes(self) -> dict[str, str]:
        return {
            f"{written_name(field.name)}.{written_name(name)}": f"{field.name}.{label}"
            for field in self.bench.source
            for name, label in field_choices(attributes_of(self.bench.flow, field)).items()
        }

    def read(self, rule: Rule, tree: Node | None) -> Values | None:
        written = (
            f"{written_name(tree.value)}.{written_name(tree.attribute)}" if tree and tree.attribute else ""
        )
        return next(
            ({"attribute": each} for each in self._attributes() if each.casefold() == written.casefold()),
            None,
        )

    def content(self) -> Values:
        return {"formula": self.cleaned_data["attribute"]}
