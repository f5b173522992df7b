"""DuckDB as a stateless calculator over the stores' files."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import duckdb
import pyarrow as pa

from etlcore.fields import FieldType
from etlcore.storage.batches import rows_per_batch
from etlcore.storage.files import Storage

Database = duckdb.DuckDBPyConnection

MEMORY_MB = 800  # Beyond this, DuckDB spills to disk.
MAX_THREADS = 4  # Each needs its share of that memory.
SPILL_FOLDER = "tmp"
_CELL_BYTES = 16
# What grouping, sorting and joining narrow rows needs beside the disk: about half more than was measured.
_MB_PER_THREAD = 96
_BYTES_PER_NARROW_ROW = 16
_SMALL_JOB_SECONDS = 0.3
_SESSION = "SET TimeZone = 'UTC'; SET enable_progress_bar = false"

_SQL_TYPES = {
    "int": "BIGINT",
    "float": "DOUBLE",
    "date": "DATE",
    "timestamp": "TIMESTAMPTZ",
    "bool": "BOOLEAN",
}


@dataclass(frozen=True)
class _Engine:
    database: Database
    spill: Path


# By process, as a forked one has none of the threads of its parent's engine.
_spare: dict[int, _Engine] = {}


@contextmanager
def spill_folder(storage: Storage) -> Iterator[Path]:
    """A name for a folder of temporary files, which is removed afterwards if it was made."""
    folder = storage.root / SPILL_FOLDER / uuid4().hex
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def connect(storage: Storage) -> Iterator[Database]:
    """For temporary tables and variables only, which end with the connection.

    Starting an engine takes longer than a small job, so the next job gets it. That of a large
    job is closed, which gives its memory back.
    """
    folder, started = storage.root / SPILL_FOLDER, time.monotonic()
    folder.mkdir(parents=True, exist_ok=True)
    engine = _spare.pop(os.getpid(), None)
    if not engine or engine.spill.parent != folder:
        spill = folder / uuid4().hex
        engine = _Engine(_start(str(spill), MEMORY_MB), spill)
    with ExitStack() as closing:
        closing.callback(shutil.rmtree, engine.spill, ignore_errors=True)
        closing.callback(engine.database.close)
        with engine.database.cursor() as database:
            database.execute(_SESSION)
            yield database
        if time.monotonic() - started < _SMALL_JOB_SECONDS and not engine.spill.exists():
            closing.pop_all()
            _spare[os.getpid()] = engine


@contextmanager
def connect_alone(storage: Storage | None, memory_mb: int) -> Iterator[Database]:
    """An engine that nobody uses afterwards. Without a storage, there is nowhere to spill."""
    with (
        spill_folder(storage) if storage else nullcontext("") as spill,
        _start(str(spill), memory_mb) as database,
    ):
        database.execute(_SESSION)
        yield database


@contextmanager
def little_memory(database: Database, narrow_rows: int) -> Iterator[None]:
    """DuckDB takes all the memory that it may, although rows of a few numbers spill at little cost."""
    needed = max(_MB_PER_THREAD * _threads(), narrow_rows * _BYTES_PER_NARROW_ROW // 10**6)
    database.execute(f"SET memory_limit = '{min(needed, MEMORY_MB)}MB'")
    yield  # An engine whose job has failed is not used again.
    database.execute(f"SET memory_limit = '{MEMORY_MB}MB'")


def _threads() -> int:
    return min(MAX_THREADS, pa.cpu_count())


def _start(spill: str, memory_mb: int) -> Database:
    config: dict = {
        "memory_limit": f"{memory_mb}MB",
        "threads": _threads(),
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "allow_community_extensions": False,
        "allow_persistent_secrets": False,
        "enable_external_file_cache": False,
        "python_enable_replacements": False,
        "temp_directory": spill,
    }
    return duckdb.connect(config=config)


def stream(database: Database, sql: str, width: int = 0) -> Iterator[pa.Table]:
    """No other statement may run on the database until the last table has been taken.

    Give the `width` of a row in bytes wherever the result may hold long texts.
    """
    result = database.sql(sql)
    with result.to_arrow_reader(rows_per_batch(width or _CELL_BYTES * len(result.columns))) as reader:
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
