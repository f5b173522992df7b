"""Runs routines on small tables through a real child process."""

from textwrap import dedent, indent

import pyarrow as pa
import pytest

from etlcore.casting import as_text, cast
from etlcore.definitions.flow import Flow
from etlcore.fields import POSITION, Field, FieldType
from etlcore.messages import MessageError, MessageLog
from etlcore.sandbox.routine_process import RunInfo
from etlcore.storage.files import Storage
from etlcore.stores.activation.next_version import activate
from etlcore.stores.activation.results import write_result
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import Output, StoreState

FIELDS = {"id": "numc(3)", "division": "char(2)", "amount": "dec(15,2)", "count": "int", "day": "date"}
ROWS = [
    ("001", "10", "10.05", "9007199254740993", "2024-01-31"),
    ("002", "20", "-2.50", "", "2024-02-29"),
    ("003", "10", "", "3", ""),
]
RULE_PATH = ("transformations", "t", "rules", "result", "routine")


def table(fields, rows):
    """A package from rows of text."""
    columns = {}
    for position, (name, field_type) in enumerate(fields.items()):
        typed = cast(pa.array([row[position] for row in rows], pa.string()), FieldType.parse(field_type))
        assert not typed.failures
        columns[name] = typed.values
    numbers = pa.array(range(1, len(rows) + 1), pa.int64())
    return pa.table(columns | {"RECORD": numbers, "RECORDMODE": pa.repeat("", len(rows))})


def texts(column):
    return as_text(column).to_pylist()


def function(name, parameter, body):
    return f"def {name}({parameter}, ctx):\n{indent(dedent(body).strip(), '    ')}\n"


class Bench:
    def __init__(self, process, folder):
        self.process, self.storage = process, Storage(folder)
        self.fields, self.target_fields, self.rows = FIELDS, None, ROWS
        self.objects = {"stores": {}, "libraries": {}}
        self.stores = {}

    def add_store(self, name, fields, rows, key, **settings):
        self.objects["stores"][name] = {"type": "standard", "fields": fields, "key": key, **settings}
        flow = Flow.model_validate(self.objects)
        self.fill_store(flow, name, table(fields, rows))

    def fill_store(self, flow, name, rows):
        store, structure = flow.stores[name], flow.structure(name)
        empty = StoreReader(self.storage, store, structure, StoreState())
        file = write_result(
            self.storage, f"{name}.parquet", store, structure, rows.append_column(POSITION, rows["RECORD"])
        )
        writes = [{field: "overwrite" for field in structure.names if field not in structure.key}]
        done = activate(empty, [Output(1, [file], writes)], name)
        self.stores[name] = StoreReader(self.storage, store, structure, done.state, [done.changes])

    def flow(self, **parts):
        target = {"type": "append", "fields": self.target_fields or self.fields}
        return Flow.model_validate(
            self.objects
            | {
                "infosources": {"given": {"fields": self.fields}},
                "stores": self.objects["stores"] | {"wanted": target},
                "transformations": {"t": {"source": "given", "target": "wanted", **parts}},
            }
        )

    def open(self, **parts):
        self.log, self.plan = MessageLog(), self.flow(**parts)
        self.routines = self.process.open_package(self.plan, "t", RunInfo(7, 2), self.stores, self.log)
        return self.routines

    def run(self, kind, code, **parts):
        routines = self.open(**{kind: code}, **parts)
        output = self.plan.structure("given" if kind == "start_routine" else "wanted")
        return routines.run_on_package(kind, table(self.fields, self.rows), output)

    def start(self, body, **parts):
        """The body's first line is line 2, and the package is `df`."""
        return self.run("start_routine", function("start_routine", "df", body), **parts)

    def rule(self, body, field_type="text", **parts):
        """The record is `row`."""
        target = Field("result", FieldType.parse(field_type))
        rows = table(self.fields, self.rows)
        return self.open(**parts).run_on_records(RULE_PATH, function("rule", "row", body), rows, target)

    def failure(self, body, **parts):
        with pytest.raises(MessageError) as raised:
            self.start(body, **parts)
        return raised.value.message
