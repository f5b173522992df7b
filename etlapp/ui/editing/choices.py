"""The search help of the modeling forms."""

from collections.abc import Iterable, Mapping
from typing import Any

from django import forms
from django.utils.text import capfirst

from etlapp.modeling.kinds import noun
from etlcore.checks.rules import check_aggregation
from etlcore.definitions.flow import Flow
from etlcore.definitions.transformations import Aggregation
from etlcore.fields import Field, FieldType, Structure
from etlcore.formulas.reference.tables import REFERENCE_FLOW
from etlcore.transform.writes import default_aggregation

AGGREGATIONS: dict[Aggregation, str] = {
    "overwrite": "Overwrite",
    "sum": "Sum",
    "min": "Minimum",
    "max": "Maximum",
}


class TypeField(forms.CharField):
    def clean(self, value: Any) -> str:
        try:
            return str(FieldType.parse(super().clean(value)))
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error


def offer(form: forms.Form, field: str, names: Iterable[str] | Mapping[str, str], blank: str = "") -> None:
    """Gives a select its choices. The value that it has stays one, so that saving loses nothing."""
    choices = dict(names) if isinstance(names, Mapping) else {name: name for name in names}
    if current := form.initial.get(field):
        choices.setdefault(current, current)
    form.fields[field].choices = [*([("", blank)] if blank else []), *choices.items()]  # type: ignore[attr-defined]


def described(field: Field) -> str:
    return f"{field.label}, {field.type}" if field.label else str(field.type)


def field_choices(fields: Iterable[Field]) -> dict[str, str]:
    return {field.name: f"{field.name} · {described(field)}" for field in fields}


def structure_choices(flow: Flow, *kinds: str) -> list[tuple[str, list[tuple[str, str]]]]:
    """In a group for each kind. Reference tables come last."""
    names = {kind: sorted(getattr(flow, kind), key=str.casefold) for kind in kinds}
    groups = {
        f"{capfirst(noun(kind))}s": [name for name in names[kind] if name not in REFERENCE_FLOW.stores]
        for kind in kinds
    }
    groups["Reference tables"] = [name for name in names.get("stores", ()) if name in REFERENCE_FLOW.stores]
    return [(title, [(name, name) for name in own]) for title, own in groups.items() if own]


def store_field_choices(flow: Flow) -> list[tuple[str, Any]]:
    stores = [(name, list(field_choices(flow.structure(name)).items())) for name in sorted(flow.stores)]
    return [("", "Choose a field"), *stores]


def aggregation_choices(flow: Flow, target: Structure, field: Field) -> dict[str, str]:
    """The target's default, which is "", and what else this field allows. Empty if there is no choice."""
    default = default_aggregation(flow, target.name, field)
    others = {
        str(way): label
        for way, label in AGGREGATIONS.items()
        if way != default and not any(check_aggregation(flow, (), way, field, target))
    }
    return {"": AGGREGATIONS[default]} | others if others else {}


def attributes_of(flow: Flow, field: Field) -> list[Field]:
    infoobject = flow.infoobjects.get(field.infoobject)
    if infoobject is None or infoobject.master_data not in flow.stores:
        return []
    master_data = flow.structure(infoobject.master_data)
    return [attribute for attribute in master_data if attribute.name not in master_data.key]
