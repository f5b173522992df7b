"""Records of one request that go into the same row of the target, and whether one wipes out another."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text, quoted
from etlcore.columns import contiguous, counting
from etlcore.fields import FILE, LINE, POSITION, RECORD, RECORDMODE, WRITES, Field, Structure
from etlcore.messages import EXAMPLES
from etlcore.staging.keys import columns_behind, key_texts
from etlcore.storage.duckdb_connection import Database, connect, quote, quote_all
from etlcore.storage.files import Storage
from etlcore.stores.activation.faults import key_text
from etlcore.stores.activation.fold import FIRST_DELIVERED
from etlcore.stores.activation.incoming import select_incoming
from etlcore.stores.activation.results import read_result
from etlcore.stores.layout import PART, REQUEST, ROW
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output

_MOST_HASHES_IN_MEMORY = 4_000_000
_ORIGINS = pa.schema(
    {"id": pa.int64(), "record": pa.int64(), "source_key": pa.string(), "batch": pa.string()}.items()
)
_ROWS_OF_A_FILE = 2**32


@dataclass(frozen=True)
class Versions:
    """What makes two records of one row versions of the same thing, so that the later may replace it."""

    by: Literal["source key", "order", "file"]
    source_key: Sequence[Field] = ()
    # Its routines total each package by itself, so even equal totals of two packages belong together.
    are_package_totals: bool = False


@dataclass(frozen=True)
class Overwrites:
    count: int
    fields: tuple[str, ...]  # Those in which the examples differ.
    examples: tuple[str, ...]


def count_merged(storage: Storage, target: Structure, output: Output) -> int:
    """A before image is no record of its own, but half of a change."""
    if (count := sum(file.rows for file in output.files)) < 2:
        return 0
    key, has_images = quote_all(target.key), any("X" in file.modes for file in output.files)
    rows = f"({select_incoming(storage, target, [output])})" + f" WHERE {RECORDMODE} <> 'X'" * has_images
    with connect(storage) as database:
        # Two keys with one hash only send it the longer way.
        if not _has_equal(database, f"SELECT hash({key}) AS h FROM {rows}", count):
            return 0
        return _number(database, f"SELECT sum(n - 1) FROM (SELECT count(*) n FROM {rows} GROUP BY {key})")


def _has_equal(database: Database, hashes: str, count: int) -> bool:
    if count > _MOST_HASHES_IN_MEMORY:
        return bool(_number(database, f"SELECT count(*) - count(DISTINCT h) FROM ({hashes})"))
    # Sorting takes less than half the time of DuckDB's count, but cannot spill.
    ordered = np.sort(database.execute(hashes).fetchnumpy()["h"])
    return bool((ordered[1:] == ordered[:-1]).any())


def _as_texts(names: Sequence[str]) -> str:
    """DuckDB gives long decimals such as 0.00 and -0.01 one hash."""
    return ", ".join(f"{quote(name)}::TEXT" for name in names)


def _number(database: Database, sql: str) -> int:
    return int(database.execute(sql).fetchall()[0][0] or 0)


class OverwriteSearch:
    def __init__(
        self,
        storage: Storage,
        target: Structure,
        output: Output,
        staged: Sequence[str],
        versions: Versions,
    ) -> None:
        """`staged` has the path of the staged package behind each of the output's files."""
        self._storage, self._target, self._output = storage, target, output
        self._staged, self._versions = staged, versions
        self._groups = _overwritten_together(target, output.writes)

    def overwrites(self) -> Overwrites | None:
        if not self._groups:
            return None
        with connect(self._storage) as database:
            database.execute(f"CREATE TEMP TABLE shared AS {self._sharing_a_key()}")
            parts = [part for (part,) in database.sql("SELECT DISTINCT part FROM shared").fetchall()]
            database.register("read", pa.RecordBatchReader.from_batches(_ORIGINS, self._origins(parts)))
            database.execute("CREATE TEMP TABLE origins AS SELECT * FROM read SEMI JOIN shared USING (id)")
            database.execute(f"CREATE TEMP TABLE clashes AS {self._clashes()}")
            count = _number(database, "SELECT sum(lost) FROM clashes")
            first = database.sql(f"SELECT pair FROM clashes ORDER BY start LIMIT {EXAMPLES}").fetchall()
        if not count:
            return None
        described = [self._described(*pair) for (pair,) in first]
        fields = dict.fromkeys(name for name, _ in described if name)
        return Overwrites(count, tuple(fields), tuple(text for _, text in described))

    def _sharing_a_key(self) -> str:
        """Narrow rows: a hash stands for each group of fields, and is null where a row does not write it."""
        key, writes = quote_all(self._target.key), self._output.writes
        summing = [FIRST_DELIVERED + index for index, each in enumerate(writes) if "sum" in each.values()]
        rows = f"""
            SELECT * FROM ({select_incoming(self._storage, self._target, [self._output])})
            WHERE {RECORDMODE} <> 'X' AND NOT ({RECORDMODE} = 'R' AND {WRITES} IN {summing or [0]})"""
        hashes = ", ".join(
            f"CASE WHEN {WRITES} IN {list(indexes)} AND {RECORDMODE} NOT IN ('D', 'R') "
            f"THEN hash({_as_texts(names)}) END AS h{number}"
            for number, (indexes, names) in enumerate(self._groups.items())
        )
        row_id = f"{PART}::BIGINT * {_ROWS_OF_A_FILE} + {ROW}"
        same_key = same_values((self._target[name] for name in self._target.key), "incoming", "keys")
        return f"""
            SELECT __target AS target, {row_id} AS id, {PART} AS part, {POSITION} AS position,
                {RECORDMODE} AS mode, {hashes}
            FROM ({rows}) AS incoming JOIN (
                SELECT {key}, min({row_id}) AS __target FROM ({rows}) GROUP BY ALL HAVING count(*) > 1
            ) AS keys ON {same_key}"""

    def _origins(self, parts: Sequence[int]) -> Iterator[pa.RecordBatch]:
        key = self._versions.source_key
        for part in parts:
            records = contiguous(self._storage.read_parquet(self._output.files[part].path, [RECORD])[RECORD])
            wanted = [*(columns_behind(key) if key else ()), FILE, REQUEST, POSITION]
            staged = self._storage.read_arrow(self._staged[part], wanted)
            nothing = pa.repeat("", staged.num_rows)
            batch = next(
                (as_text(staged[name]) for name in (FILE, REQUEST) if name in staged.schema.names), nothing
            )
            ids, index = counting(len(records), part * _ROWS_OF_A_FILE), pc.subtract(records, 1)
            # A row that a routine added stands for itself, and belongs to the file of its package's end.
            columns = [
                ids,
                pc.coalesce(contiguous(staged[POSITION]).take(index), pc.subtract(-1, ids)),
                contiguous(key_texts(staged, key) if key else nothing).take(index),
                contiguous(batch).take(index.fill_null(staged.num_rows - 1)),
            ]
            yield pa.RecordBatch.from_arrays(columns, schema=_ORIGINS)

    def _clashes(self) -> str:
        """For each row of the target: how many records are lost, and the ids of two that show it."""
        by, totals = self._versions.by, self._versions.are_package_totals
        # Of the versions of one thing, only the last record counts.
        thing = {
            "source key": "coalesce('k' || source_key, record::TEXT)",
            "order": "''",
            "file": "CASE WHEN bool_or(mode <> '') OVER (PARTITION BY target) THEN '' ELSE record::TEXT END",
        }[by]
        batch = "batch" if by == "file" and not totals else "''"
        hashes = [f"h{number}" for number in range(len(self._groups))]
        written, removal = "FILTER (mode NOT IN ('D', 'R'))", "FILTER (mode IN ('D', 'R'))"
        tests = [(f"min({h}) <> max({h})", f"[arg_min(id, {h}), arg_max(id, {h})]") for h in hashes]
        tests.append(
            (
                f"max(turn) {removal} > min(turn) {written} AND min(thing) <> max(thing)",
                f"[arg_min(id, turn) {written}, arg_max(id, turn) {removal}]",
            )
        )
        if totals:
            tests.append(
                (
                    f"min(part) {written} <> max(part) {written}",
                    f"[arg_min(id, part) {written}, arg_max(id, part) {written}]",
                )
            )
        return f"""
            WITH known AS (
                SELECT * EXCLUDE (batch), {batch} AS batch, (position, id) AS turn,
                    {thing} || {"':' || part" if totals else "''"} AS thing
                FROM shared JOIN origins USING (id)
            ), latest AS (
                SELECT * FROM known
                QUALIFY record = arg_max(record, turn) OVER (PARTITION BY target, batch, thing)
            )
            SELECT count(*) - 1 AS lost, min(turn) AS start,
                CASE {" ".join(f"WHEN {test} THEN {pair}" for test, pair in tests)} END AS pair
            FROM latest GROUP BY target, batch HAVING pair IS NOT NULL"""

    def _described(self, one: int, other: int) -> tuple[str, str]:
        """A field in which the two rows differ, and an example that shows it."""
        rows = sorted(map(self._row, (one, other)), key=lambda row: row[0][POSITION][0].as_py())
        (first, first_place), (second, second_place) = rows
        key = key_text(first, self._target.key)
        if second[RECORDMODE][0].as_py() in ("D", "R"):
            return "", f"{key} is written{first_place}, and then deleted by another record{second_place}"
        shared = [name for name in self._overwritten_by(first) if name in self._overwritten_by(second)]
        differing = [name for name in shared if first[name] != second[name]] or shared
        name = next((name for name in differing if name in self._target.key_figures), differing[0])
        before, after = (quoted(as_text(row[name])[0].as_py()) for row in (first, second))
        return name, f"{key} gets {name} {before}{first_place}, then {after}{second_place}"

    def _overwritten_by(self, row: pa.Table) -> list[str]:
        index = FIRST_DELIVERED + (row[WRITES][0].as_py() if WRITES in row.column_names else 0)
        return [name for indexes, names in self._groups.items() if index in indexes for name in names]

    def _row(self, row_id: int) -> tuple[pa.Table, str]:
        part, index = divmod(row_id, _ROWS_OF_A_FILE)
        row = read_result(self._storage, self._output.files[part]).take([index])
        if (record := row[RECORD][0].as_py()) is None:
            return row, " (added by a routine)"
        key = self._versions.source_key
        staged = self._storage.read_arrow(self._staged[part], [*(f.name for f in key), LINE, POSITION])
        origin = staged.slice(record - 1, 1)
        if key:
            return row, f" (from {key_text(origin, [field.name for field in key])})"
        line = origin[LINE][0].as_py() if LINE in origin.column_names else None
        return row, f" (line {line:,})" if line else f" (record {origin[POSITION][0].as_py():,})"


def _overwritten_together(
    target: Structure, writes: Sequence[Mapping[str, str]]
) -> dict[tuple[int, ...], list[str]]:
    """The overwritten fields, grouped by the values of WRITES whose rows overwrite them."""
    groups = defaultdict(list)
    for name in target.names:
        indexes = tuple(FIRST_DELIVERED + i for i, each in enumerate(writes) if each.get(name) == "overwrite")
        if indexes and name not in target.key:
            groups[indexes].append(name)
    return groups
