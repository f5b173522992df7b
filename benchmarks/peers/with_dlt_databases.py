"""The ledger job between two PostgreSQL databases. Prints its seconds, without imports.

python -m benchmarks.peers.with_dlt_databases initial|delta SOURCE_URL TARGET_URL FOLDER

The fastest settings found: ConnectorX as a stream, Arrow throughout, and Parquet files that load in parallel
by ADBC. The first load is appended, so unlike Loadlight's it checks no key and builds no index.
"""

import importlib
import os
import sys
import time
from collections.abc import Iterator
from decimal import Decimal

import connectorx
import dlt
import pyarrow as pa
import pyarrow.compute as pc
from dlt.sources.sql_database import sql_table

from benchmarks.peers.with_pandas import DOCUMENT_TYPES, KEY

CHUNK_ROWS = 50_000
SHIFTS = {"JPY": Decimal(100), "KWD": Decimal("0.1")}

LATE_IMPORTS = [
    "adbc_driver_manager.dbapi",
    "adbc_driver_postgresql",
    "dlt.common.libs.pyarrow",
    "dlt.destinations.impl.postgres.postgres",
    "psycopg",
    "requests",
    "sqlalchemy.dialects.postgresql",
]

os.environ |= {
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "RUNTIME__LOG_LEVEL": "ERROR",
    "DATA_WRITER__FILE_MAX_ITEMS": str(CHUNK_ROWS),  # Files load in parallel.
}


def mapped(values: pa.ChunkedArray, mapping: dict, other: object) -> pa.ChunkedArray:
    found = pa.array(mapping.values()).take(pc.index_in(values, pa.array(mapping)))
    return pc.coalesce(found, other)


def transformed(items: pa.Table, regions: dict[str, str]) -> pa.Table:
    is_deleted = pc.equal(items["RECORDMODE"], "D").fill_null(False)
    items = items.append_column("is_deleted", is_deleted)
    items = items.filter(pc.or_(items["BUDAT"].is_valid(), is_deleted))
    amount = pc.multiply(
        items["WRBTR"].cast(pa.decimal128(15, 2)), mapped(items["WAERS"], SHIFTS, Decimal(1))
    )
    amount = pc.if_else(pc.equal(items["SHKZG"], "H"), pc.negate(amount), amount)
    clock = (pc.utf8_slice_codeunits(items["CPUTM"], at, at + 2) for at in (0, 2, 4))
    unknown_type = pc.binary_join_element_wise("(", items["BLART"].fill_null(""), ")", "")
    columns = {
        "company": items["BUKRS"],
        "fiscal_year": items["GJAHR"],
        "document": pc.ascii_ltrim(items["BELNR"], "0"),
        "item": items["BUZEI"],
        "document_type": mapped(items["BLART"], DOCUMENT_TYPES, unknown_type),
        "posting_date": items["BUDAT"],
        "entry_time": pc.binary_join_element_wise(*clock, ":"),
        "account": pc.ascii_ltrim(items["HKONT"], "0"),
        "cost_center": pc.ascii_ltrim(items["KOSTL"], "0"),
        "region": mapped(items["KOSTL"], regions, ""),
        "country": items["LAND1"],
        "value_type": items["VTYPE"],
        "plan_actual": mapped(items["VTYPE"], {"010": "A", "020": "P"}, ""),
        "amount": amount.cast(pa.decimal128(18, 3)),
        "currency": items["WAERS"],
        "item_text": items["SGTXT"],
        "is_deleted": items["is_deleted"],
        "SEQ": items["SEQ"],
    }
    return pa.table(columns)


def load(is_initial: bool, source: str, target: str, folder: str) -> None:
    centers = connectorx.read_sql(source, "SELECT * FROM cost_centers", return_type="arrow").to_pydict()
    regions = dict(zip(centers["KOSTL"], centers["REGION"], strict=True))
    items = sql_table(
        source,
        "gl_items",
        backend="connectorx",
        backend_kwargs={"return_type": "arrow_stream"},
        chunk_size=CHUNK_ROWS,
        incremental=dlt.sources.incremental("SEQ", primary_key=(), range_start="open"),
    )
    hints = {"is_deleted": {"hard_delete": True}, "SEQ": {"dedup_sort": "desc"}}

    @dlt.transformer(primary_key=KEY, columns=hints, write_disposition="append" if is_initial else "merge")
    def ledger(rows: pa.Table) -> Iterator[pa.Table]:
        if rows.num_rows:  # The loader fails on an empty file.
            yield transformed(rows, regions)

    pipeline = dlt.pipeline(
        "ledger", folder, destination=dlt.destinations.postgres(target), dataset_name="public"
    )
    pipeline.run(items | ledger, loader_file_format="parquet")


if __name__ == "__main__":
    for module in LATE_IMPORTS:  # dlt would import them while it is timed.
        importlib.import_module(module)
    start = time.perf_counter()
    load(sys.argv[1] == "initial", *sys.argv[2:])
    print(time.perf_counter() - start)
