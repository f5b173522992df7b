"""Random steps of a team at work. After each, the stores are compared with the plain model."""

import itertools
import json
import random
import re
from collections import Counter

from etlapp.loads.models import StackEntry
from etlapp.loads.requests.objects import renaming
from etlapp.modeling import catalog
from tests.model.definitions import COLUMNS, CUBES, LOADS, SOURCES, STORES, Definitions
from tests.model.plain import Model, Record, Run, totals

KEYS = range(1, 9)
FILE_LOADS = [load for load in LOADS if load != "outbound"]
# Causes that the walk does not foresee, and that are rightly a person's to decide on.
MAY_HOLD = {("POINTER", 1), ("SNAPSHOT", 4), ("MERGE", 4)}


class Walk:
    def __init__(self, live, seed):
        self.live, self.random, self.model = live, random.Random(seed), Model()
        self.definitions = Definitions(f"s{seed}_")
        self.fetches = {}  # Each green request into a cube from the store: its cube, and the totals then.
        self.files, self.documents = {}, itertools.count(1)
        self.done = Counter()
        self._apply()

    def step(self):
        weights = {
            self.load: 10,
            self.load_again: 1,
            self.load_duplicates: 1,
            self.fetch: 2,
            self.repair: 4,
            self.delete: 1,
            self.rename_object: 1,
            self.change_fields: 2,
            self.change_route: 1,
        }
        [step] = self.random.choices(list(weights), list(weights.values()))
        print(f"\n{step.__name__}:", end=" ")
        step()
        self.done[step.__name__] += 1
        self.compare()

    def finish(self):
        for load in FILE_LOADS:
            self.repair(load)
        self.fetch()
        assert not self._waiting_keys()
        self.compare()

    def load(self):
        load = self.random.choice([*FILE_LOADS, "inbound"])
        has_versions = "orders" in self.definitions.routes[load][0]
        count = self.random.randint(1, 6)
        keys = self.random.choices(KEYS, k=count) if has_versions else self.random.sample(KEYS, count)
        records = [self._record(load, key, has_versions, damage=0.15) for key in keys]
        self._run(load, records, self._text(load, records))

    def load_again(self):
        """The last file of a load into a target that adds."""
        load = self.random.choice(["posting", "balancing"])
        number, records, text, added = self.files.get(load, (0, [], "", []))
        is_booked = number in self.model.runs and not any(record.is_damaged for record in records)
        if is_booked and added == self.definitions.added:
            self._run(load, records, text, must_hold=("REPEAT", 1))

    def load_duplicates(self):
        first = self._record("refresh", self.random.choice(KEYS))
        records = [first, Record(first.key, first.values | {"amount": first.values["amount"] + 1})]
        self._run("refresh", records, self._text("refresh", records), must_hold=("MERGE", 2))

    def fetch(self):
        request = self._decided(self.live.run(self.definitions.name("outbound")))
        if request["light"] == "green":
            rows = self._stored()["sales"].values()
            self.fetches[request["request"]] = self.definitions.routes["outbound"][1], totals(rows)

    def repair(self, load=None):
        """Corrects and reposts all of a load's entries, also those of the routes that it had before."""
        load = load or self.random.choice(sorted({load for load, _ in self._waiting_keys()}) or FILE_LOADS)
        present, (_, sources, targets) = self.definitions.routes[load], LOADS[load]
        self._correct_and_repost(load)
        for route in itertools.product(sources, targets):
            if route != present and self._entries(load, "--aside"):
                self._set_route(load, route)
                self._correct_and_repost(load)
        self._set_route(load, present)

    def delete(self):
        if numbers := sorted({*self.model.runs, *self.fetches, *self.model.repairs})[-5:]:
            said = self.live.ok("delete", self.random.choice(numbers), "--yes")
            print(said, end="")
            for number in map(int, re.findall(r"\d+", said)):
                self.model.runs.pop(number, None)
                self.fetches.pop(number, None)
                self.model.repairs.pop(number, None)

    def rename_object(self):
        kinds = dict.fromkeys(LOADS, "loads") | dict.fromkeys(SOURCES, "sources")
        kinds |= dict.fromkeys(STORES + CUBES, "stores") | {
            f"for_{load}": "transformations" for load in LOADS
        }
        thing = self.random.choice(list(kinds))
        print(thing, end="")
        definition = catalog.find(kinds[thing], self.definitions.name(thing))
        self.definitions.rename(thing)
        renaming.rename(definition, self.definitions.name(thing), "walk")

    def change_fields(self):
        definitions, change = self.definitions, self.random.choice(["rename", "add", "widen", "cut"])
        print(change, end="")
        if change == "rename":
            definitions.rename(self.random.choice(COLUMNS))
        elif change == "add":
            definitions.added = [*definitions.added, f"note_{len(definitions.added)}"]
        elif change == "widen":
            definitions.digits = min(definitions.digits + 3, 38)
        else:
            definitions.package_size = self.random.choice([1, 2, 3, 50])
        self._apply()

    def change_route(self):
        load = self.random.choice(["inbound", "refresh", "snapshot", "outbound"])
        self._set_route(load, tuple(map(self.random.choice, LOADS[load][1:])))

    def compare(self):
        """A key with a waiting entry is not compared yet: the model has its corrected record."""
        stored, waiting = self._stored(), self._waiting_keys()
        for store in STORES:
            open_keys = {key for load, key in waiting if store in LOADS[load][2]}
            expected = {key: row for key, row in self.model.rows(store).items() if key not in open_keys}
            assert {key: row for key, row in stored[store].items() if key not in open_keys} == expected, store
        if all(load != "posting" for load, _ in waiting):
            postings = (record.values for record in self.model.postings("postings"))
            assert totals(stored["postings"].values()) == totals(postings)
        for cube in LOADS["outbound"][2]:
            fetched = [sums for _, (target, sums) in sorted(self.fetches.items()) if target == cube]
            assert totals(stored[cube].values()) == (fetched[-1] if fetched else {}), cube

    def _apply(self):
        self.live.apply(self.definitions.flow())

    def _set_route(self, load, route):
        if route != self.definitions.routes[load]:
            print(load, route, end=" ")
            self.definitions.routes[load] = route
            self._apply()

    def _record(self, load, key, has_versions=False, damage=0.0):
        values = {"region": self.random.choice(["EU", "US"]), "amount": self.random.randint(1, 99)}
        if load == "rating":
            values = {"rating": values["amount"]}
        elif load == "inbound":
            values |= {name: self.random.choice("abc") for name in self.definitions.added}
        return Record(key, values, has_versions and self.random.random() < 0.2, self.random.random() < damage)

    def _text(self, load, records):
        lines = [["doc", *COLUMNS, "mode", *self.definitions.added]]
        for record in records:
            values = record.values
            amount = "x" * record.is_damaged + str(values.get("amount") or values["rating"])
            cells = [next(self.documents), record.key, values.get("region", ""), amount, "D" * record.deletes]
            lines.append([*cells, *(values.get(name, "") for name in self.definitions.added)])
        return "".join(",".join(map(str, line)) + "\n" for line in lines)

    def _run(self, load, records, text, must_hold=None):
        print(load, text.replace("\n", " | "), end="")
        request = self._decided(self.live.run(self.definitions.name(load), text), must_hold)
        if request["light"] == "green":
            target = self.definitions.routes[load][1]
            run = Run(load, target, records, sums=load == "balancing", is_snapshot=load == "snapshot")
            self.model.runs[request["request"]] = run
            self.files[load] = request["request"], records, text, self.definitions.added

    def _decided(self, request, must_hold=None, may_hold=MAY_HOLD):
        causes = {(hold["id"], hold["number"]) for hold in request["holds"]}
        print(f" request {request['request']} {request['state']} {sorted(causes)}", end="")
        assert request["light"] != "red", request["messages"]
        assert causes - may_hold == ({must_hold} if must_hold else set()), request["holds"]
        if causes:
            request = self.live.decide(request["request"], self.random.choice(["green", "green", "red"]))
            print(f" set {request['light']}", end="")
            self.done["held"] += 1
        return request

    def _correct_and_repost(self, load):
        name, amount = self.definitions.name(load), self.definitions.source_field("amount")
        if not (entries := self._entries(load)):
            return
        for entry in entries:
            if (text := entry["values"][amount]).startswith("x"):
                self.live.ok("errors", name, entry["id"], "--set", f"{amount}={text[1:]}")
        print(load, end="")
        request = self._decided(self.live.result("repost", name), may_hold=set())
        assert not self._entries(load)
        self.model.repairs[request["request"]] = load
        self.done["reposted entries"] += len(entries)

    def _entries(self, load, *flags):
        return json.loads(self.live.ok("errors", self.definitions.name(load), *flags, "--json"))["entries"]

    def _waiting_keys(self):
        loads = {self.definitions.name(load): load for load in FILE_LOADS}
        entries = StackEntry.objects.waiting().values_list("load__name", "values")
        return {
            (loads[load], int(text))
            for load, values in entries
            for name, text in json.loads(values).items()
            if name.startswith("id_")
        }

    def _stored(self):
        selects = (
            f"SELECT '{each}', to_json(t) FROM {self.definitions.name(each)} t" for each in STORES + CUBES
        )
        stored = {each: {} for each in STORES + CUBES}
        for store, text in self.live.query(" UNION ALL ".join(selects)):
            row = {name: value for name, value in json.loads(text).items() if value not in (None, "")}
            row |= {name: float(row[name]) for name in ("amount", "rating", "count") if name in row}
            stored[store][row.pop("id") if store in STORES else row.get("region")] = row
        return stored
