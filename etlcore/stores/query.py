"""Users' SQL: one SELECT that can read stores and nothing else."""

import glob
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from etlcore.errors import LoadlightError, suggestion
from etlcore.storage.batches import rows_per_batch
from etlcore.storage.duckdb_connection import MEMORY_MB, Database, connect_alone, quote
from etlcore.stores.reader import StoreReader
from etlcore.stores.sql_syntax import parsed
from etlcore.stores.widths import typical_width

CHANGES_SUFFIX = "__changes"
MAX_QUERY_LENGTH = 1_000_000
UNKNOWN_TABLE = re.compile(r'Catalog Error: Table with name "?(.+?)"? does not exist')

_READ_ONLY = "A query can only read: write a SELECT. To change a store, run a load."
_UNREADABLE_FILE = re.compile(r"No files found|TProtocolException|No magic bytes|too small to be a Parquet")


def may_read(sql: str, table: str) -> bool:
    return parsed(sql).reads(table) or parsed(sql).lists_tables


def reads_store(sql: str, store: str) -> bool:
    """Its active table or its change log."""
    return parsed(sql).reads(store) or parsed(sql).reads(store + CHANGES_SUFFIX)


@contextmanager
def run_query(
    sql: str,
    stores: Mapping[str, StoreReader],
    tables: Mapping[str, pa.Table] = {},
    memory_mb: int = MEMORY_MB,
) -> Iterator[pa.RecordBatchReader]:
    """Offers STORE and STORE__changes for each store, and `tables`, which hide stores of the same name."""
    if len(sql) > MAX_QUERY_LENGTH:
        raise LoadlightError(f"The query is longer than {MAX_QUERY_LENGTH:,} characters. Shorten it.")
    known = [*stores, *(name + CHANGES_SUFFIX for name in stores), *tables]
    storage = next((reader.storage for reader in stores.values()), None)
    with connect_alone(storage, memory_mb) as database:
        with explained(known, memory_mb):
            files, width = _create_views(database, sql, stores, hidden=tables)
            for name, table in tables.items():
                database.register(name, table)
            _lock(database, files)
            _check_is_one_select(database, sql)
            reader = database.sql(sql).to_arrow_reader(rows_per_batch(width))
        with reader:
            yield pa.RecordBatchReader.from_batches(reader.schema, _batches(reader, memory_mb))


def _create_views(
    database: Database, sql: str, stores: Mapping[str, StoreReader], hidden: Iterable[str]
) -> tuple[list[str], int]:
    """Returns the files behind them, and the bytes of their rows side by side."""
    taken = {name.casefold() for name in hidden}
    files: list[str] = []
    width = 0
    for name in stores:
        for view, changes in ((name, False), (name + CHANGES_SUFFIX, True)):
            if view.casefold() not in taken and may_read(sql, view):
                reader = stores[name]
                database.execute(f"CREATE VIEW {quote(view)} AS {reader.select(database, changes)}")
                parts = reader.change_parts if changes else reader.state.parts
                files += (reader.storage.location(part.path) for part in parts)
                width += typical_width(reader.storage, parts)
    return files, width


def _lock(database: Database, files: list[str]) -> None:
    database.execute("SET allowed_paths = ?", [sorted({*files, *map(glob.escape, files)})])
    database.execute("SET enable_external_access = false; SET lock_configuration = true")


def _check_is_one_select(database: Database, sql: str) -> None:
    statements = database.extract_statements(sql)
    if len(statements) != 1:
        raise LoadlightError(f"A query is one SELECT statement, but this text has {len(statements)}.")
    is_several = statements[0].type == duckdb.StatementType.MULTI
    if is_several and any(token.text in ("pivot", "pivot_wider") for token in parsed(sql).tokens):
        raise LoadlightError("A PIVOT must list its columns, as in: PIVOT ledger ON year IN (2025, 2026) ...")
    if statements[0].type != duckdb.StatementType.SELECT:
        raise LoadlightError(_READ_ONLY)


def _batches(reader: pa.RecordBatchReader, memory_mb: int) -> Iterator[pa.RecordBatch]:
    with explained(memory_mb=memory_mb):
        yield from reader


@contextmanager
def explained(known: Iterable[str] = (), memory_mb: int = MEMORY_MB) -> Iterator[None]:
    """Once rows are flowing, DuckDB's errors arrive as Arrow's. `known` are the tables to suggest."""
    try:
        yield
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        raise LoadlightError(_explanation(str(error).strip(), known, memory_mb)) from error


def _explanation(error: str, known: Iterable[str], memory_mb: int) -> str:
    if unknown := UNKNOWN_TABLE.match(error):
        return f'There is no table "{unknown[1]}".{suggestion(unknown[1], known)}'
    if error.startswith("Permission Error"):
        return "A query can read stores, but no files, extensions or addresses."
    if _UNREADABLE_FILE.search(error.partition("\n")[0]):
        return 'A data file of a store is missing or damaged. "loadlight integrity" says which.'
    if error.startswith("Out of Memory Error"):
        return f"The query needs more than {memory_mb:,} MB of memory. Select fewer rows or columns."
    return _READ_ONLY if "the configuration has been locked" in error else error
