"""An append store as a load that overwrites reads it: file by file, with reposted rows in their place."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous
from etlcore.fields import RECORDMODE, Field
from etlcore.staging.keys import key_texts
from etlcore.stores.activation.fold import replaced
from etlcore.stores.layout import REQUEST
from etlcore.stores.parts import scan_parts
from etlcore.stores.reader import StoreReader

# Reposted rows that were read one after the other: their count, the request that read them, how many of that
# request's own rows come before them, and what orders runs of the same place.
# A count alone is for rows that stay.
Run = Sequence[int]

IS_FETCHED = "__is_fetched"
_PLACE = "__place"
_PLACES_OF_A_REQUEST = 2**36
_NEXT_FILE = 2**40


@dataclass(frozen=True)
class AppendedRows:
    store: StoreReader
    runs: Mapping[int, Sequence[Run]]  # By request: a repost, or one that has fetched a repost's rows.
    files: Mapping[int, Sequence[int]]  # By request, the rows at which its second and later files start.
    new: Collection[int]  # The store's requests that are being read.
    fetched: Collection[int]  # Those that earlier deltas have read.
    key: Sequence[Field]  # Rows that differ in these never overwrite each other.

    def scan(self) -> Iterator[pa.Table]:
        """The new rows, and with IS_FETCHED the earlier ones that follow a new reposted row of their key."""
        origins = [run[1] for number in self.new for run in self.runs.get(number, ()) if run[1:]]
        if not origins:
            yield from (rows.drop_columns(_PLACE) for rows in self._rows(self.new))
            return
        first = min(origins)
        wanted = {*self.new, *(request for request in self.fetched if request >= first)}
        reposted = self._reposted(wanted & self.runs.keys())
        staying = (rows.filter(pc.greater(rows[REQUEST], 0)) for rows in self._rows(wanted))
        new = reposted.filter(pc.invert(reposted[IS_FETCHED]))
        keys = self.keys_of(new)
        for rows in _merged(filter(len, staying), reposted):
            if pc.any(rows[IS_FETCHED]).as_py():
                start = new[_PLACE].take(pc.index_in(self.keys_of(rows), keys))
                follows = pc.greater_equal(rows[_PLACE], start).fill_null(False)
                rows = rows.filter(pc.or_(follows, pc.invert(rows[IS_FETCHED])))
            if rows.num_rows:
                yield rows.drop_columns(_PLACE)

    def keys_of(self, rows: pa.Table) -> pa.Array:
        return contiguous(key_texts(rows, self.key)) if self.key else pa.repeat("", rows.num_rows)

    def _rows(self, requests: Collection[int]) -> Iterator[pa.Table]:
        """Places are odd, which leaves room before each row. Each file gets a REQUEST of its own.

        That of a reposted row is 0.
        """
        store, seen = self.store, dict.fromkeys(requests, 0)
        parts = [part for part in store.state.parts if not seen.keys().isdisjoint(part.requests)]
        for batch in scan_parts(store.storage, parts, store.structure.fields, [RECORDMODE, REQUEST]):
            for request in filter(seen.__contains__, pc.unique(batch[REQUEST]).to_pylist()):
                rows = batch.filter(pc.equal(batch[REQUEST], request))
                before = seen[request] + np.arange(rows.num_rows)
                seen[request] += rows.num_rows
                file = np.searchsorted(self.files.get(request, ()), before, side="right")
                runs = self.runs.get(request, ())
                run = np.searchsorted(np.cumsum([each[0] for each in runs]), before, side="right")
                stays = np.array([*(not each[1:] for each in runs), True])[run]
                rows = replaced(rows, REQUEST, pa.array((request + file * _NEXT_FILE) * stays))
                rows = rows.append_column(_PLACE, pa.array(request * _PLACES_OF_A_REQUEST + 2 * before + 1))
                yield rows.append_column(IS_FETCHED, pa.repeat(request not in self.new, rows.num_rows))

    def _reposted(self, reposts: Collection[int]) -> pa.Table:
        """Each gets a REQUEST of its own below zero, as records of the error stack count as versions."""
        tables = (rows.filter(pc.equal(rows[REQUEST], 0)) for rows in self._rows(reposts))
        rows = pa.concat_tables(tables).sort_by(_PLACE)
        runs = [run for repost in sorted(reposts) for run in self.runs[repost] if run[1:]]
        counts, requests, before = np.array([run[:3] for run in runs]).T
        ranks = np.argsort(sorted(range(len(runs)), key=lambda index: list(runs[index][1:])))
        places = np.repeat(requests * _PLACES_OF_A_REQUEST + 2 * before, counts)[: rows.num_rows]
        order = np.argsort(np.repeat(ranks, counts)[: rows.num_rows], kind="stable")
        rows = replaced(rows, _PLACE, pa.array(places)).take(order)
        return replaced(rows, REQUEST, pa.array(-1 - np.arange(rows.num_rows)))


def runs_of(places: Iterable[Sequence[int]]) -> list[list[int]]:
    """Give it each reposted row's request, the count of that request's rows before it, and its position."""
    runs: list[list[int]] = []
    for *place, position in places:
        if runs and runs[-1][1:] == [*place, position - runs[-1][0]]:
            runs[-1][0] += 1
        else:
            runs.append([1, *place, position])
    return runs


def _merged(tables: Iterable[pa.Table], reposted: pa.Table) -> Iterator[pa.Table]:
    for rows in tables:
        due = int(np.searchsorted(reposted[_PLACE].to_numpy(), rows[_PLACE][-1].as_py()))
        yield pa.concat_tables([reposted.slice(0, due), rows]).sort_by(_PLACE) if due else rows
        reposted = reposted.slice(due)
    yield reposted
