"""Immutable files under one root, named by relative paths."""

import errno
import os
import shutil
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import LocalFileSystem, SubTreeFileSystem

from etlcore import faultpoints

# Data never takes the last of a disk, which the database may share and needs to record a failure.
HEADROOM_BYTES = 4_000_000


@dataclass(frozen=True)
class DataFile:
    path: str
    rows: int
    size: int
    crc32: int


class Storage:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.filesystem = SubTreeFileSystem(str(root), LocalFileSystem())

    def location(self, path: str) -> str:
        """The name by which DuckDB opens the file."""
        return str(self.root / path)

    def write_parquet(self, path: str, table: pa.Table, **options: Any) -> DataFile:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, **options)
        return self._write(path, sink.getvalue(), table.num_rows)

    def read_parquet(self, path: str, columns: list[str] | None = None) -> pa.Table:
        with pq.ParquetFile(path, filesystem=self.filesystem) as file:
            return file.read(columns, use_threads=False)

    def write_arrow(self, path: str, table: pa.Table) -> DataFile:
        """For data that is read back whole, where Parquet's encodings would only cost time."""
        return self._write(path, _as_arrow(table), table.num_rows)

    def checksum(self, table: pa.Table) -> int:
        """That of the file that `write_arrow` would write."""
        return zlib.crc32(_as_arrow(table))

    def read_arrow(self, path: str, columns: Collection[str] = ()) -> pa.Table:
        """All its columns, or those of the given ones that it has."""
        with self.filesystem.open_input_file(path) as file:
            wanted = [i for i, name in enumerate(pa.ipc.open_stream(file).schema.names) if name in columns]
            file.seek(0)
            options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=wanted)
            return pa.ipc.open_stream(file, options=options).read_all()

    def _write(self, path: str, content: pa.Buffer, rows: int) -> DataFile:
        """Returns once the file would survive a power cut, as the database may then list it."""
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(self.root).free - content.size < HEADROOM_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(target))
        with self.filesystem.open_output_stream(path, compression=None) as stream:
            stream.write(content[: content.size // 2])
            faultpoints.reached("mid_file")
            stream.write(content[content.size // 2 :])
        # Another writer may have made a folder and not synced it yet.
        for entry in (Path(path), *Path(path).parents):
            sync(self.root / entry)
        return DataFile(path, rows, content.size, zlib.crc32(content))


def _as_arrow(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue()


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
