"""Cutting what a source delivers into packages."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from etlcore.columns import counting
from etlcore.definitions.loads import Load
from etlcore.fields import POSITION
from etlcore.storage import batches as sizes


def numbered(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Gives each record its place in the order of delivery, which it keeps in whichever package it goes."""
    position = 1
    for batch in batches:
        has_places = POSITION in batch.column_names
        yield batch if has_places else batch.append_column(POSITION, counting(batch.num_rows, position))
        position += batch.num_rows


def is_cut_by_bytes(size: int) -> bool:
    """Whoever raises the package size wants that many records together, whatever memory they take."""
    return size <= Load.model_fields["package_size"].default


def cut_packages(batches: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Packages of `size` records, or of as many as fit into a batch's bytes."""
    waiting: list[pa.Table] = []
    count = weight = 0
    for batch in batches:
        # Files of one pattern may hold a field in different types, and a package has one schema.
        if count and batch.schema != waiting[0].schema:
            yield _joined(waiting)
            waiting, count, weight = [], 0, 0
        while batch.num_rows:
            part, batch = batch.slice(0, size - count), batch.slice(min(size - count, batch.num_rows))
            waiting.append(part)
            count += part.num_rows
            weight += part.nbytes
            if weight > sizes.BATCH_BYTES and is_cut_by_bytes(size):
                *full, rest = sizes.split(pa.concat_tables(waiting))
                yield from (package.combine_chunks() for package in full)
                waiting, count, weight = [rest], rest.num_rows, rest.nbytes
            if count == size:
                yield _joined(waiting)
                waiting, count, weight = [], 0, 0
    if count:
        yield _joined(waiting)


def _joined(parts: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(parts).combine_chunks()
