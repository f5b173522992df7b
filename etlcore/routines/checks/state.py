"""Whether Python code may carry something from one record to the next. In doubt it may."""

import ast
from collections.abc import Collection, Iterator

from etlcore.definitions.parts import PACKAGE_ROUTINES

_STATELESS_MODULES = {
    *("calendar", "datetime", "decimal", "fractions", "hashlib", "json", "math", "numpy", "pandas"),
    *("re", "string", "time", "typing", "unicodedata", "uuid", "zoneinfo"),
}
_HIDING_NAMES = {"delattr", "eval", "exec", "getattr", "globals", "iter", "next", "open", "setattr", "vars"}
_CHANGING_METHODS = {
    *("add", "append", "clear", "discard", "extend", "insert", "pop", "popitem", "remove", "reverse"),
    *("setdefault", "sort", "update", "difference_update", "intersection_update", "random", "put", "fill"),
}
_NEW_VALUES = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def keeps_state(tree: ast.Module, libraries: Collection[str]) -> bool:
    """What a start or end routine itself changes does not count: that happens once for all records."""
    if any(_hides_state(node, libraries) for node in ast.walk(tree)):
        return True
    # A method that is not called at once may be called by anyone.
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    if any(_is_changing(node) and node not in called for node in ast.walk(tree)):
        return True
    others = (each for each in _functions(tree) if getattr(each, "name", "") not in PACKAGE_ROUTINES)
    return any(map(_changes_shared, others))


def passes_on(tree: ast.Module) -> bool:
    """Whether a start or end routine leaves something behind for later routines."""
    own = (each for each in _functions(tree) if getattr(each, "name", "") in PACKAGE_ROUTINES)
    return any(_changes_shared(function, owns_all_names=True) for function in own)


def _functions(tree: ast.Module) -> Iterator[_Function]:
    return (node for node in ast.walk(tree) if isinstance(node, _Function))


def _hides_state(node: ast.AST, libraries: Collection[str]) -> bool:
    match node:
        case ast.Import(names=names):
            return not {each.name for each in names} <= {*_STATELESS_MODULES, *libraries}
        case ast.ImportFrom(module=module, names=names):
            return module not in {*_STATELESS_MODULES, *libraries} or "random" in (
                each.name for each in names
            )
        case ast.Name(id=name):
            return name in _HIDING_NAMES or name.startswith("__")
        case ast.Attribute(attr=name):
            return name.startswith("__")
        case ast.FunctionDef(decorator_list=decorators):
            return bool(decorators)
    return isinstance(node, ast.ClassDef | ast.Yield | ast.YieldFrom)


def _is_changing(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr in _CHANGING_METHODS


def _changes_shared(function: _Function, owns_all_names: bool = False) -> bool:
    own = _local_names(function) if owns_all_names else _new_collections(function)
    for node in ast.walk(function):
        match node:
            case ast.Global() | ast.Nonlocal():
                return True
            case ast.keyword(arg="inplace" | "out") if not owns_all_names:
                return True
            case ast.AugAssign(target=ast.Name() as changed, value=value) if isinstance(value, _NEW_VALUES):
                pass
            case (
                ast.Subscript(value=changed, ctx=ast.Store() | ast.Del())
                | ast.Attribute(value=changed, ctx=ast.Store() | ast.Del())
            ):
                pass
            case ast.Attribute(value=changed) if _is_changing(node):
                pass
            case _:
                continue
        while owns_all_names and isinstance(changed, ast.Attribute | ast.Subscript):
            changed = changed.value
        if getattr(changed, "id", "") not in own:
            return True
    return False


def _local_names(function: _Function) -> set[str]:
    stored = (
        node for node in ast.walk(function) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    )
    return {node.id for node in stored} | {each.arg for each in function.args.args[:1]}


def _new_collections(function: _Function) -> set[str]:
    """The names that only ever hold a collection that this call has made."""
    nodes = list(ast.walk(function))
    made = {
        target
        for node in nodes
        if isinstance(node, ast.Assign) and isinstance(node.value, _NEW_VALUES) and len(node.targets) == 1
        for target in node.targets
    }
    made |= {node.target for node in nodes if isinstance(node, ast.AugAssign)}
    stored = [node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    others = {node.id for node in stored if node not in made} | {
        node.arg for node in nodes if isinstance(node, ast.arg)
    }
    return {node.id for node in stored} - others
