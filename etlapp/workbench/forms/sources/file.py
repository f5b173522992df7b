"""The form of the kind `file`."""

from collections.abc import Collection
from typing import Any

from django import forms
from django.core import signing

from etlapp.modeling.allowed_paths import allowed_folders_in_words
from etlapp.ui.editing.object_form import ObjectForm
from etlapp.workbench.forms.field_table import one_of_the_fields
from etlapp.workbench.forms.kinds.own_settings import KindForm
from etlapp.workbench.forms.places import cleaned_path
from etlapp.workbench.forms.sources.file_settings import FileSettingsForm
from etlcore.definitions.kinds import Kind

# The proof that a path is that of an upload, and so need not lie in an allowed folder.
UPLOAD_SALT = "uploaded source file"


class FileForm(KindForm, FileSettingsForm):
    template = "workbench/forms/sources/file.html"

    path = forms.CharField(label="Path or pattern", required=False, strip=False)
    pick = forms.TypedChoiceField(
        label="Of the files that match, read",
        required=False,
        empty_value=None,
        choices={
            "": "All",
            "latest": "The latest; held if names and times disagree",
            "last_by_name": "The last by name",
            "last_written": "The one written last",
        },
    )
    row_number = forms.CharField(
        label="Field that numbers the rows",
        required=False,
        widget=one_of_the_fields(),
        help_text="No column fills it. It gives a snapshot a key where the file has none.",
    )
    upload = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, page: ObjectForm, kind: Kind[Any], shared: Collection[str]) -> None:
        super().__init__(page, kind, shared)
        self.fields["path"].help_text = (
            f"As orders/*.csv, inside {allowed_folders_in_words()}. "
            "With no path, each request is given its file."
        )

    @property
    def file_settings(self) -> list[forms.BoundField]:
        return [self.page[name] for name in FileSettingsForm.base_fields]

    def settings(self, data: dict[str, Any]) -> dict[str, Any]:
        path, self.cleaned_data = data["path"], data
        if path not in (self.stored_path, self._uploaded_path()):
            path = cleaned_path(path.strip(), self.stored_path, is_pattern=True, field="path")
        return {
            "path": path,
            "pick": data["pick"],
            "row_number": data["row_number"],
            **self.cleaned_settings(),
        }

    def _uploaded_path(self) -> str:
        try:
            return signing.loads(self.page.data.get("upload", ""), salt=UPLOAD_SALT)
        except signing.BadSignature:
            return ""


def upload_proof(path: str) -> str:
    return signing.dumps(path, salt=UPLOAD_SALT)
