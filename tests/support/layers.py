"""A file, a standard store and a cube, with a delta load into each."""

from tests.support.orders import code

FIELDS = {"id": "int", "region": "char(2)", "amount": "dec(15,2)"}
RULES = {name: name for name in FIELDS}


def flow(prefix="", inbound=None, outbound=None, store=None, to_store=None, onward=None, second=None):
    """With `second`, the store's changes go to a store of these settings instead of the cube."""
    totals = {
        "type": "cube",
        "key": ["region"],
        "fields": {name: FIELDS[name] for name in ("region", "amount")},
    }
    top = {"fields": FIELDS} | second if second else totals
    routines = {name: code(text) for name, text in (onward or {}).items()}
    file, sales, summary = (prefix + name for name in ("file", "sales", "summary"))
    return {
        "sources": {
            file: {
                "type": "file",
                "path": "in/*.csv",
                "record_mode": "mode",
                "fields": FIELDS | {"mode": "char(1)"},
            }
        },
        "stores": {
            sales: {"type": "standard", "key": ["id"], "fields": FIELDS} | (store or {}),
            summary: top,
        },
        "transformations": {
            f"{prefix}to_sales": {"source": file, "target": sales, "rules": RULES} | (to_store or {}),
            f"{prefix}to_summary": {
                "source": sales,
                "target": summary,
                "rules": {f: f for f in top["fields"]},
            }
            | routines,
        },
        "loads": {
            f"{prefix}inbound": {"transformation": f"{prefix}to_sales", "mode": "delta"} | (inbound or {}),
            f"{prefix}outbound": {"transformation": f"{prefix}to_summary", "mode": "delta"}
            | (outbound or {}),
        },
    }


def csv(*rows):
    """Rows of id, region, amount and, optionally, the record mode."""
    return "id,region,amount,mode\n" + "".join(",".join(map(str, (*row, "")[:4])) + "\n" for row in rows)


def sales(loadlight, store="sales"):
    return dict(loadlight.query(f"SELECT id, amount::INT FROM {store}"))


def summary(loadlight):
    return dict(loadlight.query("SELECT region, amount::INT FROM summary"))


def stack(loadlight):
    return loadlight.query("SELECT id, amount FROM inbound__errors")
