"""The ledger job from one PostgreSQL database to another, against its generator's figures."""

import json
import time

import psycopg
import yaml

from etlapp.demo import make_ledger
from tests.support import ledger

_TYPES = {"BUDAT": "date", "WRBTR": "numeric(15,2)"}


def flow(source_url, target_url):
    """The source is a table of changes, in the order of its column SEQ."""
    content = yaml.safe_load(ledger.FLOW)
    for name, table in (("cost_center_file", "cost_centers"), ("gl_items", "gl_items")):
        del content["sources"][name]["path"]
        content["sources"][name] |= {"type": "sql", "connection": "erp", "table": table}
    items = content["sources"]["gl_items"]
    items["fields"]["SEQ"] = "int"
    items["delta"] = {"type": "number", "field": "SEQ", "lower": 0, "upper": 0}
    table = {"type": "sql", "connection": "mart", "table": "ledger"}
    content["destinations"] = {"ledger": content["stores"].pop("ledger") | table}
    content["connections"] = {"erp": {"url": source_url}, "mart": {"url": target_url}}
    content["loads"]["load_ledger"]["mode"] = "delta"
    return content


def create_source(url, folder):
    columns = ", ".join(f'"{name}" {_TYPES.get(name, "text")}' for name in make_ledger.Item._fields)
    with psycopg.connect(url) as database:
        database.execute(f'CREATE TABLE gl_items ({columns}, "SEQ" bigserial PRIMARY KEY)')
        database.execute('CREATE TABLE cost_centers ("KOSTL" text, "REGION" text)')
    add_rows(url, "cost_centers", folder / "cost_centers.csv")
    add_rows(url, "gl_items", folder / "initial.csv")


def add_rows(url, table, path):
    with psycopg.connect(url) as database, path.open(encoding="utf-8") as lines:
        names = ", ".join(f'"{name}"' for name in next(lines).strip().split(","))
        with database.cursor().copy(f"COPY {table} ({names}) FROM STDIN (FORMAT csv)") as copy:
            while some := lines.readlines(1 << 20):
                copy.write("".join(some).replace(",00000000,", ",,"))  # SAP's empty date.
        database.execute(f"ANALYZE {table}")


def figures(url):
    with psycopg.connect(url) as database:
        return ledger.figures(_Queried(database))


class _Queried:
    def __init__(self, database):
        self._database = database

    def query(self, sql):
        return [tuple(map(str, row)) for row in self._database.execute(sql)]


def run_job(loadlight, postgres, rows, package_size=None):
    """Checks the initial load and a delta, and gives the seconds that each command took."""
    source, target = postgres.new_database(), postgres.new_database()
    make_ledger.write(loadlight.folder, rows, seed=1)
    expected = json.loads((loadlight.folder / "expected.json").read_text())
    create_source(source, loadlight.folder)
    content = flow(source, target)
    content["loads"]["load_ledger"] |= {"package_size": package_size} if package_size else {}
    loadlight.apply(content)
    assert loadlight.run("load_cost_centers")["light"] == "green"

    initial, initial_seconds = _timed_run(loadlight)
    assert initial["records"]["read"] == rows
    assert figures(target) == expected["after_initial"]
    add_rows(source, "gl_items", loadlight.folder / "delta.csv")
    _, delta_seconds = _timed_run(loadlight)
    assert figures(target) == expected["after_delta"]
    return {"initial": initial_seconds, "delta": delta_seconds}


def _timed_run(loadlight):
    start = time.perf_counter()
    request = loadlight.run("load_ledger")
    assert request["state"] == "published", request["messages"]
    return request, time.perf_counter() - start
