"""How a draft's result differs from the active version's, added up over the packages."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Context, Decimal
from typing import Any

import pyarrow as pa

from etlcore.casting import as_text
from etlcore.counts import Counts
from etlcore.definitions.flow import Flow
from etlcore.dryruns.simulation.changes import SHOWN_ROWS, Changes, shown_columns
from etlcore.dryruns.simulation.tracing import Trace
from etlcore.fields import RECORDMODE, Structure
from etlcore.transform.writes import written_fields

_EXACT = Context(prec=100)


class VersionComparison:
    def __init__(self, active: Flow, draft: Flow, load: str) -> None:
        self._plans, self._load = (active, draft), load
        self._targets = [plan.structure(plan.ends_of(load)[1]) for plan in self._plans]
        self._names = list(dict.fromkeys([*self._targets[1].names, *self._targets[0].names]))
        self._counts, self._stopped = Counts(), 0
        self._rows: Counter[str] = Counter(changed=0, added=0, removed=0)
        self._by_field: Counter[str] = Counter()
        self._totals: defaultdict[tuple[str, str], list[Decimal]] = defaultdict(
            lambda: [Decimal(), Decimal()]
        )
        self._table: dict[str, Any] = {"columns": [], "numbers": [], "rows": []}

    def add(self, active: Trace, draft: Trace, number: int) -> None:
        self._counts += active.outcome.counts
        if active.outcome.rows is None or draft.outcome.rows is None:
            self._stopped += 1
            return
        results = active.states[-1], draft.states[-1]
        changes = Changes(*results, [*self._names, RECORDMODE], draft.records)
        self._rows.update(changes.counts)
        self._by_field.update(changes.by_field)
        for side, rows in enumerate(results):
            for key, amount in _sums(rows, self._targets[side]):
                self._totals[key][side] = _EXACT.add(self._totals[key][side], amount)
        if any(changes.counts.values()) and len(self._table["rows"]) < self._room:
            table = changes.table(shown_columns(self._names, *results), "different")
            rows = [*self._table["rows"], *(row | {"package": number} for row in table["rows"])]
            columns = list(dict.fromkeys([*self._table["columns"], *table["columns"]]))
            self._table = table | {"columns": columns, "rows": rows[: self._room]}

    def content(self) -> dict[str, Any]:
        totals = [
            {"field": field, "unit": unit, "active": f"{old:f}", "draft": f"{new:f}"}
            | {"difference": f"{_EXACT.subtract(new, old):f}"}
            for (field, unit), (old, new) in sorted(self._totals.items())
            if old != new
        ]
        return dict(self._rows) | {
            "active_records": vars(self._counts),
            "packages_not_compared": self._stopped,
            "fields": dict(self._by_field),
            "totals": totals[:SHOWN_ROWS],
            "writes": list(self._changed_writes()),
            "table": self._narrowed() | {"total": self._rows.total()},
        }

    @property
    def _room(self) -> int:
        return SHOWN_ROWS if len(self._names) <= 60 else SHOWN_ROWS // 5

    def _narrowed(self) -> dict[str, Any]:
        """The key and the fields that differ come first, as a wide table would hide them."""
        first = [*self._targets[1].key, *self._by_field]
        return self._table | {"columns": sorted(self._table["columns"], key=lambda name: name not in first)}

    def _changed_writes(self) -> Iterator[str]:
        """Equal rows can still leave the target different."""
        sides = [written_fields(plan, self._load) for plan in self._plans]
        for name in self._names:
            old, new = (" or ".join(sorted({each.get(name, "keep") for each in side})) for side in sides)
            if old != new:
                yield f"The target's {name} is updated by {new}, no longer by {old}."


def _sums(rows: pa.Table, target: Structure) -> Iterator[tuple[tuple[str, str], Decimal]]:
    """Each key figure's total for each currency or unit. Floats have no exact one."""
    for field in target:
        if not field.is_key_figure or field.type.kind == "float":
            continue
        unit = target.find(field.currency or field.unit)
        units = as_text(rows[unit.name]) if unit else pa.repeat("", rows.num_rows)
        amounts = rows[field.name].cast(pa.decimal256(76, field.type.scale))
        summed = pa.table({"unit": units, "amount": amounts}).group_by("unit").aggregate([("amount", "sum")])
        yield from (((field.name, row["unit"]), row["amount_sum"] or Decimal()) for row in summed.to_pylist())
