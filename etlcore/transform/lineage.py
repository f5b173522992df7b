"""Which fields feed which, across all transformations."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import Path, every_rule
from etlcore.definitions.transformations import Routine, Rule
from etlcore.fields import Field, Structure
from etlcore.formulas.compiler import FormulaError, compile_formula
from etlcore.formulas.language.naming import LOOKUPS
from etlcore.formulas.language.syntax import Node
from etlcore.routines.checks import reading_code
from etlcore.routines.checks.code import assigned_fields, code_needs
from etlcore.routines.checks.sql import sql_assigned_fields, sql_needs
from etlcore.stores.sql_syntax import parsed


class Place(NamedTuple):
    structure: str
    field: str


@dataclass(frozen=True)
class Link:
    origin: Place | None  # None for a rule that reads no field.
    target: Place
    path: Path  # Of the rule or the routine.
    how: str  # The formula, or the kind of rule or routine.
    is_code: bool = False  # Told from the fields that the code names, so it may not hold.


def links_of(flow: Flow) -> list[Link]:
    """For a flow that has passed its checks."""
    links = (link for name in flow.transformations for link in _Reading(flow, name).links())
    return list(dict.fromkeys(links))


def upstream(links: Iterable[Link], place: Place) -> list[Link]:
    """Nearest first."""
    return _followed(links, place, "target", "origin")


def downstream(links: Iterable[Link], place: Place) -> list[Link]:
    return _followed(links, place, "origin", "target")


def _followed(links: Iterable[Link], start: Place, near: str, far: str) -> list[Link]:
    at = defaultdict(list)
    for link in links:
        at[getattr(link, near)].append(link)
    found, waiting = [], [start]
    for place in waiting:
        reached = at.pop(place, [])
        found += reached
        waiting += filter(None, (getattr(link, far) for link in reached))
    return found


class _Reading:
    def __init__(self, flow: Flow, name: str) -> None:
        self._flow, self._name, self._spec = flow, name, flow.transformations[name]
        self._source, self._target = flow.structure(self._spec.source), flow.structure(self._spec.target)

    def links(self) -> list[Link]:
        if self._spec.expert_routine:
            return list(self._of_expert(self._spec.expert_routine))
        links = []
        for path, rule in every_rule(self._name, self._spec):
            links += self._of_rule(path, rule, self._target[str(path[-1])])
        if self._spec.start_routine:
            links += list(self._of_start(self._spec.start_routine, links))
        if self._spec.end_routine:
            links += list(self._of_end(self._spec.end_routine, links))
        return links

    def _of_rule(self, path: Path, rule: Rule, field: Field) -> list[Link]:
        origins: list[Place] = []
        how = "Initial" if rule.initial else rule.formula or f"Constant {rule.constant}"
        if rule.routine is not None:
            read = reading_code.fields_read(rule.routine)
            names = [name for name in self._source.names if read is None or name in read]
            origins = _places(self._source, names) + self._in_stores(Routine(python=rule.routine))
            how = "Routine"
        elif rule.formula is not None:
            with suppress(FormulaError):
                formula = compile_formula(rule.formula, self._flow, self._source, field)
                origins = _places(self._source, sorted(formula.fields)) + list(self._looked_up(formula.tree))
        link = Link(None, Place(self._target.name, field.name), path, how, rule.routine is not None)
        return [replace(link, origin=origin) for origin in origins] or [link]

    def _looked_up(self, tree: Node) -> Iterator[Place]:
        stores = {name.casefold(): name for name in self._flow.stores}
        lookups = [node.arguments[0] for node in tree.walk() if node.kind == "call" and node.value in LOOKUPS]
        for node in (node for node in tree.walk() if node.attribute):
            if node in lookups:
                store = stores.get(node.value.casefold())
            else:
                store = self._flow.infoobjects[self._source[node.value].infoobject].master_data
            if store and (field := self._flow.structure(store).find(node.attribute)):
                yield Place(store, field.name)

    def _of_start(self, routine: Routine, links: list[Link]) -> Iterator[Link]:
        """What it reads reaches each rule over a field that it sets."""
        assigned = set(_places(self._source, _assigned(routine, self._source)))
        read = _places(self._source, _named(routine, self._source)) + self._in_stores(routine)
        for link in (link for link in links if link.origin in assigned):
            origins = [origin for origin in read if origin not in assigned]
            yield from (self._by("start_routine", origin, link.target.field) for origin in origins)

    def _of_end(self, routine: Routine, links: list[Link]) -> Iterator[Link]:
        read = set(_named(routine, self._target))
        listed = [self._target[name].name for name in self._spec.end_routine_fields]
        for field in dict.fromkeys([*listed, *_assigned(routine, self._target)]):
            origins = [link.origin for link in links if link.origin and link.target.field in read - {field}]
            origins += self._in_stores(routine)
            yield from (self._by("end_routine", origin, field) for origin in origins)
            if not origins:
                yield self._by("end_routine", None, field)

    def _of_expert(self, routine: Routine) -> Iterator[Link]:
        """A field that the code does not set is taken to come from its namesake, if the source has one."""
        read = _places(self._source, _named(routine, self._source)) + self._in_stores(routine)
        assigned = set(_assigned(routine, self._target))
        for field in self._target.names:
            namesake = None if field in assigned else self._source.find(field)
            origins = _places(self._source, [namesake.name]) if namesake else read
            yield from (self._by("expert_routine", origin, field) for origin in origins)
            if not origins:
                yield self._by("expert_routine", None, field)

    def _by(self, kind: str, origin: Place | None, field: str) -> Link:
        path, how = ("transformations", self._name, kind), kind.replace("_", " ").capitalize()
        return Link(origin, Place(self._target.name, field), path, how, is_code=True)

    def _in_stores(self, routine: Routine) -> list[Place]:
        needs = (code_needs if routine.sql is None else sql_needs)(_text(routine), self._flow)
        stores = [self._flow.structure(name) for kind, name in sorted(needs) if kind == "stores"]
        return [place for store in stores for place in _places(store, _named(routine, store))]


def _places(structure: Structure, names: Iterable[str]) -> list[Place]:
    return [Place(structure.name, name) for name in names]


def _text(routine: Routine) -> str:
    return routine.sql or routine.python or ""


def _assigned(routine: Routine, structure: Structure) -> list[str]:
    return (assigned_fields if routine.sql is None else sql_assigned_fields)(_text(routine), structure)


def _named(routine: Routine, structure: Structure) -> list[str]:
    if routine.sql is not None:
        return [name for name in structure.names if name.casefold() in parsed(routine.sql).columns]
    tree = reading_code.parse_or_empty(_text(routine))
    named = {
        node.attr if isinstance(node, ast.Attribute) else reading_code.text_of(node)
        for node in ast.walk(tree)
    }
    named |= reading_code.formula_words(tree)
    return [name for name in structure.names if name in named]
