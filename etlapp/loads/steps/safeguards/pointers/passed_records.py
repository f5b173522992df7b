"""Compares the records that a delta's pointer has passed with those that a full load has read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.readers import extraction_of
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import storage
from etlcore.casting import cast
from etlcore.columns import arrow_type
from etlcore.definitions.identity import earlier_names
from etlcore.definitions.sources import Delta
from etlcore.fields import MAX_PRECISION, FieldType
from etlcore.messages import MessageError, MessageLog
from etlcore.publishing.repeats.bookings import Overlap
from etlcore.sources.files.choosing.known_files import File
from etlcore.sources.files.scope import FileBounds
from etlcore.sources.generic_delta import (
    SAFE_LOWER,
    GenericPointer,
    Window,
    WindowBounds,
    intervals,
    less,
    parsed,
)
from etlcore.sources.kinds import reader_for
from etlcore.sources.scope import Bounds
from etlcore.sources.sql.scope import (
    TriggerBounds,
    as_trigger_pointer,
)
from etlcore.staging.keys import key_texts
from etlcore.storage.duckdb_connection import connect

Records = Iterable[pa.Table]

# "now" has what the pointer has passed, and "coming" what deltas bring.
_LACKING = """
    SELECT key, record FROM now WHERE passes OR key IN (SELECT key FROM loaded WHERE passes)
    EXCEPT ALL (SELECT key, record FROM loaded UNION ALL SELECT key, record FROM loaded_since)
"""
_GONE = "SELECT key, record FROM loaded ANTI JOIN now USING (key) WHERE passes"
_DOUBLED = """
    (SELECT record FROM loaded WHERE passes EXCEPT ALL SELECT record FROM now)
    INTERSECT SELECT record FROM coming
