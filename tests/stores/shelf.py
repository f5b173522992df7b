"""One store and its history, kept as the application keeps them: as JSON."""

import json
from itertools import count

import pyarrow as pa

from etlcore.columns import arrow_schema
from etlcore.definitions.flow import Flow
from etlcore.fields import POSITION, RECORD, RECORDMODE, WRITES
from etlcore.storage.files import Storage
from etlcore.stores.activation.next_version import activate
from etlcore.stores.activation.results import write_result
from etlcore.stores.query import run_query
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import Activated, Output, ResultFile, StoreState, without_request

_numbers = count(1)


def flow_of(fields, key=(), type="standard", name="s", **settings):
    return Flow.model_validate({"stores": {name: {"type": type, "key": key, "fields": fields, **settings}}})


def through_json(value):
    return type(value).model_validate(json.loads(json.dumps(value.content(), sort_keys=True)))


def tuples(tables):
    return [row for table in tables for row in zip(*(c.to_pylist() for c in table.columns), strict=True)]


class Shelf:
    def __init__(self, root, *definition, **settings):
        self.storage = Storage(root)
        self.state, self.logs, self.requests = StoreState(), [], count(1)
        self.define(*definition, **settings)

    def define(self, *definition, **settings):
        flow = flow_of(*definition, **settings)
        [(self.name, self.store)] = flow.stores.items()
        self.structure = flow.structure(self.name)

    @property
    def reader(self):
        return StoreReader(self.storage, self.store, self.structure, self.state, self.logs)

    def output(self, records, writes=None, packages=None):
        """A record is its fields, then perhaps its mode, then perhaps its index into `writes`."""
        names = self.structure.names
        writes = writes or [{name: "overwrite" for name in names if name not in self.structure.key}]
        schema = arrow_schema(self.structure).append(pa.field(RECORDMODE, pa.string()))
        schema = schema.append(pa.field(WRITES, pa.int16()))
        filled = [(*record, *("", 0)[len(record) - len(names) :]) for record in records]
        rows = pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in filled], schema)
        numbers = pa.arange(1, len(records) + 1)
        rows = rows.append_column(RECORD, numbers).append_column(POSITION, numbers)
        rows = rows if len(writes) > 1 else rows.drop_columns(WRITES)
        cut = [rows] if packages is None else [rows.take(pa.array(p, pa.int64())) for p in packages]
        return Output(next(self.requests), [self._write(package) for package in cut], writes)

    def _write(self, rows) -> ResultFile:
        path = f"results/{next(_numbers)}.parquet"
        return through_json(write_result(self.storage, path, self.store, self.structure, rows))

    def activate(self, *outputs) -> Activated:
        activated = through_json(activate(self.reader, outputs, "stores/1"))
        self.state = activated.state
        self.logs.append(activated.changes)
        return activated

    def load(self, *records, **options) -> Activated:
        return self.activate(self.output(records, **options))

    def delete(self, request):
        self.state = without_request(self.state, request)
        self.logs = [without_request(log, request) for log in self.logs]

    def rows(self):
        return sorted(tuples([self.reader.read()]), key=repr)

    def changes(self, last=None):
        logs = self.logs[-last:] if last else self.logs
        return tuples(StoreReader(self.storage, self.store, self.structure, self.state, logs).scan_changes())

    def query(self, sql):
        with run_query(sql, {self.name: self.reader}) as reader:
            return tuples([reader.read_all()])
