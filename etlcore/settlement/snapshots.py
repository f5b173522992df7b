"""The keys that a snapshot load no longer delivers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from etlcore.columns import counting, empty_column
from etlcore.fields import POSITION, RECORD, RECORDMODE, Structure
from etlcore.storage import Storage
from etlcore.stores.database import connect, quote_all, stream
from etlcore.stores.incoming import DELIVERED_ORDER, select_incoming
from etlcore.stores.selects import same_values
from etlcore.stores.state import Delivery, ResultFile


@dataclass(frozen=True)
class Vanished:
    deletions: list[ResultFile]
    keys_before: int

    @property
    def count(self) -> int:
        return sum(file.rows for file in self.deletions)


def find_vanished(
    storage: Storage,
    structure: Structure,
    earlier: Sequence[Delivery],
    now: Delivery,
    write: Callable[[pa.Table], ResultFile],
) -> Vanished:
    if not any(delivery.files for delivery in earlier):
        return Vanished([], 0)
    key = quote_all(structure.key)
    with connect(storage) as database:
        database.execute(f"""
            CREATE TEMP TABLE written AS SELECT {key} FROM ({select_incoming(storage, structure, earlier)})
            WHERE {RECORDMODE} <> 'X' GROUP BY {key}
            HAVING arg_max({RECORDMODE} NOT IN ('D', 'R'), ({DELIVERED_ORDER}))""")
        [(keys_before,)] = database.execute("SELECT count(*) FROM written").fetchall()
        gone = "written"
        if now.files:
            same_key = same_values((structure[name] for name in structure.key), "written", "delivered")
            gone += f" ANTI JOIN ({select_incoming(storage, structure, [now])}) AS delivered ON {same_key}"
        keys = stream(database, f"SELECT * FROM {gone} ORDER BY {key}")
        return Vanished([write(_deletions(rows, structure)) for rows in keys], keys_before)


def _deletions(keys: pa.Table, structure: Structure) -> pa.Table:
    count = keys.num_rows
    fields = {
        f.name: keys[f.name] if f.name in structure.key else empty_column(f.type, count) for f in structure
    }
    added = {RECORDMODE: pa.repeat("D", count), RECORD: pa.nulls(count, pa.int64())}
    return pa.table(fields | added | {POSITION: counting(count, 1)})