"""


class NotComparableError(Exception):
    """Its text says why, of the full load."""


class PassedRecords:
    """For a delta from a table, an extractor or files. It reads no more of the source than it must."""

    def __init__(self, request: LoadRequest, full: LoadRequest, overlap: Overlap) -> None:
        self._request, self._full, self._overlap = request, full, overlap
        self._extraction, self._pointer = extraction_of(RunContext.of(request)), request.pointer_before
        self._source, self._spec = self._extraction.structure, request.plan.flow.sources[request.source_name]

    def are_doubled(self) -> bool:
        """Whether the full load has some that are beyond the pointer, also within a safety interval."""
        request, delta = self._request, self._delta
        if self._spec.kind.reads_table:
            if request.read and self._finds(
                _DOUBLED, loaded=self._staged(self._full), coming=staged_rows(request)
            ):
                return True
            return delta.type != "trigger" and self._overlap.has_any(self._beyond_pointer())
        pointer = self._pointer_value
        up_to = parsed(delta, WindowBounds.of(request.bounds).up_to)
        present = less(delta, up_to, -intervals(delta, accumulates=True)[1])
        coming, now = self._between(pointer, present), self._between(None, pointer)
        return self._finds(_DOUBLED, loaded=self._staged(self._full), now=now, coming=coming)

    def are_lacking(self, later: Sequence[LoadRequest], files: Sequence[File] = ()) -> bool:
        """Whether the pointer has passed a change that neither the full load nor a `later` one has."""
        # A table's delta also brings numbers that have committed late.
        is_made_up_for = self._spec.kind.watches_numbers or not self._extraction.accumulates
        query, coming = _LACKING, staged_rows(self._request) if is_made_up_for else ()
        now: Records
        if files:
            now = self._read(FileBounds(files=list(files)))
        elif self._delta.type == "trigger":
            now, coming = self._read(Bounds(), update_mode="full", reads_dropped=True), self._logged()
            query = _LACKING if self._delta.read_deleted is False else f"({_LACKING}) UNION ALL {_GONE}"
        else:
            lower = intervals(self._delta, self._extraction.accumulates)[0]
            unread = less(self._delta, self._pointer_value, lower)
            now = self._between(self._floor(unread), unread)
        since = (rows for each in later if each.has_files for rows in self._staged(each))
        return self._finds(
            f"FROM ({query}) ANTI JOIN coming USING (key)",
            loaded=self._staged(self._full),
            loaded_since=since,
            now=now,
            coming=coming,  # Last, so that it has all that has changed while the source was read.
        )

    def _finds(self, query: str, **tables: Records) -> bool:
        fields = [each for each in self._source if each.name != self._spec.record_mode]
        key = [self._source[name] for name in self._source.key]
        with connect(storage()) as database:
            for name in ("loaded", "loaded_since", "now", "coming"):
                database.execute(f"CREATE TEMP TABLE {name} (key UHUGEINT, record UHUGEINT, passes BOOLEAN)")
                for rows in filter(len, tables.get(name, ())):
                    record = key_texts(rows, fields)
                    texts = {"key": key_texts(rows, key) if key else record, "record": record}
                    database.register("texts", pa.table(texts | {"passes": self._overlap.passes(rows)}))
                    database.execute(
                        f"INSERT INTO {name} SELECT md5_number(key), md5_number(record), passes FROM texts"
                    )
            return bool(database.sql(f"FROM ({query}) LIMIT 1").fetchall())

    def _staged(self, full: LoadRequest) -> Iterator[pa.Table]:
        """Under the fields' present names."""
        was = earlier_names(full.plan.flow.structure(full.source_name), self._source)
        if full.read and not full.has_files:
            raise NotComparableError("housekeeping has removed its records")
        if full.read and len(was) < len(self._source.names):
            raise NotComparableError("it has read other fields")
        for rows in staged_rows(full) if full.read else ():
            columns = {name: rows[name] for name in rows.column_names}
            yield pa.table(columns | {name: rows[old] for name, old in was.items()})

    def _read(self, bounds: Bounds, **extraction: Any) -> Iterator[pa.Table]:
        try:
            yield from reader_for(replace(self._extraction, **extraction)).read(bounds, MessageLog())
        except MessageError as error:
            raise NotComparableError(f"reading {self._source.name} for that has failed") from error

    def _between(self, after: Any, up_to: Any) -> Records:
        if up_to is None:
            return ()
        mode = "init" if after is None else "delta"
        bounds = Window(after, up_to, is_init=after is None).bounds
        return self._read(bounds, update_mode=mode, reads_dropped=True)

    def _logged(self) -> Iterator[pa.Table]:
        """All keys that have changed since the pointer, up to this moment."""
        delta = self._delta.model_copy(update={"read_deleted": self._delta.read_deleted is not False})
        reader = self._spec.kind.reader(self._spec.model_copy(update={"delta": delta}), self._extraction)
        yield from reader.read(
            TriggerBounds(after=as_trigger_pointer(self._pointer), up_to=None), MessageLog()
        )

    def _beyond_pointer(self) -> Iterator[pa.Table]:
        pointer = self._pointer_value
        for rows in self._staged(self._full):
            values = self._values(rows)
            yield rows.filter(
                pc.is_valid(values) if pointer is None else pc.greater(values, self._scalar(pointer))
            )

    def _floor(self, up_to: Any) -> Any:
        """No change since the full load lies below it. An extractor's records need not show their place."""
        if up_to is None or not self._spec.kind.reads_table:
            return None
        values = map(self._values, self._staged(self._full))
        tops = (pc.max(each.filter(pc.less_equal(each, self._scalar(up_to)))).as_py() for each in values)
        top = max((each for each in tops if each is not None), default=None)
        return less(self._delta, top, SAFE_LOWER[self._delta.type])

    @property
    def _delta(self) -> Delta:
        assert self._spec.delta
        return self._spec.delta

    @property
    def _type(self) -> FieldType:
        if self._delta.type == "number":
            return FieldType("dec", MAX_PRECISION, self._source[self._delta.field].type.scale)
        return FieldType("date" if self._delta.type == "date" else "timestamp")

    @property
    def _pointer_value(self) -> Any:
        return parsed(self._delta, GenericPointer.of(self._pointer).value)

    def _values(self, rows: pa.Table) -> pa.Array:
        return cast(rows[self._source[self._delta.field].name], self._type).values

    def _scalar(self, value: object) -> pa.Scalar:
        return pa.scalar(value, arrow_type(self._type))
