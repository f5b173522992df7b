"""The job that the drill disturbs. It sums and appends, so a package that counts twice or never shows."""

import random
import sqlite3
from contextlib import closing, nullcontext

from django.db import Error as DatabaseError
from django.db import connection

from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.requests import lifecycle
from etlapp.loads.requests.deleting import rollback
from tests.support import layers
from tests.support.programs import wait_until


class Job:
    def __init__(self, loadlight):
        self.loadlight, self.outside = loadlight, loadlight.folder / "outside.sqlite3"
        summing = layers.RULES | {"amount": {"formula": "amount", "aggregation": "sum"}}
        flow = layers.flow(inbound={"package_size": 10, "on_error": "continue"}, to_store={"rules": summing})
        flow["connections"] = {"outside": {"url": f"sqlite:///{self.outside}"}}
        table = {"type": "sql", "connection": "outside", "table": "sales", "fields": layers.FIELDS}
        flow["destinations"] = {"copy": table}
        flow["transformations"]["to_copy"] = {"source": "sales", "target": "copy", "rules": layers.RULES}
        flow["loads"]["ship"] = {"transformation": "to_copy", "package_size": 20}
        sqlite3.connect(self.outside).close()
        loadlight.apply(flow)
        rng = random.Random(0)
        rows = [
            (rng.randrange(60), rng.choice(["EU", "US"]), rng.randrange(10_000) / 100) for _ in range(160)
        ]
        rows[90], rows[120] = (70, "EU", "bad"), (rows[0][0], "", "", "D")
        loadlight.run("inbound", layers.csv(*rows[:80]))
        self.delta = loadlight.write("delta.csv", layers.csv(*rows[80:]))
        self.before = self.store()

    def start(self, load):
        return patiently(
            lambda: lifecycle.start_request(load, "drill", self.delta if load == "inbound" else None)
        ).pk

    def wait(self, number):
        return wait_for(number)

    def read_meanwhile(self):
        return nullcontext()

    def store(self):
        queries = ("FROM sales ORDER BY id", "FROM sales__changes ORDER BY SEQUENCE", "FROM inbound__errors")
        return [self.loadlight.query(sql) for sql in queries]

    def shipped(self):
        with closing(sqlite3.connect(self.outside, timeout=30)) as database:
            tables = database.execute("SELECT 1 FROM sqlite_master WHERE name = 'sales'").fetchall()
            return sorted(database.execute("SELECT * FROM sales")) if tables else []

    def outcome(self, number):
        shown = self.loadlight.show(number)
        data = self.store() if shown["load"] == "inbound" else self.shipped()
        counts = sorted(tuple(kind.values()) for kind in shown["message_counts"] if kind["type"] != "I")
        return shown["state"], shown["records"], counts, data

    def is_untouched(self, load):
        return self.store() == self.before if load == "inbound" else not self.shipped()

    def undo(self, number):
        rollback.delete_request(number, "drill")
        if self.shipped():
            with closing(sqlite3.connect(self.outside, timeout=30)) as database, database:
                database.execute("DELETE FROM sales")


def wait_for(number):
    return patiently(LoadRequest.objects.filter(pk=number).exclude(state__in=Light.RUNNING.states).first)


def patiently(call):
    """Its first true result. The database may be down for a while."""

    def attempt():
        try:
            return call()
        except DatabaseError:
            connection.close()
            return None

    return wait_until(attempt, "the request")
