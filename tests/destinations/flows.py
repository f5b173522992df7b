"""The orders flow, with a destination in place of its store."""

from tests.destinations.dock import sql
from tests.support import orders


def flow(destination, url="", **changes):
    content = orders.flow(**changes)
    del content["stores"]
    kind = {"type": "sql", "connection": "mart", "table": "orders"} if url else {"type": "file"}
    content["destinations"] = {"orders": kind | {"fields": orders.FIELDS} | destination}
    return content | ({"connections": {"mart": {"url": url}}} if url else {})


def with_modes(content):
    source = content["sources"]["order_file"]
    source |= {"fields": orders.FIELDS | {"mode": "char(1)"}, "record_mode": "mode"}
    return content


def amounts(url):
    return [(key, str(amount)) for key, amount in sql(url, "SELECT id, amount FROM orders ORDER BY id")]
