"""What the demo lacks, so that every page has something to show."""

from tests.databases import shop
from tests.databases.other import Other
from tests.support import layers
from tests.support.orders import code

# The demo makes requests 1 to 5, and `add_to_demo` the others.
GREEN, RED, YELLOW, WITH_REJECTS = 2, 4, 5, 6
WIDE_FIELDS = {f"field_{number:03}": "char(10)" for number in range(1, 301)}

_EXTRACTOR = """
    def extract(ctx):
        ctx.monitor.info("Reading the rates")
        yield {"currency": "USD", "rate": "1.0842"}
        yield {"currency": "JPY", "rate": "162.3100"}
"""
_LIBRARY = """
    def size_of(amount):
        return "L" if amount > 1000 else "S"
"""
_ORDER = {"id": "int", "amount": "dec(15,2)"}
_SHARED = {
    "conversions": {"TICKET": {"input": "TOUPPER(CONDENSE_NO_GAPS(VALUE))", "output": "VALUE"}},
    "infoobjects": {"customer": {"type": "char(10)", "label": "Customer", "conversion": "ALPHA"}},
    "infosources": {"all_orders": {"fields": _ORDER}},
    "libraries": {"sizes": code(_LIBRARY)},
    "sources": {
        "rates": {
            "type": "python",
            "fields": {"currency": "char(5)", "rate": "dec(9,4)"},
            "extractor": code(_EXTRACTOR),
        }
    },
}
_OUTBOUND = {
    "destinations": {
        "order_export": {"type": "file", "path": "out/orders-{request}.csv", "fields": _ORDER},
        "order_mart": {"type": "sql", "connection": "erp", "table": "mart", "key": ["id"], "fields": _ORDER},
    },
    "transformations": {
        "to_export": {"source": "sales", "target": "order_export", "rules": {name: name for name in _ORDER}}
    },
    "loads": {"export_orders": {"transformation": "to_export"}},
    "chains": {
        "nightly": {
            "schedule": {"cron": "30 2 29 2 *", "time_zone": "Europe/Berlin"},
            "steps": {
                "history": "order_history",
                "totals": "outbound",
                "export": {"load": "export_orders", "on_green": ["history", "totals"]},
                "fallback": {"load": "load_cost_centers", "on_red": "history"},
            },
        }
    },
}
_WIDE = {
    "sources": {"wide_file": {"type": "file", "path": "wide.csv", "fields": WIDE_FIELDS}},
    "stores": {"wide_store": {"type": "append", "fields": WIDE_FIELDS}},
    "transformations": {
        "wide": {"source": "wide_file", "target": "wide_store", "rules": {name: name for name in WIDE_FIELDS}}
    },
}


def add_to_demo(server):
    server.write("wide.csv", ",".join(WIDE_FIELDS) + "\n" + ",".join(map(str, range(300))) + "\n")
    with Other(f"sqlite:///{server.folder / 'shop.db'}") as other:
        shop.orders(other, (1, 10), (2, 20))
    parts = [
        layers.flow(inbound={"on_error": "continue"}),
        shop.flow(other.url, shop.TRIGGER, order_history="append"),
        *(_SHARED, _OUTBOUND, _WIDE),
    ]
    flow = {}
    for part in parts:
        for kind, objects in part.items():
            flow.setdefault(kind, {}).update(objects)
    server.apply(flow)
    rejecting = server.run("inbound", layers.csv((1, "EU", 10), (2, "EU", "n/a"), (3, "Europe", 4)))
    assert rejecting["request"] == WITH_REJECTS
    server.ok("run", "nightly")
