"""Keeps looked-up keys in small Parquet files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous
from etlcore.fields import POSITION, SEGMENT
from etlcore.following.asked import ANYONE, DAY, HIGH, LOW, Asked, distinct
from etlcore.following.listing import LookupFile
from etlcore.storage.duckdb_connection import Database, quote, stream
from etlcore.storage.files import DataFile, Storage
from etlcore.stores.layout import column_name
from etlcore.stores.selects import for_each_file, read_files

__all__ = ["LookupFile", "by_shape", "merged_lookups", "select_lookups", "write_lookups"]

_ROWS_OF_A_MERGED_FILE = 500_000
_SAMPLE = 2000


def write_lookups(
    storage: Storage, stem: str, request: int, lookups: Sequence[Asked], staged: pa.Table
) -> list[LookupFile]:
    """`lookups` are those of the outcome that `staged` gave."""
    alike = defaultdict(list)
    for asked in _without_repeats(lookups):
        alike[asked.shape, asked.fields].append(asked)
    files: list[LookupFile] = []
    for first, *others in alike.values():
        if not (rows := _rows([first, *others], staged)).num_rows:
            continue
        file = LookupFile(
            **asdict(_write(storage, f"{stem}-{len(files) + 1}.parquet", rows)),
            store=first.store,
            request=request,
            key=dict(first.layout),
            fields=None if first.fields is None else tuple(sorted(first.fields)),
            has_day=DAY in rows.column_names,
            ranged=first.ranged,
            is_unfit=first.is_unfit,
        )
        files.append(file)
    return files


def merged_lookups(
    database: Database, storage: Storage, stem: str, files: Sequence[LookupFile], keep: str
) -> list[LookupFile]:
    """`keep` selects the SEGMENT and POSITION of the records whose keys stay. Untied keys always stay."""
    merged, numbers = [], count(1)
    for alike in by_shape(files):
        rows = select_lookups(storage, alike)
        # Sorted, positions and most keys take next to no room. A record's rework repeats its keys.
        sql = f"""
            FROM ({rows}) AS asked SEMI JOIN ({keep}) AS kept USING ({SEGMENT}, {POSITION})
            UNION FROM ({rows}) WHERE {POSITION} IS NULL ORDER BY {SEGMENT}, {POSITION}"""
        for table in _pieces(stream(database, sql)):
            file = _write(storage, f"{stem}-{next(numbers)}.parquet", table)
            own = {"request": pc.max(table[SEGMENT]).as_py(), "is_merged": True}
            merged.append(alike[0].model_copy(update=asdict(file) | own))
    return merged


def by_shape(files: Iterable[LookupFile]) -> list[list[LookupFile]]:
    alike = defaultdict(list)
    for file in files:
        alike[file.shape].append(file)
    return list(alike.values())


def select_lookups(storage: Storage, files: Sequence[LookupFile]) -> str:
    """SEGMENT, POSITION and the keys of files of one shape, as they were written."""
    first = files[0]
    names = [POSITION, *map(column_name, first.key)]
    names += [*([DAY] if first.has_day else []), *([LOW, HIGH] if first.ranged else [])]
    columns = ", ".join(f"file.{quote(name)}" for name in names)

    def select(alike: list[LookupFile]) -> str:
        segment = SEGMENT if alike[0].is_merged else for_each_file(file.request for file in alike)
        return f"SELECT {segment} AS {SEGMENT}, {columns} FROM {read_files(storage, alike)}"

    kinds = ([file for file in files if file.is_merged == is_merged] for is_merged in (True, False))
    return " UNION ALL ".join(map(select, filter(None, kinds)))


def _without_repeats(lookups: Sequence[Asked]) -> list[Asked]:
    """Rules that read several fields of the same rows share their keys."""
    kept: list[Asked] = []
    for asked in lookups:
        for index, other in enumerate(kept):
            if _have_same_pairs(asked, other):
                fields = None if asked.fields is None or other.fields is None else asked.fields | other.fields
                kept[index] = replace(other, fields=fields)
                break
        else:
            kept.append(asked)
    return kept


def _have_same_pairs(one: Asked, other: Asked) -> bool:
    numbers: list[Any] = [(one.origins, other.origins), (one.picks, other.picks)]
    return (
        one.shape == other.shape and all(np.array_equal(*two) for two in numbers) and one.keys == other.keys
    )


def _rows(alike: Sequence[Asked], staged: pa.Table) -> pa.Table:
    if alike[0].is_whole:
        return pa.table({POSITION: pa.nulls(1, pa.int64())})
    tables, untied = [], []
    for asked in alike:
        if asked.origins is None:
            untied.append(asked.paired_keys)
            continue
        if (is_untied := asked.origins == ANYONE).any():
            untied.append(asked.only(is_untied).paired_keys)
            asked = asked.only(~is_untied)
        assert asked.origins is not None
        positions = contiguous(staged[POSITION]).cast(pa.int64()).take(asked.origins - 1)
        tables.append(asked.paired_keys.append_column(POSITION, positions))
    if untied:
        keys = distinct(pa.concat_tables(untied))
        tables.append(keys.append_column(POSITION, pa.nulls(keys.num_rows, pa.int64())))
    rows = pa.concat_tables(tables)
    return rows.rename_columns([column_name(name) for name in rows.column_names])


def _write(storage: Storage, path: str, rows: pa.Table) -> DataFile:
    """Neighbours have close positions and often close keys, so their differences are kept."""
    encodings = {
        column.name: "DELTA_BYTE_ARRAY" if column.type == pa.string() else "DELTA_BINARY_PACKED"
        for column in rows.schema
        if column.type in (pa.string(), pa.int64(), pa.date32()) and not _has_few_values(rows[column.name])
    }
    return storage.write_parquet(
        path,
        rows,
        use_dictionary=[name for name in rows.column_names if name not in encodings],
        column_encoding=encodings,
        compression="zstd",
        write_statistics=False,
        store_schema=False,
    )


def _has_few_values(column: pa.ChunkedArray) -> bool:
    """A dictionary takes more room, but half the time to search."""
    sample = column.slice(0, _SAMPLE)
    return len(pc.unique(sample)) <= len(sample) // 2


def _pieces(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting: list[pa.Table] = []
    for table in tables:
        waiting.append(table)
        if sum(map(len, waiting)) >= _ROWS_OF_A_MERGED_FILE:
            yield pa.concat_tables(waiting)
            waiting = []
    if waiting:
        yield pa.concat_tables(waiting)
