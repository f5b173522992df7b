"""Turns what an extractor yields into tables of the source's fields, each of at most a package's size."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import pandas as pd
import pyarrow as pa

from etlcore.errors import suggestion
from etlcore.routines.faults import Cause, RoutineFault
from etlcore.routines.runtime.values import from_series, from_values, to_frame
from etlcore.storage import batches

_MOST_RECORDS = 10_000  # Python's values take ten times the room of Arrow's.
_WEIGHED_ONE_IN = 16
_MOST_LABELS = 10_000

Row = dict[Any, Any]


class Output:
    def __init__(self, fields: Sequence[Sequence[str]], package_size: int, record_mode: str) -> None:
        """Each field is its name, its column and the kind of its type."""
        self._columns = {name: column or name for name, column, _ in fields}
        self._kinds = {name: kind for name, _, kind in fields}
        self._size, self._record_mode = package_size, record_mode
        self._delivered = 0
        self._never_seen = dict.fromkeys(self._kinds)
        self._labels_seen: set[str] = set()
        self._has_whole_records = False

    def tables(self, items: Any) -> Iterator[pa.Table]:
        records: list[Row] = []
        weight = 0
        for item in _flattened(items):
            if isinstance(item, dict):
                records.append(item)
                if len(records) % _WEIGHED_ONE_IN == 1:
                    weight += _WEIGHED_ONE_IN * _weight_of(item)
                if len(records) < min(self._room, _MOST_RECORDS) and weight < batches.BATCH_BYTES:
                    continue
            if records:
                yield self._from_records(records)
                records, weight = [], 0
            if isinstance(item, pd.DataFrame):
                yield from self._from_frame(item)
        if records:
            yield self._from_records(records)
        if self._has_whole_records and self._never_seen:
            raise self._missing(next(iter(self._never_seen)), self._labels_seen, "No record has")

    @property
    def _room(self) -> int:
        """In the package that is being filled. The generator is not run beyond it."""
        return self._size - self._delivered % self._size

    def _from_records(self, records: list[Row]) -> pa.Table:
        """A record may leave fields out, as a deletion does."""
        labels = list(dict.fromkeys(chain.from_iterable(records)))
        columns = {}
        for name, found in self._matched(labels).items():
            if len(found) == 1:
                values = [record.get(found[0]) for record in records]
            else:
                values = [self._one_of(name, found, record) for record in records]
            if found:
                self._never_seen.pop(name, None)
            if name == self._record_mode:
                self._has_whole_records |= any(str(mode) != "D" for mode in values)
            columns[name] = from_values(values, self._kinds[name])
        self._has_whole_records |= not self._record_mode
        if len(self._labels_seen) < _MOST_LABELS:
            self._labels_seen.update(map(str, labels))
        self._delivered += len(records)
        return pa.table(columns)

    def _one_of(self, name: str, labels: list[Any], record: Row) -> Any:
        held = [label for label in labels if label in record]
        if len(held) > 1:
            raise _doubled(name, held)
        return record[held[0]] if held else None

    def _from_frame(self, frame: pd.DataFrame) -> Iterator[pa.Table]:
        if not len(frame):
            return
        # groupby and set_index move fields into the index.
        indexed = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(indexed) if indexed else frame
        labels = self._matched(list(frame.columns))
        for name, found in labels.items():
            if not found:
                raise self._missing(name, map(str, frame.columns), "A DataFrame lacks")
            if len(found) > 1:
                raise _doubled(name, found)
        self._never_seen.clear()
        start = 0
        while len(part := frame.iloc[start : start + self._room]):
            start += len(part)
            self._delivered += len(part)
            yield pa.table({name: from_series(part[labels[name][0]], self._kinds[name]) for name in labels})

    def _matched(self, labels: list[Any]) -> dict[str, list[Any]]:
        """For each field, the labels that spell its column, or else its name, in any case."""
        by_folded: dict[str, list[Any]] = {}
        for label in labels:
            by_folded.setdefault(str(label).casefold(), []).append(label)
        claimed = {column.casefold() for column in self._columns.values()}
        return {
            name: by_folded.get(column.casefold())
            or ([] if name.casefold() in claimed else by_folded.get(name.casefold(), []))
            for name, column in self._columns.items()
        }

    def _missing(self, name: str, labels: Iterable[str], subject: str) -> RoutineFault:
        column = self._columns[name]
        known = {each.casefold() for each in self._columns.values()}
        nearest = suggestion(column, [label for label in labels if label.casefold() not in known])
        remedy = "Deliver it, if only as None, or remove the field from the source."
        return RoutineFault(Cause.SHAPE, f'{subject} the column "{column}".{nearest} {remedy}')


def _weight_of(record: Row) -> int:
    return sum(len(value) if isinstance(value, str | bytes) else 8 for value in record.values())


def _doubled(name: str, labels: list[Any]) -> RoutineFault:
    listed = " and ".join(f'"{label}"' for label in labels[:2])
    return RoutineFault(Cause.SHAPE, f"It delivered the field {name} twice, as {listed}. Keep one.")


def _flattened(items: Any) -> Iterator[Row | pd.DataFrame]:
    if isinstance(items, Mapping | pd.DataFrame | pa.Table):
        items = [items]
    if not isinstance(items, Iterable) or isinstance(items, str | bytes):
        raise _unusable("returned", items)
    for item in items:
        if isinstance(item, list):  # A page of a service, or what fetchmany gives.
            yield from map(_as_record_or_frame, item)
        else:
            yield _as_record_or_frame(item)


def _as_record_or_frame(item: Any) -> Row | pd.DataFrame:
    if isinstance(item, dict | Mapping):
        return dict(item)  # The extractor may fill the same dict again.
    if isinstance(item, pd.DataFrame):
        return item
    if isinstance(item, pa.Table | pa.RecordBatch):
        return to_frame(pa.table(item))
    if hasattr(item, "_asdict"):  # A named tuple, or a row from SQLAlchemy.
        return item._asdict()
    raise _unusable("yielded", item)


def _unusable(verb: str, item: Any) -> RoutineFault:
    what = "nothing" if item is None else f"a value of type {type(item).__name__}"
    return RoutineFault(Cause.SHAPE, f"It {verb} {what}. Yield dicts or DataFrames.")
