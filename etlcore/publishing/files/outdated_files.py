"""The rows that a request would keep from a file whose place another of its files has taken."""

from collections.abc import Callable, Collection, Iterable, Sequence

import pyarrow as pa

from etlcore.fields import POSITION, RECORDMODE, Structure
from etlcore.publishing.drift.dropped_keys import FILE_START, KEEPS_KEY
from etlcore.publishing.keys.written import IS_THERE, Written, select_records
from etlcore.publishing.snapshot_deletions import Vanished, deletion_rows, first_keys, make_table
from etlcore.storage.duckdb_connection import Database, quote_all, stream
from etlcore.storage.files import Storage
from etlcore.stores.selects import same_values
from etlcore.stores.state import ResultFile


class KeysByFile:
    """A file goes by its index in `starts`, which has the position of each one's first record."""

    def __init__(
        self,
        database: Database,
        storage: Storage,
        target: Structure,
        now: Written,
        starts: Sequence[int],
        unwritten: Iterable[pa.Table],
        keeps_dropped: bool,
    ) -> None:
        """A rejected record speaks for its key, as does a dropped one with `keeps_dropped`."""
        self._database, self._target, self._key = database, target, quote_all(target.key)
        make_table(
            database,
            "records",
            f"""SELECT {self._key}, {POSITION}, {RECORDMODE} NOT IN ('D', 'R') AS {IS_THERE}, true AS __counts
            FROM ({select_records(storage, target, [now])}) WHERE {RECORDMODE} <> 'X'""",
        )
        for keys in unwritten:
            database.register("package", keys)
            columns = f"{self._key}, {FILE_START}, NULL, {KEEPS_KEY} OR {keeps_dropped}"
            database.execute(f"INSERT INTO records SELECT {columns} FROM package")
        database.register("starts", pa.table({"__start": starts, "__number": range(len(starts))}))
        make_table(
            database,
            "by_file",
            f"""SELECT {self._key}, __number, bool_or(__counts) AS __counts,
                coalesce(arg_max({IS_THERE}, {POSITION}), false) AS {IS_THERE}
            FROM records ASOF JOIN starts ON {POSITION} >= __start GROUP BY {self._key}, __number""",
        )

    def overwritten(self) -> dict[int, int]:
        """The files of whose keys later files have at least half, each with the next that has most."""
        following = f"lead(__number) OVER (PARTITION BY {self._key} ORDER BY __number)"
        sql = f"""
            SELECT __number, mode(__next) FROM (SELECT __number, {following} AS __next FROM by_file)
            GROUP BY __number HAVING 2 * count(__next) >= count(*) ORDER BY __number"""
        return dict(self._database.execute(sql).fetchall())

    def staying(self, outdated: Collection[int]) -> Vanished:
        """The keys on which one of these files has the last word."""
        sql = f"""
            SELECT {self._key} FROM by_file WHERE __counts GROUP BY {self._key}
            HAVING max(__number) IN {list(outdated)} AND arg_max({IS_THERE}, __number)"""
        count = make_table(self._database, "staying", sql)
        return Vanished(count=count, examples=first_keys(self._database, "staying", self._target))

    def remove(self, outdated: Collection[int], write: Callable[[pa.Table], ResultFile]) -> list[ResultFile]:
        """Deletes those of the `staying` keys that no other file has."""
        same_key = same_values((self._target[name] for name in self._target.key), "staying", "other")
        others = f"FROM by_file WHERE __counts AND __number NOT IN {list(outdated)}"
        sql = f"FROM staying ANTI JOIN ({others}) AS other ON {same_key} ORDER BY ALL"
        return [write(deletion_rows(keys, self._target)) for keys in stream(self._database, sql) if keys]
