"""The forms of stores and InfoSources, and what destinations share with them."""

from collections.abc import Mapping
from typing import Any

from django import forms

from etlapp.ui.editing.choices import structure_choices
from etlapp.ui.editing.object_form import ObjectForm
from etlapp.workbench.forms.field_table import FieldTable, FieldTableField, one_of_the_fields
from etlcore.definitions.targets import InfoSource, Store


class TargetForm(ObjectForm):
    name_help = "Sources, InfoSources, stores and destinations share one set of names."

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.fields["field_table"].offer(self.flow)  # type: ignore[attr-defined]
        self.templates = structure_choices(self.flow, "sources", "infosources", "stores", "destinations")

    def initial_from(self, spec: Any) -> dict[str, Any]:
        return dict(spec) | {"field_table": FieldTable(spec.fields, spec.key)}

    def start_from(self, query: Mapping[str, Any]) -> None:
        if reference := self.flow.find_structure(query.get("like", "")):
            other = self.flow.get(reference)
            fields = {
                name: spec.outside_a_file().model_copy(update={"column": ""})
                for name, spec in other.fields.items()
                if name != getattr(other, "record_mode", "")
            }
            self.initial["field_table"] = FieldTable(fields, other.key)


class StoreForm(TargetForm):
    purpose = "A store holds what green requests have published."
    icon = "database"

    type = forms.ChoiceField(
        initial="standard",
        choices={
            "standard": "Standard: one row for each key",
            "append": "Append: keeps every record",
            "cube": "Cube: adds up by its key",
        },
    )
    activation = forms.ChoiceField(
        required=False,
        choices={"automatic": "As soon as a request is green", "manual": "When someone activates it"},
    )
    valid_from = forms.CharField(required=False, widget=one_of_the_fields())
    valid_to = forms.CharField(required=False, widget=one_of_the_fields())
    field_table = FieldTableField(
        without=("column",), help_text="The key is in the order in which you tick its fields."
    )

    def result(self) -> Store:
        data = self.cleaned_data
        own = ("activation", "valid_from", "valid_to") if data["type"] == "standard" else ()
        settings = {name: data[name] for name in own if data[name]}
        table = data["field_table"]
        return Store(type=data["type"], key=table.key, fields=table.fields, **settings)


class InfoSourceForm(TargetForm):
    purpose = "An InfoSource is a set of fields between two transformations. It keeps no data."
    icon = "split"
    columns = ("Fields",)

    field_table = FieldTableField(without=("column", "key"))

    @staticmethod
    def summary(spec: InfoSource) -> tuple[str, ...]:
        return (", ".join(spec.fields),)

    def result(self) -> InfoSource:
        return InfoSource(fields=self.cleaned_data["field_table"].fields)
