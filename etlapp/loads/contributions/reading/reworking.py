"""Which records a request runs again although they have not changed, and reading them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from etlapp.loads.contributions.entries import Entries
from etlapp.loads.contributions.kept import Kept
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.appended.appended_rows import store_records
from etlapp.loads.warehouse import storage
from etlcore.columns import arrow_schema, counting
from etlcore.fields import POSITION, RECORDMODE, SEGMENT, SET_ASIDE
from etlcore.following.affected import STORE, select_affected
from etlcore.following.listing import StoreChanges
from etlcore.messages import MessageLog
from etlcore.publishing.contributions.files import ALONG, CAUSE, EDITED, LOOKED_UP, ORIGIN, PLACE
from etlcore.publishing.contributions.reworks import ends_of
from etlcore.publishing.contributions.shapes import Shape
from etlcore.publishing.repairs.removals import Selections, passing
from etlcore.publishing.snapshot_deletions import make_table
from etlcore.publishing.write_sets import WriteSets
from etlcore.storage.duckdb_connection import Database, quote, quote_all, stream
from etlcore.stores.layout import PART, ROW
from etlcore.stores.reader import StoreReader
from etlcore.stores.selects import ORDINAL, same_values, select_parts
from etlcore.stores.state import ChangeLog
from etlcore.stores.widths import widest_of

_NO_PAST = f"NULL::BIGINT AS {ORIGIN}, NULL::BIGINT AS {PLACE}"


class Reworking:
    """Collects keys in the table `chosen`. Those in the table `changed` are read anyway, and so left out."""

    def __init__(
        self, context: RunContext, database: Database, shape: Shape, kept: Kept, source: StoreReader
    ) -> None:
        self._context, self._database, self._shape, self._source = context, database, shape, source
        self._layout, self._kept = shape.layout, kept
        self._entries = shape.layout.select_current(storage(), kept.segments, WriteSets(shape.layout.target))
        self.is_by_key = True
        database.register("no_keys", arrow_schema(self._layout.key_fields).empty_table())
        database.execute("CREATE TEMP TABLE changed AS FROM no_keys")
        database.execute(f"CREATE TEMP TABLE chosen AS SELECT *, 0 AS {CAUSE}, {_NO_PAST} FROM no_keys")

    def note_changed(self, keys: pa.Table) -> None:
        self._database.register("keys", keys)
        self._database.execute("INSERT INTO changed FROM keys")

    def add_keys(self, keys: pa.Table, cause: int) -> None:
        self._database.register("keys", keys)
        self._add("FROM keys", cause)

    def add_all(self, cause: int = ALONG) -> None:
        self._add(self._entries, cause, are_entries=True)

    def add_affected(self, changes: dict[str, StoreChanges]) -> list[str]:
        """Gives the stores whose changes concern a record."""
        database = self._database
        if not (sql := select_affected(database, storage(), self._kept.lookups, changes)):
            return []
        make_table(database, "affected", sql)
        found = database.execute(
            f"SELECT {STORE}, bool_or({POSITION} IS NULL) FROM affected GROUP BY 1"
        ).fetchall()
        self.is_by_key = not any(is_any for _, is_any in found) and not any(
            each.unknown_at for each in changes.values()
        )
        if any(is_any for _, is_any in found):
            self.add_all(LOOKED_UP)
        elif found:
            self._add(
                f"FROM ({self._entries}) AS entry SEMI JOIN affected USING ({SEGMENT}, {POSITION})",
                LOOKED_UP,
                are_entries=True,
            )
        return sorted(store for store, _ in found)

    def add_selected(self, selection: Selections) -> None:
        source = self._layout.source
        for rows in self._source.scan():
            self.add_keys(self._layout.keys_of(rows.filter(passing(rows, source, selection))), ALONG)

    def add_groups(self, touched: Iterable[pa.Table]) -> None:
        """The other records with the semantic key of a chosen record, or of one of these."""
        database, layout = self._database, self._layout
        names, records = self._group_names, self._records_with_keys()
        fields = [layout.source[name] for name in names]
        chosen = f"FROM ({records}) AS record SEMI JOIN chosen ON {layout.same_key('record', 'chosen')}"
        make_table(database, "groups", f"SELECT DISTINCT {quote_all(names)}, false AS __is_changed {chosen}")
        for rows in touched:
            database.register("images", rows.select(names))
            database.execute("INSERT INTO groups SELECT DISTINCT *, true FROM images")
        self._add(
            f"FROM ({records}) AS record SEMI JOIN groups ON {same_values(fields, 'record', 'groups')}", ALONG
        )

    def settle(self, takes_unknown: bool) -> int:
        """Makes the table `wanted`, with each key's past. A key without one has never been loaded."""
        layout, same = self._layout, self._layout.same_key
        causes = f"if(bool_or({CAUSE} = {EDITED}), {EDITED}, min({CAUSE}))"
        unchanged = f"FROM chosen ANTI JOIN changed ON {same('chosen', 'changed')}"
        past = f"max({ORIGIN}) AS {ORIGIN}, max({PLACE}) AS {PLACE}"
        sql = f"SELECT {layout.key}, {causes} AS {CAUSE}, {past} {unchanged} GROUP BY ALL"
        count = make_table(self._database, "wanted", sql)
        if not self._database.execute(f"SELECT 1 FROM wanted WHERE {PLACE} IS NULL LIMIT 1").fetchall():
            return count
        known = f"""SELECT {layout.key}, {past} FROM ({self._entries}) AS entry
            SEMI JOIN wanted ON {same("entry", "wanted")} GROUP BY ALL"""
        sql = f"""SELECT wanted.* REPLACE (
                known.{ORIGIN} AS {ORIGIN}, if({CAUSE} = {EDITED}, NULL, known.{PLACE}) AS {PLACE}
            ) FROM wanted LEFT JOIN ({known}) AS known ON {same("wanted", "known")}
            WHERE {takes_unknown} OR {CAUSE} = {EDITED} OR known.{PLACE} IS NOT NULL"""
        return make_table(self._database, "wanted", sql)

    def run_groups_together(self) -> None:
        """A package runs as one request, so a group runs as the latest that has changed it."""
        layout, names = self._layout, quote_all(self._group_names)
        same_group = same_values((layout.source[name] for name in self._group_names), "record", "group_")
        of_record = ", ".join(f"record.{quote(name)}" for name in self._group_names)
        latest = f"if(group_.__is_changed, NULL, max({ORIGIN}) OVER (PARTITION BY {of_record}))"
        groups = f"SELECT {names}, bool_or(__is_changed) AS __is_changed FROM groups GROUP BY ALL"
        sql = f"""SELECT wanted.* REPLACE ({latest} AS {ORIGIN}) FROM wanted
            JOIN ({self._records_with_keys()}) AS record ON {layout.same_key("wanted", "record")}
            LEFT JOIN ({groups}) AS group_ ON {same_group}"""
        make_table(self._database, "wanted", sql)

    @property
    def _group_names(self) -> list[str]:
        return [self._layout.source[name].name for name in self._context.settings.semantic_key]

    def want_all(self, init: int, logs: Sequence[tuple[int, ChangeLog]]) -> None:
        """In place of `settle`. A key belongs to the last request whose logs have changed it."""
        layout, database = self._layout, self._database
        numbers = [number for number, log in logs for _ in log.parts]
        changes = select_parts(
            database, storage(), [part for _, log in logs for part in log.parts], layout.source
        )
        fetched = f"SELECT {layout.key_of_record}, {numbers or [0]}[{PART} + 1] AS __by FROM ({changes})"
        present = f"SELECT {layout.key}, {init} AS __by FROM ({self._records_with_keys()})"
        sql = f"""SELECT {layout.key}, {ALONG} AS {CAUSE}, max(__by) AS {ORIGIN}, max(__by) AS {PLACE}
            FROM ({present} UNION ALL {fetched}) GROUP BY ALL HAVING min(__by) = {init}"""
        make_table(database, "wanted", sql)

    def records(self, entries: Entries, by_origin: bool, log: MessageLog) -> Iterator[pa.Table]:
        """With their keys, CAUSE, ORIGIN and PLACE. A key that has no record any more is set aside."""
        is_appended = self._source.store.type == "append"
        if not self._shape.has_states:
            yield from self._ends()
        for rows in self._appended(by_origin, log) if is_appended else self._states(by_origin):
            if rows := entries.applied_to(rows, retries_all=self._context.is_rebuild):
                yield rows.append_column(SET_ASIDE, pa.repeat(False, rows.num_rows))

    def _add(self, rows: str, cause: int, are_entries: bool = False) -> None:
        """A state's entry tells its past, which spares a second pass over all entries."""
        past = f"{ORIGIN}, {PLACE}" if are_entries and self._shape.has_states else _NO_PAST
        self._database.execute(f"INSERT INTO chosen SELECT {self._layout.key}, {cause}, {past} FROM ({rows})")

    def _records_with_keys(self) -> str:
        source = self._source
        rows = source.select_rows(self._database, source.state.parts)
        return f"SELECT *, {self._layout.key_of_record} FROM ({rows})"

    def _states(self, by_origin: bool) -> Iterator[pa.Table]:
        layout, source = self._layout, self._source
        is_by_key = source.store.type == "cube" or self._context.settings.duplicates == "last"
        order = [*([ORIGIN] if by_origin else []), *(layout.by if is_by_key else [ORDINAL])]
        keys = ", ".join(f"wanted.{quote(field.name)}" for field in layout.key_fields)
        sql = f"""SELECT {quote_all(layout.source.names)}, '' AS {RECORDMODE}, {keys}, {CAUSE}, {ORIGIN},
            {PLACE}
            FROM ({self._records_with_keys()}) AS record JOIN wanted ON {layout.same_key("record", "wanted")}
            ORDER BY {", ".join(f"{quote(name)} NULLS FIRST" for name in order) or "ALL"}"""
        return stream(self._database, sql, widest_of(storage(), source.state.parts))

    def _appended(self, by_origin: bool, log: MessageLog) -> Iterator[pa.Table]:
        """In the order in which the load would read the whole store."""
        context, layout = self._context, self._layout
        for rows in store_records(context.flow, context.load_name, log, replace(self._source, changes=())):
            self._database.register("read", layout.keys_of(rows).append_column(ROW, counting(rows.num_rows)))
            sql = f"""SELECT wanted.*, {ROW} FROM read JOIN wanted ON {layout.same_key("read", "wanted")}
                ORDER BY {f"{ORIGIN}, " if by_origin else ""}{ROW}"""
            found = self._database.sql(sql).to_arrow_table()
            rows = rows.take(found[ROW])
            for name in found.column_names[:-1]:
                rows = rows.append_column(name, found[name])
            yield rows

    def _ends(self) -> Iterator[pa.Table]:
        """One for each key that the source has lost."""
        layout = self._layout
        present = f"SELECT {layout.key} FROM ({self._records_with_keys()})"
        sql = f"FROM wanted ANTI JOIN ({present}) AS record ON {layout.same_key('wanted', 'record')}"
        for keys in stream(self._database, sql):
            yield ends_of(self._shape, keys)
