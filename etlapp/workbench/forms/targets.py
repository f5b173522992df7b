"""The forms of stores, InfoSources and destinations."""

from collections.abc import Mapping
from typing import Any

from django import forms

from etlapp.modeling.allowed_paths import allowed_folders_in_words
from etlapp.ui.editing.choices import offer, structure_choices
from etlapp.ui.editing.object_form import ObjectForm
from etlapp.workbench.forms.field_table import FieldTable, FieldTableField, one_of_the_fields
from etlapp.workbench.forms.places import cleaned_connection, cleaned_path
from etlcore.definitions.targets import Destination, InfoSource, Store
from etlcore.destinations.files.paths import format_of
from etlcore.destinations.files.spec import FileDestination
from etlcore.destinations.sql.spec import SqlDestination


class TargetForm(ObjectForm):
    name_help = "Sources, InfoSources, stores and destinations share one set of names."

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.fields["field_table"].offer(self.flow)  # type: ignore[attr-defined]
        self.templates = structure_choices(self.flow, "sources", "infosources", "stores", "destinations")

    def initial_from(self, spec: Any) -> dict[str, Any]:
        return dict(spec) | {"field_table": FieldTable(spec.fields, getattr(spec, "key", ()))}

    def start_from(self, query: Mapping[str, Any]) -> None:
        if reference := self.flow.find_structure(query.get("like", "")):
            other = self.flow.get(reference)
            fields = {
                name: spec.outside_a_file().model_copy(update={"column": ""})
                for name, spec in other.fields.items()
                if name != getattr(other, "record_mode", "")
            }
            self.initial["field_table"] = FieldTable(fields, getattr(other, "key", ()))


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


class DestinationForm(TargetForm):
    purpose = "A destination is a file or a database table outside Loadlight that green requests write."
    icon = "send"

    type = forms.ChoiceField(choices={"file": "File", "sql": "Database table"}, initial="file")
    path = forms.CharField(required=False)
    file_format = forms.TypedChoiceField(
        label="Format",
        required=False,
        empty_value=None,
        choices={"": "As the name says", "csv": "CSV", "parquet": "Parquet", "xlsx": "Excel"},
    )
    delimiter = forms.CharField(
        label="Separator", required=False, strip=False, initial=",", help_text="One character, or tab."
    )
    decimal = forms.ChoiceField(label="Decimal sign", required=False, choices={".": "Point", ",": "Comma"})
    for_spreadsheets = forms.NullBooleanField(
        label="Text like =SUM(A1)",
        widget=forms.Select(
            choices=[
                ("", "Holds the request"),
                ("true", "Is guarded, for spreadsheets"),
                ("false", "Stays as it is, for programs"),
            ]
        ),
    )
    connection = forms.ChoiceField(required=False)
    table = forms.CharField(required=False, help_text="As orders, or with its schema as sales.orders.")
    empty_as_null = forms.BooleanField(label="Write empty text as NULL, except in the key", required=False)
    dropped_by_reader = forms.BooleanField(
        label="Its reader drops the table, and a delta may make it anew", required=False
    )
    record_mode_column = forms.CharField(label="Column for the record mode", required=False)
    request_column = forms.CharField(label="Column for the request's number", required=False)
    field_table = FieldTableField(
        without=("key_figure",),
        help_text="A table with a key is updated by it; one without is appended to. A file has no key.",
    )

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        offer(self, "connection", sorted(self.flow.connections), "Choose one")
        self.fields["path"].help_text = (
            f"As out/orders-{{request}}.csv, inside {allowed_folders_in_words()}. "
            "{request}, {load}, {date} and {time} are filled in."
        )

    def initial_from(self, spec: Destination) -> dict[str, Any]:
        is_excel = getattr(spec, "file_format", None) == "excel"
        guard = {True: "true", False: "false", None: ""}[getattr(spec, "for_spreadsheets", None)]
        initial = super().initial_from(spec) | {"for_spreadsheets": guard}
        return initial | ({"file_format": "xlsx"} if is_excel else {})

    def clean_path(self) -> str:
        if self.cleaned_data.get("type") != "file":
            return ""
        return cleaned_path(self.cleaned_data["path"], getattr(self.spec, "path", ""))

    def clean_connection(self) -> str:
        return cleaned_connection(self.cleaned_data)

    def result(self) -> Destination:
        data = self.cleaned_data
        shared = {name: data[name] for name in ("type", "record_mode_column", "request_column")}
        shared["fields"] = data["field_table"].fields
        if data["type"] == "sql":
            own = {name: data[name] for name in ("connection", "table", "empty_as_null", "dropped_by_reader")}
            return SqlDestination(**shared, **own, key=data["field_table"].key)
        spec = FileDestination(**shared, path=data["path"], file_format=data["file_format"])
        of_csv = ("delimiter", "decimal", "for_spreadsheets") if format_of(spec) in ("csv", "") else ()
        return spec.model_copy(update={name: data[name] for name in of_csv if data[name] not in ("", None)})
