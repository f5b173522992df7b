"""How home.tar.xz was made. Run it with the first release first on PYTHONPATH.

Each load has the name of its target. The first part of that tells its history, and the second its kind.
"""

import sqlite3
import tarfile
import tempfile
from pathlib import Path

from tests.support.installation import Installation

HOME = Path(__file__).with_name("home.tar.xz")
SALES = {"id": "int", "region": "char(2)", "amount": "dec(9,2)"}
ZONES = {"region": "char(2)", "zone": "char(1)"}
TOTAL = {"zone": "char(1)", "amount": "dec(9,2)"}
KINDS = {
    "cube": {"type": "cube", "key": ["zone"], "fields": TOTAL},
    "rows": {"type": "standard", "key": ["id"], "fields": {"id": "int"} | TOTAL},
    "sums": {"type": "standard", "key": ["zone"], "fields": TOTAL},
    "list": {"type": "append", "fields": TOTAL},
    "table": {"type": "sql", "connection": "outside", "key": ["id"], "fields": {"id": "int"} | TOTAL},
}
FILES = {"sales": SALES, "unlucky": SALES, "waiting": SALES, "zones": ZONES, "moving": ZONES}
STACKED = ("unlucky", "waiting")  # Their loads reject an amount of 13.
LOADS = [f"{history}_{kind}" for history in ("intact", "stale", "changed", *STACKED) for kind in KINDS]


def flow(home, factor):
    stores = {
        name: {"type": "standard", "key": [next(iter(fields))], "fields": fields}
        for name, fields in FILES.items()
    }
    steps = {
        name: {"source": f"{name}_file", "target": name, "rules": {field: field for field in fields}}
        for name, fields in FILES.items()
    }
    loads, tables = {name: {"transformation": name} for name in FILES}, {}
    for name in LOADS:
        history, kind = name.split("_")
        amount = "amount + 0 * (1 / (ABS(amount) - 13))" if history in STACKED else "amount"
        amount += f" * {factor}" * (history == "changed")
        rules = {
            "id": "id",
            "zone": f"LOOKUP({'moving' if history == 'stale' else 'zones'}.zone, region)",
            "amount": {"formula": amount, "aggregation": "sum"} if kind == "sums" else amount,
        }
        rules = {field: rules[field] for field in KINDS[kind]["fields"]}
        steps[name] = {"source": history if history in STACKED else "sales", "target": name, "rules": rules}
        loads[name] = {"transformation": name, "mode": "delta", "on_error": "continue"}
        (tables if kind == "table" else stores)[name] = (
            KINDS[kind] | {"table": name} if kind == "table" else KINDS[kind]
        )
    return {
        "connections": {"outside": {"url": f"sqlite:///{home}/files/outside.db"}},
        "sources": {f"{name}_file": {"type": "file", "fields": fields} for name, fields in FILES.items()},
        "stores": stores,
        "destinations": tables,
        "transformations": steps,
        "loads": loads,
    }


def sales(*rows):
    return "id,region,amount\n" + "".join(f"{row}\n" for row in rows)


def fill(loadlight):
    def green(request):
        request = loadlight.decide(request["request"], "green") if request["light"] == "yellow" else request
        assert request["light"] == "green", request

    def fetch():
        for load in LOADS:
            green(loadlight.run(load))

    for store in ("zones", "moving"):
        loadlight.run(store, "region,zone\nEU,A\nUS,B\n")
    loadlight.run("sales", sales("1,EU,10", "2,US,20", "3,EU,30"))
    loadlight.run("unlucky", sales("1,EU,10", "2,US,13"))
    loadlight.run("waiting", sales("1,EU,10", "2,US,13", "3,US,13", "4,EU,13", "5,EU,50", "6,US,13"))
    fetch()
    for load in LOADS:
        if load.startswith("waiting"):
            loadlight.ok("errors", load, "--where", "id=4", "--discard", "--reason", "Not ours")
        if load.startswith(STACKED):
            loadlight.ok("errors", load, "--where", "id=2", "--set", "amount=15")
            green(loadlight.result("repost", load))
    loadlight.run("moving", "region,zone\nEU,C\n")
    loadlight.apply(flow(loadlight.home, factor=2))
    loadlight.run("sales", sales("1,EU,11", "4,US,40"))
    # The before image of the corrected record is rejected as that was.
    loadlight.run("unlucky", sales("2,US,20"))
    # Record 3 is mended in the source, and record 5 is spoilt there.
    loadlight.run("waiting", sales("3,US,14", "5,EU,13"))
    fetch()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        loadlight, backup = Installation(Path(folder), LOGNAME="tester"), Path(folder, "backup.tar")
        loadlight.ok("setup")
        (loadlight.home / "files").mkdir(exist_ok=True)
        sqlite3.connect(loadlight.home / "files" / "outside.db").close()
        loadlight.apply(flow(loadlight.home, factor=1))
        with loadlight.serving():
            fill(loadlight)
        loadlight.ok("backup", backup)
        with tarfile.open(backup) as whole, tarfile.open(HOME, "w:xz") as kept:
            for member in (each for each in whole if not each.name.endswith("_key")):
                kept.addfile(member, whole.extractfile(member))
            # That release's backup has no files of users, and does not say where the home lay.
            (loadlight.home / "location").write_text(str(loadlight.home))
            for name in ("files/outside.db", "location"):
                kept.add(loadlight.home / name, name)
