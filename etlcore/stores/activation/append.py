"""Activating an append store, which keeps every record with its request and record mode."""

from itertools import pairwise

import pyarrow as pa

from etlcore.fields import RECORDMODE
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.activation.compaction import compacted
from etlcore.stores.activation.incoming import ORDER_COLUMNS, sorted_incoming
from etlcore.stores.activation.results import adopted
from etlcore.stores.layout import REQUEST
from etlcore.stores.parts import PartWriter
from etlcore.stores.state import Output, Part


def appended_parts(writer: PartWriter, output: Output) -> list[Part]:
    if all(first.positions[1] <= second.positions[0] for first, second in pairwise(output.files)):
        return compacted(writer, [adopted(file, None, output.request) for file in output.files], None)
    # A semantic key has cut the packages out of order.
    storage, structure = writer.storage, writer.structure
    with connect(storage) as database:
        return [
            writer.write(rows.append_column(REQUEST, pa.repeat(output.request, rows.num_rows)), None)
            for rows in sorted_incoming(database, storage, structure, [output], ORDER_COLUMNS, [RECORDMODE])
        ]
