"""Field types, fields, and the structures that they make up."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

RECORD = "RECORD"
RECORDMODE = "RECORDMODE"
RULE_GROUP = "RULE_GROUP"
CONTROL_COLUMNS = (RECORD, RECORDMODE, RULE_GROUP)  # What routines see beside the fields.

# The engine's own columns. No field's name may start with their prefix.
INTERNAL_PREFIX = "__"
LINE = "__line"  # The line of the source file on which a record starts.
FILE = "__file"  # That file's name.
NOTATION = "__notation"  # How that file writes numbers and dates.
DEFECT = "__defect"  # Why a row could not be split into fields; null for a sound one.
POSITION = "__position"  # The order of a change within its request, from 1.
WRITES = "__writes"  # Which of its request's sets of written fields applies to a result row.
SEGMENT = "__segment"  # The request within which a kept POSITION counts.
SET_ASIDE = "__set_aside"  # A staged record that meets no rule, as its booked rows are reversed.
ONLOOKER = "__onlooker"  # A staged record that routines see, but whose rows are left out.
PASSES_FILTER = "__passes_filter"  # Unless it is null, it decides in place of the load's filter.

MAX_FIELDS = 2000
MAX_PRECISION = 38
INT_DIGITS = 19
MAX_LENGTH = 1_000_000

_PLAIN_KINDS = ("text", "time", "int", "float", "date", "timestamp", "bool")
_TYPE = re.compile(r"([a-z]+)(?:\(([0-9]{1,9})(?:,([0-9]{1,9}))?\))?")


@dataclass(frozen=True)
class FieldType:
    kind: str
    length: int = 0  # Characters of a char or numc; all digits of a dec.
    scale: int = 0

    @classmethod
    @lru_cache(maxsize=1024)
    def parse(cls, text: str) -> "FieldType":
        match = _TYPE.fullmatch("".join(text.lower().split()))
        kind, length, scale = match.groups() if match else ("", None, None)
        if kind in _PLAIN_KINDS and length is None:
            return cls(kind)
        if kind in ("char", "numc") and length and scale is None:
            if not 1 <= int(length) <= MAX_LENGTH:
                raise ValueError(f'The length in "{text}" must be from 1 to {MAX_LENGTH:,}.')
            return cls(kind, int(length))
        if kind == "dec" and length and scale:
            if not 1 <= int(length) <= MAX_PRECISION or int(scale) > int(length):
                raise ValueError(
                    f'"{text}" needs 1 to {MAX_PRECISION} digits, and no more decimals than that.'
                )
            return cls(kind, int(length), int(scale))
        cut_at_comma = "(" in text and ")" not in text
        hint = ' Between braces, write it in quotes: "dec(15,2)".' if cut_at_comma else ""
        raise ValueError(
            f'"{text}" is no type. Use char(n), numc(n), dec(p,s), {", ".join(_PLAIN_KINDS)}.{hint}'
        )

    def __str__(self) -> str:
        if self.kind == "dec":
            return f"dec({self.length},{self.scale})"
        return f"{self.kind}({self.length})" if self.length else self.kind

    @property
    def is_number(self) -> bool:
        return self.kind in ("int", "dec", "float")

    @property
    def whole_digits(self) -> int:
        """Of an int or a dec, those before the point."""
        return INT_DIGITS if self.kind == "int" else self.length - self.scale

    @property
    def is_text(self) -> bool:
        """Held as a string, which is never null."""
        return self.kind in ("char", "text", "numc", "time")

    @property
    def empty(self) -> str | None:
        return {"char": "", "text": "", "numc": "0" * self.length, "time": "000000"}.get(self.kind)


@dataclass(frozen=True)
class Field:
    """A field with all that it takes from its InfoObject."""

    name: str
    type: FieldType
    label: str = ""
    column: str = ""
    currency: str = ""
    unit: str = ""
    conversion: str = ""
    meaning: str = ""
    infoobject: str = ""
    is_key_figure: bool = False
    round: bool = False  # Values that are only moved may be rounded.
    decimal: str | None = None
    date_format: str = ""
    optional: bool = False
    position: str = ""
    other_columns: tuple[str, ...] = ()
    # These two are its file source's.
    century_start: int | None = None
    empty_values: tuple[str, ...] = ()


@dataclass(frozen=True)
class Structure:
    """The fields and the key of a source, store, InfoSource or destination."""

    name: str
    fields: tuple[Field, ...]
    key: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Field]:
        return iter(self.fields)

    def __getitem__(self, name: str) -> Field:
        return self._by_folded_name[name.casefold()]

    def find(self, name: str) -> Field | None:
        return self._by_folded_name.get(name.casefold())

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def key_figures(self) -> list[str]:
        return [field.name for field in self.fields if field.is_key_figure]

    @cached_property
    def _by_folded_name(self) -> dict[str, Field]:
        return {field.name.casefold(): field for field in self.fields}
