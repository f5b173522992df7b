"""The settings that a file needs only if it leaves them open."""

from typing import Any

from django import forms

from etlcore.sources.files.spec import FileSource

MAX_LINES = 10_000


def _hinting(text: str) -> forms.TextInput:
    return forms.TextInput({"placeholder": text})


def _number(label: str, hint: str, lowest: int, highest: int = MAX_LINES) -> forms.IntegerField:
    widget = forms.NumberInput({"placeholder": hint})
    return forms.IntegerField(label=label, required=False, min_value=lowest, max_value=highest, widget=widget)


class _LinesField(forms.CharField):
    """Each text has a line of its own, as any sign may be part of one."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, tuple | list) else value

    def clean(self, value: Any) -> tuple[str, ...]:
        return tuple(filter(None, map(str.strip, super().clean(value).splitlines())))


class FileSettingsForm(forms.Form):
    sheet = forms.CharField(required=False, strip=False, widget=_hinting("Detected, or Sheet1"))
    member = forms.CharField(
        label="Files in a ZIP", required=False, strip=False, widget=_hinting("Detected, or *.csv")
    )
    encoding = forms.CharField(required=False, widget=_hinting("Detected, or cp1250"))
    delimiter = forms.CharField(
        label="Separator", required=False, strip=False, widget=_hinting("Detected, or ; | tab")
    )
    quote = forms.CharField(label="Quote sign", required=False, widget=_hinting("\", or ' or none"))
    escape = forms.CharField(label="Escape sign", required=False, widget=_hinting("None, or \\"))
    multiline = forms.NullBooleanField(
        label="Quoted cells of several lines",
        required=False,
        widget=forms.Select(
            choices={
                "": "Allowed; held if in doubt",
                "True": "Allowed",
                "False": "None",
            }.items()
        ),
    )
    decimal = forms.TypedChoiceField(
        label="Decimal sign",
        required=False,
        empty_value=None,
        choices={"": "Detected", ".": "Point: 1,234.56", ",": "Comma: 1.234,56"},
    )
    negative = forms.TypedChoiceField(
        label="CR and DR behind a number",
        required=False,
        empty_value=None,
        choices={"": "Not read", "CR": "CR is negative", "DR": "DR is negative"},
    )
    date_format = forms.CharField(required=False, widget=_hinting("Detected, or DD/MM/YYYY"))
    century_start = _number("Two-digit years start in", "1950", 1, 9900)
    header = forms.BooleanField(label="A header names the columns", required=False, initial=True)
    header_row = _number("Line of the header", "Detected", 1)
    skip_rows = _number("Lines to skip below the header", "0", 0)
    skip_footer = _number("Lines to skip at the end", "0", 0)
    skip_records = forms.BooleanField(label="Skipped lines may look like records", required=False)
    skip_labels = _LinesField(
        label="Rows to skip, by their label",
        required=False,
        widget=forms.Textarea({"rows": 2, "placeholder": "One on each line, as Gross profit or of which *"}),
    )
    totals = forms.TypedChoiceField(
        required=False,
        empty_value=None,
        choices={
            "": "Detected; held if in doubt",
            "none": "None: every row is a record",
            "subtotals": "Subtotals need no grand total",
            "differences": "Results add or subtract the rows above, as in a P&L",
        },
    )
    total_labels = _LinesField(
        label="Also the label of a total",
        required=False,
        widget=forms.Textarea({"rows": 2, "placeholder": "One on each line, as Net movement"}),
    )
    total_tolerance = forms.FloatField(
        label="A total may differ by", required=False, min_value=0, max_value=10**15, widget=_hinting("0")
    )
    empty_values = _LinesField(
        label="Also an empty number or date",
        required=False,
        widget=forms.Textarea({"rows": 2, "placeholder": "One on each line, as n/a"}),
    )

    @property
    def file_settings(self) -> list[forms.BoundField]:
        return [self[name] for name in FileSettingsForm.base_fields]

    def cleaned_settings(self) -> dict[str, Any]:
        given = {name: self.cleaned_data[name] for name in FileSettingsForm.base_fields}
        return {
            name: FileSource.model_fields[name].default if value is None else value
            for name, value in given.items()
        }
