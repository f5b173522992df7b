"""ctx.lookup: one answer for each key, so that rows are never multiplied or lost."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from etlcore.columns import arrow_schema
from etlcore.errors import LoadlightError, suggestion
from etlcore.fields import Field, FieldType
from etlcore.following.asked import DAY, Asked
from etlcore.formulas.lookups.matching import MISS, find_rows, find_rows_at, take_found
from etlcore.formulas.lookups.misses import key_text
from etlcore.formulas.reference.tables import REFERENCE_FLOW
from etlcore.routines.helpers.arguments import NOT_GIVEN, aligned, as_type, is_single
from etlcore.routines.helpers.plan import Plan
from etlcore.routines.results import cast_key
from etlcore.routines.runtime.missed import Missed
from etlcore.routines.runtime.values import from_series, from_values, to_series, to_values
from etlcore.routines.ties.asking import Asking
from etlcore.routines.ties.calls import KeyForm, Single

_DATE = FieldType("date")
_REMEMBERED = 100_000
_SEARCHED_FOR_EXAMPLES = 100


class Lookup:
    def __init__(self, plan: Plan, store: str, names: Sequence[str]) -> None:
        if store not in plan.stores:
            raise LoadlightError(f'This request has no store "{store}".{suggestion(store, plan.stores)}')
        flow = REFERENCE_FLOW.overlaid(plan.flow)
        spec, structure = flow.stores[store], flow.structure(store)
        for name in names:
            if not structure.find(name):
                raise LoadlightError(
                    f'Store {store} has no field "{name}".{suggestion(name, structure.names)}'
                )
        self._store = plan.stores[store]
        self._fields = [structure[name] for name in names]
        self._bounds = [structure[bound].name if bound else "" for bound in (spec.valid_from, spec.valid_to)]
        self._key = [structure[name] for name in structure.key if name not in self._bounds]
        read = [*(field.name for field in (*self._key, *self._fields)), *filter(None, self._bounds)]
        self._columns = list(dict.fromkeys(read))
        self._row_of = lru_cache(_REMEMBERED, typed=True)(self._find_single)
        self._read = frozenset(field.name for field in self._fields)
        key = arrow_schema(self._key)
        self._form, self._unfit_form = (
            KeyForm(store, self._read, key, is_unfit=each) for each in (False, True)
        )
        self._timed_form = KeyForm(store, self._read, key.append(pa.field(DAY, pa.date32())))

    def values(self, keys: Sequence[Any], on: Any, default: Any, missed: Missed, asking: Asking) -> list[Any]:
        """A value or a Series for each field."""
        self._check(keys, on)
        if not is_single(*keys, on):
            return self._for_columns(keys, on, default, missed, asking)
        row, single = self._row_of(on, *keys)
        asking.single(single)
        if isinstance(row, LoadlightError):
            raise row
        if row == MISS:
            missed.lookups(self._store.name, 1, lambda: [self._shown(keys, on)])
            return [field.type.empty if default is NOT_GIVEN else default for field in self._fields]
        return single.answers

    def _shown(self, keys: Sequence[Any], on: Any) -> str:
        *texts, day = ("" if pd.isna(value) else str(value) for value in (*keys, on))
        named = {field.name: text for field, text in zip(self._key, texts, strict=True)}
        return key_text(named, day if any(self._bounds) else None)

    def _check(self, keys: Sequence[Any], on: Any) -> None:
        name, is_timed = self._store.name, any(self._bounds)
        if not self._key and not is_timed:
            raise LoadlightError(f"Store {name} has no key to look up by. Use ctx.read.")
        if len(keys) != len(self._key):
            wanted = ", ".join(field.name for field in self._key) or "its dates alone"
            raise LoadlightError(f"The key of {name} is {wanted}: give {len(self._key)}, not {len(keys)}.")
        if is_timed and on is NOT_GIVEN:
            raise LoadlightError(f"Store {name} is time-dependent. Give the key date with on=.")
        if not is_timed and on is not NOT_GIVEN:
            raise LoadlightError(
                f'Store {name} is not time-dependent. Leave out on=, or set its "valid_from".'
            )

    def _for_columns(
        self, keys: Sequence[Any], on: Any, default: Any, missed: Missed, asking: Asking
    ) -> list[pd.Series]:
        *columns, days = aligned(*keys, None if on is NOT_GIVEN else on)
        cast_column = {
            field.name: cast_key(from_series(column, field.type.kind), field.type)
            for field, column in zip(self._key, columns, strict=True)
        }
        wanted = pa.table({name: values for name, (values, _) in cast_column.items()})
        table = self._store.read(self._columns, wanted if cast_column else None).combine_chunks()
        dates = None if on is NOT_GIVEN else as_type(days, _DATE)
        rows = np.array(self._find(wanted.columns, dates, table))
        rows[unfit := [row for _, own in cast_column.values() for row in own]] = MISS
        answers = [_found(table, field, rows) for field in self._fields]
        key = {name: wanted[name] for name in cast_column} | ({} if dates is None else {DAY: dates})
        asked = Asked.by_rows(self._store.name, self._read, key).with_unfit(unfit)
        asking.columns(self, columns if dates is None else [*columns, days], asked, answers)
        misses = np.flatnonzero(rows == MISS)
        first = zip(
            *(column.iloc[misses[:_SEARCHED_FOR_EXAMPLES]] for column in (*columns, days)), strict=True
        )
        missed.lookups(self._store.name, len(misses), lambda: (self._shown(key, day) for *key, day in first))
        found = [to_series(each, days.index) for each in answers]
        return found if default is NOT_GIVEN else [each.mask(rows == MISS, default) for each in found]

    def _find(self, keys: Sequence[Any], days: pa.Array | None, table: pa.Table) -> np.ndarray:
        stored = [table[field.name] for field in self._key]
        if days is None:
            return find_rows(keys, stored)
        starts, ends = (table[bound] if bound else None for bound in self._bounds)
        return find_rows_at(keys, days, stored, starts, ends)

    def _find_single(self, on: Any, *keys: Any) -> tuple[int | LoadlightError, Single]:
        """A date that cannot be read is a fault only where the key has rows."""
        stored = tuple(map(_as_stored, keys, self._key))
        asked, row = (self._form, stored), MISS
        try:
            day = on if on is NOT_GIVEN or type(on) is date else _day(on)
            asked = asked if on is NOT_GIVEN else (self._timed_form, (*stored, day))
            row = self._find_row(stored, day)
            found: int | LoadlightError = row
        except LoadlightError as error:
            found = error if stored in self._rows_by_key else MISS
        if any(each is NOT_GIVEN for each in stored):
            asked = self._unfit_form, (None,) * len(stored)
        answers = [None if row == MISS else values[row] for values in self._whole_values]
        return found, Single(self, keys if on is NOT_GIVEN else (*keys, on), (asked,), answers)

    def _find_row(self, key: tuple[Any, ...], on: Any) -> int:
        rows = self._rows_by_key.get(key)
        if not rows or (on is NOT_GIVEN and len(rows) == 1):
            return rows[0] if rows else MISS
        candidates = self._whole.take(rows)
        day = None if on is NOT_GIVEN else pa.array([on], pa.date32())
        (found,) = self._find([candidates[field.name][:1] for field in self._key], day, candidates)
        return MISS if found == MISS else rows[found]

    @cached_property
    def _whole(self) -> pa.Table:
        return self._store.read(self._columns).combine_chunks()

    @cached_property
    def _whole_values(self) -> list[list[Any]]:
        return [to_values(self._whole[field.name]) for field in self._fields]

    @cached_property
    def _rows_by_key(self) -> dict[tuple[Any, ...], list[int]]:
        rows = defaultdict(list)
        for row, *key in zip(
            range(len(self._whole)), *(to_values(self._whole[field.name]) for field in self._key), strict=True
        ):
            rows[tuple(key)].append(row)
        return rows


@lru_cache(_REMEMBERED, typed=True)
def _day(value: Any) -> date | None:
    return as_type(pd.Series([value], dtype=object), _DATE)[0].as_py()


def _as_stored(value: Any, field: Field) -> Any:
    kind = field.type.kind
    if (
        type(value) is str
        and value.isprintable()
        and (kind in ("char", "text") or (kind == "numc" and len(value) == field.type.length))
    ):
        return value
    if type(value) is int and kind == "int" and abs(value) < 2**63:
        return value
    values, unfit = cast_key(from_values([value], kind), field.type)
    return NOT_GIVEN if unfit else values[0].as_py()


def _found(table: pa.Table, field: Field, rows: np.ndarray) -> pa.Array:
    values = take_found(table[field.name], rows)
    return values if field.type.empty is None else values.fill_null(field.type.empty)
