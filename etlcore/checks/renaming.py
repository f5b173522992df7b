"""Giving an object another name wherever settings and formulas name it. Code is never rewritten."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from etlcore.definitions.flow import STRUCTURE_KINDS, Flow, Reference
from etlcore.definitions.kinds import OfAKind
from etlcore.definitions.parts import Code, all_code
from etlcore.errors import Problem
from etlcore.formulas.language.naming import with_renamed
from etlcore.routines.checks import reading_code
from etlcore.stores.query import CHANGES_SUFFIX
from etlcore.stores.sql_syntax import parsed

# The settings that hold names of objects, in whatever kind of object they stand.
_NAMING_SETTINGS = {
    "activate": ("stores",),
    "compound": ("infoobjects",),
    "connection": ("connections",),
    "conversion": ("conversions",),
    "infoobject": ("infoobjects",),
    "load": ("loads",),
    "master_data": ("stores",),
    "meaning": ("meanings",),
    "source": STRUCTURE_KINDS,
    "store": ("stores",),
    "target": STRUCTURE_KINDS,
    "transformation": ("transformations",),
}


@dataclass(frozen=True)
class Renaming:
    old: Reference
    name: str

    @property
    def new(self) -> Reference:
        return Reference(self.old.kind, self.name)

    def of_flow(self, flow: Flow) -> Flow:
        flow = self.within(flow)
        objects = getattr(flow, self.old.kind).items()
        renamed = {self.name if name == self.old.name else name: spec for name, spec in objects}
        return flow.model_copy(update={self.old.kind: renamed})

    def within(self, value: Any, setting: str = "") -> Any:
        """An object, or any part of one, with the new name for the old."""
        match value:
            case OfAKind():  # Its own settings name no objects, whatever they are called.
                naming = {key: held for key, held in value if key in ("connection", "fields")}
                return value.model_copy(update={key: self.within(held, key) for key, held in naming.items()})
            case BaseModel():
                return value.model_copy(update={key: self.within(held, key) for key, held in value})
            case Mapping():
                return {key: self.within(held) for key, held in value.items()}
            case tuple():
                return tuple(self.within(each, setting) for each in value)
            case str() if setting == "formula":
                return with_renamed(value, self.old, self.name)
            case str() if self.old.kind in _NAMING_SETTINGS.get(setting, ()) and self._is_old(value):
                return self.name
        return value

    def _is_old(self, name: str) -> bool:
        if self.old.kind == "conversions":
            return name.casefold() == self.old.name.casefold()
        return name == self.old.name


def named_in_code(flow: Flow, reference: Reference) -> Iterator[Problem]:
    """Each line of code that names the object. Its text is the line."""
    for code in all_code(flow):
        lines = code.text.split("\n") if code.is_sql else code.text.splitlines()
        found = _sql_lines(code.text, reference) if code.is_sql else _python_lines(code, reference)
        yield from (Problem(code.path, lines[line - 1].strip(), line) for line in sorted(set(found)))


def _sql_lines(text: str, reference: Reference) -> Iterator[int]:
    if reference.kind == "stores":
        sql, name = parsed(text), reference.name.casefold()
        yield from (sql.line(table.at) for table in sql.tables if table.name in (name, name + CHANGES_SUFFIX))


def _python_lines(code: Code, reference: Reference) -> Iterator[int]:
    tree, (kind, name) = reading_code.parse_or_empty(code.text), reference
    if kind == "libraries":
        yield from (node.lineno for module, node in reading_code.imports(tree) if module == name)
    elif kind in ("stores", "meanings", "conversions"):
        texts = {text for text in reading_code.named_texts(tree) if text.casefold() == name.casefold()}
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and node.value in texts:
                yield node.lineno
            elif isinstance(node, ast.Call):
                words = reading_code.formula_words(ast.Module([ast.Expr(node)], []))
                yield from (node.lineno for word in words if word.casefold() == name.casefold())
    elif code.path[:2] == reference:
        for node in ast.walk(tree):
            match node:  # An extractor may choose what to read by its own name.
                case ast.Attribute(value=ast.Name(id="ctx"), attr="source"):
                    yield node.lineno
