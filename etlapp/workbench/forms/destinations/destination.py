from typing import Any

from django import forms

from etlapp.ui.editing.choices import offer
from etlapp.workbench.forms.destinations.file import FileForm
from etlapp.workbench.forms.destinations.sql import SqlForm
from etlapp.workbench.forms.field_table import FieldTable, FieldTableField
from etlapp.workbench.forms.kinds.page import FormOfKinds
from etlapp.workbench.forms.targets import TargetForm
from etlcore.definitions.targets import Destination
from etlcore.destinations.files.kind import FILE
from etlcore.destinations.kinds import DestinationKind
from etlcore.destinations.sql.kind import SQL

_PLAIN = ("type", "connection", "record_mode_column", "request_column")


class DestinationForm(FormOfKinds, TargetForm):
    purpose = "A destination is a file or a database table outside Loadlight that green requests write."
    icon = "send"
    base = Destination
    own_forms = {FILE: FileForm, SQL: SqlForm}
    shared = (*_PLAIN, "key", "fields")

    type = forms.ChoiceField(initial=FILE.name)
    connection = forms.ChoiceField(required=False)
    record_mode_column = forms.CharField(label="Column for the record mode", required=False)
    request_column = forms.CharField(label="Column for the request's number", required=False)
    field_table = FieldTableField(
        without=("key_figure",),
        help_text="A table with a key is updated by it; one without is appended to. A file has no key.",
    )

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        offer(self, "connection", sorted(self.flow.connections), "Choose one")

    def initial_from(self, spec: Destination) -> dict[str, Any]:
        return {name: getattr(spec, name) for name in _PLAIN} | {
            "field_table": FieldTable(spec.fields, spec.key)
        }

    def shared_settings(self, kind: DestinationKind[Any]) -> dict[str, Any]:
        table = self.cleaned_data["field_table"]
        return {name: self.cleaned_data[name] for name in _PLAIN} | {"fields": table.fields, "key": table.key}
