"""Sorting rows of any width in bounded memory.

DuckDB works on 2,048 rows at a time, whatever their size. So it gets only the columns that decide the order,
while the rows wait in files, from which each batch is then picked.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from etlcore.columns import counting
from etlcore.storage.batches import gathered, row_bytes, split
from etlcore.storage.duckdb_connection import Database, quote_all, spill_folder, stream
from etlcore.storage.files import Storage

_FILE, _PLACE, _BYTES = "__sort_file", "__sort_place", "__sort_bytes"


def sorted_rows(
    database: Database, storage: Storage, tables: Iterable[pa.Table], order: Sequence[str]
) -> Iterator[pa.Table]:
    """The tables have one schema. Rows that are equal in the columns of `order` keep their order."""
    with spill_folder(storage) as folder:
        folder.mkdir()
        if not _set_aside(database, folder, tables, order):
            return
        sql = f"SELECT {_FILE}, {_PLACE}, {_BYTES} FROM places ORDER BY {quote_all([*order, _FILE, _PLACE])}"
        for places in stream(database, sql):
            for batch in split(places, places[_BYTES].to_numpy()):
                yield _picked(folder, batch[_FILE].to_numpy(), batch[_PLACE].to_numpy())


def _set_aside(database: Database, folder: Path, tables: Iterable[pa.Table], order: Sequence[str]) -> bool:
    """False if there are no rows."""
    number = 0
    for number, rows in enumerate(gathered(tables), 1):
        with pa.ipc.new_stream(str(folder / str(number)), rows.schema) as writer:
            writer.write_table(rows)
        count = rows.num_rows
        places = {_FILE: pa.repeat(number, count), _PLACE: counting(count), _BYTES: row_bytes(rows)}
        database.register("arrived", pa.table({name: rows[name] for name in order} | places))
        statement = "CREATE OR REPLACE TEMP TABLE places AS" if number == 1 else "INSERT INTO places"
        database.execute(f"{statement} SELECT * FROM arrived")
        database.unregister("arrived")
    return number > 0


def _picked(folder: Path, files: np.ndarray, places: np.ndarray) -> pa.Table:
    pieces = []
    for number in np.unique(files):
        # Mapped anew each time, so that the pages that were touched do not add up.
        with pa.memory_map(str(folder / str(number))) as file:
            pieces.append(pa.ipc.open_stream(file).read_all().take(places[files == number]))
    if len(pieces) == 1:
        return pieces[0]
    return pa.concat_tables(pieces).take(np.argsort(np.argsort(files, kind="stable")))
