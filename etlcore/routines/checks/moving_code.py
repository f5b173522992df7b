"""Whether a routine's code has a way on which a value is only moved.

The values alone do not tell, as a price times a quantity of one is that price.
"""

import ast
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from etlcore.routines.checks.reading_code import parse_or_empty, text_of
from etlcore.stores.sql_syntax import Node, arguments, parsed

# These give one of the values that they get. Any other function counts as a calculation.
_PICKING = {
    *("where", "mask", "select", "fillna", "combine_first", "clip", "min", "max", "minimum", "maximum"),
    *("abs", "astype", "copy", "float", "Decimal", "Series", "get", "lookup"),
}
_APPLYING = {"apply", "map", "transform", "pipe"}
_PICKING_IN_SQL = {"abs", "greatest", "least", "ifnull", "nullif"}
_DEEPEST_CALL = 4

Known = dict[str, bool]  # Whether a variable or a column may hold a moved value. A column starts as one.


@lru_cache(maxsize=256)
def python_may_move(texts: tuple[str, ...], function: str, column: str | None) -> bool:
    """`texts` is all the code that it can call. Without a `column`, it is asked about what it returns."""
    trees = (parse_or_empty(text) for text in texts)
    functions = {node.name: node for tree in trees for node in tree.body if isinstance(node, ast.FunctionDef)}
    if function not in functions:
        return False
    reading = _Reading(functions, {})
    returns = reading.run(functions[function].body)
    # A column that the code does not name may have been calculated under a name that it has put together.
    return returns if column is None else reading.known.get(f".{column.casefold()}", False)


class _Reading:
    def __init__(self, functions: Mapping[str, ast.FunctionDef], known: Known, depth: int = 0) -> None:
        self._functions, self.known, self._depth = functions, known, depth

    def run(self, statements: Iterable[ast.stmt]) -> bool:
        """Gives whether they may return a moved value."""
        returns = False
        for node in statements:
            match node:
                case ast.Assign(targets, value):
                    for target in targets:
                        self._assign(target, self._moves(value))
                case ast.AnnAssign(target, _, value):
                    self._assign(target, self._moves(value))
                case ast.AugAssign(target):
                    self._assign(target, False)
                case ast.Return(value):
                    returns |= self._moves(value)
                case ast.If(_, body, orelse) | ast.For(_, _, body, orelse) | ast.While(_, body, orelse):
                    returns |= self._either([body, orelse])
                case ast.Try(body, handlers, orelse):
                    returns |= self._either([[*body, *orelse], *(each.body for each in handlers)])
                case ast.Match(_, cases):
                    returns |= self._either([each.body for each in cases])
        return returns

    def _either(self, branches: Sequence[list[ast.stmt]]) -> bool:
        readings = [_Reading(self._functions, dict(self.known), self._depth) for _ in branches]
        returns = [reading.run(branch) for reading, branch in zip(readings, branches, strict=True)]
        for name in {name for reading in readings for name in reading.known}:
            self.known[name] = any(reading.known.get(name, name[0] == ".") for reading in readings)
        return any(returns)

    def _assign(self, target: ast.expr, moves: bool) -> None:
        name, is_whole = _named(target)
        if name:
            self.known[name] = moves or (not is_whole and self._moves(target))

    def _moves(self, node: ast.expr | None) -> bool:
        match node:
            case ast.Name() | ast.Attribute() | ast.Subscript():
                name = _named(node)[0]
                return self.known.get(name, name.startswith("."))
            case ast.UnaryOp(_, inner) | ast.ListComp(inner):
                return self._moves(inner)
            case ast.IfExp(_, first, second):
                return self._moves(first) or self._moves(second)
            case ast.BoolOp(_, values) | ast.List(values) | ast.Tuple(values):
                return any([*map(self._moves, values)])
            case ast.Dict(keys, values):
                self._set_columns(zip((text_of(key) if key else None for key in keys), values, strict=True))
            case ast.Call():
                return self._call(node)
        return False

    def _set_columns(self, values: Iterable[tuple[str | None, ast.expr]]) -> None:
        self.known |= {f".{name.casefold()}": self._moves(value) for name, value in values if name}

    def _call(self, node: ast.Call) -> bool:
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        own = isinstance(node.func, ast.Attribute) and self._moves(node.func.value)
        given = [*map(self._moves, [*node.args, *(each.value for each in node.keywords)])]
        if name == "assign":
            self._set_columns((each.arg, each.value) for each in node.keywords)
        if name in _APPLYING and node.args:
            return self._result(node.args[0], [own])
        if name in _PICKING and name not in self._functions:
            return own or any(given) or name == "lookup"
        return self._result(ast.Name(name), given)

    def _result(self, callee: ast.expr, given: Sequence[bool]) -> bool:
        function = (
            callee if isinstance(callee, ast.Lambda) else self._functions.get(getattr(callee, "id", ""))
        )
        if function is None or self._depth >= _DEEPEST_CALL:
            return False
        parameters = dict(zip((each.arg for each in function.args.args), given, strict=False))
        inner = _Reading(self._functions, self.known | parameters, self._depth + 1)
        returns = inner.run(
            [ast.Return(function.body)] if isinstance(function, ast.Lambda) else function.body
        )
        self.known |= {name: moves for name, moves in inner.known.items() if name[0] == "."}
        return returns


def _named(node: ast.expr) -> tuple[str, bool]:
    """The variable, or the column behind a dot, and whether all of it is meant."""
    match node:
        case ast.Name(name):
            return name, True
        case ast.Attribute(_, name):
            return f".{name.casefold()}", True
        case ast.Subscript(_, ast.Constant(str(name))):
            return f".{name.casefold()}", True
        case ast.Subscript(_, ast.Tuple([rows, ast.Constant(str(name))])):
            return f".{name.casefold()}", isinstance(rows, ast.Slice)
        case ast.Subscript(inner):
            return _named(inner)[0], False
    return "", False


@lru_cache(maxsize=256)
def sql_may_move(sql: str, column: str) -> bool:
    made = list(parsed(sql).named_expressions())

    def moves(node: Node, within: tuple[int, ...]) -> bool:
        if node.get("class") == "COLUMN_REF":
            return any_moves(node["column_names"][-1], within, otherwise=True)
        return any(moves(each, within) for each in _picked(node))

    def any_moves(name: str, within: tuple[int, ...], otherwise: bool) -> bool:
        own = [i for i, each in enumerate(made) if each[0].casefold() == name.casefold() and i not in within]
        return any(moves(made[i][1], (*within, *own)) for i in own) if own else otherwise

    return any_moves(column, (), otherwise=False)


def _picked(node: Node) -> list[Node]:
    if node.get("class") == "CASE":
        return [*(each["then_expr"] for each in node["case_checks"]), node["else_expr"]]
    if node.get("class") == "CAST":
        return [node["child"]]
    name, children = node.get("function_name"), arguments(node)
    picks = (
        node.get("type") == "OPERATOR_COALESCE"
        or name in _PICKING_IN_SQL
        or (name, len(children)) == ("-", 1)
    )
    return children if picks else []
