from typing import Any

from django import forms
from pydantic import ValidationError

from etlapp.loads.dryruns.source_check import starting
from etlapp.loads.dryruns.source_check.starting import MAX_RECORDS, CheckSettings
from etlapp.ui.editing.choices import offer
from etlapp.ui.selections import lines_of, selection_of, sent_lines
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError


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
        self.lines = lines_of(last.selections) if data is None else sent_lines(data)

    def settings(self) -> CheckSettings:
        try:
            return CheckSettings.model_validate(self.cleaned_data | {"selections": selection_of(self.lines)})
        except ValidationError as error:
            raise LoadlightError("The selections did not arrive whole. Reload the page.") from error
