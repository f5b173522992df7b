"""Two loads into one store, with undos, removals and rebuilds in any order, against a plain model.

For a longer search: REPAIR_SEEDS=1-50 pytest tests/loads/repairs/test_random_repairs.py
"""

import os
import random
from collections import Counter
from dataclasses import dataclass

import pytest

from tests.support.documents import green
from tests.support.sales import COPIES, FIELDS, TARGETS, flow, remove, run

FIRST, _, LAST = os.environ.get("REPAIR_SEEDS", "1").partition("-")
YEARS = ["2024", "2025"]


@dataclass
class Record:
    id: str
    year: str
    amount: int
    factor: int
    is_removed: bool = False


@dataclass
class Run:
    load: str
    records: list
    replaces: list  # The years in which it is a snapshot.


class Model:
    def __init__(self, kind):
        self.kind, self.events = kind, {}  # By request: a Run, or the ids that a removal took.

    def runs(self):
        return {number: each for number, each in self.events.items() if isinstance(each, Run)}

    def standing(self):
        rows = []
        for event in self.events.values():
            if not isinstance(event, Run):
                rows = [(load, each) for load, each in rows if each.id not in event]
                continue
            overwritten = {each.id for each in event.records} if self.kind == "standard" else ()
            rows = [
                (load, each)
                for load, each in rows
                if each.id not in overwritten and not (load == event.load and each.year in event.replaces)
            ]
            rows += [(event.load, each) for each in event.records]
        return [each for _, each in rows if not each.is_removed]

    def remove(self, number, field, value):
        if self.kind == "standard":
            self.events[number] = {each.id for each in self.standing() if getattr(each, field) == value}
        for each in (each for own in self.runs().values() for each in own.records if self.kind != "standard"):
            each.is_removed |= getattr(each, field) == value

    def totals(self):
        totals = Counter()
        for each in self.standing():
            totals[each.id, each.year] += each.amount * each.factor
        return dict(totals)


class Walk:
    """`load` is a snapshot, and `other` one too, or a full load, or a delta of files."""

    def __init__(self, live, kind, mode, seed):
        self.live, self.model, self.random = live, Model(kind), random.Random(f"{kind} {mode} {seed}")
        self.modes, self.factor, self.year = {"load": "snapshot", "other": mode}, 1, ""
        self.apply()

    def apply(self):
        settings = {"max_deleted_percent": 100, "repeats": "allow"}
        only = {"year": [{"low": self.year}]} if self.year else {}
        own = flow(self.model.kind, mode="snapshot", filter=only, **settings)
        path = "other*.csv" if self.modes["other"] == "delta" else "other.csv"
        own["sources"]["more"] = {"type": "file", "path": path, "fields": FIELDS}
        rules = COPIES | {"amount": f"amount * {self.factor}"}
        own["transformations"]["other"] = {"source": "more", "target": "sales", "rules": rules}
        own["loads"]["other"] = {"transformation": "other", "mode": self.modes["other"]} | settings
        self.live.apply(own)

    def step(self):
        steps = [self.load, self.undo, self.remove, self.rebuild]
        self.random.choices(steps, [5, 4, 1, 1] if self.model.runs() else [1, 0, 0, 0])[0]()
        rows = self.live.query("SELECT id, year, sum(amount)::INT FROM sales GROUP BY ALL")
        assert {(id_, year): int(amount) for id_, year, amount in rows} == self.model.totals()

    def load(self):
        name, pick = self.random.choice(["load", "load", "other"]), self.random.choice
        if name == "load" and (year := pick(["", self.year, *YEARS])) != self.year:
            self.year = year
            self.apply()
        years, factor = ([self.year] if self.year else YEARS, 1) if name == "load" else (YEARS, self.factor)
        ids = self.random.sample("1234", self.random.randint(1, 3))
        records = [Record(id_, pick(years), self.random.randint(1, 999), factor) for id_ in ids]
        serial = f"{max(self.model.events, default=0):05}{self.random.random()}"
        file = "in.csv" if name == "load" else f"other{serial * (self.modes[name] == 'delta')}.csv"
        lines = [f"{each.id},{each.year},{each.amount}" for each in records]
        request = run(self.live, *lines, file=file, name=name)
        print(request["request"], name, years, lines)
        if request["light"] == "yellow":  # As the two loads overwrite each other.
            self.live.decide(request["request"], "green")
        green(self.live.show(request["request"]))
        self.model.events[request["request"]] = Run(name, records, years * (self.modes[name] == "snapshot"))

    def undo(self):
        number = self.random.choice(list(self.model.runs())[-3:])
        done = self.live.result("undo", number, "--reason", "Wrong file")
        print("undo", number, done["light"])
        if done["light"] == "green":
            del self.model.events[number]
        else:
            assert self.modes[self.model.events[number].load] == "snapshot"
            assert "cannot be undone, as request" in done["first_error"]

    def remove(self):
        field, value = self.random.choice([("id", "1"), ("id", "2"), ("year", "2024")])
        print("remove", field, value)
        self.model.remove(remove(self.live, f"{field}={value}"), field, value)

    def rebuild(self):
        """That of a snapshot would read the source as it is now, so only its rules stay the same."""
        runs = [each for each in self.model.runs().values() if each.load == "other"]
        if runs and self.modes["other"] != "snapshot":
            self.factor += 1
            self.apply()
            print("rebuild", green(self.live.result("rebuild", "other"))["request"])
            for each in (record for own in runs for record in own.records):
                each.factor = self.factor


@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))
@pytest.mark.parametrize("kind", TARGETS)
def test_after_each_step_the_store_equals_the_model(live, kind, seed):
    modes = ["snapshot", "delta", "full"]
    walk = Walk(live, kind, modes[(seed + list(TARGETS).index(kind) - 1) % 3], seed)
    for _ in range(16):
        walk.step()
