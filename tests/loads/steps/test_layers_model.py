"""Random loads, decisions, repairs and deletions over file, store and cube, against plain dictionaries."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from etlapp.loads.error_stack import actions
from etlapp.loads.models import StackEntry
from tests.support import layers

records = st.tuples(
    st.integers(1, 4),
    st.sampled_from(["EU", "US", "EU", "US", "??"]),
    st.one_of(st.integers(-9, 99), st.integers(1, 9), st.just("bad")),
    st.sampled_from(["", "", "", "N", "D", "X", "R", "A"]),
)
# The region ?? is unknown, so that it warns.
WARNING_RULE = {"formula": "IF(LOOKUP(regions.known, region) = 'Y', region, region)", "on_miss": "warn"}


@dataclass(eq=False)
class Entry:
    record: tuple
    request: int
    taken_by: int | None = None


def totals(table):
    sums = Counter()
    for region, amount in table.values():
        sums[region] += amount
    return {region: total for region, total in sums.items() if total}


class Model:
    def __init__(self):
        self.tables = {0: {}}  # The store after each published request.
        self.fetches = {0: {}}  # The store as each request into the cube saw it.
        self.entries = []

    @property
    def table(self):
        return self.tables[max(self.tables)]

    @property
    def waiting(self):
        return [entry for entry in self.entries if entry.taken_by is None]

    def publish(self, number, records, blocked):
        """Gives the indexes of the records that were rejected or held back."""
        table, refused = dict(self.table), []
        for index, (key, region, amount, mode) in enumerate(records):
            if amount == "bad" or mode == "A" or key in blocked:
                blocked.add(key)
                refused.append(index)
            elif mode in ("D", "R"):
                table.pop(key, None)
            elif mode != "X":
                table[key] = (region, amount)
        self.tables[number] = table
        return refused

    def load(self, number, records):
        refused = self.publish(number, records, {entry.record[0] for entry in self.waiting})
        self.entries += [Entry(records[index], number) for index in refused]
        return len(refused)

    def repost(self, number):
        waiting = self.waiting
        refused = self.publish(number, [entry.record for entry in waiting], set())
        for index, entry in enumerate(waiting):
            entry.taken_by = None if index in refused else number

    def delete(self, numbers):
        self.tables = {number: table for number, table in self.tables.items() if number not in numbers}
        self.fetches = {number: table for number, table in self.fetches.items() if number not in numbers}
        self.entries = [entry for entry in self.entries if entry.request not in numbers]
        for entry in self.entries:
            entry.taken_by = None if entry.taken_by in numbers else entry.taken_by


class Layers(RuleBasedStateMachine):
    runs = itertools.count(1)

    def __init__(self, live):
        super().__init__()
        self.live, self.prefix, self.model = live, f"run{next(self.runs)}_", Model()
        self.size, self.held, self.files = None, None, itertools.count()
        self.set_size(2)

    def set_size(self, size):
        if size != self.size:
            self.size, cut = size, {"package_size": size}
            rules = {"rules": layers.RULES | {"region": WARNING_RULE}}
            self.live.apply(layers.flow(self.prefix, cut | {"on_error": "continue"}, cut, to_store=rules))

    @precondition(lambda self: not self.held)
    @rule(rows=st.lists(records, min_size=1, max_size=6), size=st.sampled_from([1, 2, 50]))
    def load(self, rows, size):
        self.set_size(size)
        # A delta loads each content once, and blank lines make it another.
        request = self.live.run(f"{self.prefix}inbound", layers.csv(*rows) + "\n" * next(self.files))
        if any(region == "??" and amount != "bad" and mode != "D" for _, region, amount, mode in rows):
            assert request["state"] == "held"
            self.held = request["request"], rows
        else:
            assert request["state"] == "published"
            assert request["records"]["rejected"] == self.model.load(request["request"], rows)

    @precondition(lambda self: self.held)
    @rule(light=st.sampled_from(["green", "green", "red"]))
    def decide(self, light):
        (number, rows), self.held = self.held, None
        assert self.live.decide(number, light)["light"] == light
        if light == "green":
            self.model.load(number, rows)

    @precondition(lambda self: len(self.model.tables) > 1)
    @rule()
    def fetch_into_the_cube(self):
        request = self.live.run(f"{self.prefix}outbound")
        assert request["state"] == "published"
        self.model.fetches[request["request"]] = self.model.table

    @precondition(lambda self: self.model.waiting and not self.held)
    @rule(data=st.data(), amount=st.integers(1, 9))
    def correct_and_repost(self, data, amount):
        index = data.draw(st.integers(0, len(self.model.waiting) - 1))
        entry, load = self.model.waiting[index], f"{self.prefix}inbound"
        entry.record = (*entry.record[:2], amount, "")
        stored = StackEntry.objects.waiting().filter(load__name=load)[index]
        actions.correct(
            load, StackEntry.objects.filter(pk=stored.pk), {"amount": str(amount), "mode": ""}, "model"
        )
        request = self.live.result("repost", load)
        if request["state"] == "held":
            assert {message["id"] for message in request["messages"] if message["type"] == "W"} == {"RULE"}
            self.live.decide(request["request"], "green")
        self.model.repost(request["request"])

    @precondition(lambda self: len(self.model.tables) > 2 or len(self.model.fetches) > 2)
    @rule(data=st.data())
    def delete(self, data):
        model = self.model
        number = data.draw(st.sampled_from(sorted({*model.tables, *model.fetches} - {0}, reverse=True)))
        deleted = set(map(int, re.findall(r"\d+", self.live.ok("delete", number, "--yes"))))
        layer = model.tables if number in model.tables else model.fetches
        assert min(deleted) == number
        assert deleted >= {later for later in layer if later > number}
        model.delete(deleted)
        if self.held and self.held[0] in deleted:
            self.held = None
        for fetch, seen in model.fetches.items():
            assert seen == model.tables[max(before for before in model.tables if before <= fetch)]

    @invariant()
    def everything_agrees(self):
        p = self.prefix
        rows = self.live.query(f"""
            SELECT 'store', id::TEXT, region, amount::INT::TEXT, 0 FROM {p}sales
            UNION ALL SELECT 'cube', '', region, amount::INT::TEXT, 0 FROM {p}summary
            UNION ALL SELECT 'log', id::TEXT, region, sum(amount)::INT::TEXT, 0 FROM {p}sales__changes
                GROUP BY id, region HAVING sum(amount) <> 0
            UNION ALL SELECT 'stack', id, region, amount, row_number() OVER () FROM {p}inbound__errors
            ORDER BY 5""")
        table = self.model.table

        def found(where):
            return {int(key): (region, int(amount)) for at, key, region, amount, _ in rows if at == where}

        assert found("store") == table
        assert found("log") == {key: row for key, row in table.items() if row[1]}
        cube = {region: int(amount) for at, _, region, amount, _ in rows if at == "cube"}
        assert cube == totals(self.model.fetches[max(self.model.fetches)])
        waiting = [tuple(map(str, entry.record[:3])) for entry in self.model.waiting]
        assert [row[1:4] for row in rows if row[0] == "stack"] == waiting


@pytest.mark.slow
def test_every_step_agrees_with_the_model(live):
    fields = {"region": "char(2)", "known": "char(1)"}
    live.apply(
        {
            "sources": {"region_file": {"type": "file", "fields": fields}},
            "stores": {"regions": {"type": "standard", "key": ["region"], "fields": fields}},
            "transformations": {
                "t": {"source": "region_file", "target": "regions", "rules": {f: f for f in fields}}
            },
            "loads": {"load_regions": {"transformation": "t"}},
        }
    )
    live.run("load_regions", "region,known\nEU,Y\nUS,Y\n")
    run_state_machine_as_test(lambda: Layers(live), settings=settings(max_examples=2, stateful_step_count=20))
