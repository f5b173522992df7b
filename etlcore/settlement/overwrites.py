"""Whether reposted records would overwrite what was written after them."""

from collections.abc import Sequence

import pyarrow as pa

from etlcore.fields import POSITION, RECORDMODE, Structure
from etlcore.storage import Storage
from etlcore.stores.database import connect, quote
from etlcore.stores.incoming import DELIVERY, select_incoming
from etlcore.stores.selects import same_values
from etlcore.stores.state import Delivery

LATER_REQUEST = "__later_request"


def overwritten_later_writes(
    storage: Storage, structure: Structure, repost: Delivery, others: Sequence[Delivery], origins: pa.Table
) -> pa.Table:
    """The keys concerned, each with the last request that wrote it.

    A reposted row stands in time where its record was first read. `origins` says where: for the
    POSITION `entry` in the repost `repost`, at `position` in `request`.
    """
    key = [structure[name] for name in structure.key]
    columns = ", ".join(f"mine.{quote(field.name)}" for field in key)

    def timed(deliveries: Sequence[Delivery]) -> str:
        number = f"({[delivery.request for delivery in deliveries]}::BIGINT[])[{DELIVERY}]"
        return f"""
            SELECT written.*, {number} AS {LATER_REQUEST},
                [coalesce(origins.request, {number}), coalesce(origins.position, {POSITION})] AS __time
            FROM ({select_incoming(storage, structure, deliveries)}) AS written
            LEFT JOIN origins ON origins.repost = {number} AND origins.entry = {POSITION}
            WHERE {RECORDMODE} <> 'X'"""

    with connect(storage) as database:
        database.register("origins", origins)
        return database.sql(f"""
            SELECT {columns}, max(other.{LATER_REQUEST}) AS {LATER_REQUEST}
            FROM (SELECT {", ".join(quote(field.name) for field in key)}, max(__time) AS __time
                  FROM ({timed([repost])}) GROUP BY ALL) AS mine
            JOIN ({timed(others)}) AS other
                ON {same_values(key, "mine", "other")} AND other.__time > mine.__time
            GROUP BY ALL ORDER BY ALL""").to_arrow_table()
