"""The form in which one row of a reference store is added or changed."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from django import forms

from etlcore.casting import as_text, cast
from etlcore.fields import Field
from etlcore.rounding import roundings
from etlcore.stores.reader import StoreReader

NOTATIONS = {"dec": ", as 1234.56", "float": ", as 1234.56", "date": ", as YYYY-MM-DD", "time": ", as HHMMSS"}


def find_row(reader: StoreReader, key: Mapping[str, str]) -> dict[str, str] | None:
    found = reader.read(matching=pa.table({name: [key[name]] for name in reader.structure.key}))
    if not found.num_rows:
        return None
    return {name: as_text(found[name])[0].as_py() or "" for name in found.column_names}


class ValueField(forms.CharField):
    def __init__(self, field: Field, is_key: bool, is_stored: bool) -> None:
        super().__init__(
            label=f"{field.label} ({field.name})" if field.label else field.name,
            help_text=f"{'Key, ' if is_key else ''}{field.type}{NOTATIONS.get(field.type.kind, '')}",
            required=False,
            disabled=is_key and is_stored,
            strip=not (is_key and is_stored),
        )
        self.field_type = field.type

    def clean(self, value: Any) -> str:
        typed = pa.array([super().clean(value)])
        cast_column = cast(typed, self.field_type)
        for rounding in roundings(typed, cast_column, self.field_type).values():
            raise forms.ValidationError(f"{self.field_type} would round this to {rounding.after}.")
        if cast_column.failures:
            raise forms.ValidationError(cast_column.failures[0].text)
        return as_text(cast_column.values)[0].as_py() or ""


class RowForm(forms.Form):
    def __init__(self, data: Any, reader: StoreReader, stored: dict[str, str] | None) -> None:
        super().__init__(data, initial=stored)
        self.reader, self.is_new = reader, stored is None
        for field in reader.structure:
            self.fields[field.name] = ValueField(field, field.name in reader.structure.key, not self.is_new)

    def clean(self) -> None:
        if self.errors or not self.is_new:
            return
        if not any(self.data.get(name, "").strip() for name in self.reader.structure.key):
            raise forms.ValidationError("Fill in the key.")
        if find_row(self.reader, self.cleaned_data):
            raise forms.ValidationError("A row with this key exists already. Change that row instead.")
