"""Follows what a Python routine returns back to its package, and notes what was done to it on the way.

Rows that are only picked for a message or a total are not on that way, and so are not reported.
"""

import ast
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from etlcore.checks.review.effects import Effect, Finding
from etlcore.definitions.parts import Path
from etlcore.routines.checks.reading_code import SPREADING_HELPERS, find_function, parse_or_empty, text_of

MAX_DEPTH = 100

_EFFECTS = {
    name: effect
    for effect, names in {
        Effect.SORTS: "sort_values sort_index reindex",
        Effect.DELETES: "query drop dropna drop_duplicates head tail nlargest nsmallest sample take truncate",
        Effect.CONDENSES: "groupby pivot pivot_table resample",
        Effect.COPIES: "concat explode melt stack " + " ".join(SPREADING_HELPERS),
        Effect.COPIES_WHOLE: "copy deepcopy DataFrame",
        Effect.JOINS: "merge merge_asof join",
    }.items()
    for name in names.split()
}


class Module(NamedTuple):
    path: Path
    tree: ast.Module

    @classmethod
    def of(cls, path: Path, code: str) -> "Module":
        return cls(path, parse_or_empty(code))


def package_findings(
    routine: Module, kind: str, shared: Module, libraries: Mapping[str, Module]
) -> set[Finding]:
    """`shared` is the global part."""
    function = find_function(routine.tree, kind)
    if function is None or not _parameters(function):
        return set()
    trace = _Trace([routine, shared], libraries)
    trace.follow_function(routine, function, {_parameters(function)[0]}, 0)
    keeping = {
        Finding(module.path, node.lineno, Effect.KEEPS_ORDER)
        for module, each in trace.entered
        for node in ast.walk(each)
        if isinstance(node, ast.Attribute) and node.attr == "keep_order"
    }
    sorting = Effect.SORTS_FOR_GOOD if keeping else Effect.SORTS
    return keeping | {
        each._replace(effect=sorting) if each.effect is Effect.SORTS else each for each in trace.found
    }


def skip_findings(rule: Module) -> set[Finding]:
    raised = (node for node in ast.walk(rule.tree) if isinstance(node, ast.Raise) and node.exc)
    return {
        Finding(rule.path, node.lineno, Effect.DELETES)
        for node in raised
        if any(isinstance(each, ast.Name) and each.id == "SkipRecord" for each in ast.walk(node))
    }


class _Scope:
    def __init__(self, module: Module, function: ast.FunctionDef, packages: set[str]) -> None:
        self.module = module
        self.values: dict[str, list[ast.expr]] = {}  # All that is put into each name.
        for name, value in _bindings(function):
            self.values.setdefault(name, []).append(value)
        self.packages = _made_from(packages, self.values)  # The names that hold rows of the package.
        self.followed: set[str] = set()

    def holds_rows(self, node: ast.AST) -> bool:
        return any(isinstance(each, ast.Name) and each.id in self.packages for each in ast.walk(node))

    def picks_columns(self, node: ast.expr, is_resolved: bool = False) -> bool:
        if isinstance(node, ast.Name) and not is_resolved:
            return all(self.picks_columns(value, True) for value in self.values.get(node.id, ()))
        names = (each.attr for each in ast.walk(node) if isinstance(each, ast.Attribute))
        return text_of(node) is not None or isinstance(node, ast.List) or "columns" in names


