"""The messages of growth, and the type that an outgrown field needs. Importing this is quick."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Any

from etlcore.fields import INT_DIGITS, MAX_PRECISION, FieldType
from etlcore.messages import MessageKind

OUTGROWN = MessageKind("I", "GROWTH", 1)
ZEROS_DROPPED = MessageKind("I", "GROWTH", 2)
NEW_ZEROS = MessageKind("W", "GROWTH", 3)
NEW_COLUMN = MessageKind("I", "GROWTH", 4)
NEW_MEANING = MessageKind("W", "GROWTH", 5)
COLUMN_RENAMED = MessageKind("I", "GROWTH", 6)
OPTIONAL_RENAMED = MessageKind("W", "GROWTH", 7)

MOST_DECIMALS = 9  # More come of a division, and no field would hold the next ones.
_SPARE_DIGITS = 3
_LENGTHS = (10, 20, 40, 60, 100, 255, 1000)


@dataclass(frozen=True)
class Need:
    structure: str
    field: str
    type: FieldType
    # Whether the files write values in another way than the field has stored them, as 0400 for 400.
    respells: bool = False

    def content(self) -> dict[str, Any]:
        return asdict(self) | {"type": str(self.type)}

    @classmethod
    def parse(cls, content: dict[str, Any]) -> "Need":
        return cls(
            content["structure"], content["field"], FieldType.parse(content["type"]), content["respells"]
        )


def for_text(present: FieldType, length: int) -> FieldType:
    least = max(length + length // 2, _characters(present))
    return next((FieldType("char", each) for each in _LENGTHS if each >= least), FieldType("text"))


def for_numbers(present: FieldType, numbers: Iterable[str]) -> FieldType | None:
    """None if no field should hold them."""
    if present.kind not in ("int", "dec"):
        return None
    whole, scale, needed = present.whole_digits, present.scale, 0
    for number in numbers:
        before, _, after = format(Decimal(number), "f").lstrip("-0").partition(".")
        if len(before) > present.whole_digits or (present.kind == "int" and int(before or 0) >= 2**63):
            whole = max(whole, len(before) + _SPARE_DIGITS)
        scale, needed = max(scale, len(after.rstrip("0"))), max(needed, len(before))
    if scale > present.scale:
        scale = max(scale, 2)  # A spreadsheet writes 12.50 as 12.5.
    if scale > max(MOST_DECIMALS, present.scale) or needed + scale > MAX_PRECISION:
        return None
    return FieldType("dec", min(whole + scale, MAX_PRECISION), scale)


def grown(present: FieldType, wanted: FieldType) -> FieldType:
    """As `holding_both`, but also a type that a field can take only while nothing is stored in it."""
    kinds, scale = {present.kind, wanted.kind}, max(present.scale, wanted.scale)
    if kinds == {"dec"} and max(present.length, wanted.length) >= MAX_PRECISION and scale <= MOST_DECIMALS:
        return FieldType("dec", MAX_PRECISION, scale)  # The decimals take the place of whole digits.
    if kinds in ({"dec", "char"}, {"dec", "text"}):
        return wanted if wanted.is_text else present
    return holding_both(present, wanted)


def holding_both(one: FieldType, other: FieldType) -> FieldType:
    """A type that keeps the values of both. `one` if there is none."""
    kinds = {one.kind, other.kind}
    if one == other or "float" in kinds:
        return one
    if "text" in kinds:
        return FieldType("text") if kinds <= {"text", "char", "numc", "int"} else one
    if kinds <= {"int", "dec"}:
        scale = max(one.scale, other.scale)
        digits = max(one.whole_digits, other.whole_digits) + scale
        return FieldType("dec", digits, scale) if digits <= MAX_PRECISION else one
    if kinds == {"numc"} or ("char" in kinds and kinds <= {"char", "numc", "int"}):
        return FieldType(min(kinds), max(_characters(one), _characters(other)))
    return FieldType("timestamp") if kinds == {"date", "timestamp"} else one


def _characters(field_type: FieldType) -> int:
    return INT_DIGITS + len("-") if field_type.kind == "int" else field_type.length
