"""A store's rows as files for download. Neither form holds more than a batch in memory."""

import codecs
from collections.abc import Iterable
from typing import IO

import pyarrow as pa

from etlcore.destinations.files.spreadsheets import defused, write_workbook
from etlcore.stores.csv_output import write_csv

EXCEL_ROWS = 200_000  # Written cell by cell while the browser waits. CSV has no limit.


def write_text(file: IO[bytes], schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    batches = (batch for table in tables for batch in defused(table).to_batches())
    reader = pa.RecordBatchReader.from_batches(defused(schema.empty_table()).schema, batches)
    write_csv(reader, codecs.getwriter("utf-8-sig")(file))


WRITERS = {"csv": write_text, "xlsx": write_workbook}
