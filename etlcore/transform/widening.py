"""The type that a target field needs to hold a rule's result."""

from etlcore.fields import INT_DIGITS, MAX_PRECISION, FieldType
from etlcore.formulas.language.terms import char, width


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
    if current.kind == "int" and not result.scale and result.length < INT_DIGITS:
        return current
    scale = max(current.scale, result.scale)
    return FieldType("dec", min(max(current.whole_digits, result.whole_digits) + scale, MAX_PRECISION), scale)
