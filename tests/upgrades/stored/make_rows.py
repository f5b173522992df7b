"""How rows.json was made. Its argument is the manage.py of the first release."""

import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.databases.shop import FIELDS, NUMBER, TRIGGER
from tests.support.installation import Installation

COLUMNS = ("bounds", "pointer_before", "pointer_after", "receipt")
ENDS = {
    "files": ("files", "store"),
    "number": ("number", "table"),
    "trigger": ("trigger", "store"),
    "store": ("store", "file"),
}


def flow(folder):
    table = {"type": "sql", "connection": "erp", "table": "orders", "key": "id", "fields": FIELDS}
    rules = {name: name for name in FIELDS}
    return {
        "connections": {name: {"url": f"sqlite:///{folder}/{name}.db"} for name in ("erp", "mart")},
        "sources": {
            "files": {"type": "file", "path": "*.csv", "fields": FIELDS},
            "number": table | {"delta": NUMBER},
            "trigger": table | {"delta": TRIGGER},
        },
        "stores": {"store": {"type": "standard", "key": "id", "fields": FIELDS}},
        "destinations": {
            "table": table | {"connection": "mart"},
            "file": {"type": "file", "path": "out/{request}.csv", "fields": FIELDS},
        },
        "transformations": {
            name: {"source": source, "target": target, "rules": rules}
            for name, (source, target) in ENDS.items()
        },
        "loads": {name: {"transformation": name, "mode": "delta"} for name in ENDS},
    }


def fill(loadlight):
    """An init and a delta of each load."""
    with closing(sqlite3.connect(loadlight.folder / "erp.db", isolation_level=None)) as erp:
        erp.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, amount DECIMAL(15,2))")
        loadlight.apply(flow(loadlight.folder))
        for day in (1, 2):
            erp.execute("INSERT INTO orders VALUES (?, 10)", [1000 * day])
            loadlight.write(f"day-{day}.csv", f"id,amount\n{day},10\n")
            for name in ENDS:
                assert loadlight.run(name)["light"] == "green"


def rows(loadlight):
    query = f"SELECT load_name, {', '.join(COLUMNS)} FROM loadlight_loads_loadrequest ORDER BY id"
    with closing(sqlite3.connect(loadlight.home / "loadlight.sqlite3")) as database:
        return [
            {"load": load}
            | {name: json.loads(text) for name, text in zip(COLUMNS, texts, strict=True) if text}
            for load, *texts in database.execute(query)
        ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        manage = Path(sys.argv[1]).resolve()
        loadlight = Installation(Path(folder), (sys.executable, manage), PYTHONPATH=str(manage.parent))
        fill(loadlight)
        lines = ",\n".join(map(json.dumps, rows(loadlight)))
        Path(__file__).with_name("rows.json").write_text(f"[\n{lines}\n]\n")
