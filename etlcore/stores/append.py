"""Activating an append store, which keeps every record with its request and record mode."""

from itertools import pairwise

from etlcore.fields import RECORDMODE
from etlcore.stores.compaction import compacted
from etlcore.stores.database import connect, quote_all, stream
from etlcore.stores.incoming import DELIVERED_ORDER, select_incoming
from etlcore.stores.layout import REQUEST
from etlcore.stores.parts import PartWriter
from etlcore.stores.results import adopted
from etlcore.stores.state import Delivery, Part


def appended_parts(writer: PartWriter, delivery: Delivery) -> list[Part]:
    if all(first.positions[1] <= second.positions[0] for first, second in pairwise(delivery.files)):
        return compacted(writer, [adopted(file, None, delivery.request) for file in delivery.files], None)
    # A semantic key has cut the packages out of order.
    sql = f"""
        SELECT {quote_all(writer.structure.names)}, {RECORDMODE}, {delivery.request}::BIGINT AS {REQUEST}
        FROM ({select_incoming(writer.storage, writer.structure, [delivery])}) ORDER BY {DELIVERED_ORDER}"""
    with connect(writer.storage) as database:
        return [writer.write(rows, None) for rows in stream(database, sql)]
