"""The keys that were looked up in a store, hits and misses alike, each with who asked for it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from etlcore.columns import contiguous

ANYONE = -1  # As an origin: any record may depend on the key.

# Columns beside a key's fields.
DAY = "__day"  # The key date in a time-dependent store.
LOW, HIGH = "__low", "__high"  # The ends of the numbers that were wanted in the field `ranged`.
ORIGIN = "__origin"  # Where origins travel with their keys.


@dataclass(frozen=True, eq=False)
class Asked:
    """Pairs of an origin and a key. Origins are rows while a formula runs, and RECORDs in a package."""

    store: str
    fields: frozenset[str] | None  # Those that were read. None for all.
    keys: pa.Table = field(default_factory=lambda: pa.table({}))  # No columns for the whole store.
    origins: np.ndarray | None = None  # None if ANYONE has asked for each row of `keys`.
    picks: np.ndarray | None = None  # Each pair's row in `keys`. None if they are the pairs' own.
    ranged: str = ""
    is_unfit: bool = False  # The key fields cannot hold the values, so only wider ones can find a row.
    is_inferred: bool = False  # The origins are a guess, which a trial must confirm.
    layout: Mapping[str, str] = field(default_factory=dict)  # The key fields' types, once a package ends.

    @classmethod
    def by_rows(
        cls, store: str, fields: Iterable[str], keys: Mapping[str, pa.Array], ranged: str = ""
    ) -> "Asked":
        """Each row has asked for its own key."""
        table = pa.table(dict(keys))
        return cls(store, frozenset(fields), table, np.arange(table.num_rows), ranged=ranged)

    @property
    def is_whole(self) -> bool:
        return not self.keys.num_columns

    @property
    def key_names(self) -> list[str]:
        return [name for name in self.keys.column_names if name not in (DAY, LOW, HIGH)]

    @property
    def shape(self) -> tuple[object, ...]:
        """Keys of one shape can stand in one table."""
        return self.store, tuple(self.keys.column_names), self.ranged, self.is_unfit

    @property
    def paired_keys(self) -> pa.Table:
        return self.keys if self.picks is None else self.keys.take(self.picks)

    def only(self, pairs: np.ndarray) -> "Asked":
        """By a mask or by indices."""
        picks = np.arange(self.keys.num_rows) if self.picks is None else self.picks
        return replace(
            self, origins=None if self.origins is None else self.origins[pairs], picks=picks[pairs]
        )

    def with_unfit(self, pairs: Sequence[int] | np.ndarray) -> list["Asked"]:
        """Itself, and apart the pairs whose values did not fit the key fields."""
        return [self, replace(self.only(np.asarray(pairs)), is_unfit=True)] if len(pairs) else [self]

    def renumbered(self, numbers: np.ndarray) -> "Asked":
        """With `numbers[origin]` for each origin."""
        if self.origins is None:
            return self
        return replace(self, origins=np.append(numbers, ANYONE)[self.origins])

    def passed_to(self, origins: np.ndarray, heirs: np.ndarray) -> "Asked":
        """Each heir has asked for the keys of the origin beside it."""
        if self.origins is None:
            return self
        origins, heirs = np.append(origins, ANYONE), np.append(heirs, ANYONE)
        wanted, pairs = equal_pairs(origins, self.origins)
        return replace(self.only(pairs), origins=heirs[wanted])

    def shared(self, group_of_row: np.ndarray) -> "Asked":
        """Where the origins are groups of rows. A row of the group ANYONE has asked for nothing."""
        rows = np.flatnonzero(group_of_row != ANYONE)
        return self.passed_to(group_of_row[rows], rows)

    def untied(self) -> "Asked":
        if self.picks is None:
            return replace(self, origins=None, is_inferred=False)
        used = np.flatnonzero(np.bincount(self.picks, minlength=self.keys.num_rows))
        return replace(self, keys=self.keys.take(used), origins=None, picks=None, is_inferred=False)


def equal_pairs(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of all pairs of equal numbers, in the order of `left`. They are small, from -1 on."""
    size = max(left.max(initial=0), right.max(initial=0)) + 2
    counts = np.bincount(right + 1, minlength=size)
    starts, matches = (np.cumsum(counts) - counts)[left + 1], counts[left + 1]
    lefts = np.repeat(np.arange(len(left)), matches)
    within = np.arange(len(lefts)) - np.repeat(np.cumsum(matches) - matches, matches)
    return lefts, np.argsort(right, kind="stable")[np.repeat(starts, matches) + within]


def codes_of(columns: Sequence[pa.Array | pa.ChunkedArray]) -> np.ndarray:
    """Numbers the rows from 0, as they first occur. Equal rows get the same number."""
    codes = None
    for column in columns:
        encoded = contiguous(column).dictionary_encode(null_encoding="encode")
        own = np.asarray(encoded.indices, np.int64)
        if codes is not None:
            own = np.asarray(pa.array(codes * len(encoded.dictionary) + own).dictionary_encode().indices)
        codes = own.astype(np.int64, copy=False)
    assert codes is not None
    return codes


def distinct(rows: pa.Table) -> pa.Table:
    if rows.num_columns == 1:
        return pa.table([rows.column(0).unique()], rows.column_names)
    codes = codes_of(rows.columns)
    examples = np.zeros(codes.max(initial=-1) + 1, np.int64)
    examples[codes] = np.arange(len(codes))
    return rows.take(examples)
