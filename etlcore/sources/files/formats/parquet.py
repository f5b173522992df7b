"""Parquet. A record's line is its row number."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from etlcore.casting import as_text, cast
from etlcore.columns import counting
from etlcore.fields import Field
from etlcore.rounding import unrounded_text, with_texts
from etlcore.shortages import is_disk_full, is_out_of_memory
from etlcore.sources.files import causes
from etlcore.sources.files.formats import headers
from etlcore.sources.files.formats.text.blocks import MAX_ROW_BYTES
from etlcore.sources.files.source_file import MEGABYTE, Rows, SourceFile
from etlcore.storage.batches import rows_per_batch, widest_row

MAX_UNPACKED_BYTES = 16_384 * MEGABYTE
_BATCH_CELLS = 250_000
_SAMPLE_ROWS = 16
_COLUMNS_AT_ONCE = 100  # Arrow holds up to 4 MB of pages for each column that it is reading.


def parquet_columns(file: SourceFile) -> list[str]:
    with _opened(file) as parquet:
        return [column.name for column in parquet.schema_arrow if _is_plain(column.type)]


def read_parquet(file: SourceFile) -> Iterator[Rows]:
    with _opened(file) as parquet:
        yield from _read(file, parquet)


@contextmanager
def _opened(file: SourceFile, int96_unit: str = "us") -> Iterator[pq.ParquetFile]:
    """Spark writes timestamps as INT96. As nanoseconds, those outside 1677 to 2262 would wrap round."""
    with file.open_seekable(MAX_UNPACKED_BYTES) as stream:
        try:
            yield pq.ParquetFile(
                stream, buffer_size=MEGABYTE, pre_buffer=False, coerce_int96_timestamp_unit=int96_unit
            )
        except (pa.ArrowException, OSError, UnicodeError) as error:
            if is_disk_full(error) or is_out_of_memory(error):
                raise  # No fault of the file.
            text = (
                f"The Parquet file is damaged or cut short ({str(error).strip()}). Copy or export it again."
            )
            raise file.error(causes.DAMAGED_FILE, text) from error


def _read(file: SourceFile, parquet: pq.ParquetFile) -> Iterator[Rows]:
    header = parquet.schema_arrow.names
    positions = zip(file.structure, headers.named_positions(file, header, None), strict=True)
    columns = {field.name: header[at] for field, at in positions if at is not None}
    names = list(columns.values())
    file.say(causes.LAYOUT, "Parquet.")
    _check_stated_sizes(file, parquet.metadata)
    line, size = 1, min(max(100, _BATCH_CELLS // len(names)), rows_per_batch(_row_width(parquet, names)))
    for batch in _batches(file, parquet, size, sorted(set(names))):
        count = batch.num_rows
        pairs = [
            (field, batch.column(columns[field.name]) if field.name in columns else pa.repeat("", count))
            for field in file.structure
        ]
        texts = [_text(file, field, column) for field, column in pairs]
        true_numbers = {
            field.name: pa.repeat(True, count)
            for field, column in pairs
            if field.type.is_number and not _holds_text(column)
        }
        table = pa.table([*texts, counting(count, line), pa.nulls(count)], schema=file.schema)
        yield Rows(table, true_numbers, has_points=True)
        line += count


def _batches(
    file: SourceFile, parquet: pq.ParquetFile, size: int, names: list[str]
) -> Iterator[pa.RecordBatch]:
    batches = _in_batches(file, parquet, size, names)
    int96 = [
        column.path for column in parquet.schema if column.physical_type == "INT96" and column.path in names
    ]
    if not int96:
        yield from batches
        return
    with _opened(file, "ns") as finer:
        for both in _side_by_side([batches, _in_batches(file, finer, size, int96)]):
            places = range(both.num_columns)
            batch, exact = both.select(places[: -len(int96)]), both.select(places[-len(int96) :])
            for name in int96:
                moments = _with_nanoseconds(batch.column(name), exact.column(name))
                batch = batch.set_column(batch.schema.get_field_index(name), name, moments)
            yield batch


def _in_batches(
    file: SourceFile, parquet: pq.ParquetFile, size: int, names: list[str]
) -> Iterator[pa.RecordBatch]:
    groups = range(parquet.num_row_groups)
    if len(names) <= _COLUMNS_AT_ONCE or all(
        parquet.metadata.row_group(at).num_rows <= size for at in groups
    ):
        yield from parquet.iter_batches(size, columns=names, use_threads=False)
        return
    for group in groups:
        yield from _in_parts(file, parquet, group, size, names)


def _in_parts(
    file: SourceFile, parquet: pq.ParquetFile, group: int, size: int, names: list[str]
) -> Iterator[pa.RecordBatch]:
    """Some of a row group's columns at a time. They wait on disk to be joined."""
    with ExitStack() as stack:
        readers, unpacked = [], 0
        for part in _parts(names):
            spool = stack.enter_context(TemporaryFile())
            with pa.ipc.new_stream(spool, parquet.read_row_groups([], part).schema) as writer:
                for batch in parquet.iter_batches(size, [group], part, use_threads=False):
                    if (unpacked := unpacked + batch.nbytes) > MAX_UNPACKED_BYTES:
                        raise file.too_large(MAX_UNPACKED_BYTES)
                    writer.write_batch(batch)
            spool.seek(0)
            readers.append(iter(pa.ipc.open_stream(spool)))
        yield from _side_by_side(readers)


