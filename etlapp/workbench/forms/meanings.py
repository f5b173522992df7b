from typing import Any

from django import forms
from pydantic import BaseModel, ValidationError

from etlapp.ui.editing.choices import offer, store_field_choices
from etlapp.ui.editing.code_field import CodeField
from etlapp.ui.editing.object_form import ObjectForm
from etlcore.definitions.conversions import Meaning
from etlcore.routines.catalog import TEMPLATES

Values = dict[str, str | dict[str, str]]

_TYPES = {
    "domain": "Domain: fixed values with texts by language",
    "mapping": "Mapping: one text for each value",
    "sid": "SID: resolved through a master data store",
    "routine": "Routine: Python gives the text",
}
_SID_SETTINGS = ("store", "sid_field", "value_field")


class Grid(BaseModel):
    """The table of values as the page holds it. A row is a value and then its text in each language."""

    languages: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, values: Values, language: str) -> "Grid":
        texts = {value: _by_language(text, language) for value, text in values.items()}
        languages = list(dict.fromkeys(name for row in texts.values() for name in row)) or [language]
        rows = [[value, *(row.get(name, "") for name in languages)] for value, row in texts.items()]
        return cls(languages=languages, rows=rows)


class MeaningForm(ObjectForm):
    purpose = "A meaning turns a code into the text that it stands for, as AA into American Airlines."
    icon = "languages"
    columns = ("Type", "Content")
    name_help = "Rules use it as MEANING(field, name)."
    editors = {("routine",): "routine"}

    type = forms.ChoiceField(choices=_TYPES)
    language = forms.CharField(
        initial="EN", required=False, help_text="Rules give the texts of this language."
    )
    values = forms.CharField(
        required=False,
        initial=Grid.of({}, "EN").model_dump_json(),
        widget=forms.Textarea({"data-grid": True, "hidden": True}),
    )
    store = forms.ChoiceField(label="Master data store", required=False)
    sid_field = forms.ChoiceField(label="Its SID field", required=False)
    value_field = forms.ChoiceField(label="The field that a SID stands for", required=False)
    routine = CodeField("python", lines=14, initial=TEMPLATES["meaning"], required=False)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        offer(self, "store", sorted(self.flow.stores), "Choose a store")
        for name in ("sid_field", "value_field"):
            self.fields[name] = forms.ChoiceField(
                label=self.fields[name].label,
                required=False,
                choices=store_field_choices(self.flow),
                widget=forms.Select({"data-group-by": "store"}),
            )

    @staticmethod
    def summary(spec: Meaning) -> tuple[str, ...]:
        count = f"{len(spec.values):,} value{'' if len(spec.values) == 1 else 's'}"
        content = {
            "domain": f"{count} in {', '.join(Grid.of(spec.values, spec.language).languages)}",
            "mapping": count,
            "sid": f"{spec.store}.{spec.value_field}",
            "routine": "Python",
        }
        return _TYPES[spec.type].partition(":")[0], content[spec.type]

    def initial_from(self, spec: Meaning) -> dict[str, Any]:
        grid = Grid.of(spec.values, spec.language).model_dump_json()
        return dict(spec) | {"values": grid, "routine": spec.routine or TEMPLATES["meaning"]}

    def clean_values(self) -> Values:
        if self.cleaned_data.get("type") not in ("domain", "mapping"):
            return {}
        try:
            grid = Grid.model_validate_json(self.cleaned_data["values"])
        except ValidationError as error:
            raise forms.ValidationError("The table did not arrive whole. Reload the page.") from error
        values: Values = {}
        for number, typed in enumerate(grid.rows, 1):
            row = self._unpadded(typed)
            if not any(row):
                continue
            if row[0] in values:
                raise forms.ValidationError(f'"{row[0]}" stands twice, again in row {number}. Keep one.')
            values[row[0]] = self._texts(row[0], grid.languages, row[1:])
        return values

    def _unpadded(self, row: list[str]) -> list[str]:
        """Pasted cells bring blanks that nobody sees. A saved value with blanks in front is meant so."""
        is_saved = bool(row and self.spec and row[0] in self.spec.values)
        return [row[0].rstrip() if is_saved else row[0].strip(), *map(str.strip, row[1:])] if row else []

    def _texts(self, value: str, languages: list[str], cells: list[str]) -> str | dict[str, str]:
        if self.cleaned_data["type"] == "mapping":
            return next(iter(cells), "")
        filled = [(name.strip(), text) for name, text in zip(languages, cells, strict=False) if text]
        texts = dict(filled)
        if "" in texts or len(texts) < len(filled):
            raise forms.ValidationError("Give each column of texts a language of its own, such as EN or DE.")
        language = self.cleaned_data.get("language") or "EN"
        before = self.spec.values.get(value) if self.spec else None
        if isinstance(before, dict) and texts == before:
            return before
        return texts.get(language, "") if set(texts) <= {language} else texts

    def result(self) -> Meaning:
        data = self.cleaned_data
        keys = {
            "domain": ("values", "language"),
            "mapping": ("values",),
            "sid": _SID_SETTINGS,
            "routine": ("routine",),
        }
        return Meaning(type=data["type"], **{key: data[key] for key in keys[data["type"]] if data[key]})


def _by_language(text: str | dict[str, str], language: str) -> dict[str, str]:
    return text if isinstance(text, dict) else {language: text}
