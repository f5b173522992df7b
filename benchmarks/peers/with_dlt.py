import os
from collections.abc import Iterator
from pathlib import Path

import dlt
import duckdb
import pandas as pd
import pyarrow as pa

from benchmarks.peers.with_pandas import KEY, TEXT, regions_of, transformed

os.environ |= {"RUNTIME__DLTHUB_TELEMETRY": "false", "RUNTIME__LOG_LEVEL": "ERROR"}


def load(items: Path, centers: Path, folder: Path) -> None:
    hints = {"is_deleted": {"hard_delete": True}, "line": {"dedup_sort": "desc"}}

    @dlt.resource(name="ledger", primary_key=KEY, write_disposition="merge", columns=hints)
    def chunks() -> Iterator[pa.Table]:
        regions = regions_of(centers)
        for chunk in pd.read_csv(items, chunksize=200_000, **TEXT):
            yield pa.Table.from_pandas(transformed(chunk, regions).reset_index(names="line"))

    destination = dlt.destinations.duckdb(str(folder / "mart.duckdb"))
    dlt.pipeline("ledger", str(folder), destination=destination, dataset_name="finance").run(chunks())


def ledger(database: duckdb.DuckDBPyConnection, folder: Path) -> duckdb.DuckDBPyRelation:
    database.execute(f"ATTACH '{folder / 'mart.duckdb'}' AS mart")
    return database.sql("FROM mart.finance.ledger")
