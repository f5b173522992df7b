"""A destination's rows as CSV, Parquet or an Excel workbook."""

import codecs
from collections.abc import Iterable, Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from etlcore.casting import as_text
from etlcore.columns import arrow_schema
from etlcore.databases.writing.faults import fault
from etlcore.databases.writing.limits import Limit, at_most_characters, at_most_digits, within
from etlcore.destinations.files import spreadsheets
from etlcore.destinations.files.paths import format_of
from etlcore.destinations.files.spec import FileDestination
from etlcore.destinations.layout import written_structure
from etlcore.destinations.rows import appended_rows
from etlcore.destinations.writer import TOO_MANY_ROWS, Payload
from etlcore.fields import Structure
from etlcore.stores.csv_output import write_csv


def write_file(file: IO[bytes], spec: FileDestination, payload: Payload) -> None:
    structure = written_structure(spec, payload.structure)
    tables = appended_rows(payload, spec)
    if format_of(spec) == "xlsx":
        _require_one_sheet(payload)
        limits = list(_excel_limits(structure))
        tables = (within(limits, structure, rows) for rows in tables)
    headers = [field.column for field in structure]
    schema = arrow_schema(structure).empty_table().rename_columns(headers).schema
    _WRITERS[format_of(spec)](file, spec, schema, (rows.rename_columns(headers) for rows in tables))


def _csv(file: IO[bytes], spec: FileDestination, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    def as_texts(rows: pa.Table) -> pa.Table:
        rows = spreadsheets.defused(rows) if spec.for_spreadsheets else rows
        return pa.table([_cells(column, spec.decimal) for column in rows.columns], names=rows.column_names)

    batches = (batch for rows in tables for batch in as_texts(rows).to_batches())
    reader = pa.RecordBatchReader.from_batches(as_texts(schema.empty_table()).schema, batches)
    encoding = "utf-8-sig" if spec.for_spreadsheets else "utf-8"
    write_csv(reader, codecs.getwriter(encoding)(file), spec.separator)


def _cells(column: pa.ChunkedArray, decimal: str) -> pa.Array:
    has_point = pa.types.is_decimal(column.type) or pa.types.is_floating(column.type)
    text = as_text(column)
    return pc.replace_substring(text, ".", decimal) if has_point and decimal != "." else text


def _parquet(file: IO[bytes], spec: FileDestination, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    with pq.ParquetWriter(file, schema) as writer:
        for rows in tables:
            writer.write_table(rows)


def _xlsx(file: IO[bytes], spec: FileDestination, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    spreadsheets.write_workbook(file, schema, tables)


def _require_one_sheet(payload: Payload) -> None:
    if payload.rows > spreadsheets.EXCEL_ROWS:
        text = (
            f"a sheet of Excel holds {spreadsheets.EXCEL_ROWS:,} rows below its header, and this request "
            f"has {payload.rows:,}. Write CSV or Parquet, or filter the load."
        )
        raise fault(TOO_MANY_ROWS, payload.structure, text)


def _excel_limits(structure: Structure) -> Iterator[Limit]:
    for field in structure:
        if field.type.is_text:
            remedy = "Shorten it, or write CSV or Parquet."
            yield at_most_characters(field, spreadsheets.EXCEL_CHARACTERS, "a cell of Excel", remedy)
        elif field.type.kind in ("int", "dec"):
            remedy = "Make the field a text, or write CSV or Parquet."
            yield at_most_digits(field, "Excel", remedy)


_WRITERS = {"csv": _csv, "parquet": _parquet, "xlsx": _xlsx}
