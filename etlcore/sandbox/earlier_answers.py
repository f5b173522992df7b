"""Rows that a package's routines have been given. Its trials ask for a part of them again."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from etlcore.formulas.lookups.matching import MISS, find_rows
from etlcore.stores.reader import StoreReader

_MOST_KEPT = 20


class _Answer(NamedTuple):
    question: tuple[object, ...]
    matching: pa.Table | None
    rows: pa.Table


class EarlierAnswers:
    def __init__(self) -> None:
        self._answers = deque[_Answer](maxlen=_MOST_KEPT)

    def read(self, reader: StoreReader, columns: Sequence[str] | None, matching: pa.Table | None) -> pa.Table:
        """As the reader's own."""
        wanted = None if matching is None else reader.typed(matching)
        question = reader.structure.name, columns, None if wanted is None else wanted.column_names
        for earlier in (each for each in self._answers if each.question == question):
            if wanted is None or earlier.matching is None:
                return earlier.rows
            is_asked = find_rows(wanted.columns, earlier.matching.columns) != MISS
            if (
                wanted.num_rows
                and is_asked.all()
                and set(wanted.column_names) <= set(earlier.rows.column_names)
            ):
                stored = earlier.rows.select(wanted.column_names)
                return earlier.rows.filter(find_rows(stored.columns, wanted.columns) != MISS)
        rows = reader.read(columns, matching)
        self._answers.append(_Answer(question, wanted, rows))
        return rows
