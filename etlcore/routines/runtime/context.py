"""The `ctx` that every routine is given."""

import gc
from collections.abc import Mapping, Sequence
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from etlcore.errors import LoadlightError
from etlcore.fields import CONTROL_COLUMNS
from etlcore.routines.helpers.arguments import NOT_GIVEN
from etlcore.routines.results import text_or_null
from etlcore.routines.runtime.missed import Missed
from etlcore.routines.runtime.monitor import Monitor
from etlcore.routines.runtime.scope import Scope
from etlcore.routines.runtime.values import from_series, from_values, to_frame, to_values
from etlcore.routines.runtime.worker import Worker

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
        self._lookups: dict[tuple[str, tuple[str, ...]], Lookup] = {}
        self._scope = Scope(opening, self)

    def keep_order(self) -> None:
        self._keeps_order = True

    def read(self, store: str, matching: Any = None, columns: Sequence[str] | None = None) -> pd.DataFrame:
        names = (
            None if columns is None else [columns] if isinstance(columns, str) else list(map(str, columns))
        )
        wanted = None if matching is None else _matching_table(matching)
        return to_frame(self._worker.ask("rows", wanted, store=str(store), columns=names or None)[1])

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

            self._lookups[store, names] = Lookup(self._plan, store, names, self._missed)
        values = self._lookups[store, names].values(keys, on, default)
        if isinstance(field, str):
            return values[0]
        is_columns = any(isinstance(each, pd.Series) for each in values)
        return pd.concat(values, axis=1, keys=names) if is_columns else tuple(values)

    def formula(self, text: str, /, *, if_invalid: Any = NOT_GIVEN, **values: Any) -> Any:
        return self._formulas.evaluate(text, values, if_invalid)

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

    def _close(self) -> None:
        self._scope.close()
        # What was read refers back to this object, and would otherwise stay until a full garbage collection.
        if self._lookups or "_formulas" in vars(self):
            vars(self).clear()
            gc.collect()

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
    ) -> tuple[pa.Array, tuple[()]]:
        return text_or_null(self._values_by_routine(path, code, function, values)), ()

    def _values_by_routine(self, path: Sequence[str], code: str, function: str, values: pa.Array) -> pa.Array:
        """Runs the routine of a meaning or a conversion, which belongs to no transformation."""
        routine = self._scope.function(path, code, function, shares_globals=False)
        return from_values([routine(value, self) for value in to_values(values)])


def _matching_table(matching: Any) -> pa.Table:
    if isinstance(matching, Mapping):
        is_one_row = all(map(pd.api.types.is_scalar, matching.values()))
        matching = pd.DataFrame([matching] if is_one_row else matching)
    elif isinstance(matching, pd.Series):
        matching = matching.to_frame()
    if isinstance(matching, pd.DataFrame):
        matching = matching.drop(columns=list(CONTROL_COLUMNS), errors="ignore")
    if not isinstance(matching, pd.DataFrame) or matching.columns.empty:
        raise LoadlightError(
            '"matching" takes a DataFrame with fields of the store, as in package[["KOSTL"]].'
        )
    return pa.table({str(name): from_series(column) for name, column in matching.items()})
