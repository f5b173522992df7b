"""The forms on the way from a file or a table to a load."""

import re
from collections.abc import Mapping
from typing import Any

from django import forms

from etlapp.modeling.allowed_paths import allowed_folders_in_words
from etlapp.modeling.objects import new_flows
from etlapp.modeling.objects.file_flows import Answers
from etlapp.ui.editing.choices import offer
from etlapp.workbench.forms.field_table import FieldTable, FieldTableField
from etlapp.workbench.forms.places import cleaned_path
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.flow import Flow
from etlcore.sources.files.spec import FileSource
from etlcore.sources.sql.spec import SqlSource

SAMPLES = 3

_NEXT_FILE = {
    "adds": ("Adds rows", "Each file brings new records, such as a month's postings. The earlier ones stay."),
    "updates": (
        "Updates rows by a key",
        "A record takes the place of the earlier one with its key. Rows that the file lacks stay.",
    ),
    "replaces": (
        "Replaces everything",
        "Each file is the whole list, such as all balances or open items. Only the latest counts.",
    ),
}
_ON_ERROR = {
    "continue": "Load the rest, and keep these in the error stack",
    "fail": "Turn red, and load nothing",
}


class UploadForm(forms.Form):
    file = forms.FileField(
        allow_empty_file=True,  # The preview says what is wrong with it.
        help_text="Excel, CSV, an SAP export, HTML, Parquet or JSON, also zipped. Choose it or drop it here.",
        widget=forms.FileInput({"data-submit-on-change": True}),
    )


class PathForm(forms.Form):
    path = forms.CharField(label="Or a path or pattern on the server")

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.fields["path"].help_text = f"As orders/*.csv, inside {allowed_folders_in_words()}."

    def clean_path(self) -> str:
        return cleaned_path(self.cleaned_data["path"], is_pattern=True)


class TableForm(forms.Form):
    connection = forms.ChoiceField()
    table = forms.CharField(
        label="Table or view", widget=forms.TextInput({"list": "tables", "autocomplete": "off"})
    )

    def __init__(self, data: Any, flow: Flow) -> None:
        super().__init__(data)
        offer(self, "connection", sorted(flow.connections))


class ReviewForm(forms.Form):
    """As it stands, it is for a table."""

    name = forms.CharField(
        max_length=new_flows.MAX_NAME_LENGTH,
        help_text="Of the store. The others are NAME_source, to_NAME and load_NAME.",
    )
    field_table = FieldTableField(
        without=("key_figure",),
        samples=True,
        help_text="A record replaces an earlier one with its key. With no key, each load appends its rows.",
    )

    def __init__(self, data: Any, flow: Flow, source: FileSource | SqlSource, result: dict[str, Any]) -> None:
        self.proposed = {name: FieldSpec.model_validate(spec) for name, spec in result["proposed"]}
        table = FieldTable(self.proposed, tuple(result["key"]), _samples(result))
        name = new_flows.free_name(_name_for(source), source)
        super().__init__(data, initial={"name": name, "field_table": table}, use_required_attribute=False)
        self.fields["field_table"].offer(flow)  # type: ignore[attr-defined]


class FileReviewForm(ReviewForm):
    """It is valid once the file can be read again. To create anything, `check_answers` asks for more."""

    name = forms.CharField(
        max_length=new_flows.MAX_NAME_LENGTH,
        required=False,
        help_text=ReviewForm.base_fields["name"].help_text,
    )
    next_file = forms.ChoiceField(
        label="What does the next file do?",
        choices={answer: title for answer, (title, _) in _NEXT_FILE.items()},
        widget=forms.RadioSelect,
        required=False,
    )
    on_error = forms.ChoiceField(
        label="What should a load do with such rows?",
        choices=_ON_ERROR,
        widget=forms.RadioSelect,
        required=False,
    )
    field_table = FieldTableField(without=("key_figure",), samples=True, for_files=True)

    def __init__(
        self, data: Any, flow: Flow, source: FileSource, result: dict[str, Any], answers: Answers
    ) -> None:
        super().__init__(data, flow, source, result)
        self._result, self._answers = result, answers
        self.initial.update(
            answers.model_dump(include={"name", "next_file", "on_error"}, exclude_defaults=True)
        )
        self.initial["field_table"] = FieldTable(
            answers.edits.applied(self.proposed), answers.key, _samples(result)
        )

    @property
    def next_file_answers(self) -> list[tuple[Any, str]]:
        return [(radio, _NEXT_FILE[radio.data["value"]][1]) for radio in self["next_file"]]

    def answers(self, fields: Mapping[str, FieldSpec]) -> Answers:
        given = {name: self.cleaned_data[name] for name in ("name", "next_file", "on_error")}
        edits = self._answers.edits.after(self.proposed, fields)
        return self._answers.model_copy(
            update=given | {"key": self.cleaned_data["field_table"].key, "edits": edits}
        )

    def check_answers(self, has_only_source: bool) -> bool:
        data = dict(self.cleaned_data)
        if not data["name"]:
            self.add_error("name", "Give it a name.")
        if has_only_source:
            return not self.errors
        if not data["next_file"]:
            self.add_error("next_file", "Choose one. This file alone does not show it.")
        elif data["next_file"] == "updates" and not data["field_table"].key:
            self.add_error("next_file", "Tick the key in the table of fields.")
        if data["next_file"] == "replaces" and data["on_error"] == "continue" and self._result["rejected"]:
            self.add_error("on_error", "A file that replaces everything is loaded whole or not at all.")
        return not self.errors


class MarksForm(forms.Form):
    boundaries = forms.RegexField(
        r"^[0-9]{1,4}(,[0-9]{1,4}){0,999}$", required=False, widget=forms.HiddenInput
    )

    def clean_boundaries(self) -> list[int]:
        return sorted({int(each) for each in self.cleaned_data["boundaries"].split(",") if each} - {0})


def _name_for(source: FileSource | SqlSource) -> str:
    if source.kind.reads_files:
        title = source.path.rpartition("/")[2].removesuffix(".gz").rsplit(".", 1)[0]
    else:
        title = source.kind.place(source).table.rpartition(".")[2]
    return re.sub(r"[\W_]+", "_", title.lower())[: new_flows.MAX_NAME_LENGTH - 4].strip("_") or "data"


def _samples(result: dict[str, Any]) -> dict[str, str]:
    records = [row["values"] for row in result["rows"] if "left_out" not in row]
    distinct = (dict.fromkeys(filter(None, column)) for column in zip(*records, strict=True))
    samples = (" · ".join(value[:40] for value in list(values)[:SAMPLES]) for values in distinct)
    return {field["name"]: sample for field, sample in zip(result["fields"], samples, strict=False)}
