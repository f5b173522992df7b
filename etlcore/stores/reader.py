"""One version of one store, for reading."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import pyarrow as pa

from etlcore.columns import arrow_schema
from etlcore.definitions.targets import Store
from etlcore.errors import LoadlightError, suggestion
from etlcore.fields import RECORDMODE, Field, Structure
from etlcore.rounding import cast_unrounded
from etlcore.storage.batches import gathered
from etlcore.storage.duckdb_connection import Database, connect, quote_all, stream
from etlcore.storage.files import Storage
from etlcore.stores.layout import REQUEST
from etlcore.stores.parts import scan_parts
from etlcore.stores.ranges import may_hold
from etlcore.stores.selects import ORDINAL, same_values, select_parts, select_totals
from etlcore.stores.state import ChangeLog, Part, StoreState
from etlcore.stores.widths import typical_width


@dataclass(frozen=True)
class StoreReader:
    """Reads under `structure`: fields added since a file was written are empty, widened ones are cast."""

    storage: Storage
    store: Store
    structure: Structure
    state: StoreState
    changes: Iterable[ChangeLog] = ()
    # The numbers that an append store's before and reverse images have with the other sign, if known.
    negated: Callable[[], frozenset[str] | None] = lambda: None

    @property
    def change_parts(self) -> list[Part]:
        return [part for log in self.changes for part in log.parts]

    def field(self, name: str) -> Field:
        field = self.structure.find(name)
        if field is None:
            hint = suggestion(name, self.structure.names)
            raise LoadlightError(f'Store {self.structure.name} has no field "{name}".{hint}')
        return field

    def read(self, columns: Sequence[str] | None = None, matching: pa.Table | None = None) -> pa.Table:
        """The active table, or those of its rows that equal some row of `matching` in all its columns."""
        fields = list(dict.fromkeys(map(self.field, self.structure.names if columns is None else columns)))
        if matching is not None:
            tables = self._scan_matching(fields, self.typed(matching))
        else:
            tables = self._scan(fields)
        return pa.concat_tables([arrow_schema(fields).empty_table(), *tables])

    def scan(self) -> Iterator[pa.Table]:
        """The active table with RECORDMODE, which is blank except in an append store."""
        if self.store.type == "append":
            yield from gathered(
                scan_parts(self.storage, self.state.parts, self.structure.fields, [RECORDMODE])
            )
            return
        for rows in gathered(self._scan(self.structure.fields)):
            yield rows.append_column(RECORDMODE, pa.repeat("", rows.num_rows))

    def scan_matching(self, matching: pa.Table) -> Iterator[pa.Table]:
        return self._scan_matching(self.structure.fields, self.typed(matching))

    def scan_changes(self) -> Iterator[pa.Table]:
        """The change logs in order, with RECORDMODE."""
        return gathered(scan_parts(self.storage, self.change_parts, self.structure.fields, [RECORDMODE]))

    def extra_columns(self, changes: bool) -> dict[str, str]:
        """The columns that users see after the fields, by their internal names."""
        if changes:
            return {RECORDMODE: RECORDMODE, ORDINAL: self._free_name("SEQUENCE")}
        if self.store.type == "append":
            return {RECORDMODE: RECORDMODE, REQUEST: self._free_name("REQUEST")}
        return {}

    def select(self, database: Database, changes: bool = False, with_ordinal: bool = False) -> str:
        """SQL for the active table or the change log as users see it."""
        rows = self.select_rows(database, self.change_parts if changes else self.state.parts, changes)
        extras = [f"{internal} AS {name}" for internal, name in self.extra_columns(changes).items()]
        columns = [quote_all(self.structure.names), *extras, *([ORDINAL] if with_ordinal else [])]
        return f"SELECT {', '.join(columns)} FROM ({rows})"

    def select_rows(self, database: Database, parts: Sequence[Part], changes: bool = False) -> str:
        rows = select_parts(database, self.storage, parts, self.structure)
        return select_totals(rows, self.structure) if self.store.type == "cube" and not changes else rows

    def _free_name(self, name: str) -> str:
        return self._free_name(f"{name}_") if self.structure.find(name) else name

    def _scan(self, fields: Sequence[Field]) -> Iterator[pa.Table]:
        if self.store.type != "cube":
            yield from scan_parts(self.storage, self.state.parts, fields)
            return
        with connect(self.storage) as database:
            yield from self._stream(database, fields, f"({self.select_rows(database, self.state.parts)})")

    def _scan_matching(self, fields: Sequence[Field], wanted: pa.Table) -> Iterator[pa.Table]:
        keys = wanted.select([name for name in wanted.column_names if name in self.structure.key])
        parts = list(compress(self.state.parts, may_hold(self.state.parts, self.structure, keys)))
        if not parts or not wanted.num_rows:
            return
        condition = same_values(map(self.field, wanted.column_names), "stored", "wanted")
        with connect(self.storage) as database:
            database.register("wanted", wanted)
            source = f"({self.select_rows(database, parts)}) AS stored SEMI JOIN wanted ON {condition}"
            yield from self._stream(database, fields, source)

    def _stream(self, database: Database, fields: Sequence[Field], source: str) -> Iterator[pa.Table]:
        order = quote_all(self.structure.key) if self.store.type == "cube" else ORDINAL
        sql = f"SELECT {quote_all(field.name for field in fields)} FROM {source} ORDER BY {order}"
        width = typical_width(self.storage, self.state.parts)
        return (rows.cast(arrow_schema(fields)) for rows in stream(database, sql, width))

    def typed(self, matching: pa.Table) -> pa.Table:
        """A value that does not fit its field matches nothing."""
        if not matching.num_columns:
            raise LoadlightError(f"To match rows of store {self.structure.name}, give at least one column.")
        fields = list(map(self.field, matching.column_names))
        typed = [
            cast_unrounded(column, field.type) for column, field in zip(matching.columns, fields, strict=True)
        ]
        wanted = pa.table({field.name: values for field, (values, _) in zip(fields, typed, strict=True)})
        unfit = {row for _, rows in typed for row in rows}
        return wanted.filter([row not in unfit for row in range(wanted.num_rows)]) if unfit else wanted
