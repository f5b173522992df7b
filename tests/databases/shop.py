"""A flow from a table of orders to a store."""

FIELDS = {"id": "int", "amount": "dec(15,2)"}
TRIGGER = {"type": "trigger", "read_deleted": True}
NUMBER = {"type": "number", "field": "id"}


def orders(other, *rows):
    other("CREATE TABLE orders (id INTEGER PRIMARY KEY, amount DECIMAL(15,2))")
    other.insert("orders", *rows)


def flow(url, delta, **stores):
    """Each store, by its name and type, gets a transformation and a delta load of that name."""
    stores = stores or {"copy": "standard"}
    source = {"type": "sql", "connection": "erp", "table": "orders", "key": "id", "fields": FIELDS}
    return {
        "connections": {"erp": {"url": url}},
        "sources": {"orders": source | ({"delta": delta} if delta else {})},
        "stores": {
            name: {"type": kind, "fields": dict(FIELDS)} | ({} if kind == "append" else {"key": "id"})
            for name, kind in stores.items()
        },
        "transformations": {
            name: {"source": "orders", "target": name, "rules": {"id": "id", "amount": "amount"}}
            for name in stores
        },
        "loads": {name: {"transformation": name, "mode": "delta"} for name in stores},
    }
