"""How wide the rows of stored files are, which decides how many of them are read at a time."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from etlcore.fields import FieldType
from etlcore.storage import batches
from etlcore.storage.files import Storage
from etlcore.stores.layout import column_name
from etlcore.stores.state import TableFile

# Beyond either of these, sorting whole rows in DuckDB takes too much memory.
WIDE_ROW_BYTES = 1000
WIDE_ROW_FIELDS = 100

_NUMBER_BYTES = 16
_SAMPLE_ROWS = 16


def widest_of(storage: Storage, files: Iterable[TableFile]) -> int:
    return max((file.widest_row or _estimated_width(storage, file) for file in files), default=0)


def typical_width(storage: Storage, files: Iterable[TableFile]) -> int:
    """The mean row of the file with the widest rows. A rare long cell hardly counts."""
    means = (file.unpacked // max(1, file.rows) or _estimated_width(storage, file) for file in files)
    return max(means, default=0)


def are_wide(storage: Storage, files: Sequence[TableFile]) -> bool:
    has_many_fields = any(len(file.fields) > WIDE_ROW_FIELDS for file in files)
    return has_many_fields or widest_of(storage, files) > WIDE_ROW_BYTES


def rows_at_once(unpacked: int, widest_row: int) -> int:
    """A small file is taken whole, so that a single long cell does not cut it into crumbs."""
    is_small = 0 < unpacked <= 2 * batches.BATCH_BYTES
    return batches.rows_per_batch(0 if is_small else widest_row)


def read_batches(storage: Storage, file: TableFile, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    rows = rows_at_once(file.unpacked, widest_of(storage, [file]))
    with pq.ParquetFile(file.path, filesystem=storage.filesystem, pre_buffer=False) as parquet:
        yield from parquet.iter_batches(rows, columns=columns, use_threads=False)


def _estimated_width(storage: Storage, file: TableFile) -> int:
    """For a file that is listed without its width. Its footer counts a repeated text only once."""
    types = {name: FieldType.parse(kind) for name, kind in file.fields.items()}
    width = sum(kind.length if kind.is_text else _NUMBER_BYTES for kind in types.values())
    texts = [column_name(name) for name, kind in types.items() if kind.is_text and not kind.length]
    if not texts or not file.rows:
        return width
    with pq.ParquetFile(file.path, filesystem=storage.filesystem, pre_buffer=False) as parquet:
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        mean = sum(group.total_byte_size for group in groups) // file.rows
        first = next(parquet.iter_batches(_SAMPLE_ROWS, columns=texts, use_threads=False))
    return max(mean, width + batches.widest_row(pa.table(first)))
