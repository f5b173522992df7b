"""What each layer should hold. It knows nothing of packages, change logs, contributions or files."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.model.layers.definitions import DELTAS, FILE_LOADS, STORES

FIGURES = ("amount", "count")


@dataclass
class Booking:
    """What one record has given to a target."""

    record: dict
    row: dict | None
    is_removed: bool = False


@dataclass
class Run:
    load: str
    bookings: list
    year: str = ""  # A snapshot's filter.


@dataclass
class Delta:
    booked: dict = field(default_factory=dict)  # By the source's key.
    changed: set = field(default_factory=set)  # The keys that have changed in the source since it last ran.
    delivered: set = field(default_factory=set)  # Those of them that more than a repair or a rework changed.
    looked_up: set = field(default_factory=set)  # The headers and centres whose values have.
    has_run: bool = False


def key_of(store, row):
    return tuple(row[name] for name in STORES[store]["key"])


class Model:
    def __init__(self, factors):
        self.factors = factors
        self.events = {}  # By request: a Run, or the store and the keys of a removal.
        self.deltas = {name: Delta() for name in DELTAS}
        self._seen = self._sources()

    def rows(self, store):
        """By key. An append store's are its totals by all other fields."""
        loads = [name for name, (_, target) in DELTAS.items() if target == store]
        if loads:
            booked = self.deltas[loads[0]].booked.values()
            return combined(store, [each.row for each in booked if each.row and not each.is_removed])
        if STORES[store]["type"] != "standard":
            return combined(store, [each.row for each in self.standing(store)])
        rows = {}
        for event in self.events.values():
            if isinstance(event, Run) and FILE_LOADS[event.load][1] == store:
                for each in event.bookings:
                    rows[key_of(store, each.row)] = None if each.record.get("mode") else each.row
            elif isinstance(event, tuple) and event[0] == store:
                rows |= dict.fromkeys(event[1])
        return {key: row for key, row in rows.items() if row}

    def standing(self, store):
        """What files have brought into a store that adds. A snapshot replaces what lies inside its filter."""
        found = []
        for run in self.runs_into(store):
            if run.load == "load_stock":
                found = [each for each in found if run.year and each.record["year"] != run.year]
            found += run.bookings
        return [each for each in found if not each.is_removed]

    def runs_into(self, store):
        return [
            run for run in self.events.values() if isinstance(run, Run) and FILE_LOADS[run.load][1] == store
        ]

    def load(self, number, load, records, year=""):
        passing = [record for record in records if not year or record["year"] == year]
        self.events[number] = Run(
            load, [Booking(record, self._row(load, record)) for record in passing], year
        )
        self._notice(is_delivery=True)

    def undo(self, number):
        del self.events[number]
        self._notice()

    def remove(self, number, store, name, value):
        if load := next((name for name, (_, target) in DELTAS.items() if target == store), None):
            bookings = self.deltas[load].booked.values()
        elif STORES[store]["type"] == "standard":
            bookings = []
            self.events[number] = store, [key for key, row in self.rows(store).items() if row[name] == value]
        else:
            bookings = [each for run in self.runs_into(store) for each in run.bookings]
        for each in bookings:
            each.is_removed |= bool(each.row) and each.row[name] == value
        self._notice(is_delivery=True)

    def rebuild(self, load, name=None, value=None):
        if load in DELTAS and name is None:
            self.fetch(load)
        if load in DELTAS:
            delta = self.deltas[load]
            bookings = delta.booked.values()
            delta.looked_up = delta.looked_up if name else set()
        else:
            bookings = [each for run in self.runs_into(FILE_LOADS[load][1]) for each in run.bookings]
        for each in bookings:
            if name is None or each.record[name] == value:
                each.row = self._row(load, each.record)
        self._notice()

    def fetch(self, load):
        delta, records = self.deltas[load], self._records(DELTAS[load][0])
        for key in {*records, *delta.booked}:
            if key not in records:
                del delta.booked[key]
            elif key in delta.changed or key not in delta.booked:
                stays_out = (
                    key in delta.booked and delta.booked[key].is_removed and key not in delta.delivered
                )
                delta.booked[key] = Booking(records[key], self._row(load, records[key]), stays_out)
            elif self._looks_up(load, records[key]) in delta.looked_up:
                delta.booked[key].row = self._row(load, records[key])
        is_delivery = bool(delta.delivered) or not delta.has_run
        delta.changed, delta.delivered, delta.looked_up, delta.has_run = set(), set(), set(), True
        self._notice(is_delivery)

    def _records(self, store):
        if store != "inbox":
            return self.rows(store)
        latest = {(each.row["doc"], each.row["pos"]): each for each in self.standing(store)}
        return {key: each.row for key, each in latest.items() if not each.record["mode"]}

    def _looks_up(self, load, record):
        if load == "summarise":
            return "centres", record["centre"]
        return ("headers", record["doc"]) if "doc" in record else None

    def _sources(self):
        return {source: self._records(source) for source, _ in DELTAS.values()} | {
            "headers": {doc: row["region"] for (doc,), row in self.rows("headers").items()},
            "centres": {centre: row["division"] for (centre,), row in self.rows("centres").items()},
        }

    def _notice(self, is_delivery=False):
        before, self._seen = self._seen, self._sources()
        changed = {
            store: {key for key in {*before[store], *now} if before[store].get(key) != now.get(key)}
            for store, now in self._seen.items()
        }
        for load, delta in self.deltas.items():
            delta.changed |= changed[DELTAS[load][0]]
            delta.delivered |= changed[DELTAS[load][0]] if is_delivery else set()
            delta.looked_up |= {(store, key) for store in ("headers", "centres") for key in changed[store]}

    def _row(self, load, record):
        if load == "enrich" and record["status"] != "O":
            return None
        values = record | {"count": 1, "largest": record.get("amount")}
        values["amount"] = record.get("amount", 0) * self.factors[load]
        if load in DELTAS and "doc" in record and "region" not in record:
            values["region"] = self._seen["headers"].get(record["doc"], "")
        if load == "summarise":
            values["division"] = self._seen["centres"].get(record["centre"], "")
        target = (DELTAS | FILE_LOADS)[load][1]
        return {name: values[name] for name in STORES[target]["fields"]}


def combined(store, rows):
    kind, fields = STORES[store]["type"], STORES[store]["fields"]
    if kind == "standard" and store != "totals":
        return {key_of(store, row): row for row in rows}
    telling = [name for name in fields if name not in (*FIGURES, "largest")]
    sums, largest = defaultdict(Counter), defaultdict(list)
    for row in rows:
        key = tuple(row[name] for name in telling)
        sums[key].update({name: row[name] for name in FIGURES if name in fields})
        largest[key].append(row.get("largest"))
    return {
        key: dict(zip(telling, key, strict=True))
        | dict(own)
        | ({"largest": max(largest[key])} if store == "totals" else {})
        for key, own in sums.items()
        if store == "totals" or any(own.values())
    }
