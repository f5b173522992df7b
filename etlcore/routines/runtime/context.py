"""The `ctx` that every routine is given."""

import gc
from collections.abc import Mapping, Sequence
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from etlcore.columns import counting
from etlcore.errors import LoadlightError
from etlcore.fields import CONTROL_COLUMNS, RECORD
from etlcore.following.asked import Asked
from etlcore.routines.helpers.arguments import NOT_GIVEN
from etlcore.routines.results import text_or_null
from etlcore.routines.runtime.missed import Missed
from etlcore.routines.runtime.monitor import Monitor
from etlcore.routines.runtime.scope import Scope
from etlcore.routines.runtime.values import from_series, from_values, to_frame, to_values
from etlcore.routines.runtime.worker import Worker
from etlcore.routines.ties.asking import Asking
from etlcore.routines.ties.hints import Hints

if TYPE_CHECKING:
    from etlcore.routines.helpers.formulas import Formulas
    from etlcore.routines.helpers.lookup import Lookup
    from etlcore.routines.helpers.plan import Plan


class Context:
    def __init__(self, worker: Worker, opening: Mapping[str, Any]) -> None:
        self.request: int = opening["request"]
        self.datapakid: int = opening["datapakid"]
        self.simulation: bool = opening["simulation"]
        self.monitor = Monitor()
        self._worker = worker
        self._opening = opening
        self._keeps_order = False
        self._missed = Missed()
        self._hints = Hints.of(opening["hints"]) if opening.get("hints") else None
        self._asking = Asking(self._hints)
        self._lookups: dict[tuple[str, tuple[str, ...]], Lookup] = {}
        self._scope = Scope(opening, self)

    def keep_order(self) -> None:
        self._keeps_order = True

    def read(self, store: str, matching: Any = None, columns: Sequence[str] | None = None) -> pd.DataFrame:
        names = (
            None if columns is None else [columns] if isinstance(columns, str) else list(map(str, columns))
        )
        given = {} if matching is None else _matching_columns(matching)
        wanted = pa.table({name: from_series(column) for name, column in given.items()})
        rows = self._worker.ask("rows", wanted if given else None, store=str(store), columns=names or None)[1]
        asked = Asked(
            str(store), frozenset(rows.column_names), wanted, np.arange(len(wanted)) if given else None
        )
        found = {name.casefold(): rows[name] for name in rows.column_names}
        matched = [found[name.casefold()] for name in given if name.casefold() in found]
        others = [column for name, column in found.items() if name not in map(str.casefold, given)]
        answers = others if len(matched) == len(given) else []
        self._asking.columns((asked.shape, asked.fields), list(given.values()), [asked], answers, matched)
        return to_frame(rows)

    def lookup(
        self,
        store: str,
        field: str | Sequence[str],
        *keys: Any,
        on: Any = NOT_GIVEN,
        default: Any = NOT_GIVEN,
    ) -> Any:
        names = (field,) if isinstance(field, str) else tuple(field)
        if (store, names) not in self._lookups:
            from etlcore.routines.helpers.lookup import Lookup

            self._lookups[store, names] = Lookup(self._plan, store, names)
        values = self._lookups[store, names].values(keys, on, default, self._missed, self._asking)
        if isinstance(field, str):
            return values[0]
        is_columns = any(isinstance(each, pd.Series) for each in values)
        return pd.concat(values, axis=1, keys=names) if is_columns else tuple(values)

    def formula(self, text: str, /, *, if_invalid: Any = NOT_GIVEN, **values: Any) -> Any:
        return self._formulas.evaluate(text, values, if_invalid, self._asking)

    def convert_in(
        self, conversion: str, value: Any, length: int | None = None, if_invalid: Any = NOT_GIVEN
    ) -> Any:
        if length is None and conversion.upper() == "ALPHA":
            raise LoadlightError(
                'ALPHA needs the length to pad to, as in ctx.convert_in("ALPHA", value, 10).'
            )
        arguments = "value" if length is None else f"value, {length}"
        return self.formula(f"{conversion}_IN({arguments})", value=value, if_invalid=if_invalid)

    def convert_out(self, conversion: str, value: Any, if_invalid: Any = NOT_GIVEN) -> Any:
        return self.formula(f"{conversion}_OUT(value)", value=value, if_invalid=if_invalid)

    def fiscal_period(self, day: Any, variant: Any = "K4") -> Any:
        return self.formula("DATE_FISCPER(day, variant)", day=day, variant=variant)

    def _close(self, keeps_stores: bool) -> dict[str, Any]:
        """Gives the attributes that the next context may take over."""
        self._scope.close()
        if keeps_stores:
            read = {name: value for name, value in vars(self).items() if name in ("_plan", "_lookups")}
            vars(self).clear()
            return read
        # What was read refers back to this object, and would otherwise stay until a full garbage collection.
        if self._lookups or "_formulas" in vars(self):
            vars(self).clear()
            gc.collect()
        return {}

    # Most routines need none of what follows, so their process does not wait for its imports.

    @cached_property
    def _plan(self) -> "Plan":
        from etlcore.routines.helpers.plan import Plan

        return Plan(self._worker, self._opening["stores"])

    @cached_property
    def _formulas(self) -> "Formulas":
        from etlcore.routines.helpers.formulas import Formulas

        today = date.fromisoformat(self._opening["today"])
        return Formulas(self._plan, self._texts_by_routine, today, self._missed)

    def _texts_by_routine(
        self, path: Sequence[str], code: str, function: str, values: pa.Array
    ) -> tuple[pa.Array, list[Asked]]:
        results, asked = self._values_by_routine(path, code, function, values)
        return text_or_null(results), asked

    def _values_by_routine(
        self, path: Sequence[str], code: str, function: str, values: pa.Array
    ) -> tuple[pa.Array, list[Asked]]:
        """Runs the routine of a meaning or a conversion, which belongs to no transformation.

        The origins of what it has looked up are indices into `values`.
        """
        outer, own, results = self._asking, Asking(self._hints), list[Any]()
        self._asking = own
        try:
            routine = self._scope.function(path, code, function, shares_globals=False)
            with own.for_each_row(pa.table({RECORD: counting(len(values))}), results.__len__):
                for value in to_values(values):
                    results.append(routine(value, self))
        except BaseException:  # The routine that has called it may go on.
            own.settle()
            outer.by_anyone(own.take())
            raise
        finally:
            self._asking = outer
        # No trial looks at these ties, so they must be certain.
        own.settle()
        return from_values(results), [each.untied() if each.is_inferred else each for each in own.take()]


def _matching_columns(matching: Any) -> dict[str, pd.Series]:
    if isinstance(matching, Mapping):
        is_one_row = all(map(pd.api.types.is_scalar, matching.values()))
        indexes = [each.index for each in matching.values() if isinstance(each, pd.Series)]
        matching = pd.DataFrame([matching] if is_one_row else matching)
        if indexes and all(map(matching.index.equals, indexes)):
            matching.index = indexes[0]  # Which frame the rows are from shows by this very object.
    elif isinstance(matching, pd.Series):
        matching = matching.to_frame()
    if isinstance(matching, pd.DataFrame):
        matching = matching.drop(columns=list(CONTROL_COLUMNS), errors="ignore")
    if not isinstance(matching, pd.DataFrame) or matching.columns.empty:
        raise LoadlightError(
            '"matching" takes a DataFrame with fields of the store, as in package[["KOSTL"]].'
        )
    return {str(name): column for name, column in matching.items()}
