"""Appending, upserting and deleting inside the caller's transaction."""

from collections.abc import Collection
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlcore.databases.writing.base import Dialect
from etlcore.databases.writing.limits import only_within, within
from etlcore.destinations.sql.inspection import match_table
from etlcore.destinations.sql.stage import Stage
from etlcore.fields import RECORDMODE


class TableWriter:
    """Changes go by way of a temporary table, the stage."""

    def __init__(self, dialect: Dialect, empty_as_null: bool) -> None:
        self._dialect, self._connection, self._structure = dialect, dialect.connection, dialect.structure
        self._is_new = not dialect.exists()
        if self._is_new:
            dialect.create()
        self._match = match_table(dialect, self._is_new)
        self._key = [self._match.columns[name] for name in self._structure.key]
        self._table = self._match.table(dialect.name, dialect.schema)
        self._was_empty = not self._connection.execute(sa.select(1).select_from(self._table).limit(1)).first()
        self.written = self.deleted = 0
        texts = {field.name for field in self._structure if field.type.kind in ("char", "text")}
        self._nullable_texts = texts - {*self._structure.key, RECORDMODE} if empty_as_null else set()

    @property
    def has_found_it_empty(self) -> bool:
        """That tells later that none of its rows is older, even if the table has been rebuilt since."""
        return self._was_empty

    def append(self, rows: pa.Table) -> None:
        self._dialect.insert(self._table, self._match.renamed(self._checked(rows)))
        self.written += rows.num_rows

    def delete(self, keys: pa.Table) -> None:
        """Call it before any upsert."""
        keys = only_within(self._match.limits, keys)  # What a column cannot hold is not in the table.
        if keys.num_rows and not self._was_empty:
            self._stage.fill(keys)
            deletion = self._dialect.deletion(self._stage.target, self._stage.same_key(), self._key)
            self.deleted += self._connection.execute(deletion).rowcount

    def upsert(self, rows: pa.Table, overwritten: Collection[str]) -> None:
        """No key may come twice, in one call or in several."""
        if self._was_empty:
            self.append(rows)
            return
        self._stage.fill(self._checked(rows))
        changing = [self._match.columns[name] for name in overwritten if name not in self._structure.key]
        self._dialect.merge(self._stage.target, self._stage.table, self._stage.same_key(), changing)
        self.written += rows.num_rows

    def finish(self) -> None:
        if self._is_new and self._key:
            self._dialect.finish_created()
            self._dialect.analyze(self._table, self._key)

    def _checked(self, rows: pa.Table) -> pa.Table:
        for index, name in enumerate(rows.column_names):
            if name in self._nullable_texts:
                rows = rows.set_column(index, name, pc.if_else(pc.equal(rows[name], ""), None, rows[name]))
        return within(self._match.limits, self._structure, rows)

    @cached_property
    def _stage(self) -> Stage:
        return Stage(self._dialect, self._match)
