"""The forms on the way from a file or a table to a load."""

import re
from typing import Any

from django import forms

from etlapp.modeling import new_flows
from etlapp.modeling.allowed_paths import allowed_folders_in_words
from etlapp.modeling.forms.choices import offer
from etlapp.modeling.forms.field_table import FieldTable, FieldTableField
from etlapp.modeling.forms.places import cleaned_path
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.flow import Flow
from etlcore.definitions.sources import FileSource, SqlSource
from etlcore.sources.notation.dates import DAY_FIRST, MONTH_FIRST

SAMPLES = 3

_QUESTIONS = {
    "on_error": (
        "What should a load do with rows that are no sound records?",
        {
            "continue": "Load the rest, and keep these in the error stack",
            "fail": "Turn red, and load nothing",
        },
    ),
    "decimal": (
        "Which sign comes before the decimals?",
        {".": "A point: 1.000 is one", ",": "A comma: 1.000 is a thousand"},
    ),
    "date_format": (
        "Which comes first in a date?",
        {DAY_FIRST: "The day: 02/03 is 2 March", MONTH_FIRST: "The month: 02/03 is February 3"},
    ),
}


class UploadForm(forms.Form):
    file = forms.FileField(
        allow_empty_file=True,  # The preview says what is wrong with it.
        help_text="Excel, CSV, an SAP list, Parquet or JSON Lines, also gzipped. Choose it or drop it here.",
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
    name = forms.CharField(
        max_length=new_flows.MAX_NAME_LENGTH,
        help_text="Of the store. The others are NAME_source, to_NAME and load_NAME.",
    )
    field_table = FieldTableField(
        without=("key_figure",),
        samples=True,
        help_text="A record replaces an earlier one with its key. With no key, each load appends its rows.",
    )

    def __init__(
        self, data: Any, flow: Flow, source: FileSource | SqlSource, proposal: dict[str, Any]
    ) -> None:
        name = new_flows.free_name(_name_for(source), source)
        super().__init__(data, initial={"name": name, "field_table": _table_of(proposal)})
        self._source, self._open = source, list(proposal["open_settings"])
        self.fields["field_table"].offer(flow)  # type: ignore[attr-defined]
        for setting, why in proposal["open_settings"].items():
            question, answers = _QUESTIONS[setting]
            self.fields[setting] = forms.ChoiceField(
                label=question, choices=answers, widget=forms.RadioSelect, help_text=why
            )

    @property
    def questions(self) -> list[forms.BoundField]:
        return [self[setting] for setting in self._open]

    def flow(self, has_only_source: bool) -> Flow:
        name, table = self.cleaned_data["name"], self.cleaned_data["field_table"]
        settings = {setting: self.cleaned_data[setting] for setting in self._open}
        on_error = settings.pop("on_error", "fail")
        key = {"key": table.key} if self._source.type == "sql" else {}
        source = self._source.model_copy(update={"fields": table.fields} | settings | key)
        return (
            Flow(sources={name: source})
            if has_only_source
            else new_flows.whole_flow(name, source, table.key, on_error)
        )


def _name_for(source: FileSource | SqlSource) -> str:
    if source.type == "file":
        title = source.path.rpartition("/")[2].removesuffix(".gz").rsplit(".", 1)[0]
    else:
        title = source.table.rpartition(".")[2]
    return re.sub(r"[\W_]+", "_", title.lower())[: new_flows.MAX_NAME_LENGTH - 4].strip("_") or "data"


def _table_of(proposal: dict[str, Any]) -> FieldTable:
    fields = {each["name"]: FieldSpec.model_validate(each["spec"]) for each in proposal["fields"]}
    distinct = (dict.fromkeys(filter(None, column)) for column in zip(*proposal["rows"], strict=True))
    samples = (" · ".join(value[:40] for value in list(values)[:SAMPLES]) for values in distinct)
    return FieldTable(fields, tuple(proposal["key"]), dict(zip(fields, samples, strict=False)))