class _Trace:
    def __init__(self, modules: list[Module], libraries: Mapping[str, Module]) -> None:
        self._modules, self._libraries = modules, libraries
        self.found: set[Finding] = set()
        self.entered: list[tuple[Module, ast.FunctionDef]] = []

    def follow_function(
        self, module: Module, function: ast.FunctionDef, packages: set[str], depth: int
    ) -> None:
        if (module, function) in self.entered:
            return
        self.entered.append((module, function))
        scope = _Scope(module, function, packages)
        results = [node.value for node in _own_nodes(function) if isinstance(node, ast.Return) and node.value]
        # Without a result, the package counts as changed in place.
        in_place = [value for name in packages for value in scope.values.get(name, ()) if _is_in_place(value)]
        for value in (*results, *in_place):
            self._follow(value, scope, depth + 1)

    def _follow(self, node: ast.expr, scope: _Scope, depth: int) -> None:
        if depth > MAX_DEPTH or not scope.holds_rows(node):
            return
        effect, origins = None, list[ast.expr]()
        match node:
            case ast.Name(id=name) if name not in scope.followed:
                scope.followed.add(name)
                origins = scope.values.get(name, [])
            case ast.Subscript(value=value, slice=picked):
                effect, origins = _effect_of_picking(picked, scope), [value]
            case ast.Call():
                effect, origins = self._follow_call(node, scope, depth)
            case ast.Attribute(value=value) | ast.Starred(value=value) | ast.ListComp(elt=value):
                origins = [value]
            case ast.List(elts=elements) | ast.Tuple(elts=elements):
                origins = elements
            case ast.IfExp():
                origins = [node.body, node.orelse]
        if effect:
            line = node.func.end_lineno if isinstance(node, ast.Call) else getattr(node, "slice", node).lineno
            self.found.add(Finding(scope.module.path, line or node.lineno, effect))
        for origin in origins:
            self._follow(origin, scope, depth + 1)

    def _follow_call(self, call: ast.Call, scope: _Scope, depth: int) -> tuple[Effect | None, list[ast.expr]]:
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
        receiver = call.func.value if isinstance(call.func, ast.Attribute) else None
        if receiver is not None and scope.holds_rows(receiver):
            if name == "pipe" and call.args:
                self._enter(call.args[0], [receiver], scope, depth)
            is_idiom = name == "copy" and not isinstance(receiver, ast.Name)  # As in rows[mask].copy().
            return None if is_idiom or _is_on_columns(call) else _EFFECTS.get(name), [receiver]
        self._enter(call.func, call.args, scope, depth)
        return None if _is_on_columns(call) else _EFFECTS.get(name), call.args

    def _enter(self, callee: ast.expr, arguments: list[ast.expr], scope: _Scope, depth: int) -> None:
        match callee:
            case ast.Name(id=name):
                modules = [scope.module, *self._modules, *self._libraries.values()]
            case ast.Attribute(value=ast.Name(id=library), attr=name) if library in self._libraries:
                modules = [self._libraries[library]]
            case _:
                return
        for module in modules:
            if function := find_function(module.tree, name):
                pairs = zip(_parameters(function), arguments, strict=False)
                packages = {parameter for parameter, argument in pairs if scope.holds_rows(argument)}
                self.follow_function(module, function, packages, depth)
                return


def _made_from(names: set[str], values: Mapping[str, list[ast.expr]]) -> set[str]:
    users: dict[str, set[str]] = {}
    for name, own in values.items():
        for node in (node for value in own for node in ast.walk(value) if isinstance(node, ast.Name)):
            users.setdefault(node.id, set()).add(name)
    reached, pending = set(names), list(names)
    while pending:
        more = users.get(pending.pop(), set()) - reached
        reached |= more
        pending += more
    return reached


def _effect_of_picking(picked: ast.expr, scope: _Scope) -> Effect | None:
    rows = picked.elts[0] if isinstance(picked, ast.Tuple) and picked.elts else picked
    if isinstance(rows, ast.Slice):
        if rows.lower or rows.upper or isinstance(rows.step, ast.Constant):
            return Effect.DELETES
        return Effect.SORTS if rows.step else None
    called = {each.attr for each in ast.walk(rows) if isinstance(each, ast.Attribute)}
    if "repeat" in called:
        return Effect.COPIES
    if called & {"argsort", "sort_values"}:
        return Effect.SORTS
    return None if scope.picks_columns(rows) else Effect.DELETES


def _bindings(function: ast.FunctionDef) -> Iterator[tuple[str, ast.expr]]:
    for node in _own_nodes(function):
        match node:
            case ast.Assign(targets=targets, value=value):
                yield from ((target.id, value) for target in targets if isinstance(target, ast.Name))
            case ast.AnnAssign(target=ast.Name(id=name), value=value) if value:
                yield name, value
            case ast.For(target=target, iter=value):
                # Only that the loop's names hold rows; walking through the package changes nothing.
                held = ast.Set([value])
                yield from ((each.id, held) for each in ast.walk(target) if isinstance(each, ast.Name))
            case ast.Call(
                func=ast.Attribute(value=ast.Name(id=name), attr="append" | "extend"), args=[value]
            ):
                yield name, value
            case ast.Call(func=ast.Attribute(value=ast.Name(id=name))) if _is_in_place(node):
                yield name, node


def _own_nodes(function: ast.FunctionDef) -> Iterator[ast.AST]:
    pending: list[ast.AST] = list(function.body)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, ast.FunctionDef | ast.Lambda):
            pending.extend(ast.iter_child_nodes(node))


def _parameters(function: ast.FunctionDef) -> list[str]:
    return [each.arg for each in (*function.args.posonlyargs, *function.args.args)]


def _keywords(node: ast.expr) -> dict[str | None, object]:
    return {each.arg: getattr(each.value, "value", None) for each in getattr(node, "keywords", ())}


def _is_in_place(node: ast.expr) -> bool:
    return _keywords(node).get("inplace") is True


def _is_on_columns(call: ast.Call) -> bool:
    keywords = _keywords(call)
    is_dropping = getattr(call.func, "attr", "") in ("drop", "reindex")
    return keywords.get("axis") in (1, "columns") or (
        is_dropping and "columns" in keywords and "index" not in keywords
    )
