"""Runs one formula on a few rows, beside real stores."""

from contextlib import closing
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import pyarrow as pa
import yaml

from etlcore.casting import as_text, cast
from etlcore.columns import arrow_type, counting
from etlcore.definitions.flow import Flow
from etlcore.fields import POSITION, RECORD, RECORDMODE, Field, FieldType
from etlcore.formulas.compiler import Context, compile_formula
from etlcore.formulas.reference.tables import REFERENCE_FLOW
from etlcore.messages import MessageLog
from etlcore.sandbox.routine_process import RoutineProcess, RunInfo
from etlcore.storage.files import Storage
from etlcore.stores.activation.next_version import activate
from etlcore.stores.activation.results import write_result
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import Output, StoreState

TODAY = date(2024, 3, 2)


def typed(values, field_type):
    """Texts are read as the type; other values must be of it."""
    if not any(isinstance(value, str) for value in values):
        return pa.array(values, arrow_type(field_type))
    typed = cast(pa.array(values), field_type)
    assert not typed.failures
    return typed.values


@dataclass
class Bench:
    """Columns are given as NAME=(type or field definition, values)."""

    definitions: str = "{}"
    folder: Path | None = None
    stores: dict = field(default_factory=dict)

    def flow(self, **columns):
        fields = {name: definition for name, (definition, _) in columns.items()}
        content = yaml.load(self.definitions, yaml.BaseLoader) | {
            "infosources": {"rows": {"fields": fields}},
            "transformations": {"t": {"source": "rows", "target": "rows"}},
        }
        return REFERENCE_FLOW.overlaid(Flow.model_validate(content))

    def fill(self, name, rows):
        flow, storage = self.flow(), Storage(self.folder)
        store, structure = flow.stores[name], flow.structure(name)
        columns = zip(structure, zip(*rows, strict=True), strict=True)
        table = pa.table(
            {one.name: typed(values, one.type) for one, values in columns}
            | {RECORDMODE: [""] * len(rows), RECORD: counting(len(rows), 1), POSITION: counting(len(rows), 1)}
        )
        file = write_result(storage, f"{name}.parquet", store, structure, table)
        output = Output(1, [file], [dict.fromkeys(structure.names, "overwrite")])
        state = activate(StoreReader(storage, store, structure, StoreState()), [output], name).state
        self.stores[name] = StoreReader(storage, store, structure, state)
        return self

    def compile(self, text, target="text", on_miss="empty", **columns):
        flow, result = self.flow(**columns), Field("result", FieldType.parse(target))
        return compile_formula(text, flow, flow.structure("rows"), result, on_miss)

    def evaluate(self, text, target="text", on_miss="empty", modes=None, **columns):
        flow = self.flow(**columns)
        rows = {one.name: typed(columns[one.name][1], one.type) for one in flow.structure("rows")}
        length = len(next(iter(rows.values()), modes or [""]))
        table = pa.table(rows | {RECORDMODE: pa.array(modes or [""] * length, pa.string())})
        formula = self.compile(text, target, on_miss, **columns)
        with closing(RoutineProcess(seconds=30, memory_mb=2048)) as process:
            routines = process.open_package(flow, "t", RunInfo(1, 1, False), self.stores, MessageLog())
            evaluated = formula.evaluate(table, Context(flow, self.stores, routines.run_on_values, TODAY))
        assert (evaluated.values.type, len(evaluated.values)) == (arrow_type(formula.target.type), length)
        return evaluated

    def results(self, *arguments, **columns):
        """For each row its value as text or, if it is rejected, the message's id and number."""
        evaluated = self.evaluate(*arguments, **columns)
        kinds = {row: message.kind[1:] for row, message in evaluated.errors.items()}
        return [kinds.get(row, text) for row, text in enumerate(as_text(evaluated.values).to_pylist())]


PLAIN = Bench()
evaluate, results = PLAIN.evaluate, PLAIN.results

TOO_LONG, NO_NUMBER, OVERFLOW, NO_DATE = (("VALUE", number) for number in (1, 2, 3, 4))
DIVISION_BY_ZERO, TOO_MANY_DIGITS, BAD_ARGUMENT, OUTSIDE_CALENDAR, NOT_CONVERTIBLE = (
    ("RULE", number) for number in range(11, 16)
)
LOSES_DIGITS, NO_RATE, NO_UNIT_FACTOR, NO_FISCAL_PERIOD, LOOKUP_MISS = (("RULE", n) for n in range(16, 21))
