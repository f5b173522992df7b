"""The first rows in which two versions of a store differ."""

import pyarrow as pa

from etlcore.fields import RECORDMODE
from etlcore.storage.duckdb_connection import connect, quote_all
from etlcore.stores.reader import StoreReader

IS_AFTER = "__is_after"
CHANGE = "__change"  # From 1. The two sides of a changed row share it.


def first_changed_rows(before: StoreReader, after: StoreReader, most: int) -> pa.Table:
    """With IS_AFTER and CHANGE. An append store's rows have no identity, so they only go and come."""
    structure, kind = before.structure, before.store.type
    columns = quote_all([*structure.names, *([RECORDMODE] if kind == "append" else [])])
    # A cube's totals are spread over its files. Other stores differ only in those that they do not share.
    shared = [] if kind == "cube" else [part for part in before.state.parts if part in after.state.parts]
    order = f"{columns}, {IS_AFTER}" if kind == "append" else quote_all(structure.key)
    window = f"{'row_number' if kind == 'append' else 'dense_rank'}() OVER ({order and f'ORDER BY {order}'})"
    with connect(before.storage) as database:
        old, new = (
            each.select_rows(database, [part for part in each.state.parts if part not in shared])
            for each in (before, after)
        )
        sql = f"""WITH __old AS (SELECT {columns} FROM ({old})), __new AS (SELECT {columns} FROM ({new})),
            __differing AS (
                SELECT *, false AS {IS_AFTER} FROM (FROM __old EXCEPT ALL FROM __new)
                UNION ALL SELECT *, true FROM (FROM __new EXCEPT ALL FROM __old)
                ORDER BY {order or IS_AFTER} LIMIT {2 * most})
            SELECT *, {window} AS {CHANGE} FROM __differing
            QUALIFY {CHANGE} <= {most} ORDER BY {CHANGE}, {IS_AFTER}"""
        return database.sql(sql).to_arrow_table()
