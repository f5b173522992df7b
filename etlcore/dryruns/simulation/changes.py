"""How one state of a package differs from another. Rows belong together by their RECORD."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text
from etlcore.dryruns.source_check import shortened
from etlcore.fields import RECORD, RECORDMODE, RULE_GROUP

SHOWN_ROWS = 100
SHOWN_CELLS = 6000

_NONE = -1


class Changes:
    def __init__(self, before: pa.Table, after: pa.Table, compared: Sequence[str], records: int) -> None:
        """`records` is how many the package came with. A RECORD above that is a row that a routine added."""
        self._before, self._after, self._records = before, after, records
        self._old, self._new = _pairs(before, after)
        is_paired = (self._old != _NONE) & (self._new != _NONE)
        old, new = self._old[is_paired], self._new[is_paired]
        self._differs: dict[str, np.ndarray] = {}
        for name in compared:
            differs = np.zeros(len(is_paired), bool)
            differs[is_paired] = _differing(_column(before, name).take(old), _column(after, name).take(new))
            if differs.any():
                self._differs[name] = differs
        self._is_changed = np.logical_or.reduce([np.zeros(len(is_paired), bool), *self._differs.values()])
        self._is_different = self._is_changed | ~is_paired

    @property
    def counts(self) -> dict[str, int]:
        masks = {"changed": self._is_changed, "added": self._old == _NONE, "removed": self._new == _NONE}
        return {name: int(mask.sum()) for name, mask in masks.items()}

    @property
    def by_field(self) -> dict[str, int]:
        return {name: int(differs.sum()) for name, differs in self._differs.items()}

    def table(self, names: Sequence[str], part: str = "all", most: int = SHOWN_ROWS) -> dict[str, Any]:
        """Plain JSON. `part` is all, before, after or different. Rows that differ get half the room."""
        parts = {"before": self._old != _NONE, "after": self._new != _NONE, "different": self._is_different}
        wanted = np.flatnonzero(parts.get(part, np.ones(len(self._old), bool)))
        most = min(most, max(5, SHOWN_CELLS // max(len(names), 1)))
        chosen = wanted[self._is_different[wanted]][: most // 2]
        chosen = np.sort([*chosen, *wanted[~np.isin(wanted, chosen)][: most - len(chosen)]]).astype(np.int64)
        old, new = (
            _texts(self._before, names, self._old[chosen]),
            _texts(self._after, names, self._new[chosen]),
        )
        rows = []
        for index, before, after in zip(chosen, old, new, strict=True):
            values = before if part == "before" or self._new[index] == _NONE else after
            record = int(values.pop(RECORD))
            rows.append(
                {
                    "record": record if record <= self._records else None,
                    "change": self._change(index),
                    "values": values,
                    "before": {
                        name: before[name] for name, differs in self._differs.items() if differs[index]
                    },
                }
            )
        sides = [self._before] if part == "before" else [self._after, self._before]
        numbers = [
            name
            for name in names
            if _is_number(next((s for s in sides if name in s.schema.names), sides[0]), name)
        ]
        return {"columns": list(names), "numbers": numbers, "rows": rows, "total": len(wanted)}

    def _change(self, index: int) -> str:
        if self._old[index] == _NONE:
            return "added"
        return "removed" if self._new[index] == _NONE else "changed" if self._is_changed[index] else ""


def shown_columns(names: Sequence[str], *tables: pa.Table) -> list[str]:
    """The fields, and the engine's columns where they say something."""
    telling = [
        name
        for name in (RULE_GROUP, RECORDMODE)
        if any(pc.any(pc.not_equal(_column(table, name), "")).as_py() for table in tables)
    ]
    return list(dict.fromkeys([*names, *telling]))


def _pairs(before: pa.Table, after: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers on both sides, in the order of `after`. A removed row follows its old predecessor."""
    has_groups = all(RULE_GROUP in rows.column_names for rows in (before, after))
    origins = np.concatenate([rows[RECORD].to_numpy() for rows in (before, after)]).astype(np.int64)
    if has_groups:
        groups = pa.concat_arrays([as_text(rows[RULE_GROUP]) for rows in (before, after)]).dictionary_encode()
        origins = origins * len(groups.dictionary) + groups.indices.to_numpy()
    old_keys, new_keys = _numbered(origins[: before.num_rows]), _numbered(origins[before.num_rows :])
    old = pc.index_in(new_keys, old_keys).fill_null(_NONE).to_numpy()
    new_of_old = pc.index_in(old_keys, new_keys).fill_null(_NONE).to_numpy()
    removed = np.flatnonzero(new_of_old == _NONE)
    places = np.concatenate([np.arange(len(old)), np.maximum.accumulate(new_of_old)[removed] + 0.5])
    order = np.argsort(places, kind="stable")
    new = np.concatenate([np.arange(len(old)), np.full(len(removed), _NONE)])
    return np.concatenate([old, removed])[order], new[order]


def _numbered(origins: np.ndarray) -> pa.Array:
    """Tells the copies of one record apart by their order."""
    order = np.argsort(origins, kind="stable")
    copies = np.empty(len(origins), np.int64)
    copies[order] = np.arange(len(origins)) - np.searchsorted(origins[order], origins[order])
    return pa.array(origins << 30 | copies, pa.int64())


def _column(rows: pa.Table, name: str) -> pa.ChunkedArray | pa.Array:
    return rows[name] if name in rows.column_names else pa.repeat("", rows.num_rows)


def _is_number(rows: pa.Table, name: str) -> bool:
    return name in rows.column_names and _holds_numbers(rows.schema.field(name).type)


def _holds_numbers(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_floating(kind)


def _differing(old: pa.Array, new: pa.Array) -> np.ndarray:
    if old.type != new.type:
        are_numbers = _holds_numbers(old.type) and _holds_numbers(new.type)
        old, new = as_text(old), as_text(new)
        if are_numbers:  # A wider type changes no value: 1.50 is 1.500.
            old, new = (
                pc.replace_substring_regex(each, r"\.0+$|(\.\d*[1-9])0+$", r"\1") for each in (old, new)
            )
    differs = pc.coalesce(pc.not_equal(old, new), pc.xor(old.is_null(), new.is_null()))
    return differs.to_numpy(zero_copy_only=False)


def _texts(rows: pa.Table, names: Sequence[str], indices: np.ndarray) -> list[dict[str, str]]:
    taken = rows.take(pa.array(indices, mask=indices == _NONE))
    keys = [RECORD, *names]
    columns = (map(shortened, as_text(_column(taken, name)).to_pylist()) for name in keys)
    return [dict(zip(keys, values, strict=True)) for values in zip(*columns, strict=True)]
