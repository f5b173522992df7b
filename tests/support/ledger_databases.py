"""The ledger job from one PostgreSQL database to another, against its generator's figures."""

import json

import psycopg
import yaml

from etlapp.admin.demo import make_ledger
from tests.support import ledger

_TYPES = {"BUDAT": "date", "WRBTR": "numeric(15,2)"}


class LedgerDatabases:
    """The source is a table of changes, in the order of its column SEQ. `data` has the generator's files."""

    def __init__(self, postgres, data):
        self.source, self.target, self._data = postgres.new_database(), postgres.new_database(), data
        columns = ", ".join(f'"{name}" {_TYPES.get(name, "text")}' for name in make_ledger.Item._fields)
        with psycopg.connect(self.source) as database:
            database.execute(f'CREATE TABLE gl_items ({columns}, "SEQ" bigserial PRIMARY KEY)')
            database.execute('CREATE TABLE cost_centers ("KOSTL" text, "REGION" text)')
        self._add_rows("cost_centers", "cost_centers.csv")

    def flow(self, **load_settings):
        content = yaml.safe_load(ledger.FLOW)
        for name, table in (("cost_center_file", "cost_centers"), ("gl_items", "gl_items")):
            del content["sources"][name]["path"]
            content["sources"][name] |= {"type": "sql", "connection": "erp", "table": table}
        items = content["sources"]["gl_items"]
        items["fields"]["SEQ"] = "int"
        items["delta"] = {"type": "number", "field": "SEQ", "lower": 0, "upper": 0}
        table = {"type": "sql", "connection": "mart", "table": "ledger"}
        content["destinations"] = {"ledger": content["stores"].pop("ledger") | table}
        content["connections"] = {"erp": {"url": self.source}, "mart": {"url": self.target}}
        content["loads"]["load_ledger"] |= {"mode": "delta", **load_settings}
        return content

    def loads(self):
        """Gives "initial" and "delta", each once its rows are in the source, and then checks the target."""
        expected = json.loads((self._data / "expected.json").read_text())
        for load in ("initial", "delta"):
            self._add_rows("gl_items", f"{load}.csv")
            yield load
            figures = ledger.figures(self)
            assert figures == expected[f"after_{load}"], f"Wrong figures after the {load} load: {figures}"

    def query(self, sql):
        with psycopg.connect(self.target) as database:
            return [tuple(map(str, row)) for row in database.execute(sql)]

    def _add_rows(self, table, file):
        with (
            psycopg.connect(self.source, autocommit=True) as database,
            (self._data / file).open(encoding="utf-8") as lines,
        ):
            names = ", ".join(f'"{name}"' for name in next(lines).strip().split(","))
            with database.cursor().copy(f"COPY {table} ({names}) FROM STDIN (FORMAT csv)") as copy:
                while some := lines.readlines(1 << 20):
                    copy.write("".join(some).replace(",00000000,", ",,"))  # SAP's empty date.
            # Or the server would catch up on these while a load is timed.
            database.execute(f"VACUUM ANALYZE {table}")
            database.execute("CHECKPOINT")
