"""Puts back what a routine may have disturbed or left out: the order, RECORD, RECORDMODE and RULE_GROUP."""

from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous, counting
from etlcore.fields import RECORD, RECORDMODE, RULE_GROUP


class Restoring:
    """A routine's rows beside those that it was given."""

    def __init__(self, given: pa.Table, rows: pa.Table) -> None:
        self.given, self.rows = given, rows
        self._given_records = contiguous(given[RECORD])
        has_records = RECORD in rows.column_names
        self.records = contiguous(rows[RECORD]) if has_records else pa.nulls(rows.num_rows, pa.int64())

    @property
    def has_lost_records(self) -> bool:
        return 0 < len(self.records) == self.records.null_count

    @cached_property
    def origins(self) -> pa.Array:
        """For each row, the first given row with its RECORD."""
        return pc.index_in(self.records, self._given_records)

    def numbered(self, first_free: int) -> pa.Array:
        """RECORD, with new numbers for the added rows so that later steps can tell them apart."""
        if not self.records.null_count:
            return self.records
        added = counting(self.records.null_count, first_free)
        return pc.replace_with_mask(self.records, self.records.is_null(), added)

    def order(self) -> pa.Array | None:
        """The indices that restore the given order, stably and with added rows last. None if it holds."""
        if _is_ascending(self.records) and _is_ascending(self._given_records):
            return None
        if self.records.equals(self._given_records):
            return None
        return pc.sort_indices(self.origins)

    def modes(self) -> pa.Array | None:
        """RECORDMODE for every row, or None if that cannot be known."""
        if self.has_lost_records and RECORDMODE not in self.rows.column_names:
            is_plain = pc.all(pc.is_in(self.given[RECORDMODE], pa.array(["", "N"]))).as_py()
            return pa.repeat("", self.rows.num_rows) if is_plain else None
        modes = self._completed(RECORDMODE)
        return modes if modes is None or not modes.null_count else modes.fill_null("")

    def groups(self) -> pa.Array:
        """RULE_GROUP for every row; null where that cannot be known."""
        groups = self._completed(RULE_GROUP)
        if groups is not None:
            return groups
        is_returned = RULE_GROUP in self.rows.column_names
        return contiguous(self.rows[RULE_GROUP]) if is_returned else pa.nulls(len(self.records), pa.string())

    def _completed(self, name: str) -> pa.Array | None:
        """The returned column, its gaps filled through RECORD. None if a record had several values there."""
        has_column = name in self.rows.column_names
        returned = contiguous(self.rows[name]) if has_column else pa.nulls(len(self.records), pa.string())
        if not returned.null_count:
            return returned
        given = contiguous(self.given[name])
        firsts = given.take(pc.index_in(self._given_records, self._given_records))
        ambiguous = self._given_records.filter(pc.not_equal(firsts, given))
        if pc.any(pc.and_(returned.is_null(), pc.is_in(self.records, ambiguous))).as_py():
            return None
        return pc.coalesce(returned, given.take(self.origins))


def _is_ascending(values: pa.Array) -> bool:
    return not values.null_count and not pc.any(pc.less(values[1:], values[:-1])).as_py()
