"""The repairs that the drill disturbs, in three layers: a store that sums, a cube, and the cube's totals."""

import random
import threading
from collections import Counter
from contextlib import contextmanager

from django.db import connection

from etlapp.loads import warehouse
from etlapp.loads.repairs.starting import Repair, start_repair
from etlapp.loads.requests import lifecycle
from etlapp.loads.requests.deleting import rollback
from tests.drill.job import patiently, wait_for
from tests.support import layers

REPAIRS = ("rebuild", "rebuild_delta", "undo", "remove")
STORES = ("r_sales", "r_summary", "r_top")
DELTAS = ("r_outbound", "r_onward")


def flow(into_store, into_cube):
    """With the factors of the first two layers' rules."""
    amount = {"formula": f"amount * {into_store}", "aggregation": "sum"}
    cut = {"package_size": 20}
    content = layers.flow("r_", cut, cut, to_store={"rules": layers.RULES | {"amount": amount}})
    content["transformations"]["r_to_summary"]["rules"]["amount"] = f"amount * {into_cube}"
    content["stores"]["r_top"] = content["stores"]["r_summary"] | {"type": "standard"}
    rules = {"region": "region", "amount": "amount"}
    content["transformations"]["r_to_top"] = {"source": "r_summary", "target": "r_top", "rules": rules}
    content["loads"]["r_onward"] = {"transformation": "r_to_top", "mode": "delta"}
    return content


class Repairs:
    """Both rules have changed since the files were loaded, so that each rebuild has an effect."""

    def __init__(self, loadlight):
        self.loadlight, rng = loadlight, random.Random(0)
        days = [
            [(key, ("EU", "US")[key % 2], rng.randrange(1, 100)) for key in rng.sample(range(50), 30)]
            for _ in range(2)
        ]
        loadlight.apply(flow(1, 1))
        first, _ = (loadlight.run("r_inbound", layers.csv(*rows))["request"] for rows in days)
        self._fetch(DELTAS)
        loadlight.apply(flow(2, 3))
        self.before, self.seen = self._totals(), []
        both = days[0] + days[1]
        self._repairs = {
            "rebuild": Repair(action="rebuild", load="r_inbound"),
            "rebuild_delta": Repair(action="rebuild", load="r_outbound"),
            "undo": Repair(action="undo", request=first),
            "remove": Repair(action="remove", store="r_sales", selection={"region": [{"low": "EU"}]}),
        }
        # Only the rows that a repair changes go through the cube's new rule.
        changed = {key for key, *_ in days[0]}
        self._due = {
            "rebuild": (totals(both, 2), totals(both, 6)),
            "rebuild_delta": (totals(both), totals(both, 3)),
            "undo": (totals(days[1]), totals(days[1]) + totals([r for r in days[1] if r[0] in changed], 2)),
            "remove": [totals([row for row in both if row[1] == "US"])] * 2,
        }

    def start(self, repair):
        self._present = repair
        return patiently(lambda: start_repair(self._repairs[repair], "drill", "The drill")).pk

    wait = staticmethod(wait_for)

    @contextmanager
    def read_meanwhile(self):
        is_over, self.seen = threading.Event(), []

        def read():
            while not is_over.wait(0.03):
                self.seen += [] if (now := self._totals()) in self.seen else [now]
            connection.close()

        reader = threading.Thread(target=read)
        reader.start()
        try:
            yield
        finally:
            is_over.set()
            reader.join()

    def outcome(self, number):
        """With the layers behind, which must come out as plain sums say."""
        after, shown = self._totals(), self.loadlight.show(number)
        assert self.seen, "The reader has seen nothing."
        assert all(each in (self.before, after) for each in self.seen), "A reader has seen half a repair."
        self._fetch(DELTAS)
        store, cube = self._due[self._present]
        assert self._totals() == [store, cube, cube], "A layer is wrong after the repair."
        queries = (
            "FROM r_sales ORDER BY id",
            "FROM r_sales__changes ORDER BY ALL",
            "FROM r_summary__changes ORDER BY ALL",
        )
        logs = [self.loadlight.query(sql.replace("FROM", "SELECT region, amount FROM")) for sql in queries]
        return shown["state"], shown["records"], logs

    def is_untouched(self, _):
        return self._totals() == self.before

    def undo(self, number):
        rollback.delete_request(number, "drill", confirmed=None)

    def _fetch(self, loads):
        for load in loads:
            assert wait_for(lifecycle.start_request(load, "drill").pk).state == "published"

    def _totals(self):
        """Of all layers at one moment."""
        stores = patiently(
            lambda: [[each[name].read() for name in STORES] for each in [warehouse.present()]]
        )[0]
        return [totals((0, row["region"], row["amount"]) for row in rows.to_pylist()) for rows in stores]


def totals(rows, factor=1):
    found = Counter()
    for _, region, amount in rows:
        found[region] += amount * factor
    return found
