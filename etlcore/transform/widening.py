"""The type that a target field needs to hold a rule's result."""

from etlcore.fields import MAX_PRECISION, FieldType
from etlcore.formulas.terms import char, width

_INT_DIGITS = 19


def widened(current: FieldType, result: FieldType) -> FieldType | None:
    """The current type with room for the result. None if the two are of different kinds."""
    if current == result or current.kind == "text":
        return current
    if current.kind == "char":
        needed = width(result)
        return char(needed and max(needed, current.length))
    if current.kind == result.kind == "numc":
        return FieldType("numc", max(current.length, result.length))
    if not (current.is_number and result.is_number):
        return None
    if "float" in (current.kind, result.kind):
        return result if current.kind == "int" else current
    if current.kind == "int" and not result.scale and result.length < _INT_DIGITS:
        return current
    scale = max(current.scale, result.scale)
    return FieldType("dec", min(max(_digits(current), _digits(result)) + scale, MAX_PRECISION), scale)


def _digits(number: FieldType) -> int:
    return _INT_DIGITS if number.kind == "int" else number.length - number.scale
