"""The reversals before which no record stands with the signs that they should reverse."""

from collections.abc import Iterable

import pyarrow as pa

from etlcore.storage.duckdb_connection import Database


class UnmatchedReversals:
    """Records come as their "identity" without signs, their "place", and "signs"."""

    def __init__(self, database: Database) -> None:
        self._database, self._count = database, 0
        columns = "identity TEXT, place BIGINT, signs TEXT"
        database.execute(f"CREATE TEMP TABLE unmatched ({columns}, wanted TEXT, twin TEXT)")
        database.execute(f"CREATE TEMP TABLE earlier ({columns})")

    def add(self, reversals: pa.Table, wanted: pa.Array) -> None:
        self._count += self._insert("unmatched", reversals.append_column("wanted", wanted))

    def last_position(self) -> int:
        return self._database.sql("SELECT coalesce(max(place), 0) FROM unmatched").fetchall()[0][0]

    def left_by(self, records: Iterable[pa.Table]) -> list[tuple[str, str | None, list[int]]]:
        """Their signs, those of an earlier record that differs in nothing else, and their positions."""
        waiting = 0
        for rows in records:
            waiting += self._insert("earlier", rows)
            if waiting >= self._count:  # Each round reads all the reversals that are left.
                waiting = 0
                if not self._match():
                    return []
        self._match()
        return self._database.sql("SELECT signs, twin, list(place) FROM unmatched GROUP BY ALL").fetchall()

    def _insert(self, table: str, rows: pa.Table) -> int:
        self._database.register("added", rows)
        self._database.execute(f"INSERT INTO {table} BY NAME FROM added")
        return rows.num_rows

    def _match(self) -> int:
        twins = """(SELECT identity, signs, min(place) AS place FROM earlier GROUP BY ALL) AS twins
            WHERE twins.identity = unmatched.identity AND twins.place < unmatched.place"""
        matched = self._database.execute(f"DELETE FROM unmatched USING {twins} AND twins.signs = wanted")
        self._count -= matched.fetchall()[0][0]
        self._database.execute(f"UPDATE unmatched SET twin = twins.signs FROM {twins}")
        self._database.execute("TRUNCATE earlier")
        return self._count
