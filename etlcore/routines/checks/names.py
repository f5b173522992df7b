"""Names that code uses and nothing defines: its own, and those of the libraries that it imports."""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pyflakes import checker, messages

from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import every_code
from etlcore.errors import suggestion
from etlcore.routines.catalog import HELPERS, PREDEFINED
from etlcore.routines.checks import reading_code
from etlcore.routines.places import CodePath

_GIVEN = frozenset(entry.name for entry in (*PREDEFINED, *HELPERS))
_MAKE_NAMES = {"exec", "globals", "vars", "setattr"}

_Fault = tuple[str, ast.expr | ast.stmt]


@dataclass(frozen=True)
class _Module:
    tree: ast.Module
    names: frozenset[str]  # Defined at its top level.
    is_open: bool  # It may define further names as it runs.
    aliases: dict[str, str]  # The modules that it imports, by the names that it gives them.
    variables: frozenset[str]  # Names that it assigns or takes as parameters, anywhere.
    attributes: frozenset[str]  # That it sets on anything.


def name_faults(path: CodePath, code: str, flow: Flow) -> Iterator[_Fault]:
    """The code must be valid Python."""
    own = _module(code)
    sharing = [own, *map(_module, _code_beside(path, flow))]
    if not any(module.is_open for module in sharing):
        given = _GIVEN if path[0] == "libraries" else _GIVEN | {"ctx"}
        yield from _undefined(code, given.union(*(module.names for module in sharing[1:])), own)
    yield from _library_faults(own, sharing, flow)


def _code_beside(path: CodePath, flow: Flow) -> list[str]:
    """All Python of one transformation runs in one module."""
    spec = flow.transformations.get(str(path[1])) if path[0] == "transformations" else None
    pieces = every_code(str(path[1]), spec) if spec else ()
    return [each.text for each in pieces if not each.is_sql and tuple(each.path) != tuple(path)]


@lru_cache(maxsize=1024)
def _module(code: str) -> _Module:
    tree = reading_code.parse_or_empty(code)
    aliases: dict[str, str] = {}
    variables, attributes, is_open = set(), set(), False
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=imported):
                aliases |= {each.asname or each.name: each.name for each in imported}
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                variables.add(name)
            case ast.Attribute(attr=name, ctx=ast.Store()):
                attributes.add(name)
            case ast.Call(func=ast.Name(id=name)):
                is_open |= name in _MAKE_NAMES
            case ast.alias(name="*"):
                is_open = True
    names = reading_code.global_names(code) if tree.body else frozenset()
    return _Module(tree, names, is_open, aliases, frozenset(variables), frozenset(attributes))


def _undefined(code: str, known: frozenset[str], own: _Module) -> Iterator[_Fault]:
    tree = reading_code.parse(code)  # pyflakes writes to its tree, so it gets one of its own.
    try:
        found = checker.Checker(tree, builtins=known).messages
    except RecursionError:
        return
    places = {(each.lineno, each.col) for each in found if isinstance(each, messages.UndefinedName)}
    unknown = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Name) and (node.lineno, node.col_offset) in places
    ]
    for name, node in {node.id: node for node in sorted(unknown, key=lambda node: -node.lineno)}.items():
        nearest = suggestion(name, sorted((known | own.names | own.variables) - {name}))
        yield (
            f'"{name}" is not defined.{nearest or " Define or import it first, or put text in quotes."}',
            node,
        )


def _library_faults(own: _Module, sharing: list[_Module], flow: Flow) -> Iterator[_Fault]:
    calls = {node.func: node for node in ast.walk(own.tree) if isinstance(node, ast.Call)}
    for library_name, name, node in _library_uses(own, sharing):
        if library_name not in flow.libraries or name.startswith("__") or name == "*":
            continue
        library = _module(flow.libraries[library_name].code)
        # Code that cannot be read gives an empty tree, and is reported in the library.
        is_unread = not library.tree.body and not reading_code.is_valid(flow.libraries[library_name].code)
        if is_unread or library.is_open or "__getattr__" in library.names:
            continue
        if name not in library.names | _GIVEN and not any(name in each.attributes for each in sharing):
            remedy = suggestion(name, sorted(library.names)) or " Define it there, or change this line."
            yield f'The library {library_name} has no "{name}".{remedy}', node
        elif node in calls and (cause := _call_fault(library, name, calls[node])):
            yield f"This call does not fit {library_name}.{name}: {cause}.", node


def _library_uses(own: _Module, sharing: list[_Module]) -> Iterator[tuple[str, str, ast.expr | ast.stmt]]:
    """A module's name, the name that is taken from it, and where."""
    aliases = {name: module for each in reversed(sharing) for name, module in each.aliases.items()}
    taken: dict[str, tuple[str, str]] = {}
    for node in ast.walk(own.tree):
        match node:
            case ast.ImportFrom(module=str(module), level=0):
                yield from ((module, each.name, node) for each in node.names)
                taken |= {each.asname or each.name: (module, each.name) for each in node.names}
            case ast.Attribute(value=ast.Name(id=name), ctx=ast.Load()) if name not in own.variables:
                yield aliases.get(name, ""), node.attr, node
            case ast.Call(func=ast.Name(id=name)) if name in taken and name not in own.variables:
                yield taken[name][0], taken[name][1], node.func


def _call_fault(library: _Module, name: str, call: ast.Call) -> str | None:
    function = reading_code.find_function(library.tree, name)
    keywords = [keyword.arg for keyword in call.keywords]
    is_unpacked = None in keywords or any(isinstance(each, ast.Starred) for each in call.args)
    if not function or function.decorator_list or name in library.variables or is_unpacked:
        return None
    try:
        _signature(function.args).bind(*call.args, **dict.fromkeys(map(str, keywords)))
    except TypeError as error:
        return str(error)
    return None


def _signature(arguments: ast.arguments) -> inspect.Signature:
    kind = inspect.Parameter
    leading: list[tuple[ast.arg, Any]] = [(each, kind.POSITIONAL_ONLY) for each in arguments.posonlyargs]
    leading += [(each, kind.POSITIONAL_OR_KEYWORD) for each in arguments.args]
    defaults = [None] * (len(leading) - len(arguments.defaults)) + list(arguments.defaults)
    parameters = [
        *((*each, default) for each, default in zip(leading, defaults, strict=True)),
        (arguments.vararg, kind.VAR_POSITIONAL, None),
        *(
            (each, kind.KEYWORD_ONLY, default)
            for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
        ),
        (arguments.kwarg, kind.VAR_KEYWORD, None),
    ]
    return inspect.Signature(
        [
            kind(each.arg, its_kind, default=default or kind.empty)
            for each, its_kind, default in parameters
            if each
        ]
    )
