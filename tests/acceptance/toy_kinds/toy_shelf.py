"""A kind of destination in one file: a table with a key as JSON, which keeps its earlier states for undo."""

import json
from pathlib import Path
from typing import ClassVar, Literal
from uuid import uuid4

from etlcore.definitions.base import Names
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.kinds import Place
from etlcore.definitions.targets import Destination
from etlcore.destinations.kinds import Description, DestinationKind, Fact, Undo, Undone
from etlcore.destinations.receipts import Receipt, TableHistory
from etlcore.errors import Problem


class ShelfDestination(Destination):
    type: Literal["shelf"]
    path: str
    indented: bool = False
    key: Names = ()
    fields: dict[str, FieldSpec]

    connection: ClassVar[str] = ""
    record_mode_column: ClassVar[str] = ""
    request_column: ClassVar[str] = ""
    dropped_by_reader: ClassVar[bool] = False


class ShelfReceipt(Receipt):
    draft: str
    marker: str


def _state(path):
    """Its "before" is the state that the request with its "marker" has found."""
    return json.loads(Path(path).read_text()) if Path(path).exists() else {"marker": "", "rows": []}


def _texts(rows):
    return [{name: str(value) for name, value in row.items()} for row in rows.to_pylist()]


class Shelf:
    def __init__(self, spec, payload, access):
        access.check_file(Path(spec.path))
        self._spec, self._payload, self._key = spec, payload, payload.structure.key

    def publish(self, may_commit):
        from etlcore.destinations.rows import Deletion, changes_by_key

        before, written = _state(self._spec.path), 0
        rows = {self._key_of(row): row for row in before["rows"]}
        for change in changes_by_key(self._payload):
            if isinstance(change, Deletion):
                for row in _texts(change.keys):
                    rows.pop(self._key_of(row), None)
                continue
            for row in _texts(change.rows):
                new = {name: row[name] for name in change.overwritten}
                rows[self._key_of(row)] = rows.get(self._key_of(row), row) | new
                written += 1
        after = {
            "marker": self._payload.marker,
            "rows": [rows[key] for key in sorted(rows)],
            "before": before,
        }
        draft = Path(f"{self._spec.path}.{uuid4().hex}")
        draft.write_text(json.dumps(after, indent=2 if self._spec.indented else None))
        receipt = ShelfReceipt(place=self._spec.path, rows=written, draft=str(draft), marker=after["marker"])
        if may_commit(receipt):
            draft.replace(self._spec.path)
        else:
            draft.unlink()

    def has_arrived(self, receipt):
        self.tidy(receipt)  # Without its draft, an attempt that wakes late cannot commit.
        return _state(self._spec.path)["marker"] == ShelfReceipt.of(receipt).marker

    def tidy(self, receipt):
        Path(ShelfReceipt.of(receipt).draft).unlink(missing_ok=True)

    def exists(self):
        return Path(self._spec.path).exists()

    def history(self):
        return TableHistory(has_rows=bool(_state(self._spec.path)["rows"]))

    def stored_among(self, keys):
        stored = set(map(self._key_of, _state(self._spec.path)["rows"]))
        return keys.filter([self._key_of(row) in stored for row in _texts(keys)]) if len(keys) else keys

    def read_back(self, fields, take):
        import pyarrow as pa

        from etlcore.destinations.writer import ReadBack

        rows = _state(self._spec.path)["rows"]
        take(pa.table({name: pa.array([row[name] for row in rows], pa.string()) for name in fields}))
        return ReadBack(self.exists(), is_own=True)

    def keys_in(self, key):
        import pyarrow as pa

        from etlcore.columns import arrow_schema

        rows = _state(self._spec.path)["rows"]
        texts = pa.table({name: pa.array([row[name] for row in rows], pa.string()) for name in self._key})
        return texts.cast(arrow_schema(key.target[name] for name in self._key))

    def change_keys(self, key, pairs):
        from etlcore.destinations.writer import WRITE_FAILED, fault

        raise fault(WRITE_FAILED, self._payload.structure, "a shelf's keys cannot change. Load a new shelf.")

    def _key_of(self, row):
        return tuple(row[name] for name in self._key)


def _is_on_top(spec, published):
    return published.is_latest and _state(spec.path)["marker"] == ShelfReceipt.of(published.receipt).marker


def _preview(spec, published):
    if _is_on_top(spec, published):
        return f"The shelf goes back to its state before request {published.request}."
    return "The shelf stays as it is, as it has been written since."


def _restore(spec, published):
    undone = Undone(_is_on_top(spec, published), _preview(spec, published))
    if undone.is_taken_back:
        draft = Path(f"{spec.path}.{uuid4().hex}")
        draft.write_text(json.dumps(_state(spec.path)["before"]))
        draft.replace(spec.path)
    return undone


def _check(flow, spec, structure):
    if not spec.key:
        yield Problem(("destinations", structure.name), 'A shelf needs a "key".')


KIND = DestinationKind(
    spec=ShelfDestination,
    title="Shelf",
    noun="shelf",
    describe=lambda spec: Description("JSON shelf", "Shelf", spec.path, [Fact("Lies at", spec.path, True)]),
    writer=Shelf,
    undo=Undo(rule=lambda spec: "The shelf goes back to its earlier state.", preview=_preview, run=_restore),
    check=_check,
    place=lambda spec: Place(table=spec.path),
    code_settings=(),
    keeps_rows=True,
    writes_files=False,
)
