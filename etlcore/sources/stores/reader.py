"""A store's records as a load reads them."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from etlcore.columns import counting
from etlcore.definitions.loads import Load
from etlcore.fields import RECORDMODE
from etlcore.storage.batches import gathered
from etlcore.storage.duckdb_connection import Database, connect, quote_all
from etlcore.storage.sorting import sorted_rows
from etlcore.stores.layout import REQUEST
from etlcore.stores.parts import scan_parts
from etlcore.stores.reader import StoreReader
from etlcore.stores.selects import ORDINAL, select_parts
from etlcore.stores.state import Part
from etlcore.transform.effect import Effect

_TURN = "__turn"
_LAST = np.iinfo(np.int64).max

Scan = Callable[[], Iterator[pa.Table]]


def records_for(
    load: Load, effect: Effect, store: StoreReader, changes: bool = False, scan: Scan | None = None
) -> Iterator[pa.Table]:
    """The active table or the change log, with RECORDMODE. `scan` gives them in another order."""
    parts, is_append = store.change_parts if changes else store.state.parts, store.store.type == "append"

    def as_stored() -> Iterator[pa.Table]:
        if is_append:  # A later request makes a record a later version.
            return gathered(scan_parts(store.storage, parts, store.structure.fields, [RECORDMODE, REQUEST]))
        return store.scan_changes() if changes else store.scan()

    rows = (scan or as_stored)()
    if load.duplicates == "last" and effect.overwrites and store.structure.key and store.store.type != "cube":
        return _in_key_order(store, rows, parts, scan)
    return rows


def _in_key_order(
    store: StoreReader, rows: Iterator[pa.Table], parts: Sequence[Part], scan: Scan | None
) -> Iterator[pa.Table]:
    """Of the records for one row of the target, that of the highest key is to come last.

    What is no longer true comes first, in its own order, so that it cannot undo what another key says now.
    """
    with connect(store.storage) as database:
        if scan:
            keys = pa.concat_tables(each.select([*store.structure.key, RECORDMODE]) for each in scan())
            database.register("scanned", keys.append_column(ORDINAL, counting(keys.num_rows)))
        records = "FROM scanned" if scan else select_parts(database, store.storage, parts, store.structure)
        with_turns = _with_turns(rows, _are_present(database, store.structure.key, records))
        for batch in sorted_rows(database, store.storage, with_turns, [_TURN, *store.structure.key]):
            yield batch.drop_columns(_TURN)


def _are_present(database: Database, key: Sequence[str], records: str) -> np.ndarray:
    """For each record, whether it is its key's last one and no deletion, or the before image of that."""
    of_key = f"OVER (PARTITION BY {quote_all(key)} ORDER BY {ORDINAL} DESC)"
    sql = f"""
        SELECT first({RECORDMODE}) {of_key} NOT IN ('R', 'D')
            AND row_number() {of_key} <= CASE {RECORDMODE} WHEN 'X' THEN 2 ELSE 1 END
        FROM ({records}) ORDER BY {ORDINAL}"""
    return database.sql(sql).to_arrow_table()[0].to_numpy()


def _with_turns(tables: Iterable[pa.Table], are_present: np.ndarray) -> Iterator[pa.Table]:
    start = 0
    for rows in tables:
        end = start + rows.num_rows
        yield rows.append_column(
            _TURN, pa.array(np.where(are_present[start:end], _LAST, np.arange(start, end)))
        )
        start = end
