"""What can be told about Python code without running it."""

import ast
import re
import symtable
import threading
import warnings
from collections.abc import Iterator
from functools import lru_cache

_COMPILING = threading.Lock()  # Warning filters are shared by all threads.
UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
SPREADING_HELPERS = ("spread_over_days", "spread_over_months", "spread_over_periods")


def parse(code: str) -> ast.Module:
    """Also raises the errors that only compiling finds, such as a `return` outside a function."""
    with _COMPILING, warnings.catch_warnings(action="ignore"):
        tree = ast.parse(code)
        compile(tree, "<routine>", "exec", dont_inherit=True)
    return tree


def parse_or_empty(code: str) -> ast.Module:
    try:
        return parse(code)
    except UNREADABLE:
        return ast.Module([], [])


def is_valid(code: str) -> bool:
    try:
        parse(code)
    except UNREADABLE:
        return False
    return True


def global_names(code: str) -> frozenset[str]:
    """The names that valid code defines in its module."""
    with _COMPILING, warnings.catch_warnings(action="ignore"):
        symbols = symtable.symtable(code, "<routine>", "exec").get_symbols()
    return frozenset(
        each.get_name()
        for each in symbols
        if each.is_assigned() or each.is_imported() or each.is_declared_global()
    )


def find_function(tree: ast.Module, name: str) -> ast.FunctionDef | None:
    found = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == name]
    return found[-1] if found else None


def text_of(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def imports(tree: ast.Module) -> Iterator[tuple[str, ast.stmt]]:
    """The top-level name of each imported module."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name.partition(".")[0], node) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0], node


def record_uses(rule: ast.FunctionDef) -> Iterator[tuple[str | None, ast.expr]]:
    """Each use of a field routine's record, with the field that it reads, or None if that cannot be told."""
    parameters = [*rule.args.posonlyargs, *rule.args.args]
    for parent in ast.walk(rule):
        for node in ast.iter_child_nodes(parent):
            if not (parameters and isinstance(node, ast.Name) and node.id == parameters[0].arg):
                continue
            if isinstance(parent, ast.Attribute) and parent.attr != "_asdict":
                yield parent.attr, node
            elif isinstance(parent, ast.Subscript) and parent.value is node:
                yield text_of(parent.slice), node
            else:
                yield None, node


@lru_cache(maxsize=512)
def fields_read(code: str) -> frozenset[str] | None:
    """The fields that a field routine reads, or None if it may read any."""
    tree = parse_or_empty(code)
    rule = find_function(tree, "rule")
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    if (
        not rule
        or rule.decorator_list
        or rule.args.vararg
        or names & {"rule", "eval", "exec", "locals", "vars"}
    ):
        return None
    fields = {field for field, _ in record_uses(rule)}
    return None if None in fields else frozenset(field for field in fields if field)


def named_texts(tree: ast.Module) -> set[str]:
    """The texts in quotes, but for those that only pick a column."""
    picks = {
        node for each in ast.walk(tree) if isinstance(each, ast.Subscript) for node in _labels(each.slice)
    }
    return {text for node in ast.walk(tree) if node not in picks and (text := text_of(node))}


def formula_words(tree: ast.Module) -> set[str]:
    """The names in the texts given to ctx.formula. NAME_IN and NAME_OUT also stand for NAME."""
    words = set[str]()
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Attribute(attr="formula"), args=[first, *_]):
                text = " ".join(filter(None, map(text_of, ast.walk(first))))
                words.update(re.findall(r"\w+", text), re.findall(r'"([^"]+)"', text))
    return words | {re.sub("(?i)_(IN|OUT)$", "", word) for word in words}


def assigned_columns(tree: ast.Module) -> set[str]:
    """The columns that the code sets in any DataFrame."""
    columns: set[str | None] = set()
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ctx=ast.Store()):
                columns.add(node.attr)
            case (
                ast.Subscript(ctx=ast.Store(), slice=ast.Tuple(elts=[_, picked]))
                | ast.Subscript(ctx=ast.Store(), slice=picked)
            ):
                columns.update(map(text_of, _labels(picked)))
            case ast.Call(func=ast.Attribute(attr="assign")):
                columns.update(keyword.arg for keyword in node.keywords)
            case ast.Call(func=ast.Name(id=name)) if name in SPREADING_HELPERS:
                columns.update(text_of(keyword.value) for keyword in node.keywords if keyword.arg == "into")
    return {column for column in columns if column}


def _labels(picked: ast.expr) -> list[ast.expr]:
    if isinstance(picked, ast.List | ast.Tuple):
        return [label for element in picked.elts for label in _labels(element)]
    return [picked]
