from typing import Any

from django import forms
from pydantic import ValidationError

from etlapp.loads.dryruns.source_check import starting
from etlapp.loads.dryruns.source_check.starting import MAX_RECORDS, CheckSettings
from etlapp.ui.editing.choices import offer
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError

_LINE_PARTS = ("field", "sign", "option", "low", "high")


class CheckForm(forms.Form):
    mode = forms.ChoiceField(label="Update mode")
    package_size = forms.IntegerField(label="Records in a package", min_value=1, max_value=MAX_RECORDS)
    packages = forms.IntegerField(label="Packages to read", min_value=1, max_value=MAX_RECORDS)
    load = forms.ChoiceField(label="With the pointer and limits of", required=False)
    pointer = forms.CharField(label="Or from this pointer", required=False)

    def __init__(self, data: Any, flow: Flow, name: str, last: CheckSettings) -> None:
        source, loads = flow.sources[name], starting.loads_of(flow, name)
        super().__init__(data, initial=dict(last) | {"load": last.load if last.load in loads else ""})
        delta = source.delta
        modes = starting.MODES if delta or source.kind.reads_files else ("full",)
        self.fields["mode"].choices = [(mode, mode.capitalize()) for mode in modes]  # type: ignore[attr-defined]
        offer(self, "load", loads, "No load")
        if not loads:
            del self.fields["load"]
            self.fields["pointer"].label = "A delta starts from"
        if not delta or delta.type == "trigger":
            del self.fields["pointer"]
        if data is None:
            self.lines = [
                {"field": field, **dict(line)} for field, own in last.selections.items() for line in own
            ]
        else:
            parts = zip(*(data.getlist(part) for part in _LINE_PARTS), strict=False)
            self.lines = [dict(zip(_LINE_PARTS, line, strict=True)) for line in parts]

    def settings(self) -> CheckSettings:
        selections: dict[str, list[dict[str, str]]] = {}
        for line in self.lines:
            selections.setdefault(line["field"], []).append({part: line[part] for part in _LINE_PARTS[1:]})
        try:
            return CheckSettings.model_validate(self.cleaned_data | {"selections": selections})
        except ValidationError as error:
            raise LoadlightError("The selections did not arrive whole. Reload the page.") from error
