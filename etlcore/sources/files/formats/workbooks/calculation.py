"""Works out the commonest formulas of a workbook, to check their saved results."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

from etlcore.sources.files.formats.grids.book import Failed, Row

Place = tuple[int, int]  # A row from 1, and a column from 0.
Value = float | str | None  # None is an empty cell, which no reader tells from an empty text.

_MOST_READ_CELLS = 2_000_000  # A running sum reads all the rows above each of its cells.
_LONGEST_FORMULA = 300
_LONGEST_TEXT = 1000  # Formulas that join each other's results could fill any memory.
_DEEPEST = 20
_NOISE = 1e-13  # The share of its terms that binary fractions leave of a difference.
_SHEET = r"(?:(?P<sheet>'[^']+'|[\w.]+)!)?"
_A1 = r"(\$?)([A-Z]{1,3})(\$?)([1-9]\d{0,6})"
_R1C1 = r"R(\[-?\d{1,7}\]|\d{0,7})C(\[-?\d{1,5}\]|\d{0,5})"
_TOKENS = {
    notation: re.compile(
        rf'(?P<text>"(?:[^"]|"")*")|{_SHEET}(?P<first>{notation})(?::(?P<last>{notation}))?(?![\w(])'
        r"|(?P<plain>[A-Z]+\(|[0-9.]+|<>|[<>]=?|[-+*/(),;=&])|(?P<other>\S)"
    )
    for notation in (_A1, _R1C1)
}
_SPELLINGS = {"=": "==", "<>": "!=", ";": ","}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: lambda left, right: _sum([left, right]),
    ast.Sub: lambda left, right: _sum([left, -right]),
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Callable[[list[float]], float]] = {
    "SUM": lambda values: _sum(values),
    "MIN": min,
    "MAX": max,
    "ABS": lambda values: abs(values[0]),
    "ROUND": lambda values: round(values[0] * (1 + 1e-12), int(values[1])),
    "AND": lambda values: float(all(values)),
    "OR": lambda values: float(any(values)),
    "NOT": lambda values: float(not values[0]),
}


class Formula(NamedTuple):
    text: str
    origin: Place | None  # The cell for which it is written as A1. None if it is written as R1C1.


class Cells(NamedTuple):
    """One sheet."""

    rows: Callable[[], Iterable[Row]]
    unchecked: Mapping[Place, Formula]  # The cells whose saved results may be false.


class UnknownError(Exception):
    """It cannot be worked out here, or spreadsheets differ on it."""


class Calculation:
    def __init__(self, sheet_named: Callable[[str], Cells | None]) -> None:
        self._opened, self._cells_left = cache(sheet_named), _MOST_READ_CELLS
        self._columns: dict[tuple[str, int], list[Any]] = {}
        self._results: dict[tuple[str, Place], Value | type[UnknownError]] = {}
        self._depth = 0

    def result(self, sheet: str, place: Place) -> Value:
        if (key := (sheet, place)) not in self._results and self._depth < _DEEPEST:
            self._results[key] = UnknownError  # Also the answer to a circular reference.
            self._depth += 1
            try:
                self._results[key] = self._value(_parsed(self._sheet_named(sheet).unchecked[place]), key)
            except (SyntaxError, ArithmeticError, LookupError, ValueError, RecursionError) as error:
                raise UnknownError from error
            finally:
                self._depth -= 1
        if isinstance(found := self._results.get(key, UnknownError), type):
            raise UnknownError
        return found

    def _sheet_named(self, name: str) -> Cells:
        if (cells := self._opened(name)) is None:
            raise UnknownError
        return cells

    def _value(self, node: ast.expr, at: tuple[str, Place]) -> Value:
        match node:
            case ast.Constant(str() as text):
                return text
            case ast.Constant(int() | float() as number):
                return float(number)
            case ast.BinOp(left, ast.BitAnd(), right):
                return _joined(self._value(left, at), self._value(right, at))
            case ast.BinOp(left, sign, right):
                return float(_OPERATORS[type(sign)](*(_number(self._value(x, at)) for x in (left, right))))
            case ast.UnaryOp(sign, operand):
                return float(_OPERATORS[type(sign)](_number(self._value(operand, at))))
            case ast.Compare(left, [sign], [right]):
                return float(_compared(self._value(left, at), sign, self._value(right, at)))
            case ast.Call(ast.Name("IF"), [condition, then, otherwise]):
                return self._value(then if _number(self._value(condition, at)) else otherwise, at)
            case ast.Call(ast.Name("cells")):
                (value,) = self._range(node, at) or [None]
                return value
            case ast.Call(ast.Name(name), arguments):
                return _FUNCTIONS[name]([value for each in arguments for value in self._numbers(each, at)])
        raise UnknownError

    def _numbers(self, node: ast.expr, at: tuple[str, Place]) -> list[float]:
        match node:
            case ast.Call(ast.Name("cells")):
                return [_number(each) for each in self._range(node, at) if each is not None]
        return [_number(self._value(node, at))]

    def _range(self, node: ast.Call, at: tuple[str, Place]) -> list[Value]:
        sheet, rows, columns = _area(node, *at)
        self._cells_left -= len(columns) - 1
        if self._cells_left < 0 and len(columns) > 1:
            raise UnknownError
        kept, unchecked = self._kept(sheet, columns), self._sheet_named(sheet).unchecked
        rows = range(rows.start, min(rows.stop, len(kept[0])))
        self._cells_left -= max(len(rows) - 1, 0) * len(columns)
        if self._cells_left < 0 and len(rows) > 1:
            raise UnknownError
        return [
            self.result(sheet, (row, column)) if (row, column) in unchecked else _as_value(cells[row])
            for column, cells in zip(columns, kept, strict=True)
            for row in rows
        ]

    def _kept(self, sheet: str, columns: range) -> list[list[Any]]:
        """Only the columns that formulas read take memory."""
        if new := {at: list[Any]() for at in columns if (sheet, at) not in self._columns}:
            rows, unchecked = self._sheet_named(sheet)
            height = max((row for row, _ in unchecked), default=0)
            for number, row in rows():
                for at, cells in new.items():
                    cells += [*[""] * (number - len(cells)), row[at] if at < len(row) else ""]
            for at, cells in new.items():
                self._columns[sheet, at] = cells + [""] * (height + 1 - len(cells))
        return [self._columns[sheet, at] for at in columns]


def sums_its_column(formula: Formula, place: Place) -> bool:
    try:
        calls = [node for node in ast.walk(_parsed(formula)) if isinstance(node, ast.Call)]
        areas = [_area(node, "", place) for node in calls if getattr(node.func, "id", "") == "cells"]
    except (SyntaxError, UnknownError):
        return False
    return any(not sheet and len(rows) > 1 and place[1] in columns for sheet, rows, columns in areas)


def _area(node: ast.Call, sheet: str, place: Place) -> tuple[str, range, range]:
    name, *ends = (each.value for each in node.args if isinstance(each, ast.Constant))
    top, left, bottom, right = (
        int(end) + own if isinstance(end, str) else end
        for end, own in zip(ends, place * 2, strict=True)
        if isinstance(end, str | int)
    )
    if not (0 < top <= bottom and 0 <= left <= right):
        raise UnknownError
    return str(name) or sheet, range(top, bottom + 1), range(left, right + 1)


def _parsed(formula: Formula) -> ast.expr:
    """As Python, with each reference as a call. Its relative ends are texts, so that rows share the tree."""

    def ends(cell: str) -> list[int | str]:
        if formula.origin is None:
            parts = re.findall(_R1C1, cell)[0]
            return [int(x) - at if x.isdecimal() else x.strip("[]") or "0" for at, x in enumerate(parts)]
        fixes_column, letters, fixes_row, digits = re.findall(_A1, cell)[0]
        row, column = int(digits), column_index(letters.encode())
        return [
            row if fixes_row else str(row - formula.origin[0]),
            column if fixes_column else str(column - formula.origin[1]),
        ]

    def python(token: re.Match[str]) -> str:
        if token["other"]:
            raise UnknownError
        if token["first"]:
            corners = *ends(token["first"]), *ends(token["last"] or token["first"])
            return f"cells{((token['sheet'] or '').strip(chr(39)), *corners)}"
        if token["text"]:
            return repr(token["text"][1:-1].replace('""', '"'))
        return _SPELLINGS.get(token[0], token[0])

    if len(formula.text) > _LONGEST_FORMULA:
        raise UnknownError
    tokens = _TOKENS[_A1 if formula.origin else _R1C1].finditer(formula.text.removeprefix("="))
    return _tree(" ".join(map(python, tokens)))


@lru_cache(maxsize=1024)
def _tree(python: str) -> ast.expr:
    return ast.parse(python, mode="eval").body


@lru_cache(maxsize=2048)
def column_index(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def _as_value(cell: Any) -> Value:
    if isinstance(cell, Failed) or type(cell) not in (int, float, str):
        raise UnknownError
    return cell or None if isinstance(cell, str) else float(cell)


def _number(value: Value) -> float:
    if isinstance(value, str):
        raise UnknownError
    return value or 0.0


def _text(value: Value) -> str:
    return f"{value:.15g}" if isinstance(value, float) else value or ""


def _joined(left: Value, right: Value) -> str:
    if len(text := _text(left) + _text(right)) > _LONGEST_TEXT:
        raise UnknownError
    return text


def _sum(values: list[float]) -> float:
    total = math.fsum(values)
    return total if abs(total) > _NOISE * sum(map(abs, values)) else 0.0


def _compared(left: Value, sign: ast.cmpop, right: Value) -> bool:
    if isinstance(left, float) and isinstance(right, float):
        if left == right or _sum([left, -right]):
            return bool(_OPERATORS[type(sign)](left, right))
    elif isinstance(sign, ast.Eq | ast.NotEq):
        first, second = _text(left), _text(right)
        has_number = isinstance(left, float) or isinstance(right, float)
        # A number is unlike an empty text. Whether capitals count is a setting of the spreadsheet.
        if "" in (left, right) if has_number else (first == second or first.lower() != second.lower()):
            return (first == second) == isinstance(sign, ast.Eq)
    raise UnknownError
