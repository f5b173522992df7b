"""Random steps that change data, rules and history. After each, every layer is compared with the model."""

import json
import random
from collections import Counter

from tests.model.layers.definitions import DELTAS, FILE_LOADS, STORES, Definitions
from tests.model.layers.plain import Model, Run, combined, key_of
from tests.support.documents import causes

DOCS, CENTRES, YEARS = ["1", "2", "3", "4"], ["C1", "C2", "C3"], ["2024", "2025"]
VALUES = {"region": ["EU", "US", "AP"], "doc": DOCS, "centre": CENTRES, "year": YEARS}
# The field by which rows are removed from a store, and that by which a load is rebuilt in part.
REMOVABLE = {"items": "doc", "headers": "region", "inbox": "doc", "postings": "centre", "stock": "centre"}
REMOVABLE |= dict.fromkeys(["enriched", "by_region", "totals", "journal", "summary"], "region")
SELECTABLE = dict.fromkeys(["load_items", "enrich", "move", "total", "note", "summarise"], "doc")
SELECTABLE |= dict.fromkeys(["load_postings", "load_stock"], "centre")
# Whether these records count as changed depends on more than their values, which the model does not follow.
ALWAYS_REBUILT = ("collect", "pick", "report", "pass_on")


class Walk:
    def __init__(self, live, seed):
        self.live, self.random, self.definitions = live, random.Random(seed), Definitions()
        self.model, self.done = Model(self.definitions.factors), Counter()
        self.definitions.package_size = self.random.choice([2, 3, 50])
        live.apply(self.definitions.flow())
        for step in (
            self.load_headers,
            self.load_centres,
            self.load_items,
            self.load_postings,
            self.fetch_all,
        ):
            step()

    def step(self):
        weights = {self.load_items: 4, self.load_headers: 4, self.load_centres: 1, self.load_postings: 2}
        weights |= {self.fetch: 8, self.change_rule: 2, self.rebuild: 3, self.undo: 3, self.remove: 2}
        [step] = self.random.choices(list(weights), list(weights.values()))
        print(f"\n{step.__name__}:", end=" ")
        step()
        self.done[step.__name__] += 1
        self.compare()

    def fetch_all(self):
        for load in DELTAS:
            self._fetch(load)
        self.compare()

    def fetch(self):
        for load in filter(self.random.sample(list(DELTAS), 3).__contains__, DELTAS):
            self._fetch(load)

    def load_items(self):
        pick = self.random.choice
        records = [
            {"doc": pick(DOCS), "pos": pick("12"), "centre": pick(CENTRES), "status": pick("OOOP")}
            | {"amount": self.random.randint(1, 99), "mode": pick(["", "", "", "", "D"])}
            for _ in range(self.random.randint(1, 5))
        ]
        self._load("load_items", records)
        self._load("load_inbox", records)

    def load_headers(self):
        pick = self.random.choice
        docs = self.random.sample(DOCS, self.random.randint(1, 2))
        records = [
            {
                "doc": doc,
                "region": pick(VALUES["region"]),
                "note": pick("ab"),
                "mode": pick(["", "", "", "D"]),
            }
            for doc in docs
        ]
        self._load("load_headers", records)

    def load_centres(self):
        centres = self.random.sample(CENTRES, 2)
        self._load(
            "load_centres",
            [{"centre": each, "division": self.random.choice(["D1", "D2"])} for each in centres],
        )

    def load_postings(self):
        pick = self.random.choice
        records = [
            {"year": year, "centre": pick(CENTRES), "amount": self.random.randint(1, 99)}
            for year in YEARS * 2
        ]
        self._load("load_postings", records)
        self.definitions.year = pick(["", *YEARS])
        self.live.apply(self.definitions.flow())
        self._load("load_stock", records, self.definitions.year)

    def change_rule(self):
        load = self.random.choice(["load_items", "load_postings", "load_stock", *DELTAS])
        print(load, end="")
        self.definitions.factors[load] += 1
        self.live.apply(self.definitions.flow())
        if load in ALWAYS_REBUILT:
            self.rebuild(load)

    def rebuild(self, load=None):
        load = load or self.random.choice(list(SELECTABLE))
        if load in FILE_LOADS and not self.model.runs_into(FILE_LOADS[load][1]):
            return
        where = ()
        # Of two states of a record, a selection would have to name both.
        if load in SELECTABLE and self.random.random() < 0.4:
            where = SELECTABLE[load], self.random.choice(VALUES[SELECTABLE[load]])
        self._green("rebuild", load, *(["--where", "=".join(where)] if where else []))
        self.model.rebuild(load, *where)

    def undo(self):
        runs = [number for number, run in self.model.events.items() if isinstance(run, Run)]
        number = self.random.choice(runs)
        done = self.live.command("undo", number, "--reason", "Wrong file", "--json")
        print(number, self.model.events[number].load, end="")
        if done.returncode == 0:
            self.model.undo(number)
            self.done["undone"] += 1
        else:
            assert self.model.events[number].load == "load_stock", done.stdout + done.stderr
            assert "cannot be undone, as request" in done.stdout

    def remove(self):
        store = self.random.choice(list(REMOVABLE))
        name = REMOVABLE[store]
        value = self.random.choice(VALUES[name])
        number = self._green("remove", store, "--where", f"{name}={value}", "--reason", "Not ours", "--yes")
        self.model.remove(number, store, name, value)

    def compare(self):
        selects = (f"SELECT '{store}', to_json(t) FROM {store} t" for store in STORES)
        stored = {store: [] for store in STORES}
        for store, text in self.live.query(" UNION ALL ".join(selects)):
            stored[store].append(
                {name: value or 0 if name == "amount" else value for name, value in json.loads(text).items()}
            )
        for store, rows in stored.items():
            is_keyed = STORES[store]["type"] != "append"
            found = {key_of(store, row): row for row in rows} if is_keyed else combined(store, rows)
            if store != "inbox":
                assert found == self.model.rows(store), store

    def _fetch(self, load):
        self._green("run", load)
        self.model.fetch(load)

    def _load(self, load, records, year=""):
        lines = [records[0].keys(), *(map(str, record.values()) for record in records)]
        text = "".join(",".join(line) + "\n" for line in lines)
        file = self.live.write(f"{load}-{len(self.model.events)}-{self.random.random()}.csv", text)
        print(text.replace("\n", " | "), end="")
        self.model.load(self._green("run", load, "--file", file), load, records, year)

    def _green(self, *arguments):
        request = self.live.result(*arguments)
        print(
            f"[{request['request']}:",
            *arguments[: 2 if arguments[0] == "run" else 4],
            "]",
            end=" ",
        )
        if self.done["remove"] and causes(request) == [("REPAIR", 7)]:
            request = self.live.decide(request["request"], "green")
            self.done["held"] += 1
        assert request["light"] == "green", (request["holds"], request["messages"])
        return request["request"]
