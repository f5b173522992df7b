"""Compiles a rule's expression once, to run on each package as column operations."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import Failure
from etlcore.columns import arrow_type, empty_column
from etlcore.definitions.flow import Flow, Reference
from etlcore.fields import Field, FieldType, Structure
from etlcore.following.asked import Asked
from etlcore.formulas.catalog import FUNCTIONS
from etlcore.formulas.context import Context
from etlcore.formulas.language.building import build
from etlcore.formulas.language.failures import SKIPPED_AS_ERROR, message_kind
from etlcore.formulas.language.frame import Frame
from etlcore.formulas.language.result import in_field_type, natural_type
from etlcore.formulas.language.scope import LookupKey, Scope
from etlcore.formulas.language.syntax import FormulaError, Node, parse
from etlcore.formulas.language.terms import Term
from etlcore.formulas.lookups.misses import Misses
from etlcore.messages import Message
from etlcore.rounding import Roundings

__all__ = ["Context", "Evaluated", "Formula", "FormulaError", "compile_formula"]


@dataclass(frozen=True)
class Evaluated:
    """By row index. A row that is rejected, skipped or aborts holds the empty value."""

    values: pa.Array
    errors: dict[int, Message]
    warnings: dict[int, Message]
    skipped: pa.Array | None
    abort: tuple[int, str] | None  # The first row that aborts, and its text.
    rounded: Roundings = field(default_factory=dict)  # Values that it only moved.
    misses: Sequence[Misses] = ()
    asked: Sequence[Asked] = ()


@dataclass(frozen=True)
class Formula:
    tree: Node
    target: Field
    fields: frozenset[str]  # The source fields that it reads, as the source spells them.
    needs: frozenset[Reference]
    natural_type: FieldType
    _term: Term
    lookup_keys: tuple[LookupKey, ...] = ()

    @property
    def rule_type(self) -> str:
        if self.tree.kind == "call":
            return FUNCTIONS[self.tree.value].rule_type if self.tree.value in FUNCTIONS else "Conversion"
        if self.tree.attribute:
            return "Attribute"
        if self._term.constant is not None:
            return "Constant"
        return "Direct" if self.tree.kind == "name" else "Formula"

    @property
    def functions(self) -> frozenset[str]:
        return frozenset(node.value for node in self.tree.walk() if node.kind == "call")

    @property
    def uses_delete_flag(self) -> bool:
        return "DELETE_FLAG" in self.functions

    def evaluate(self, rows: pa.Table, context: Context) -> Evaluated:
        """The rows have the source's fields and RECORDMODE."""
        if not rows.num_rows:
            return Evaluated(empty_column(self.target.type, 0), {}, {}, None, None)
        frame = Frame.of(rows, context)
        context.asked.clear()  # A formula that failed may have left some.
        values, outcome = self._term.run(frame), frame.outcome
        if outcome.is_stopped.any():
            empty = pa.scalar(self.target.type.empty, arrow_type(self.target.type))
            values = pc.if_else(outcome.is_stopped, empty, values)
        return Evaluated(
            values,
            self._messages(outcome.errors, "E"),
            self._messages(
                {row: why for row, why in outcome.warnings.items() if not outcome.is_skipped[row]}, "W"
            ),
            pa.array(outcome.is_skipped) if np.any(outcome.is_skipped) else None,
            min(outcome.aborts.items(), default=None),
            outcome.rounded,
            outcome.misses,
            outcome.asked,
        )

    def _messages(self, failures: dict[int, Failure], message_type: str) -> dict[int, Message]:
        def message(failure: Failure) -> Message:
            name = self.target.name
            text = failure.text if failure.number == SKIPPED_AS_ERROR else f"Field {name}: {failure.text}"
            kind = message_kind(failure, message_type)
            return Message(kind, text, field=name, value=failure.value, remedies=failure.remedies)

        return {row: message(failures[row]) for row in sorted(failures)}


def compile_formula(
    text: str, flow: Flow, source: Structure, target: Field, on_miss: str = "empty"
) -> Formula:
    """Raises FormulaError, which has the line and column."""
    tree = parse(text)
    scope = Scope(flow, source, target, tree, on_miss)
    term = build(tree, scope)
    used = frozenset(scope.fields), frozenset(scope.needs)
    return Formula(
        tree, target, *used, natural_type(term, target), in_field_type(term, target), tuple(scope.lookup_keys)
    )
