"""The error stack of a delta from a store, as records to stage."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.contributions.entries import Entries
from etlapp.loads.contributions.reading.reworking import Reworking
from etlapp.loads.contributions.sources import source_at
from etlapp.loads.error_stack.entries import BEYOND_ENTRIES
from etlapp.loads.error_stack.rejects import Rejects
from etlapp.loads.steps.context import RunContext
from etlcore.casting import as_text
from etlcore.columns import contiguous, counting
from etlcore.errors import LoadlightError
from etlcore.fields import POSITION, RECORDMODE, SET_ASIDE
from etlcore.publishing import tracing
from etlcore.publishing.contributions.files import (
    IS_LATEST,
    PLACE,
)
from etlcore.publishing.contributions.reworks import alike
from etlcore.publishing.contributions.shapes import Shape
from etlcore.publishing.rejects import restaged
from etlcore.sources.stores.scope import StorePointer
from etlcore.staging.keys import key_texts
from etlcore.stores.activation.fold import replaced
from etlcore.stores.reader import StoreReader


class Repost:
    """Each entry stands for its record's key. Only the last of a key counts, and none that is a reversal."""

    has_any, has_edits = True, False

    def __init__(
        self, context: RunContext, shape: Shape, entries: Entries, batches: Iterator[pa.Table]
    ) -> None:
        self._context, self._shape, self._entries, self._batches = context, shape, entries, batches

    @cached_property
    def source(self) -> StoreReader:
        return source_at(self._context, StorePointer.of(self._context.pointer).version)

    @cached_property
    def _known(self) -> pa.Table:
        """By POSITION: the key as it was read, PLACE and IS_LATEST."""
        entries = self._entries.of_repost()
        keys = self._entries.keys_as_read([entry.as_read for entry in entries.values()])
        texts = key_texts(keys, self._shape.layout.key_fields).to_pylist()
        last = dict(zip(texts, entries, strict=True))
        is_latest = [
            last[text] == place or not self._shape.has_states
            for text, place in zip(texts, entries, strict=True)
        ]
        extras = {POSITION: list(entries), PLACE: [entry.request for entry in entries.values()]}
        known = keys.append_column(IS_LATEST, pa.array(is_latest, pa.bool_()))
        for name, values in extras.items():
            known = known.append_column(name, pa.array(values, pa.int64()))
        return known

    def images(self) -> Iterator[pa.Table]:
        source, entries = self._shape.layout.source, self._entries.of_repost().values()
        yield tracing.typed(restaged([entry.as_read for entry in entries], source.names), source)

    def note_in(self, reworking: Reworking) -> None:
        reworking.note_changed(self._shape.layout.keys_of(self._known))

    def records(self) -> Iterator[pa.Table]:
        for rows in self._batches:
            known = self._known.take(
                pc.index_in(contiguous(rows[POSITION]), contiguous(self._known[POSITION]))
            )
            for name in known.column_names:
                rows = rows if name == POSITION else rows.append_column(name, known[name])
            is_reversal = pc.is_in(
                contiguous(rows[RECORDMODE]),
                pa.array(["X", "R"] if self._shape.has_states else [], pa.string()),
            )
            yield rows.append_column(SET_ASIDE, pc.or_(is_reversal, pc.invert(known[IS_LATEST])))

    def alike(self, batches: Iterable[pa.Table], is_timed: bool) -> Iterator[pa.Table]:
        """The records that go along become text, as the entries are, so that a package can hold both."""
        start, source = BEYOND_ENTRIES, self._shape.layout.source
        shown = restaged([], [*source.names, RECORDMODE]).schema
        for rows in batches:
            if POSITION not in rows.column_names:
                rows = rows.append_column(POSITION, counting(rows.num_rows, start))
                start += rows.num_rows
                for name in source.names:
                    rows = replaced(rows, name, as_text(contiguous(rows[name])).fill_null(""))
            yield from alike(self._shape, [rows], is_timed=False, head=shown)


def require_entries_for_rejects(context: RunContext) -> None:
    """A record that only went along has no entry in which it could wait."""
    for record, cause in Rejects(context, with_held=False).with_causes():
        if record.position >= BEYOND_ENTRIES:
            raise LoadlightError(
                f"A record that a routine relates to the reposted ones was rejected. {cause['text']} "
                "Correct the entries or the rules so that it passes, and repost again."
            )
