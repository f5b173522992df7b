"""What formulas and code say, without their layout, their comments and their spelling."""

import ast
from collections.abc import Iterator, Mapping
from typing import Any

from etlcore.formulas.language.naming import LOOKUPS
from etlcore.formulas.language.syntax import Node
from etlcore.routines.checks import reading_code
from etlcore.stores import sql_syntax

Shape = tuple[object, ...]  # Flat, as a long sum is too deep for recursion.

_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def formula_shape(tree: Node, names: Mapping[str, str]) -> Shape:
    """`names` gives what the source's fields are called now. Both sides are folded."""
    return tuple(_in_postfix(tree, names))


def _in_postfix(node: Node, names: Mapping[str, str]) -> Iterator[object]:
    if node.kind == "name":
        name = node.value.casefold()
        yield "name", names.get(name, name), node.attribute.casefold()
    elif node.kind == "operation":
        yield from _in_postfix(node.arguments[0], names)
        for operator, operand in zip(node.operators, node.arguments[1:], strict=True):
            yield from _in_postfix(operand, names)
            yield "operator", operator
    else:
        for index, argument in enumerate(node.arguments):
            if (node.value in LOOKUPS and index == 0) or (node.value == "MEANING" and index == 1):
                yield "object", argument.value.casefold(), argument.attribute.casefold()
            else:
                yield from _in_postfix(argument, names)
        yield node.kind, node.value, len(node.arguments)


def is_same_code(old: str, new: str, is_sql: bool = False, renamed: Mapping[str, str] | None = None) -> bool:
    """`renamed` gives the new names of fields, which the code may have followed."""
    shape, renamed = _sql_shape if is_sql else _python_shape, renamed or {}
    if not renamed and old == new:
        return True
    has_swapped = not renamed.keys().isdisjoint(renamed.values())
    return shape(new, {}) in (shape(old, renamed), None if has_swapped else shape(old, {}))


def _python_shape(code: str, renamed: Mapping[str, str]) -> Shape:
    try:
        tree = reading_code.parse(code)
    except reading_code.UNREADABLE:
        return (code,)
    shape: list[object] = []
    for node in list(ast.walk(tree)):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
            del node.body[0]
    for node in ast.walk(tree):
        shape.append(type(node))
        for key, held in ast.iter_fields(node):
            if isinstance(held, str) and key in ("attr", "value", "arg"):
                held = renamed.get(held, held)
            if key != "kind":  # The u of u"text".
                shape += (key, *map(_python_part, held if isinstance(held, list) else [held]))
    return tuple(shape)


def _python_part(part: object) -> str:
    return "node" if isinstance(part, ast.AST) else repr(part)


def _sql_shape(text: str, renamed: Mapping[str, str]) -> Shape:
    sql = sql_syntax.parsed(text)
    names = {old.casefold(): new.casefold() for old, new in renamed.items()}
    nodes = (_sql_node(node, names) for node in sql)
    return tuple(nodes) if sql.tree else (text,)


def _sql_node(node: sql_syntax.Node, names: Mapping[str, str]) -> Shape:
    def part(key: str, held: Any) -> object:
        if isinstance(held, list):
            return tuple(part(key, each) for each in held)
        if isinstance(held, str) and key not in ("text", "value"):  # Those are literals.
            return names.get(held.casefold(), held.casefold())
        return "node" if isinstance(held, dict) else held

    return tuple((key, part(key, held)) for key, held in node.items() if not key.startswith("query_location"))
