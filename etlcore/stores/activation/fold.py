"""Applies each key's records in order, in column operations."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal, localcontext
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import arrow_type, contiguous
from etlcore.definitions.transformations import Aggregation
from etlcore.fields import RECORDMODE, WRITES, Field, Structure
from etlcore.stores.activation.faults import overflow

Writes = Mapping[str, Aggregation]

# Values of the WRITES column. Those of outputs follow.
STORED = 0
_CARRIED = 1  # What a key had come to at the end of the last batch.
FIRST_DELIVERED = 2

MODES = ("", "N", "A", "X", "R", "D")
_IS_IMAGE_OF_THE_PAST = np.array([mode in ("X", "R") for mode in MODES])
_KEEP, _OVERWRITE, _SUM, _MIN, _MAX = range(5)
_OPERATIONS = {None: _KEEP, "overwrite": _OVERWRITE, "sum": _SUM, "min": _MIN, "max": _MAX}
_AGGREGATES = {_SUM: "sum", _MIN: "min", _MAX: "max"}
_WIDE_PRECISION = 76


@dataclass(frozen=True)
class Outcome:
    """One row for each key."""

    before: pa.Table  # The key's first record with all its columns; the stored row, where `was_stored`.
    after: pa.Table  # The fields, which mean nothing unless `exists`.
    was_stored: np.ndarray
    exists: np.ndarray

    def part(self, keys: slice) -> "Outcome":
        return Outcome(self.before[keys], self.after[keys], self.was_stored[keys], self.exists[keys])


def differs(left: pa.Table, right: pa.Table, names: Iterable[str]) -> np.ndarray:
    """Row by row. Null equals null."""
    different = np.zeros(left.num_rows, bool)
    for name in names:
        unequal = pc.not_equal(left[name], right[name])
        if unequal.null_count:
            unequal = pc.coalesce(unequal, pc.xor(left[name].is_null(), right[name].is_null()))
        different |= unequal.to_numpy(zero_copy_only=False)
    return different


class Fold:
    def __init__(self, structure: Structure, delivered: Sequence[Writes]) -> None:
        self._structure = structure
        figures = [{structure[name].name: how for name, how in writes.items()} for writes in delivered]
        whole_rows: list[Any] = [dict.fromkeys(structure.names, "overwrite")] * FIRST_DELIVERED
        self._operations = {
            name: tuple(_OPERATIONS[writes.get(name)] for writes in whole_rows + figures)
            for name in structure.names
            if name not in structure.key
        }
        self._sums = np.array(["sum" in writes.values() for writes in whole_rows + figures])
        self._summed = [structure[name] for name, codes in self._operations.items() if _SUM in codes]

    def outcomes(self, batches: Iterable[pa.Table]) -> Iterator[Outcome]:
        """The batches hold fields, RECORDMODE and WRITES, sorted by key and then in order of application."""
        carried = last = None
        for batch in batches:
            if last:
                yield self._narrowed(last.part(slice(0, -1)))
            rows = self._widened(batch)
            last = self._fold(pa.concat_tables([carried, rows]).combine_chunks() if carried else rows)
            carried = _restated(last.part(slice(-1, None)))
        if last:
            yield self._narrowed(last)

    def _fold(self, rows: pa.Table) -> Outcome:
        starts_key = np.append(True, differs(rows[1:], rows[:-1], self._structure.key))
        keys = _Keys(np.flatnonzero(starts_key), np.cumsum(starts_key) - 1)
        writes = rows[WRITES].to_numpy()
        modes = pc.index_in(rows[RECORDMODE], pa.array(MODES)).to_numpy()
        is_past, sums = _IS_IMAGE_OF_THE_PAST[modes], self._sums[writes]
        removes = (modes == MODES.index("D")) | ((modes == MODES.index("R")) & ~sums)
        counts = keys.after(keys.last(removes)) & (sums | ~is_past)

        before = rows.take(keys.starts)
        after = {name: before[name] for name in self._structure.names}
        plans: dict[tuple[int, ...], _Plan] = {}
        for name, codes in self._operations.items():
            if codes not in plans:
                operations = np.array(codes, np.int8)[writes]
                plans[codes] = _Plan(
                    keys, np.where(counts & (~is_past | (operations == _SUM)), operations, 0)
                )
            after[name] = plans[codes].apply(contiguous(rows[name]), self._structure[name])
        return Outcome(before, pa.table(after), writes[keys.starts] == STORED, keys.last(counts) >= 0)

    def _widened(self, rows: pa.Table) -> pa.Table:
        """Only a key's final sum has to fit its field."""
        for field in self._summed:
            if field.type.kind != "float":
                wide = rows[field.name].cast(pa.decimal256(_WIDE_PRECISION, field.type.scale))
                rows = replaced(rows, field.name, wide)
        return rows

    def _narrowed(self, outcome: Outcome) -> Outcome:
        before, after = outcome.before, outcome.after
        for field in self._summed:
            if (row := first_misfit(after[field.name], field)) is not None:
                raise overflow(self._structure, field, after.slice(row, 1))
            after = replaced(after, field.name, after[field.name].cast(arrow_type(field.type)))
            stored = pc.if_else(outcome.was_stored, before[field.name], None)
            before = replaced(before, field.name, stored.cast(arrow_type(field.type)))
        return Outcome(before, after, outcome.was_stored, outcome.exists)


