"""What the names in a formula can mean, and which of them it has used."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from etlcore.definitions.flow import Flow, Reference
from etlcore.errors import suggestion
from etlcore.fields import Field, Structure
from etlcore.formulas.language.syntax import FormulaError, Node
from etlcore.formulas.language.terms import Term
from etlcore.formulas.reference.tables import REFERENCE_FLOW


class LookupKey(NamedTuple):
    """A source field that a lookup takes as it is, for a key field of a store."""

    given: str
    store: str
    field: str


@dataclass
class Scope:
    flow: Flow
    source: Structure
    target: Field
    root: Node
    on_miss: str = "empty"
    is_conversion: bool = False  # The formula of a user's conversion routine, which has only VALUE.
    fields: set[str] = field(default_factory=set)
    needs: set[Reference] = field(default_factory=set)
    lookup_keys: list[LookupKey] = field(default_factory=list)

    def source_field(self, name: str, node: Node) -> Term:
        found = field_of(self.source, name, node)
        self.fields.add(found.name)
        return Term(found.type, lambda frame: frame.column(found.name), node, field=found)

    def named(self, kind: str, name: str, node: Node) -> str:
        """The name of a meaning, conversion or InfoObject as the flow spells it."""
        spelled = _spelled(kind.removesuffix("s"), name, getattr(self.flow, kind), node)
        self.needs.add(Reference(kind, spelled))
        return spelled

    def store(self, name: str, node: Node) -> tuple[Flow, str]:
        """The flow that defines it, and its name there."""
        spelled = _spelled("store", name, [*self.flow.stores, *REFERENCE_FLOW.stores], node)
        if spelled not in self.flow.stores:
            return REFERENCE_FLOW, spelled
        self.needs.add(Reference("stores", spelled))
        return self.flow, spelled


def field_of(structure: Structure, name: str, node: Node) -> Field:
    if found := structure.find(name):
        return found
    hint = suggestion(name, structure.names) or " Text goes in single quotes."
    raise FormulaError.at(node, f'{structure.name} has no field "{name}".{hint}')


def _spelled(noun: str, name: str, known: Iterable[str], node: Node) -> str:
    names = list(known)
    for candidate in [name] if name in names else names:
        if candidate.casefold() == name.casefold():
            return candidate
    raise FormulaError.at(node, f'There is no {noun} "{name}".{suggestion(name, names)}')
