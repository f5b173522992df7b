"""Which record of a source has made which row of a target, where the row's key does not tell."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa

from etlcore.columns import arrow_schema
from etlcore.fields import POSITION, RECORDMODE, Field, FieldType, Structure
from etlcore.publishing.keys.written import IS_THERE
from etlcore.storage.duckdb_connection import Database, quote_all, stream
from etlcore.storage.files import Storage
from etlcore.stores.layout import REQUEST
from etlcore.stores.parts import scan_file, write_table
from etlcore.stores.selects import same_values
from etlcore.stores.state import TableFile

MAKER = "__maker"  # The record's key in the source, as one text.
_STATE = (MAKER, REQUEST, POSITION, IS_THERE)


class RowMakers:
    """Takes the target's keys with their MAKER, and the REQUEST and POSITION of the state that made them."""

    def __init__(self, database: Database, target: Structure) -> None:
        self._database, self._target, self._key = database, target, quote_all(target.key)
        database.register("shape", arrow_schema(target).empty_table())
        database.execute(
            f"""CREATE TEMP TABLE made AS SELECT {self._key}, '' AS {MAKER}, 0::BIGINT AS {REQUEST},
                0::BIGINT AS {POSITION}, true AS {IS_THERE} FROM shape"""
        )

    def add(self, tables: Iterable[pa.Table], among: str = "") -> None:
        """`among` names a table of the only keys that are wanted."""
        key = [self._target[name] for name in self._target.key]
        new = f"new SEMI JOIN {among} ON {same_values(key, 'new', among)}" if among else "new"
        for rows in tables:
            self._database.register("new", rows)
            self._database.execute(f"INSERT INTO made SELECT {self._key}, {quote_all(_STATE)} FROM {new}")

    def end(self, maker: str, request: int) -> None:
        """Notes a state that need not have made any row."""
        sql = f"INSERT INTO made ({quote_all(_STATE)}) VALUES (?, ?, 0, false)"
        self._database.execute(sql, [maker, request])

    def left(self, makers: pa.Array) -> pa.Table:
        """The keys that these records have made, and that the latest state of no record makes."""
        self._database.register("wanted", pa.table({MAKER: makers}))
        return self._left("wanted")

    def left_by(self, request: int) -> pa.Table:
        """The same for the records of which this request has read a state."""
        return self._left(f"(FROM made WHERE {REQUEST} = {request})")

    def has_unknown(self) -> bool:
        return bool(self._database.sql(f"FROM made WHERE {MAKER} IS NULL LIMIT 1").fetchall())

    def _left(self, wanted: str) -> pa.Table:
        same_key = same_values([self._target[name] for name in self._target.key], "made", "latest")
        sql = f"""
            WITH latest AS (
                FROM made QUALIFY {IS_THERE}
                    AND ({REQUEST}, {POSITION}) = max(({REQUEST}, {POSITION})) OVER (PARTITION BY {MAKER})
            )
            SELECT DISTINCT {self._key} FROM made SEMI JOIN {wanted} USING ({MAKER})
            ANTI JOIN latest ON {same_key} WHERE {IS_THERE}"""
        return self._database.sql(sql).to_arrow_table()

    def write(self, storage: Storage, stem: str) -> Iterator[dict[str, Any]]:
        """As key files of before images, which say nothing on whether a key is there."""
        fields = (*(self._target[name] for name in self._target.key), Field(MAKER, FieldType.parse("text")))
        structure = replace(self._target, fields=fields)
        sql = f"""
            SELECT *, 'X' AS {RECORDMODE} FROM made QUALIFY 1 = row_number() OVER (
                PARTITION BY {MAKER}, {self._key} ORDER BY {REQUEST} DESC, {POSITION} DESC, {IS_THERE} DESC
            )"""
        for number, rows in enumerate(stream(self._database, sql), 1):
            yield write_table(storage, f"{stem}-{number}.parquet", structure, rows, ())


def read_makers(storage: Storage, target: Structure, key_files: Iterable[TableFile]) -> Iterator[pa.Table]:
    for file in key_files:
        if MAKER in file.fields:
            yield from scan_file(storage, file, [target[name] for name in target.key], _STATE)
