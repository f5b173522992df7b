"""A file's notation, and its cells rewritten in the form that the field types read."""

import re
import unicodedata
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import bytes_of
from etlcore.fields import Field, FieldType
from etlcore.sources.cells import rewritten
from etlcore.sources.notation.dates import canonical_dates, canonical_times, canonical_timestamps
from etlcore.sources.notation.numbers import canonical_numbers

# Accents, kana voicing marks and Hangul vowels, which macOS stores apart from their letters.
_COMBINING = "[\u0300-\u036f\u3099\u309a\u1161-\u1175]"
_FIRST_COMBINING_BYTE = 0xCC
_TRUTHS = {"yes": "true", "y": "true", "t": "true", "ja": "true", "wahr": "true"}
_TRUTHS |= {"no": "false", "n": "false", "f": "false", "nein": "false", "falsch": "false"}


class Notation(NamedTuple):
    """Named as the source's settings are. A part is blank if no cell depends on it."""

    decimal: str = ""
    date_format: str = ""

    def __str__(self) -> str:
        """The form in which staged rows carry it."""
        return ";".join(f"{name}={value}" for name, value in self._asdict().items() if value)

    @classmethod
    def parse(cls, text: str) -> "Notation":
        return cls(**dict(part.split("=", 1) for part in text.split(";") if part))

    def canonical(self, column: pa.Array, field: Field) -> pa.Array:
        """The field's staged cells as `fit` reads them. Blank stands for an empty value."""
        if field.type.is_number:
            return canonical_numbers(column, field.decimal or self.decimal or ".")
        match field.type.kind:
            case "date":
                return canonical_dates(column, field.date_format or self.date_format)
            case "timestamp":
                return canonical_timestamps(column, field.date_format or self.date_format)
            case "time":
                return canonical_times(column)
            case "bool":
                is_word = pc.is_in(pc.ascii_lower(column), pa.array(list(_TRUTHS)))
                return rewritten(column, is_word, lambda word: _TRUTHS[word.lower()])
        return _composed(column)

    def remedy(self, cell: str, field_type: FieldType) -> str:
        """What to say about a cell that this notation cannot read."""
        if field_type.is_number:
            return 'If the file uses another notation, set the source\'s "decimal".'
        if re.fullmatch(r"[0-9]{5}([.,][0-9]+)?", cell):
            return "If it is a spreadsheet's day number, format the column as a date and save the file again."
        read_as = f"Dates are read as {self.date_format}. " if self.date_format else ""
        return f'{read_as}If the file uses another notation, set the source\'s "date_format".'


def describe(text: str) -> str:
    """A staged row's NOTATION in words, for whoever corrects its cells."""
    notation = Notation.parse(text)
    mark = "comma" if notation.decimal == "," else "point"
    return f"decimal {mark}, dates as {notation.date_format or 'YYYY-MM-DD or DD.MM.YYYY'}"


def _composed(column: pa.Array) -> pa.Array:
    if bytes_of(column).max(initial=0) < _FIRST_COMBINING_BYTE:
        return column
    is_apart = pc.match_substring_regex(column, _COMBINING)
    return rewritten(column, is_apart, lambda text: unicodedata.normalize("NFC", text))
