"""Compares single values as columns are compared.

To Python, "050001" is not 50001, Decimal("10.05") is not 10.05, and a date is not "2024-02-29". Such a test
is false for every record, and nothing says so. A routine's comparisons are therefore compiled into calls of
the functions here. A subclass of str would not do: it is lost in a slice, in `itertuples` and in a set.
"""

import ast
import operator
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np

_LONGEST_NUMBER = 255
_NUMBERS = frozenset((int, float, Decimal, np.int32, np.int64, np.float64))
_COLLECTIONS = frozenset((tuple, list, set, frozenset, dict, range, type({}.keys())))
_OPERATORS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{8}")


def is_number(value: Any) -> bool:
    return type(value) in _NUMBERS and value == value  # NaN stands for no value.


def is_digits(value: Any) -> bool:
    return type(value) is str and value.isdigit() and value.isascii() and len(value) <= _LONGEST_NUMBER


def beside(value: Any, other: Any) -> Any:
    """The value in the type of what it is compared with, if it means the same there."""
    if type(value) is str:
        if type(other) in _NUMBERS and is_digits(value):
            return int(value)
        if type(other) is date and _DATE.fullmatch(value):
            with suppress(ValueError):
                return date.fromisoformat(value)
    elif type(other) is Decimal and isinstance(value, float) and value == value:
        return Decimal(str(value))
    return value


def _comparing(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def compared(left: Any, right: Any) -> Any:
        if type(left) is type(right):
            return compare(left, right)
        return compare(beside(left, right), beside(right, left))

    return compared


def _key(value: Any, collection: Any) -> Any:
    """The value in the type of the collection's first item, if it means the same there."""
    if type(collection) not in _COLLECTIONS or not collection:
        return value
    first = next(iter(collection))
    if type(value) is type(first):
        return value
    if type(value) is Decimal and type(first) is float:
        return float(value) if value.is_finite() and Decimal(repr(float(value))) == value else value
    if type(value) is date and type(first) is str:
        return value.isoformat() if "-" in first else value.isoformat().replace("-", "")
    if type(value) is int and is_digits(first):
        return str(value).zfill(len(first))
    return beside(value, first)


def _contains(value: Any, collection: Any) -> bool:
    return value in collection or ((key := _key(value, collection)) is not value and key in collection)


def _get(table: Any, value: Any, *default: Any) -> Any:
    if type(table) is dict and value not in table:
        value = _key(value, table)
    return table.get(value, *default)


# What the compiled code calls.
NAMES: dict[str, Any] = {
    **{f"_loadlight_{name}": _comparing(getattr(operator, name)) for name in _OPERATORS.values()},
    "_loadlight_in": _contains,
    "_loadlight_not_in": lambda value, collection: not _contains(value, collection),
    "_loadlight_get": _get,
    "_loadlight_number": lambda value: beside(value, 0),
}


@lru_cache(maxsize=256)
def compiled(code: str, file_name: str) -> CodeType:
    tree = ast.parse(code, file_name)
    # From the leaves up, and without recursion, as a long sum is a deep tree.
    for parent in reversed(list(ast.walk(tree))):
        for name, child in ast.iter_fields(parent):
            setattr(parent, name, list(map(_rewritten, child)) if type(child) is list else _rewritten(child))
    return compile(tree, file_name, "exec", dont_inherit=True)


def _rewritten(node: Any) -> Any:
    match node:
        case ast.Compare(left=left, ops=[op], comparators=[right]):
            return _comparison(node, left, op, right)
        case ast.Compare(left=left, ops=ops, comparators=others) if all(map(_is_plain, others[:-1])):
            pairs = zip([left, *others], ops, others, strict=False)
            return ast.copy_location(
                ast.BoolOp(ast.And(), [_comparison(node, *pair) for pair in pairs]), node
            )
        case ast.Call(func=ast.Attribute(value=table, attr="get"), args=[key, *default], keywords=[]):
            if not isinstance(key, ast.Constant | ast.Starred):
                return _call(node, "get", table, key, *default)
        case ast.Match(subject=subject, cases=cases) if _takes_numbers([case.pattern for case in cases]):
            node.subject = _call(subject, "number", subject)
    return node


def _comparison(node: ast.expr, left: ast.expr, op: ast.cmpop, right: ast.expr) -> ast.expr:
    if isinstance(op, ast.In | ast.NotIn):
        return _call(node, "in" if isinstance(op, ast.In) else "not_in", left, _folded(right))
    if type(op) in _OPERATORS and not (_is_word(left) or _is_word(right)):
        return _call(node, _OPERATORS[type(op)], left, right)
    return ast.copy_location(ast.Compare(left, [op], [right]), node)


def _is_word(node: ast.expr) -> bool:
    """A text that is no number or date compares as it is, and needs no call."""
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and not node.value[:1].isdigit()


def _is_plain(node: ast.expr) -> bool:
    """Whether it may be evaluated twice."""
    plain = ast.Name | ast.Attribute | ast.Subscript | ast.Slice | ast.Constant | ast.Load
    return all(isinstance(each, plain) for each in ast.walk(node))


def _folded(node: ast.expr) -> ast.expr:
    """As Python does after `in`, so that a long set is not built again for each record."""
    if isinstance(node, ast.Set | ast.List) and all(isinstance(each, ast.Constant) for each in node.elts):
        values: Any = (frozenset if isinstance(node, ast.Set) else tuple)(map(ast.literal_eval, node.elts))
        return ast.copy_location(ast.Constant(values), node)
    return node


def _takes_numbers(patterns: list[ast.pattern]) -> bool:
    parts = [
        part for each in patterns for part in (each.patterns if isinstance(each, ast.MatchOr) else [each])
    ]
    parts = [part for part in parts if not (isinstance(part, ast.MatchAs) and part.name is None)]
    values = [getattr(getattr(part, "value", None), "value", None) for part in parts]
    return bool(values) and all(type(value) is int for value in values)


def _call(node: ast.expr, name: str, *arguments: ast.expr) -> ast.expr:
    function = ast.copy_location(ast.Name(f"_loadlight_{name}", ast.Load()), node)
    return ast.copy_location(ast.Call(function, list(arguments), []), node)
