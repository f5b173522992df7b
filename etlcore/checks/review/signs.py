"""How a formula's value behaves when every key figure changes its sign, as in a before image."""

from collections.abc import Iterable, Mapping
from enum import Enum, auto

from etlcore.formulas.language.syntax import Node


class Sign(Enum):
    FOLLOWS = auto()  # It changes its sign too, so a before image cancels what was loaded.
    STAYS = auto()
    ZERO = auto()  # It does both.
    NEITHER = auto()


_KEEPING_THE_SIGN = {
    *("NEGATIVE", "SIGN", "ROUND", "TRUNC", "FRAC"),
    *("CURRENCY_SHIFT", "CURRENCY_TRANSLATE", "UNIT_CONVERT"),
}
_IGNORING_THE_SIGN = {"ABS", "IS_INITIAL"}
_WITHOUT_A_VALUE = {"SKIP_RECORD", "SKIP_RECORD_AS_ERROR", "ABORT_PACKAGE"}


def sign_of(node: Node, fields: Mapping[str, Sign]) -> Sign:
    """`fields` is by folded name."""
    parts = [sign_of(argument, fields) for argument in node.arguments]
    match node.kind:
        case "number" if not node.value.strip("0."):
            return Sign.ZERO
        case "name" if not node.attribute:
            return fields.get(node.value.casefold(), Sign.STAYS)
        case "prefix":
            return parts[0]
        case "operation":
            return _of_operation(node.operators[0], parts)
        case "call":
            return _of_call(node.value, parts)
    return Sign.STAYS


def either(signs: Iterable[Sign]) -> Sign:
    """Of a sum of these, or of a choice among them."""
    distinct = set(signs) - {Sign.ZERO}
    return Sign.NEITHER if len(distinct) > 1 else next(iter(distinct), Sign.ZERO)


def _of_operation(operator: str, parts: list[Sign]) -> Sign:
    if operator in ("+", "-"):
        return either(parts)
    if operator in ("*", "/"):
        if decisive := next((sign for sign in (Sign.ZERO, Sign.NEITHER) if sign in parts), None):
            return decisive
        return Sign.FOLLOWS if parts.count(Sign.FOLLOWS) % 2 else Sign.STAYS
    if operator in ("=", "<>") and either(parts) is Sign.FOLLOWS:
        return Sign.STAYS
    return _of_any_function(parts)


def _of_call(function: str, parts: list[Sign]) -> Sign:
    if function in _WITHOUT_A_VALUE:
        return Sign.ZERO
    if function == "IF" and _of_any_function(parts[:1]) is Sign.STAYS:
        return either(parts[1:])
    if function in _KEEPING_THE_SIGN and _of_any_function(parts[1:]) is Sign.STAYS:
        return parts[0]
    if function in _IGNORING_THE_SIGN and parts[0] is Sign.FOLLOWS:
        return Sign.STAYS
    return _of_any_function(parts)


def _of_any_function(parts: list[Sign]) -> Sign:
    return Sign.STAYS if set(parts) <= {Sign.STAYS, Sign.ZERO} else Sign.NEITHER
