"""A request's rejected records. They are read a package at a time, as together they may not fit in memory."""

from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.requests.packages import DISCARDED
from etlapp.loads.steps.context import Run, packages_of
from etlapp.loads.warehouse import storage
from etlcore.fields import POSITION
from etlcore.publishing.rejects import CAUSE, SourceRecord, source_records


class Rejects:
    def __init__(self, run: Run, with_held: bool, with_discarded: bool = True) -> None:
        self._with_discarded = with_discarded
        self._source = run.flow.structure(run.source_name)
        self._packages = [
            [file for file in (each.rejects, with_held and (each.held_back or {}).get("rejects")) if file]
            for each in packages_of(run, "rejects", "held_back")
        ]

    def __len__(self) -> int:
        return sum(file["rows"] - len(self._left_out(file)) for files in self._packages for file in files)

    def __iter__(self) -> Iterator[SourceRecord]:
        return (record for record, _ in self.with_causes())

    def tables(self, columns: Collection[str]) -> Iterator[pa.Table]:
        return (self._rows(file, columns) for files in self._packages for file in files)

    def with_causes(self) -> Iterator[tuple[SourceRecord, dict[str, Any]]]:
        for files in self._packages:
            pairs = (
                pair
                for rows in map(self._rows, files)
                for pair in zip(source_records(rows, self._source), rows[CAUSE].to_pylist(), strict=True)
            )
            yield from sorted(pairs, key=lambda pair: pair[0].position)

    def _left_out(self, file: dict[str, Any]) -> list[int]:
        return [] if self._with_discarded else file.get(DISCARDED, [])

    def _rows(self, file: dict[str, Any], columns: Collection[str] = ()) -> pa.Table:
        """The columns must include POSITION if the discarded records are left out."""
        rows = storage().read_arrow(file["path"], columns)
        if left_out := self._left_out(file):
            return rows.filter(pc.invert(pc.is_in(rows[POSITION], pa.array(left_out, pa.int64()))))
        return rows
