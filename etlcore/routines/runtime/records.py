"""The one record that a field routine sees."""

from collections import namedtuple
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import Any, ClassVar

import pyarrow as pa

from etlcore.errors import LoadlightError, suggestion
from etlcore.routines.runtime.values import to_values

_BATCH_ROWS = 10_000  # Python's values take ten times the room of Arrow's.


class Record(tuple[Any, ...]):
    """Fields are attributes. One whose name is no identifier is read as record["/BIC/NAME"]."""

    __slots__ = ()
    _positions: ClassVar[dict[str, int]]
    _all_fields: ClassVar[Sequence[str]]

    def __getitem__(self, name: Any) -> Any:
        if name not in self._positions:
            raise LoadlightError(unknown_field(self, str(name)))
        return super().__getitem__(self._positions[name])

    def __repr__(self) -> str:
        return f"Record({self._asdict()})"

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._positions, self, strict=True))


def unknown_field(record: Record, name: str) -> str:
    return f'The record has no field "{name}".{suggestion(name, record._all_fields)}'


def records_of(
    table: pa.Table, count: int, used: Sequence[str], all_fields: Sequence[str]
) -> Iterator[Record]:
    positions = {name: position for position, name in enumerate(used)}
    # A named tuple's getters are written in C, and work on any tuple.
    getters = namedtuple("Getters", [f"field{position}" for position in positions.values()])  # type: ignore[misc]
    attributes = {name: getattr(getters, f"field{position}") for name, position in positions.items()}
    members = attributes | {"__slots__": (), "_positions": positions, "_all_fields": all_fields}
    make = partial(tuple.__new__, type("Record", (Record,), members))
    if not used:
        yield from repeat(make(()), count)
        return
    for start in range(0, count, _BATCH_ROWS):
        columns = [to_values(table[name].slice(start, _BATCH_ROWS)) for name in used]
        yield from map(make, zip(*columns, strict=True))


class TableRow(Mapping[str, Any]):
    """Converts only the values that are asked for."""

    def __init__(self, table: pa.Table, row: int) -> None:
        self._table, self._row = table, row

    def __getitem__(self, name: str) -> Any:
        return self._table.column(name)[self._row].as_py()

    def __iter__(self) -> Iterator[str]:
        return iter(self._table.column_names)

    def __len__(self) -> int:
        return self._table.num_columns
