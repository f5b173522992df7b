"""Sales whose regions have zones, and short ways to load and repair them."""

from uuid import uuid4

from tests.support import layers
from tests.support.layers import csv

ZONES = {"region": "char(2)", "zone": "char(2)"}
CUBE = {"type": "cube", "key": ["id", "region"]}


def zoned(factor=1, **more):
    """The cube has each region's zone."""
    flow = layers.flow(outbound={"lookups": "follow"} | more.pop("outbound", {}), **more)
    flow["sources"]["zone_file"] = {"type": "file", "fields": ZONES}
    flow["stores"]["zones"] = {"type": "standard", "key": ["region"], "fields": ZONES}
    rules = {name: name for name in ZONES}
    flow["transformations"]["to_zones"] = {"source": "zone_file", "target": "zones", "rules": rules}
    flow["loads"]["load_zones"] = {"transformation": "to_zones"}
    flow["transformations"]["to_summary"]["rules"] |= {
        "region": "LOOKUP(zones.zone, region)",
        "amount": f"amount * {factor}",
    }
    return flow


def into_sales(factor=1, store=None, **inbound):
    flow = layers.flow(inbound=inbound, store=store)
    flow["transformations"]["to_sales"]["rules"] = layers.RULES | {"amount": f"amount * {factor}"}
    return flow


def green(live, *arguments):
    request = live.result(*arguments)
    assert request["light"] == "green", request["messages"]
    return request["request"]


def load(live, *rows):
    file = live.write(f"day-{uuid4().hex}.csv", csv(*rows))
    return green(live, "run", "inbound", "--file", file)


def both(live, *rows):
    load(live, *rows)
    return green(live, "run", "outbound")


def begin(live, flow=None):
    live.apply(flow or zoned())
    live.run("load_zones", "region,zone\nEU,A\nUS,B\n")
    return both(live, (1, "EU", 10), (2, "US", 20))


def remove_rows(live, store, where):
    return green(live, "remove", store, "--where", where, "--reason", "Not ours", "--yes")


def undo(live, number):
    return live.result("undo", number, "--reason", "Wrong file")
