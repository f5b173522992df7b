"""Tells a formula's true result 0 from the 0 that a program stores because it cannot calculate."""

import ast
import math
import operator
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from etlcore.sources.formats.grids.book import Row
from etlcore.sources.formats.surveys.survey import Zero, column_index

_MOST_READ_CELLS = 2_000_000  # A running sum reads all the rows above each of its cells.
_LONGEST_FORMULA = 300
_EMPTY = math.inf  # Arrays of floats take a quarter of the memory of lists.
_NOISE = 1e-7  # What binary fractions leave of a difference.
_RANGE = re.compile(r"\$?\b([A-Z]{1,3})\$?([1-9]\d{0,6})(?::\$?([A-Z]{1,3})\$?([1-9]\d{0,6}))?\b")
_ARITHMETIC = re.compile(r"(?:[-+*/(),. 0-9]|(?:SUM|ROUND|ABS|MIN|MAX|cells)\()+")
_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[[list[float]], float]] = {
    "SUM": sum,
    "MIN": min,
    "MAX": max,
    "ABS": lambda values: abs(values[0]),
    "ROUND": lambda values: round(values[0] * (1 + 1e-12), int(values[1])),
}


def false_zeros(zeros: Sequence[Zero], rows: Iterable[Row]) -> Iterator[Zero]:
    """Plain arithmetic is worked out. Any other 0 is true if a formula like its own has another result."""
    sheet = _Calculation(rows, {(zero.row, zero.column) for zero in zeros})
    for zero in zeros:
        result = sheet.result(zero.formula)
        if zero.is_beside_results if result is None else abs(result) < _NOISE:
            sheet.unknown.discard((zero.row, zero.column))
        else:
            yield zero


class _Calculation:
    def __init__(self, rows: Iterable[Row], unknown: set[tuple[int, int]]) -> None:
        self._rows = {number: array("d", map(_number, row)) for number, row in rows}
        self._height, self.unknown, self._cells_left = max(self._rows, default=0), unknown, _MOST_READ_CELLS

    def result(self, formula: str) -> float | None:
        def call(found: re.Match[str]) -> str:
            left, right = (column_index(each.encode()) for each in (found[1], found[3] or found[1]))
            return f"cells({found[2]},{found[4] or found[2]},{left},{right})"

        if len(formula) > _LONGEST_FORMULA or not _ARITHMETIC.fullmatch(text := _RANGE.sub(call, formula)):
            return None
        try:
            return self._value(ast.parse(text.strip(), mode="eval").body)
        except (SyntaxError, ArithmeticError, LookupError, ValueError):
            return None

    def _value(self, node: ast.expr) -> float:
        match node:
            case ast.Constant(int() | float() as number):
                return float(number)
            case ast.BinOp(left, sign, right):
                return _OPERATORS[type(sign)](self._value(left), self._value(right))
            case ast.UnaryOp(sign, operand):
                return _OPERATORS[type(sign)](self._value(operand))
            case ast.Call(ast.Name("cells")):
                (value,) = self._values(node) or [0.0]
                return value
            case ast.Call(ast.Name(name), arguments):
                return _FUNCTIONS[name]([value for each in arguments for value in self._values(each)])
        raise ValueError("no arithmetic")

    def _values(self, node: ast.expr) -> list[float]:
        match node:
            case ast.Call(ast.Name("cells"), arguments):
                top, bottom, left, right = (int(self._value(each)) for each in arguments)
            case _:
                return [self._value(node)]
        rows, columns = range(top, min(bottom, self._height) + 1), range(left, right + 1)
        self._cells_left -= (size := len(rows) * len(columns)) - 1
        if (size > 1 and self._cells_left < 0) or top > bottom or left > right:
            raise ValueError("too many cells")
        cells = [cell for row in rows for cell in self._rows.get(row, ())[left : right + 1] if cell != _EMPTY]
        is_unknown = any((row, column) in self.unknown for row in rows for column in columns)
        if is_unknown or any(map(math.isnan, cells)):
            raise ValueError("no number")
        return cells


def _number(cell: Any) -> float:
    return cell if type(cell) in (int, float) else _EMPTY if cell == "" else math.nan
