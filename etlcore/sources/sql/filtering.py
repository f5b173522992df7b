"""A table's delta must also read the rows that have left its filter, as the target may still hold them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous, counting
from etlcore.definitions.loads import Selection
from etlcore.fields import RECORD, Field
from etlcore.messages import MessageLog
from etlcore.sources.reading import Extraction
from etlcore.sources.sent_states import piles_up_states
from etlcore.staging.typing import cast_unreported
from etlcore.stores.activation.fold import replaced
from etlcore.transform.filters import FieldFilter


class SplitFilter:
    """A load's filter, as the part that goes to the database and the part that only the engine applies."""

    def __init__(self, extraction: Extraction, is_after_init: bool, mode_field: str = "") -> None:
        self._structure, self._mode_field = extraction.structure, mode_field
        piles_up = extraction.load_name in extraction.flow.loads and piles_up_states(
            extraction.flow, extraction.load_name
        )
        may_leave = is_after_init and (extraction.feeds_overwriting or piles_up or not extraction.accumulates)
        self.for_database: Mapping[str, Sequence[Selection]] = {
            name: lines
            for name, lines in extraction.load.filter.items()
            if not may_leave or self._structure[name].name in self._structure.key
        }
        self._for_engine = [
            (self._structure[name], FieldFilter(self._structure[name].type, lines))
            for name, lines in extraction.load.filter.items()
            if lines and name not in self.for_database
        ]

    def without_unwanted_faults(self, rows: pa.Table) -> pa.Table:
        """Empties the values that do not fit in rows that the filter drops, so that they reject nothing."""
        if not (self._for_engine and rows.num_rows):
            return rows
        records, dropped = counting(rows.num_rows, 1), self._dropped(rows)
        if not len(dropped):
            return rows
        unwanted = rows.take(pc.subtract(dropped, 1))
        for field in self._structure:
            sound = self._typed(unwanted, field)[RECORD]
            if len(sound) < len(dropped):
                unfit = dropped.filter(pc.invert(pc.is_in(counting(len(dropped), 1), contiguous(sound))))
                cells = contiguous(rows[field.name])
                emptied = pc.if_else(pc.is_in(records, unfit), pa.scalar(None, cells.type), cells)
                rows = replaced(rows, field.name, emptied)
        return rows

    def _dropped(self, rows: pa.Table) -> pa.Array:
        failing = []
        for field, own in self._for_engine:
            values = self._typed(rows, field)
            failing.append(contiguous(values[RECORD]).filter(pc.invert(own.passes(values[field.name]))))
        dropped = pc.unique(pa.concat_arrays(failing))
        if self._mode_field:  # A deletion need not meet these filters.
            field = self._structure[self._mode_field]
            modes = self._typed(rows, field)
            others = modes.filter(pc.not_equal(pc.utf8_trim_whitespace(modes[field.name]), "D"))
            dropped = dropped.filter(pc.is_in(dropped, contiguous(others[RECORD])))
        return dropped

    def _typed(self, rows: pa.Table, field: Field) -> pa.Table:
        alone = replace(self._structure, fields=(field,))
        return cast_unreported(rows.select([field.name]), alone, MessageLog())[0]
