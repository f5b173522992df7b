"""Real stores beside a load from the store `items`, and the records that their changes affect."""

from datetime import date
from itertools import count
from textwrap import dedent, indent

import pyarrow as pa

from etlcore.checks.flow import check_flow
from etlcore.columns import arrow_schema
from etlcore.definitions.flow import Flow
from etlcore.fields import POSITION, RECORDMODE
from etlcore.following.affected import select_affected
from etlcore.following.files import write_lookups
from etlcore.following.listing import LookupFile, StoreChanges
from etlcore.formulas.reference.tables import REFERENCE_FLOW, shipped_rows
from etlcore.storage.duckdb_connection import connect
from etlcore.storage.files import Storage
from etlcore.transform.package import PackageRunner
from tests.stores.shelf import Shelf, through_json, tuples

TODAY = date(2024, 6, 1)
REQUEST = 7
ANY = None  # The position that stands for any record.
_numbers = count(1)


def function(name, body):
    parameter = {"rule": "record", "meaning": "value", "convert": "value"}.get(name, "package")
    return f"def {name}({parameter}, ctx):\n{indent(dedent(body).strip(), '    ')}\n"


class World:
    """An item's first field is its `id`, which is also its POSITION."""

    def __init__(self, root, process, items, result="text"):
        self.storage, self.process = Storage(root), process
        self.shelves, self.objects, self.files = {}, {}, list[LookupFile]()
        self.items, self.target = {"id": "int"} | items, {"id": "int", "result": result}
        self.forget_changes()

    def store(self, name, fields, key, rows=(), **settings):
        self.shelves[name] = shelf = Shelf(self.storage.root, fields, key, name=name, **settings)
        if rows:
            shelf.load(*rows)
        return shelf

    def built_in(self, name, *rows):
        content = REFERENCE_FLOW.stores[name].content()
        self.store(name, content["fields"], content["key"], [*tuples([shipped_rows(name)]), *rows])

    def define(self, result=None, load=None, **transformation):
        """`result` is the rule for that field. Without one, it is left to the routines."""
        rules = {"id": "id", "result": result or {"initial": True}}
        self.transformation = (
            {} if "expert_routine" in transformation else {"rules": rules}
        ) | transformation
        self.load = load or {}
        assert [problem for problem in check_flow(self.flow) if not problem.is_warning] == []
        return self

    @property
    def flow(self):
        stores = {name: shelf.store.content() for name, shelf in self.shelves.items()}
        stores["items"] = {"type": "standard", "key": ["id"], "fields": self.items}
        stores["target"] = {"type": "append", "fields": self.target}
        content = {
            "stores": stores,
            "transformations": {"t": {"source": "items", "target": "target", **self.transformation}},
            "loads": {"load": {"transformation": "t", "mode": "delta", **self.load}},
        }
        for kind, objects in self.objects.items():
            content[kind] = content.get(kind, {}) | objects
        return REFERENCE_FLOW.overlaid(Flow.model_validate(content))

    def staged(self, rows):
        schema = arrow_schema(self.flow.structure("items"))
        table = pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)
        return table.append_column(RECORDMODE, pa.repeat("", len(rows))).append_column(POSITION, table["id"])

    def transform(self, staged, ties=True):
        stores = {name: shelf.reader for name, shelf in self.shelves.items()}
        return PackageRunner(self.flow, "load", stores, REQUEST, TODAY, process=self.process).run(
            staged, 1, ties=ties
        )

    def book(self, rows, ties=True, request=REQUEST):
        """Runs one package, and keeps what it has looked up in place of what was kept."""
        staged = self.staged(rows)
        outcome = self.transform(staged, ties)
        assert outcome.status == "done", outcome.log.kept
        files = write_lookups(self.storage, f"lookups/{next(_numbers)}", request, outcome.lookups, staged)
        self.files = list(map(through_json, files))
        self.forget_changes()
        return outcome

    def forget_changes(self):
        self.logs, self.swaps = {}, {}

    def change(self, name, *records):
        """A record is its fields, then perhaps its mode."""
        self.logs.setdefault(name, {})[next(_numbers)] = self.shelves[name].load(*records).changes

    def restore(self, name, state):
        shelf = self.shelves[name]
        self.swaps.setdefault(name, {})[next(_numbers)] = shelf.state, state
        shelf.state = state

    @property
    def changes(self):
        return {
            name: StoreChanges(
                shelf.store, shelf.structure, self.logs.get(name, {}), self.swaps.get(name, {})
            )
            for name, shelf in self.shelves.items()
            if name in self.logs or name in self.swaps
        }

    def found(self, changes=None):
        """SEGMENT, POSITION and the store."""
        with connect(self.storage) as database:
            sql = select_affected(database, self.storage, self.files, changes or self.changes)
            return set(database.execute(sql).fetchall()) if sql else set()

    def affected(self):
        return {position for _, position, _ in self.found()}

    def affected_by(self, name, *records):
        """By this change alone."""
        self.forget_changes()
        self.change(name, *records)
        return self.affected()


def results(outcome):
    """By id, all that a record has led to."""
    by_id = {}
    for row in outcome.rows.to_pylist():
        by_id.setdefault(row["id"], []).append(row["result"])
    return by_id