def _side_by_side(parts: list[Iterator[pa.RecordBatch]]) -> Iterator[pa.RecordBatch]:
    """Arrow ends a batch early where a dictionary changes, so the parts' batches differ in length."""
    waiting = [next(part, None) for part in parts]
    while batches := [batch for batch in waiting if batch is not None]:
        if len(batches) < len(parts):
            raise pa.ArrowInvalid("its columns differ in length")
        count = min(map(len, batches))
        columns = [column[:count] for batch in batches for column in batch.columns]
        yield pa.record_batch(columns, names=[name for batch in batches for name in batch.schema.names])
        waiting = [batch[count:] or next(part, None) for batch, part in zip(batches, parts, strict=True)]


def _parts(names: list[str]) -> list[list[str]]:
    return [names[at : at + _COLUMNS_AT_ONCE] for at in range(0, len(names), _COLUMNS_AT_ONCE)]


def _with_nanoseconds(moments: pa.Array, wrapped: pa.Array) -> pa.Array:
    """As text where a value has any. Both sides of the subtraction wrap round alike."""
    rests = pc.subtract(wrapped.cast(pa.int64()), pc.multiply(moments.cast(pa.int64()), 1000))
    if not pc.any(pc.not_equal(rests, 0)).as_py():
        return moments
    whole = enumerate(
        zip(moments.cast(pa.timestamp("us")).cast(pa.string()).to_pylist(), rests.to_pylist(), strict=True)
    )
    return with_texts(
        as_text(moments), {row: f"{text.replace(' ', 'T')}{rest:03}Z" for row, (text, rest) in whole if rest}
    )


def _row_width(parquet: pq.ParquetFile, names: list[str]) -> int:
    """The footer counts a repeated text only once, so the first rows are measured too."""
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    stated = max((group.total_byte_size // max(1, group.num_rows) for group in groups), default=0)
    firsts = (
        next(parquet.iter_batches(_SAMPLE_ROWS, columns=part, use_threads=False), None)
        for part in _parts(sorted(set(names)))
    )
    return max(stated, sum(widest_row(pa.table(first)) for first in firsts if first))


def _check_stated_sizes(file: SourceFile, metadata: pq.FileMetaData) -> None:
    """Refuses huge rows before they are unpacked, where the footer gives them away."""
    # Not by column: Arrow aborts the process when it is asked about a column with damaged statistics.
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        if group.total_byte_size > MAX_ROW_BYTES * (group.num_rows + 1):
            raise _too_long(file, "A row")


def _too_long(file: SourceFile, what: str) -> Exception:
    text = f"{what} is longer than the limit of {MAX_ROW_BYTES // MEGABYTE} MB. Export shorter values."
    return file.error(causes.PAST_LIMIT, text)


def _is_plain(data_type: pa.DataType) -> bool:
    return not (pa.types.is_nested(data_type) or pa.types.is_duration(data_type))


def _holds_text(column: pa.Array) -> bool:
    return "string" in str(column.type) or "binary" in str(column.type)


def _text(file: SourceFile, field: Field, column: pa.Array) -> pa.Array:
    """Staged as text like any file's cells, so that one package can hold files of several formats."""
    if not _is_plain(column.type):
        raise _wrong_kind(file, field, str(column.type))
    if _holds_text(column):
        try:
            text = as_text(column)
            text.validate(full=True)
        except pa.ArrowInvalid:
            raise _wrong_kind(file, field, "bytes that are not text") from None
        if (pc.max(pc.binary_length(text)).as_py() or 0) > MAX_ROW_BYTES:
            raise _too_long(file, f"A cell of {field.name}")
        return text
    typed = cast(column, field.type)
    text = as_text(typed.values) if field.round else unrounded_text(column, typed, field.type)
    if not typed.failures:
        return text
    fails = pc.is_in(counting(len(column)), pa.array(typed.failures.keys(), pa.int64()))
    return pc.if_else(fails, as_text(column), text)


def _wrong_kind(file: SourceFile, field: Field, kind: str) -> Exception:
    text = f"The column of the field {field.name} holds {kind}, which no field can."
    return file.error(causes.WRONG_FORMAT, f"{text} Export it as plain values, or leave the field out.")