def replaced(rows: pa.Table, name: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    return rows.set_column(rows.schema.get_field_index(name), name, values)


def largest(field: Field) -> Decimal | float:
    """The greatest size that the field holds with either sign, as a change log needs both."""
    if field.type.kind == "dec":
        return Decimal((0, (9,) * field.type.length, -field.type.scale))
    return Decimal(2**63 - 1) if field.type.kind == "int" else float(np.finfo(float).max)


def first_misfit(totals: pa.ChunkedArray, field: Field) -> int | None:
    fits = pc.less_equal(pc.abs(totals), pa.scalar(largest(field), totals.type))
    row = pc.index(fits, False).as_py()
    return row if row >= 0 else None


def _restated(key: Outcome) -> pa.Table:
    """At most two records that do what all of a key's records have done so far."""
    now = key.before
    for name in key.after.column_names:
        now = replaced(now, name, key.after[name])
    now = replaced(now, WRITES, pa.array([_CARRIED], now[WRITES].type))
    now = replaced(now, RECORDMODE, pa.array(["" if key.exists[0] else "D"]))
    return pa.concat_tables([key.before, now]) if key.was_stored[0] else now


@dataclass(frozen=True)
class _Keys:
    starts: np.ndarray  # The first row of each key.
    of_row: np.ndarray  # Each row's key, counted from 0.

    def last(self, chosen: np.ndarray) -> np.ndarray:
        """The last chosen row of each key, or -1."""
        return np.maximum.reduceat(np.where(chosen, np.arange(len(chosen)), -1), self.starts)

    def after(self, rows: np.ndarray) -> np.ndarray:
        """Whether each row comes after the given one of its key."""
        return np.arange(len(self.of_row)) > rows[self.of_row]


class _Plan:
    """A field's value is the last one written over it, combined with those that followed."""

    def __init__(self, keys: _Keys, operations: np.ndarray) -> None:
        written = keys.last(operations == _OVERWRITE)
        self._written = pa.array(written, mask=written < 0)
        self._later = np.flatnonzero((operations > _OVERWRITE) & keys.after(written))
        self._later_keys = keys.of_row[self._later]
        self._later_operations = operations[self._later]

    def apply(self, values: pa.Array, field: Field) -> pa.Array:
        result = values.take(self._written)
        if len(self._later):
            result = self._combine(_without_blanks(result, field), _without_blanks(values, field))
        return result.fill_null(field.type.empty) if field.type.is_text else result

    def _combine(self, first: pa.Array, values: pa.Array) -> pa.Array:
        later = values.take(self._later)
        if len(operations := np.unique(self._later_operations)) > 1:
            return self._combine_one_by_one(first, later)
        keys = np.concatenate([np.arange(len(first)), self._later_keys])
        if operations[0] == _SUM:
            later = later.fill_null(pa.scalar(0, later.type))
        groups = pa.table({"key": keys, "value": pa.concat_arrays([first, later])}).group_by("key", False)
        function = _AGGREGATES[operations[0]]
        combined = groups.aggregate([("value", function)]).sort_by("key")
        return contiguous(combined[f"value_{function}"]).cast(first.type)

    def _combine_one_by_one(self, first: pa.Array, later: pa.Array) -> pa.Array:
        """Sums, minima and maxima of one field do not commute. Few loads mix them."""
        results = first.to_pylist()
        with localcontext(prec=_WIDE_PRECISION):
            for key, operation, value in zip(
                self._later_keys, self._later_operations, later.to_pylist(), strict=True
            ):
                known = [number for number in (results[key], value) if number is not None]
                if operation == _SUM:
                    results[key] = sum(known)
                else:
                    results[key] = (min if operation == _MIN else max)(known, default=None)
        return pa.array(results, first.type)


def _without_blanks(values: pa.Array, field: Field) -> pa.Array:
    """A blank text, like a null, is no value, and so neither a minimum nor a maximum."""
    return pc.if_else(pc.equal(values, ""), None, values) if field.type.is_text else values
