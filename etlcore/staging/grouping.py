"""Packages that keep the records of a semantic key together, wherever they stand in the source."""

from collections.abc import Iterator, Sequence
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text
from etlcore.fields import POSITION, Field
from etlcore.messages import Message, MessageError, MessageKind
from etlcore.staging.cutting import is_cut_by_bytes
from etlcore.staging.keys import key_texts
from etlcore.storage import batches as sizes
from etlcore.storage.duckdb_connection import connect
from etlcore.storage.files import Storage
from etlcore.storage.sorting import sorted_rows

MAX_RECORDS_OF_A_KEY = 5_000_000
KEY_TOO_COMMON = MessageKind("E", "PACKAGE", 90)

_KEY = "__key"


def cut_by_key(
    batches: Iterator[pa.Table], fields: Sequence[Field], size: int, storage: Storage
) -> Iterator[pa.Table]:
    """The whole source is sorted by the key, on disk."""
    first = next(batches, None)
    if first is None:
        return
    keyed = (
        _like(batch, first.schema).append_column(_KEY, key_texts(batch, fields))
        for batch in chain([first], batches)
    )
    with connect(storage) as database:
        for package in _whole_keys(sorted_rows(database, storage, keyed, [_KEY]), size):
            yield package.drop_columns(_KEY).sort_by(POSITION).cast(first.schema).combine_chunks()


def _like(batch: pa.Table, schema: pa.Schema) -> pa.Table:
    """Files of one pattern may hold a field in different types."""
    pairs = zip(batch.columns, schema.types, strict=True)
    columns = [as_text(values) if values.type != kind == pa.string() else values for values, kind in pairs]
    return pa.table(columns, names=schema.names).cast(schema)


def _whole_keys(batches: Iterator[pa.Table], size: int) -> Iterator[pa.Table]:
    waiting = None
    for batch in batches:
        waiting = batch if waiting is None else pa.concat_tables([waiting, batch])
        while waiting.num_rows > (room := _room(waiting, size)) and (
            end := _end_of_key(waiting[_KEY], room - 1)
        ):
            yield waiting.slice(0, end)
            waiting = waiting.slice(end)
        if waiting.num_rows > size + MAX_RECORDS_OF_A_KEY:
            text = (
                f"More than {MAX_RECORDS_OF_A_KEY:,} records have the same semantic key, which is too many "
                'for one package. Add a field to the load\'s "semantic_key".'
            )
            raise MessageError(Message(KEY_TOO_COMMON, text))
    if waiting is not None:
        yield waiting


def _room(waiting: pa.Table, size: int) -> int:
    """How many of these records fill a package."""
    first = waiting.slice(0, size)
    is_heavy = is_cut_by_bytes(size) and first.nbytes > sizes.BATCH_BYTES
    return next(sizes.split(first)).num_rows if is_heavy else size


def _end_of_key(keys: pa.ChunkedArray, row: int) -> int | None:
    """The first row after `row` that has another key. Looks ever further, as most keys end soon."""
    reach = 64
    while True:
        found = pc.index(pc.not_equal(keys.slice(row, reach), keys[row]), True).as_py()
        if found >= 0:
            return row + found
        if row + reach >= len(keys):
            return None
        reach *= 8
