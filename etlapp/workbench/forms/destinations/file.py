"""The form of the kind `file`."""

from collections.abc import Collection
from typing import Any

from django import forms

from etlapp.modeling.allowed_paths import allowed_folders_in_words
from etlapp.ui.editing.object_form import ObjectForm
from etlapp.workbench.forms.kinds.own_settings import KindForm
from etlapp.workbench.forms.places import cleaned_path
from etlcore.definitions.kinds import Kind
from etlcore.destinations.files.paths import format_of
from etlcore.destinations.files.spec import FileDestination


class FileForm(KindForm):
    template = "workbench/forms/destinations/file.html"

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

    def __init__(self, page: ObjectForm, kind: Kind[Any], shared: Collection[str]) -> None:
        super().__init__(page, kind, shared)
        self.fields["path"].help_text = (
            f"As out/orders-{{request}}.csv, inside {allowed_folders_in_words()}. "
            "{request}, {load}, {date} and {time} are filled in."
        )

    def initial_from(self, spec: FileDestination) -> dict[str, Any]:
        guard = {True: "true", False: "false", None: ""}[spec.for_spreadsheets]
        file_format = "xlsx" if spec.file_format == "excel" else spec.file_format
        return super().initial_from(spec) | {"for_spreadsheets": guard, "file_format": file_format}

    def settings(self, data: dict[str, Any]) -> dict[str, Any]:
        path = cleaned_path(data["path"], self.stored_path, field="path")
        settings = {"path": path, "file_format": data["file_format"]}
        is_csv = format_of(FileDestination(type="file", fields={}, **settings)) in ("csv", "")
        of_csv = ("delimiter", "decimal", "for_spreadsheets") if is_csv else ()
        return settings | {name: data[name] for name in of_csv if data[name] not in ("", None)}
