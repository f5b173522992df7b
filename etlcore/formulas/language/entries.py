"""The form of a function's entry. The compiler, the editor's help and the manual all read it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from etlcore.fields import FieldType
from etlcore.formulas.language import terms
from etlcore.formulas.language.frame import Frame
from etlcore.formulas.language.scope import Scope
from etlcore.formulas.language.syntax import Node
from etlcore.formulas.language.terms import Term

# How an argument of each kind is prepared. One of the kind "name" is not compiled: it arrives as a Node.
COERCIONS: dict[str, Callable[[Term, str], Term]] = {
    "any": lambda term, wanted_by: term,
    "text": terms.to_text,
    "number": terms.to_number,
    "whole": terms.to_whole,
    "date": terms.to_date,
    "time": terms.to_time,
    "test": terms.to_test,
    "constant": terms.to_constant,
}


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: str
    is_optional: bool
    repeats: bool

    @classmethod
    def parse(cls, text: str) -> "Parameter":
        """From `name: kind`. The kind ends in ? if it may be left out, and in ... if it repeats."""
        name, kind = text.split(": ")
        return cls(name, kind.rstrip("?."), "?" in kind, kind.endswith("..."))


@dataclass(frozen=True)
class Call:
    """The place where a function is used."""

    node: Node
    scope: Scope
    build: Callable[[Node, Scope], Term]  # Compiles another tree.

    def giving(self, result: FieldType, step: Callable[..., Any], *arguments: Term) -> Term:
        return terms.derived(self.node, result, step, *arguments)

    def reading(self, result: FieldType, step: Callable[..., Any], *arguments: Term) -> Term:
        """As `giving`, for a step that takes the reference data first."""
        data = Term(terms.NOTHING, lambda frame: frame.context.reference, self.node)
        term = self.giving(result, step, data, *arguments)

        def run(frame: Frame) -> Any:
            values = term.run(frame)
            frame.note_lookups()
            return values

        return Term(result, run, self.node)

    def or_default(self, argument: Term | None, text: str) -> Term:
        return argument or terms.literal(self.node, text, terms.char(len(text)))


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[Parameter, ...]
    group: str
    help: str
    example: str
    result: str  # What the example gives, as canonical text.
    rule_type: str  # Of a rule whose outermost function this is.
    build: Callable[..., Term]  # From a Call and the arguments.

    @property
    def signature(self) -> str:
        written = ""
        for parameter in self.parameters:
            part = (", " if written else "") + parameter.name + ("..." if parameter.repeats else "")
            written += f"[{part}]" if parameter.is_optional else part
        return f"{self.name}({written})"


@dataclass
class Group:
    title: str
    rule_type: str = "Formula"
    functions: list[Function] = field(default_factory=list)

    def define(
        self, signature: str, help: str, example: str, result: str, rule_type: str = ""
    ) -> Callable[[Callable[..., Term]], Callable[..., Term]]:
        name, _, inside = signature.removesuffix(")").partition("(")
        parameters = tuple(Parameter.parse(text) for text in inside.split(", ") if text)

        def add(build: Callable[..., Term]) -> Callable[..., Term]:
            entry = Function(
                name, parameters, self.title, help, example, result, rule_type or self.rule_type, build
            )
            self.functions.append(entry)
            return build

        return add
