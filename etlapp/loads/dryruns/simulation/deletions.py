"""The rows that a simulated request would delete from its target, or flag as deleted there."""

from collections.abc import Sequence

import pyarrow as pa

from etlapp.loads.dryruns.simulation.listing import key_texts
from etlapp.loads.dryruns.simulation.result import Deletions
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.shipping import table_of
from etlapp.loads.warehouse import storage
from etlcore.casting import as_text
from etlcore.dryruns.simulation.changes import SHOWN_ROWS
from etlcore.messages import MessageError
from etlcore.publishing.keys.written import IS_THERE, Written, select_keys
from etlcore.storage.duckdb_connection import Database, connect, quote, quote_all
from etlcore.stores.reader import StoreReader
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.compiled import compile_load
from etlcore.transform.flags import flag_tests


class DeletedRows:
    def __init__(self, context: RunContext) -> None:
        self._context, self._target = context, context.flow.structure(context.target_name)
        self._store = context.flow.stores.get(context.target_name)
        self._are_flagged = bool(compile_load(context.flow, context.load_name)[-1].flags)
        self.notes: list[str] = []

    def listed(self, output: Output, deletions: Sequence[object], after: StoreReader | None) -> Deletions:
        """`after` is the target store as the request would leave it, if that has been tried."""
        if not self._target.key:
            return {"count": 0, "are_flagged": self._are_flagged, "keys": []}
        key = quote_all(self._target.key)
        with connect(storage()) as database:
            database.execute(f"CREATE TEMP TABLE gone AS {self._select_deleted(output, deletions)}")
            # Stored keys that would first change their spelling cannot be looked up.
            if _count(database) and not self._context.key_changes:
                if not self._store:
                    self._keep_those_in_table(database)
                elif after and self._store.type == "standard":
                    self._keep_those_in_store(database, after)
            first = database.sql(f"SELECT {key} FROM gone ORDER BY {key} LIMIT {SHOWN_ROWS}").to_arrow_table()
            keys = list(key_texts(first, self._target.key))
            return {"count": _count(database), "are_flagged": self._are_flagged, "keys": keys}

    def _select_deleted(self, output: Output, deletions: Sequence[object]) -> str:
        """The keys whose last word is a deletion. In a cube or an append store, a record deletes no row."""
        context, names = self._context, {name: name for name in self._target.key}
        rows = output.files if not self._store or self._store.type == "standard" else ()
        files, flags = (
            list(map(ResultFile.model_validate, deletions)),
            flag_tests(context.flow, context.load_name),
        )
        keys = select_keys(storage(), self._target, [Written(0, names, rows, files, flags=flags)])
        return f"SELECT {quote_all(names)} FROM ({keys}) WHERE NOT {IS_THERE}"

    def _keep_those_in_store(self, database: Database, after: StoreReader) -> None:
        same_key = same_values((self._target[name] for name in self._target.key), "gone", "stored")

        def is_in(store: StoreReader) -> str:
            return f"EXISTS (FROM ({store.select(database)}) AS stored WHERE {same_key})"

        database.execute(f"DELETE FROM gone WHERE NOT {is_in(self._context.stores[self._target.name])}")
        if not self._are_flagged:  # A reverse image only takes its amounts out of a sum.
            database.execute(f"DELETE FROM gone WHERE {is_in(after)}")

    def _keep_those_in_table(self, database: Database) -> None:
        """It reads all the table's keys, as looking some up there takes the right to write."""
        key = self._target.key
        database.execute(f"CREATE TEMP TABLE stored ({', '.join(f'{quote(name)} VARCHAR' for name in key)})")

        def take(rows: pa.Table) -> None:
            database.register("batch", rows)
            database.execute("INSERT INTO stored BY NAME FROM batch")

        try:
            uuids = table_of(self._context).read_back(key, take).uuid_fields
        except MessageError as error:
            self.notes.append(f"Not covered: whether the table has the keys that would be deleted. {error}")
            return
        asked = database.sql("SELECT rowid AS __row, * FROM gone").to_arrow_table()
        texts = pa.table({"__row": asked["__row"]} | {name: as_text(asked[name]) for name in key})
        database.register("texts", texts)

        def value(table: str, name: str) -> str:
            text = f"coalesce({table}.{quote(name)}, '')"
            return f"lower(translate({text}, '-{{}}', ''))" if name in uuids else text

        same_key = " AND ".join(f"{value('texts', name)} = {value('stored', name)}" for name in key)
        database.execute(
            f"DELETE FROM gone WHERE rowid IN (SELECT __row FROM texts ANTI JOIN stored ON {same_key})"
        )


def _count(database: Database) -> int:
    return int(database.execute("SELECT count(*) FROM gone").fetchall()[0][0])
