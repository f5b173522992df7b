"""A file's notation, and its cells rewritten in the form that the field types read."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import bytes_of
from etlcore.fields import Field, Structure
from etlcore.staging.cells import rewritten
from etlcore.staging.notation.dates import (
    Calendar,
    canonical_dates,
    canonical_times,
    canonical_timestamps,
    without_century_marks,
)
from etlcore.staging.notation.empties import emptied
from etlcore.staging.notation.guards import FORMULAS, unguarded
from etlcore.staging.notation.numbers import UNREADABLE, canonical_numbers

# Accents, kana voicing marks and Hangul vowels, which macOS stores apart from their letters.
_COMBINING = "[\u0300-\u036f\u3099\u309a\u1161-\u1175]"
_FIRST_COMBINING_BYTE = 0xCC
_TRUTHS = {"yes": "true", "y": "true", "t": "true", "ja": "true", "j": "true", "wahr": "true"}
_TRUTHS |= {"no": "false", "n": "false", "f": "false", "nein": "false", "falsch": "false"}
_TRUTHS |= {"1.0": "true", "0.0": "false"}  # pandas adds the .0 if a cell is empty.
_SETTINGS = ("decimal", "date_format")
_OWN = re.compile(r"(decimal|date_format):(.+)", re.DOTALL)


class Own(NamedTuple):
    """One field's own decimal mark or date format."""

    setting: str
    field: str
    value: str


class Reading(NamedTuple):
    texts: pa.Array
    assumed_century: pa.Array | None = None  # The cells whose century no setting gave.


class Notation(NamedTuple):
    """Named as the source's settings are. A part is blank if no cell depends on it.

    Staged rows and entries of the error stack carry it, so that no later definition changes what they mean.
    A field's present settings only decide what it leaves open or cannot read.
    """

    decimal: str = ""
    date_format: str = ""
    century_start: int | None = None
    empty_values: tuple[str, ...] = ()
    guards: str = FORMULAS
    own: tuple[Own, ...] | None = None  # None leaves it to each field.

    def __str__(self) -> str:
        """The form in which staged rows carry it."""
        parts = [(name, getattr(self, name)) for name in (*_SETTINGS, "century_start", "guards")]
        parts += [("empty_value", spelling) for spelling in self.empty_values]
        parts += [(f"{own.setting}:{own.field}", own.value) for own in self.own or ()]
        return ";".join(f"{_escaped(name)}={_escaped(str(value))}" for name, value in parts if value)

    @classmethod
    @lru_cache(maxsize=256)
    def parse(cls, text: str) -> "Notation":
        parts = (part.partition("=") for part in text.split(";"))
        pairs = [(unquote(name), unquote(value)) for name, _, value in parts]
        named = dict(pairs)
        return cls(
            named.get("decimal", ""),
            named.get("date_format", ""),
            int(named.get("century_start", 0)) or None,
            tuple(value for name, value in pairs if name == "empty_value"),
            named.get("guards", FORMULAS),
            tuple(Own(own[1], own[2], value) for name, value in pairs if (own := _OWN.fullmatch(name))),
        )

    def with_own(self, structure: Structure) -> "Notation":
        every = (Own(name, field.name, getattr(field, name)) for field in structure for name in _SETTINGS)
        return self._replace(own=tuple(own for own in every if own.value))

    def renamed(self, earlier: Mapping[str, str]) -> "Notation":
        """`earlier` has, for each present field, the name that it had."""
        present = {before.casefold(): name for name, before in earlier.items()}
        kept = (own for own in self.own or () if own.field.casefold() in present)
        return self._replace(own=tuple(own._replace(field=present[own.field.casefold()]) for own in kept))

    def own_setting(self, setting: str, field: Field) -> str:
        if self.own is None:
            return getattr(field, setting) or ""
        return next((own.value for own in self.own if own[:2] == (setting, field.name)), "")

    def decimal_of(self, field: Field) -> str:
        return self.own_setting("decimal", field) or self.decimal or "."

    def date_format_of(self, field: Field) -> str:
        return self.own_setting("date_format", field) or self.date_format

    def canonical(self, column: pa.Array, field: Field) -> pa.Array:
        """The field's staged cells as `fit` reads them. Blank stands for an empty value."""
        return self.read(column, field).texts

    def read(self, column: pa.Array, field: Field) -> Reading:
        column = unguarded(column, self.guards)
        if field.type.kind in ("char", "text"):
            return Reading(_composed(column))
        column = emptied(column, (*self.empty_values, *field.empty_values))
        if field.type.is_number:
            return Reading(self._numbers(column, field))
        match field.type.kind:
            case "date" | "timestamp":
                return Reading(*without_century_marks(self._dates(column, field)))
            case "time":
                return Reading(canonical_times(column))
            case "bool":
                is_word = pc.is_in(pc.ascii_lower(column), pa.array(list(_TRUTHS)))
                return Reading(rewritten(column, is_word, lambda word: _TRUTHS[word.lower()]))
        return Reading(column)

    def _numbers(self, column: pa.Array, field: Field) -> pa.Array:
        numbers = canonical_numbers(column, self.decimal_of(field))
        if not field.decimal or field.decimal == self.decimal_of(field):
            return numbers
        return pc.if_else(pc.equal(numbers, UNREADABLE), canonical_numbers(column, field.decimal), numbers)

    def _dates(self, column: pa.Array, field: Field) -> pa.Array:
        canonical = canonical_dates if field.type.kind == "date" else canonical_timestamps
        calendar = Calendar(self.date_format_of(field), self.century_start or field.century_start)
        dates = canonical(column, calendar)
        if not field.date_format or field.date_format == calendar.date_format:
            return dates
        present = canonical(column, calendar._replace(date_format=field.date_format))
        return pc.if_else(pc.starts_with(dates, UNREADABLE), present, dates)


def describe(text: str) -> str:
    """A staged row's NOTATION in words, for whoever corrects its cells."""
    notation = Notation.parse(text)
    whole = f"{_mark(notation.decimal)}, dates as {notation.date_format or 'YYYY-MM-DD or DD.MM.YYYY'}"
    fields = (
        f"{own.field} with a {_mark(own.value)}"
        if own.setting == "decimal"
        else f"{own.field} as {own.value}"
        for own in notation.own or ()
    )
    return f"{whole}, but {' and '.join(fields)}" if notation.own else whole


def _mark(decimal: str) -> str:
    return "decimal comma" if decimal == "," else "decimal point"


def _escaped(text: str) -> str:
    return quote(text, safe=" /,:")


def _composed(column: pa.Array) -> pa.Array:
    if bytes_of(column).max(initial=0) < _FIRST_COMBINING_BYTE:
        return column
    is_apart = pc.match_substring_regex(column, _COMBINING)
    return rewritten(column, is_apart, lambda text: unicodedata.normalize("NFC", text))
