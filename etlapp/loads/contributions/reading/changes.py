"""What has happened in a delta's source store since the pointer, as records to stage."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.contributions.reading.reworking import Reworking
from etlapp.loads.contributions.sources import source_at
from etlapp.loads.models.notes import Rework
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.readers import activations_after
from etlapp.loads.steps.safeguards.appended.appended_rows import store_records
from etlapp.loads.warehouse import storage
from etlcore.columns import arrow_schema, contiguous
from etlcore.fields import RECORDMODE, SET_ASIDE
from etlcore.messages import MessageLog
from etlcore.publishing import tracing
from etlcore.publishing.contributions.files import (
    EDITED,
    IS_LATEST,
)
from etlcore.publishing.contributions.reworks import alike, ends_of
from etlcore.publishing.contributions.shapes import Shape
from etlcore.sources.stores.scope import StoreBounds
from etlcore.storage.duckdb_connection import connect, quote_all, stream
from etlcore.stores.reader import StoreReader
from etlcore.stores.selects import ORDINAL, select_parts
from etlcore.stores.state import ChangeLog, without_request


class Changes:
    def __init__(
        self, context: RunContext, shape: Shape, bounds: StoreBounds, rework: Rework, log: MessageLog
    ) -> None:
        self._context, self._shape, self._rework, self._log = context, shape, rework, log
        self._after = bounds.after
        self.are_exact = False  # The rules make of a key's first image just what they have booked for it.
        new = activations_after(context.source_store_id, bounds.after or 0).filter(pk__lte=bounds.version)
        logs = [
            (ChangeLog.model_validate(log), is_edit) for log, is_edit in new.values_list("changes", "is_edit")
        ]
        self._version, self._logs = bounds.version, [log for log, _ in logs]
        self._edits = [log for log, is_edit in logs if is_edit and shape.source_type == "append"]
        self._added = {n for log, is_edit in logs if not is_edit for part in log.parts for n in part.requests}
        self.has_any, self.has_edits = any(log.parts for log in self._logs), bool(self._edits)
        self._is_reworking = False

    @cached_property
    def _store(self) -> StoreReader:
        return source_at(self._context, self._version)

    @property
    def source(self) -> StoreReader:
        """What reworked records are read from. An append store's new ones are read as changes."""
        is_appended = self._shape.source_type == "append"
        return (
            replace(self._store, state=without_request(self._store.state, *self._added))
            if is_appended
            else self._store
        )

    def images(self) -> Iterator[pa.Table]:
        return self._of(self._logs).scan_changes()

    def note_in(self, reworking: Reworking) -> None:
        layout = self._shape.layout
        if self._shape.has_states:
            for rows in self.images():
                reworking.note_changed(layout.keys_of(rows))
            return
        is_cube = self._shape.source_type == "cube"
        for rows in self._of(self._logs if is_cube else self._edits).scan_changes():
            reworking.add_keys(layout.keys_of(rows), EDITED)
            # A number may tell records apart, and be a key figure all the same.
            reworking.add_keys(layout.keys_of(tracing.negated(rows, layout.source.key_figures)), EDITED)
        self._is_reworking = is_cube

    def records(self) -> Iterator[pa.Table]:
        shape, context = self._shape, self._context
        if shape.has_states:
            return self._totals() if shape.source_type == "cube" else self._states()
        if self._is_reworking:  # A cube's changed keys come as totals then.
            return iter(())
        if not self._edits:
            return store_records(
                context.flow, context.load_name, self._log, self._of(self._logs), self._after
            )
        others = {number for part in self._store.state.parts for number in part.requests} - self._added
        added = replace(self._store, state=without_request(self._store.state, *others), changes=())
        return store_records(context.flow, context.load_name, self._log, added)

    def alike(self, batches: Iterable[pa.Table], is_timed: bool) -> Iterator[pa.Table]:
        return alike(self._shape, batches, is_timed)

    def _of(self, logs: list[ChangeLog]) -> StoreReader:
        return replace(self._context.stores[self._context.source_name], changes=logs)

    def _states(self) -> Iterator[pa.Table]:
        shape, ends, start = self._shape, self._ends(), 0
        for rows in self.images():
            modes, own = contiguous(rows[RECORDMODE]), slice(start, start := start + rows.num_rows)
            is_before, is_reverse = (np.array(pc.equal(modes, mode), bool) for mode in "XR")
            is_first, is_latest = (is_before | is_reverse, ~is_before) if ends is None else ends[:, own]
            if shape.appends:
                is_run = ~(is_before | is_reverse) | self._rework.runs_images | self.are_exact
            else:
                is_run = is_latest & (~is_reverse | shape.runs_deletions)
                is_run |= is_first & (is_before | is_reverse) & self.are_exact
            yield rows.append_column(SET_ASIDE, pa.array(~is_run)).append_column(
                IS_LATEST, pa.array(is_latest)
            )

    def _ends(self) -> np.ndarray | None:
        """Whether each image is its key's first, and whether its last. None if no key has changed twice."""
        if sum(bool(log.parts) for log in self._logs) < 2 and not (self.has_any and self._may_repeat()):
            return None
        changes, source = self._of(self._logs), self._shape.layout.source
        ends = np.zeros((2, sum(log.rows for log in self._logs)), bool)
        with connect(storage()) as database:
            rows = select_parts(database, storage(), changes.change_parts, source)
            sql = f"SELECT min({ORDINAL}), max({ORDINAL}) FROM ({rows}) GROUP BY {quote_all(source.key)}"
            for found in stream(database, sql):
                for end in (0, 1):
                    ends[end, found[end].to_numpy() - 1] = True
        return ends

    def _may_repeat(self) -> bool:
        """An activation that changes the spelling of keys goes on to change their rows."""
        new = activations_after(self._context.source_store_id, self._after or 0)
        return new.filter(requests__key_changes__isnull=False).exists()

    def _totals(self) -> Iterator[pa.Table]:
        """A cube's new totals. It hides those that have become zero, and they come as reverse images."""
        if not self.has_any:
            return
        cube, layout = self._store, self._shape.layout
        with connect(storage()) as database:
            changes = select_parts(database, storage(), self._of(self._logs).change_parts, layout.source)
            database.execute(
                f"CREATE TEMP TABLE changed AS SELECT DISTINCT {layout.key_of_record} FROM ({changes})"
            )
            totals = f"SELECT *, {layout.key_of_record} FROM ({cube.select_rows(database, cube.state.parts)})"
            same = layout.same_key("totals", "changed")
            database.execute(
                f"CREATE TEMP TABLE totals AS FROM ({totals}) AS totals SEMI JOIN changed ON {same}"
            )
            schema = arrow_schema(layout.source)
            for rows in stream(database, f"SELECT {quote_all(schema.names)} FROM totals ORDER BY ALL"):
                yield tracing.with_mode(rows.cast(schema), RECORDMODE, "")
            for keys in stream(database, f"FROM changed ANTI JOIN totals ON {same} ORDER BY ALL"):
                yield from alike(self._shape, [ends_of(self._shape, keys)], is_timed=False)
