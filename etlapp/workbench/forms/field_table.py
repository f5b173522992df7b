"""The editable table of fields. It travels as one JSON text, so its size meets no limit on form fields."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from django import forms
from pydantic import BaseModel, ValidationError

from etlcore.definitions.fields import FILE_TRAITS, FieldSpec
from etlcore.definitions.flow import Flow
from etlcore.fields import MAX_FIELDS, FieldType
from etlcore.formulas.checks import conversion_names

MAX_FAULTS_SHOWN = 10

TYPES = ("text", "char(10)", "numc(4)", "int", "dec(15,2)", "float", "date", "time", "timestamp", "bool")
_TITLES = {
    "name": "Name",
    "key": "Key",
    "type": "Type",
    "round": "Round",
    "sample": "Sample",
    "label": "Label",
    "column": "Column",
    "currency": "Currency field",
    "unit": "Unit field",
    "conversion": "Conversion",
    "meaning": "Meaning",
    "infoobject": "InfoObject",
    "key_figure": "Key figure",
    "position": "Position",
    "decimal": "Decimal sign",
    "date_format": "Date format",
    "other_columns": "Other columns",
    "optional": "Optional",
}


@dataclass(frozen=True)
class FieldTable:
    fields: dict[str, FieldSpec]
    key: tuple[str, ...] = ()
    samples: Mapping[str, str] = field(default_factory=dict)  # Shown beside the fields, by name.


class Column(NamedTuple):
    trait: str
    title: str


class _Row(BaseModel, str_strip_whitespace=True):
    name: str = ""
    key: int = 0  # Its place in the key, from 1.
    type: str = ""
    round: bool = False
    label: str = ""
    column: str = ""
    currency: str = ""
    unit: str = ""
    conversion: str = ""
    meaning: str = ""
    infoobject: str = ""
    key_figure: bool | None = None
    position: str = ""
    decimal: Literal[".", ","] | None = None
    date_format: str = ""
    other_columns: str = ""
    optional: bool = False


class _Rows(BaseModel):
    rows: list[_Row]


class FieldTableField(forms.Field):
    """Its initial and its cleaned value are a FieldTable. What a hidden column holds is kept."""

    def __init__(
        self, without: Sequence[str] = (), samples: bool = False, for_files: bool = False, **options: Any
    ) -> None:
        options = {"label": "Fields", "initial": FieldTable({}), **options}
        super().__init__(widget=forms.Textarea({"data-field-rows": True, "hidden": True}), **options)
        hidden = {*without, *(() if samples else ["sample"]), *(() if for_files else FILE_TRAITS)}
        self.for_files = for_files
        self.columns = [Column(*each) for each in _TITLES.items() if each[0] not in hidden]
        self.suggestions: dict[str, Sequence[str]] = {"type": TYPES}

    def offer(self, flow: Flow) -> None:
        self.suggestions = {
            "type": TYPES,
            "conversion": list(conversion_names(flow)),
            "meaning": sorted(flow.meanings),
            "infoobject": sorted(flow.infoobjects),
        }

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, FieldTable):
            return value
        places = {name.casefold(): place for place, name in enumerate(value.key, 1)}
        rows = [
            {"name": name, "key": places.get(name.casefold(), 0), "sample": value.samples.get(name, "")}
            | {trait: held for trait, held in spec if held != FieldSpec.model_fields[trait].default}
            | ({"other_columns": _joined(spec.other_columns)} if spec.other_columns else {})
            for name, spec in value.fields.items()
        ]
        return json.dumps({"rows": rows})

    def to_python(self, value: Any) -> FieldTable:
        try:
            rows = _Rows.model_validate_json(value or "").rows
        except ValidationError as error:
            raise forms.ValidationError("The table did not arrive whole. Reload the page.") from error
        filled = {number: row for number, row in enumerate(rows, 1) if row != _Row()}
        if not 1 <= len(filled) <= MAX_FIELDS:
            raise forms.ValidationError(f"Give 1 to {MAX_FIELDS:,} fields; there are {len(filled):,}.")
        fields, faults, seen = {}, [], set[str]()
        for number, row in filled.items():
            if fault := _fault_of(row, seen):
                faults.append(f"Row {number}{f', {row.name}' if row.name else ''}: {fault}")
            else:
                traits = row.model_dump(exclude={"name", "key"}) | {
                    "other_columns": _parted(row.other_columns)
                }
                fields[row.name] = FieldSpec(**traits | {"type": row.type or None})
            seen.add(row.name.casefold())
        if faults:
            raise forms.ValidationError(faults[:MAX_FAULTS_SHOWN])
        keyed = sorted((row for row in filled.values() if row.key), key=lambda row: row.key)
        return FieldTable(fields, tuple(row.name for row in keyed))


def one_of_the_fields() -> forms.TextInput:
    """An input that suggests the names in its form's `field_table`."""
    return forms.TextInput({"list": "id_field_table-fields", "autocomplete": "off"})


def _joined(names: Sequence[str]) -> str:
    """A name that has a semicolon stands in quotes. An input holds no line break, and a header needs none."""
    line = io.StringIO()
    csv.writer(line, delimiter=";").writerow(" ".join(name.split()) for name in names)
    return line.getvalue().strip()


def _parted(text: str) -> tuple[str, ...]:
    line = " ".join(text.split())[: csv.field_size_limit()]
    return tuple(filter(None, map(str.strip, next(csv.reader([line], delimiter=";", skipinitialspace=True)))))


def _fault_of(row: _Row, seen: set[str]) -> str:
    if not row.name:
        return "The field has no name."
    if row.name.casefold() in seen:
        return "An earlier field has this name; case does not count."
    if not row.type:
        return "" if row.infoobject else "Give the field a type or an InfoObject."
    try:
        FieldType.parse(row.type)
    except ValueError as error:
        return str(error).partition(" Between braces")[0]
    return ""
