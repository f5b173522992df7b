"""What single rules make of sample records. One rule's fault does not keep the others from showing."""

from typing import NamedTuple

import pyarrow as pa

from etlcore.casting import as_text, cast
from etlcore.columns import empty_column
from etlcore.definitions.flow import Flow
from etlcore.definitions.transformations import Rule
from etlcore.dryruns.source_check import shortened
from etlcore.fields import Field, Structure
from etlcore.formulas.compiler import Context, Formula, FormulaError, compile_formula
from etlcore.messages import Message, MessageError
from etlcore.rounding import Roundings
from etlcore.routines.checks.reading_code import fields_read


class Value(NamedTuple):
    text: str = ""
    outcome: str = ""  # Or: warning, rejected, skipped, stopped, invalid.
    note: str = ""


class FewRowsContext(Context):
    """For so few rows, asking a large store for their keys is quicker than reading it once."""

    largest_cached_store = 10_000


class SampledRule:
    def __init__(self, flow: Flow, source: Structure, target: Field, spec: Rule) -> None:
        self._flow, self._source, self.target, self.spec = flow, source, target, spec
        self.formula: Formula | None = None
        self.fault = ""
        if spec.formula is not None:
            try:
                self.formula = compile_formula(spec.formula, flow, source, target, spec.on_miss)
            except FormulaError as error:
                self.fault = error.text

    @property
    def runs_code(self) -> bool:
        """Whether it may call a user's Python, and so needs a worker."""
        needs = self.formula.needs if self.formula else ()
        return self.spec.routine is not None or any(
            kind == "conversions" or (kind == "meanings" and self._flow.meanings[name].routine)
            for kind, name in needs
        )

    @property
    def reads(self) -> list[str]:
        """Source fields, first those that a formula names, in its order."""
        if self.formula is None:
            read = fields_read(self.spec.routine) if self.spec.routine else None
            return [name for name in self._source.names if name in (read or ())]
        named = [node.value for node in self.formula.tree.walk() if node.kind == "name"]
        found = (self._source.find(name) for name in (*named, *sorted(self.formula.fields)))
        return list(
            dict.fromkeys(field.name for field in found if field and field.name in self.formula.fields)
        )

    def values(self, rows: pa.Table, context: Context) -> list[Value]:
        """Of any rule but a field routine."""
        if self.fault:
            return [Value(outcome="invalid", note=self.fault)] * rows.num_rows
        if self.spec.constant is not None:
            typed = cast(pa.array([self.spec.constant]), self.target.type)
            faults = [Value(outcome="invalid", note=failure.text) for failure in typed.failures.values()]
            return (faults or described(typed.values)) * rows.num_rows
        if self.formula is None:
            return described(empty_column(self.target.type, rows.num_rows))
        try:
            result = self.formula.evaluate(rows, context)
        except MessageError as error:
            return [Value(outcome="stopped", note=str(error))] * rows.num_rows
        values = described(result.values, result.errors, result.warnings, result.skipped, result.rounded)
        if result.abort:
            row, text = result.abort
            # Only the first abort is told, so the rows after it are asked again.
            values[row:] = [Value(outcome="stopped", note=text), *self.values(rows.slice(row + 1), context)]
        return values


def described(
    values: pa.Array,
    errors: dict[int, Message] | None = None,
    warnings: dict[int, Message] | None = None,
    skipped: pa.Array | None = None,
    rounded: Roundings | None = None,
) -> list[Value]:
    found = [Value(shortened(text)) for text in as_text(values).to_pylist()]
    for row, rounding in (rounded or {}).items():
        found[row] = Value(
            found[row].text, "warning", f"{rounding.before} is rounded, which holds a request."
        )
    for row, message in (warnings or {}).items():
        found[row] = Value(found[row].text, "warning", message.text)
    for row, is_skipped in enumerate([] if skipped is None else skipped.to_pylist()):
        if is_skipped:
            found[row] = Value(outcome="skipped")
    for row, message in (errors or {}).items():
        found[row] = Value(outcome="rejected", note=message.text)
    return found
