"""Once all entries are corrected and reposted, the target is what the corrected source would have given.

Random files go through real requests, and their corrected records through a fold of plain dictionaries.
LOADLIGHT_STACK_SEEDS=50 tries more.
"""

import os
import random

import pytest

from etlapp.loads.error_stack import actions
from etlapp.loads.models import StackEntry
from tests.support import stacks

SEEDS = range(int(os.environ.get("LOADLIGHT_STACK_SEEDS", "1")))
WAYS = {
    "overwrite": {"day": "overwrite", "amount": "overwrite"},
    "sum": {"amount": "sum"},
    "mixed": {"day": "overwrite", "amount": "sum"},
    "latest": {"day": "max", "amount": "sum"},
}
SECOND_LOADS = [{"day": "overwrite"}, {"amount": "sum"}, {"amount": "overwrite"}]
COLUMNS = "id, day, amount::INT"
MODES = ["", "", "", "", "N", "D", "X", "R"]
CASES = [(mode, ways) for mode in ("full", "delta") for ways in WAYS] + [("snapshot", "overwrite")]


def rules(ways):
    return {"id": "id"} | {name: {"formula": name, "aggregation": how} for name, how in ways.items()}


def apply_record(table, record, ways):
    key, day, amount, mode = record
    sums = "sum" in ways.values()
    if mode == "D" or (mode == "R" and not sums):
        table.pop(key, None)
    elif mode != "X" or sums:
        row = table.setdefault(key, {"day": None, "amount": None})
        for name, value in (("day", day), ("amount", amount)):
            if ways.get(name) == "sum":
                row[name] = (row[name] or 0) + value
            elif name in ways and mode not in ("X", "R"):
                row[name] = value if ways[name] == "overwrite" else max(value, row[name] or value)


def spoiled(record, chance):
    """A bad cell says what it should have been, so equal cells get equal corrections."""
    cells = list(record)
    if chance.random() < 0.4:
        place = chance.choice([0, 1, 2, 2, 2, 3])
        cells[place] = MODES.index(record[3]) if place == 3 else f"bad{record[place]}"
    return cells


class Walk:
    def __init__(self, live, chance, mode, ways):
        self.live, self.chance, self.mode = live, chance, mode
        self.ways = {"post": WAYS[ways]}
        content = stacks.flow(rules(WAYS[ways]), mode, package_size=chance.choice([1, 2, 3, 50]))
        if mode != "snapshot":
            self.ways["second"] = chance.choice(SECOND_LOADS)
            stacks.with_load(
                content, "second", rules(self.ways["second"]), mode=chance.choice(["full", "delta"])
            )
        live.apply(content)
        self.table, self.files = {}, []

    def load(self):
        chance = self.chance
        name = chance.choice(["post", *self.ways])
        if self.files and chance.random() < 0.25:
            records, cells = chance.choice(self.files)
        else:
            if self.mode == "snapshot":
                keys, modes = chance.sample(range(1, 6), chance.randint(2, 4)), [""]
            else:
                keys, modes = chance.choices(range(1, 4), k=chance.randint(2, 6)), MODES
            records = [
                (key, chance.randint(1, 30), chance.randint(-9, 99), chance.choice(modes)) for key in keys
            ]
            cells = [spoiled(record, chance) for record in records]
        self.files.append((records, cells))
        # A delta loads each content once, and blank lines make it another.
        self.publish(self.live.run(name, stacks.csv(*cells) + "\n" * len(self.files)))
        if self.mode == "snapshot":
            # One with rejects is held, as it deletes no key. Only the keys that it leaves may stay.
            left = stacks.book(self.live, columns=COLUMNS) if stacks.entries(self.live) else []
            self.table = {key: {"day": day, "amount": amount} for key, day, amount in left}
        for record in records:
            apply_record(self.table, record, self.ways[name])

    def repost(self, load, share):
        if not (entries := stacks.entries(self.live, load)):
            return
        for entry in entries:
            values = {name: text[3:] for name, text in entry["values"].items() if text.startswith("bad")}
            if entry["values"]["mode"].isdigit():
                values["mode"] = MODES[int(entry["values"]["mode"])]
            if values and self.chance.random() < share:
                actions.correct(load, StackEntry.objects.filter(pk=entry["id"]), values, "tester")
        self.publish(self.live.result("repost", load))

    def publish(self, request):
        if request["light"] == "yellow":
            assert all(kind == ("STACK", 2) or kind[0] == "SNAPSHOT" for kind in stacks.warnings(request))
            request = self.live.decide(request["request"], "green")
        assert request["light"] == "green", request["messages"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("mode", "ways"), CASES)
@pytest.mark.slow
def test_the_target_is_what_the_corrected_source_would_have_given(live, mode, ways, seed):
    chance = random.Random(f"{mode} {ways} {seed}")
    walk = Walk(live, chance, mode, ways)
    for _ in range(5):
        walk.load()
        if chance.random() < 0.3:
            walk.repost(chance.choice(list(walk.ways)), share=0.5)
    for load in chance.sample(list(walk.ways), len(walk.ways)):
        walk.repost(load, share=1)
        assert stacks.entries(live, load) == []
    assert StackEntry.objects.exists()
    expected = [(key, row["day"], row["amount"]) for key, row in sorted(walk.table.items())]
    assert stacks.book(live, columns=COLUMNS) == expected
