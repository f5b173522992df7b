"""DuckDB as a stateless calculator over the stores' files."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from uuid import uuid4

import duckdb
import pyarrow as pa

from etlcore.fields import FieldType
from etlcore.storage import Storage

Database = duckdb.DuckDBPyConnection

MEMORY_MB = 800  # Beyond this, DuckDB spills to disk.
MAX_THREADS = 4  # Each needs its share of that memory.
SPILL_FOLDER = "tmp"
BATCH_ROWS = 100_000

_SQL_TYPES = {
    "int": "BIGINT",
    "float": "DOUBLE",
    "date": "DATE",
    "timestamp": "TIMESTAMPTZ",
    "bool": "BOOLEAN",
}


@contextmanager
def connect(storage: Storage | None, memory_mb: int = MEMORY_MB) -> Iterator[Database]:
    """Without a storage, there is nowhere to spill."""
    spill = storage.root / SPILL_FOLDER / uuid4().hex if storage else None
    if spill:
        spill.parent.mkdir(parents=True, exist_ok=True)
    config: dict = {
        "memory_limit": f"{memory_mb}MB",
        "threads": min(MAX_THREADS, pa.cpu_count()),
        "temp_directory": str(spill or ""),
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "allow_community_extensions": False,
        "allow_persistent_secrets": False,
        "enable_external_file_cache": False,
        "python_enable_replacements": False,
    }
    try:
        with duckdb.connect(config=config) as database:
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield database
    finally:
        if spill:
            shutil.rmtree(spill, ignore_errors=True)


def stream(database: Database, sql: str) -> Iterator[pa.Table]:
    """No other statement may run on the database until the last table has been taken."""
    with database.sql(sql).to_arrow_reader(BATCH_ROWS) as reader:
        for batch in reader:
            if batch.num_rows:
                yield pa.Table.from_batches([batch])


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_all(names: Iterable[str]) -> str:
    return ", ".join(map(quote, names))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def sql_type(field_type: FieldType) -> str:
    if field_type.kind == "dec":
        return f"DECIMAL({field_type.length}, {field_type.scale})"
    return _SQL_TYPES.get(field_type.kind, "VARCHAR")
