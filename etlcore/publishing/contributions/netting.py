"""A request's contributions beside those that they replace. The targets' own modules go on from here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from etlcore.fields import POSITION, RECORD, RECORDMODE, SEGMENT, WRITES, Field
from etlcore.messages import EXAMPLES
from etlcore.publishing.contributions.files import (
    ALONG,
    CAUSE,
    DROPPED,
    EDITED,
    IS_ROW,
    LOOKED_UP,
    NEW,
    PLACE,
    REMOVED,
    ContributionFile,
    Layout,
)
from etlcore.publishing.repairs.removals import REMOVED_BY
from etlcore.publishing.snapshot_deletions import make_table
from etlcore.publishing.write_sets import WriteSets, negations, with_values
from etlcore.storage.duckdb_connection import Database, quote_all, stream
from etlcore.storage.files import Storage
from etlcore.stores.activation.edits import identity_fields, row_digest
from etlcore.stores.activation.faults import key_text
from etlcore.stores.layout import ROW
from etlcore.stores.selects import same_values
from etlcore.stores.widths import widest_of


@dataclass(frozen=True)
class Restated:
    """The records whose rows change although they themselves have not."""

    count: int
    examples: tuple[str, ...]


class Netting:
    """`old` and `new` are SQL for the entries of the keys that the request has read."""

    def __init__(
        self,
        database: Database,
        storage: Storage,
        layout: Layout,
        sets: WriteSets,
        kept: Sequence[Sequence[ContributionFile]],
        files: Sequence[ContributionFile],
        is_appended: bool,
        write: Callable[[pa.Table], ContributionFile] | None = None,
    ) -> None:
        """`write` is needed to change the request's own entries."""
        self._write = write
        self.database, self.storage, self.layout, self.sets = database, storage, layout, sets
        self.target, self.files, self._kept = layout.target, list(files), kept
        self.identity: list[Field] = identity_fields(layout.target, is_appended)
        self.width = widest_of(storage, [*files, *(file for each in kept for file in each)])
        self.has_removals = False
        self.has_own_rows = False  # The entries' rows are no longer those of the packages' results.
        self._current = layout.select_current(storage, kept, sets)

    @property
    def earlier(self) -> str:
        return self._marked(self._current)

    @property
    def new(self) -> str:
        return self.layout.select(self.storage, self.files, self.sets)

    @cached_property
    def touched(self) -> int:
        """Makes the table of the keys whose contributions are replaced."""
        sql = f"SELECT DISTINCT {self.layout.key} FROM ({self.new}) WHERE {CAUSE} <> {NEW}"
        return make_table(self.database, "touched", sql)

    @cached_property
    def old(self) -> str:
        """Read once, as finding them takes a pass over all contributions."""
        same_key = self.layout.same_key("entry", "touched")
        # The replaced entries are dropped only afterwards, which is quicker among so few.
        every = self._marked(
            self.layout.select(self.storage, [f for files in self._kept for f in files], self.sets)
        )
        last = f"max({SEGMENT}) FILTER ({CAUSE} <> {NEW}) OVER (PARTITION BY {self.layout.key})"
        sql = f"""SELECT entry.* FROM ({every}) AS entry SEMI JOIN touched ON {same_key}
            WHERE {bool(self.touched)}"""
        make_table(
            self.database,
            "old",
            f"FROM (FROM ({sql}) QUALIFY {SEGMENT} >= coalesce({last}, 0)) WHERE {IS_ROW}",
        )
        return "FROM old"

    @property
    def unreplaced(self) -> str:
        """The entries of the other keys."""
        self.touched  # noqa: B018 - makes the table
        same_key = self.layout.same_key("entry", "touched")
        return f"SELECT entry.* FROM ({self.earlier}) AS entry ANTI JOIN touched ON {same_key}"

    @property
    def untouched(self) -> str:
        """Their rows."""
        return f"{self.unreplaced} WHERE {IS_ROW}"

    def replace_new(self, entries: str) -> None:
        assert self._write
        sql = f"SELECT {self.layout.columns} FROM ({entries}) ORDER BY {POSITION}, {ROW}"
        self.files, self.has_own_rows = list(map(self._write, self.stream(sql))), True

    def note_removals(self, removed: str) -> None:
        """`removed` is SQL for rows that others have taken out of the target. Call it before `old`."""
        last = f"SELECT {quote_all(f.name for f in self.identity)}, max({REMOVED_BY}) AS {REMOVED_BY}"
        self.has_removals = bool(
            make_table(self.database, "removed", f"{last} FROM ({removed}) GROUP BY ALL")
        )

    def _marked(self, entries: str) -> str:
        if not self.has_removals:
            return entries
        is_removed = f"entry.{REMOVED} OR coalesce(removed.{REMOVED_BY} > entry.{SEGMENT}, false)"
        return f"""SELECT entry.* REPLACE ({is_removed} AS {REMOVED}) FROM ({entries}) AS entry
            LEFT JOIN removed ON {self.same_row("entry", "removed")}"""

    def mark_removed(self, removed: str) -> None:
        """For recomputed entries, which have no past: a row is removed if that was after its record came."""
        last = f"SELECT {quote_all(f.name for f in self.identity)}, max({REMOVED_BY}) AS {REMOVED_BY}"
        marked = f"""SELECT new.* REPLACE (coalesce({REMOVED_BY} > {PLACE}, false) AS {REMOVED})
            FROM ({self.new}) AS new LEFT JOIN ({last} FROM ({removed}) GROUP BY ALL) AS removed
            ON {self.same_row("new", "removed")}"""
        self.replace_new(marked)

    def keep_removed_out(self, restated: str = "") -> None:
        """A reworked record's rows stay out if its earlier ones were removed, whatever they have become.

        So do those of the keys that the SQL `restated` gives.
        """
        layout = self.layout
        rank = f"row_number() OVER (PARTITION BY {layout.key} ORDER BY {POSITION}, {ROW})"
        reworked = f"SELECT {layout.key} FROM ({self.new}) WHERE {CAUSE} IN ({LOOKED_UP}, {ALONG}, {EDITED})"
        reworked += restated and f" UNION ALL ({restated})"
        states = f"""SELECT {layout.key}, bool_and({REMOVED}) AS __all, count(*) AS __rows,
                list(__rank) FILTER ({REMOVED}) AS __ranks
            FROM (SELECT *, {rank} AS __rank FROM ({self.old})) GROUP BY ALL HAVING bool_or({REMOVED})"""
        states = (
            f"FROM ({states}) AS state SEMI JOIN ({reworked}) AS new ON {layout.same_key('state', 'new')}"
        )
        if not make_table(self.database, "states", states):
            return
        same = f"{layout.same_key('new', 'old')} AND {self.same_row('new', 'old')}"
        was = f"(SELECT bool_and(old.{REMOVED}) FROM old WHERE {same})"
        by_rank = "__all OR __rows = __count AND list_contains(__ranks, __rank)"
        stays_out = f"""CASE WHEN __rows IS NULL OR {CAUSE} = {NEW} THEN false
            WHEN {CAUSE} = {EDITED} THEN coalesce({was}, false) ELSE coalesce({was}, {by_rank}, false) END"""
        ranked = f"""SELECT *, {rank} AS __rank, count(*) OVER (PARTITION BY {layout.key}) AS __count
            FROM ({self.new})"""
        marked = f"""SELECT new.* REPLACE ({stays_out} AS {REMOVED}) FROM ({ranked}) AS new
            LEFT JOIN states ON {layout.same_key("new", "states")}"""
        self.replace_new(marked)

    def may_have_merged_removed(self) -> bool:
        """Whether a replaced row was removed, and a record has no row of its own, as happens in a merge."""
        sql = f"""SELECT EXISTS ({self.old} WHERE {REMOVED})
            AND EXISTS (FROM ({self.new}) WHERE {RECORDMODE} = '{DROPPED}')"""
        return bool(self.database.execute(sql).fetchall()[0][0])

    def restated(self, cause: int) -> Restated:
        layout = self.layout

        def digests(rows: str) -> str:
            return f"""SELECT {layout.key}, sum({self.digest}) AS __digest FROM ({rows})
                WHERE {IS_ROW} AND NOT {REMOVED} GROUP BY ALL"""

        own = f"FROM ({self.new}) WHERE {CAUSE} = {cause}"
        sql = f"""SELECT own.* FROM (SELECT DISTINCT {layout.key} FROM ({own})) AS own
            LEFT JOIN ({digests(own)}) AS new ON {layout.same_key("own", "new")}
            LEFT JOIN ({digests(self.old)}) AS old ON {layout.same_key("own", "old")}
            WHERE new.__digest IS DISTINCT FROM old.__digest"""
        return Restated(make_table(self.database, "restated", sql), self.examples("restated"))

    def examples(self, keys: str) -> tuple[str, ...]:
        """The first in a table of keys."""
        if not (by := self.layout.by):
            return ()
        first = self.database.sql(f"FROM {keys} ORDER BY ALL LIMIT {EXAMPLES}").to_arrow_table()
        return tuple(key_text(first.rename_columns(list(by)).slice(row, 1), by) for row in range(len(first)))

    def replaces_rows_up_to(self, request: int) -> bool:
        """Whether it reworks a record whose rows that request or an earlier one has made."""
        reworked = f"FROM ({self.new}) WHERE {CAUSE} IN ({LOOKED_UP}, {ALONG})"
        sql = f"""SELECT 1 FROM ({self.old}) AS old SEMI JOIN ({reworked}) AS new
            ON {self.layout.same_key("old", "new")} WHERE {SEGMENT} <= {request} LIMIT 1"""
        return bool(self.database.execute(sql).fetchall())

    @property
    def digest(self) -> str:
        return f"hash({row_digest(self.target)}, {RECORDMODE} IN ('X', 'R', 'D'))"

    def same_row(self, left: str, right: str) -> str:
        return same_values(self.identity, left, right) or "true"

    def rows(
        self,
        entries: str,
        values: Mapping[str, str] = {},
        mode: str = RECORDMODE,
        position: str = POSITION,
        more: str = "",
    ) -> str:
        """Entries in the form of a package's result."""
        return f"""SELECT {with_values(self.target, values)}, {mode} AS {RECORDMODE},
            NULL::BIGINT AS {RECORD},
            ({position})::BIGINT AS {POSITION}, {WRITES}::SMALLINT AS {WRITES}{more and f", {more}"}
            FROM ({entries})"""

    def stream(self, sql: str) -> Iterator[pa.Table]:
        return stream(self.database, sql, self.width)


def cube_reversals(netting: Netting) -> Iterator[pa.Table]:
    booked = f"{netting.old} WHERE NOT {REMOVED}"
    return netting.stream(netting.rows(booked, negations(netting.target.key_figures), "'X'", "0"))


def standing(entries: str) -> str:
    return f"FROM ({entries}) WHERE {IS_ROW} AND NOT {REMOVED}"
