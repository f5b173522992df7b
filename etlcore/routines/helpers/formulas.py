"""ctx.formula: the rules' own functions, so that a routine and a rule can never disagree."""

import json
import threading
from collections.abc import Mapping
from datetime import date
from functools import lru_cache, partial
from itertools import product
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from etlcore.errors import LoadlightError
from etlcore.fields import MAX_PRECISION, RECORDMODE, Field, FieldType, Structure
from etlcore.following.asked import Asked
from etlcore.formulas.compiler import Evaluated, Formula, FormulaError, compile_formula
from etlcore.formulas.context import Context, ValueRoutine
from etlcore.formulas.language.failures import NO_FACTORS
from etlcore.formulas.lookups.misses import counted
from etlcore.routines.exact_pandas.decimals import exact_column
from etlcore.routines.helpers.arguments import NOT_GIVEN, aligned, as_type, is_single
from etlcore.routines.helpers.plan import Plan
from etlcore.routines.runtime.missed import Missed
from etlcore.routines.runtime.values import to_series
from etlcore.routines.ties.asking import Asking
from etlcore.routines.ties.calls import KeyForms, Single

_REMEMBERED = 100_000
_TYPES_OF_NONE = (FieldType("int"), FieldType("date"), FieldType("text"))
_KINDS = {"i": "int", "u": "int", "f": "float", "b": "bool"}
_INFERRED_KINDS = {
    "integer": "int",
    "floating": "float",
    "boolean": "bool",
    "date": "date",
    "datetime": "timestamp",
}

_Misses = dict[str, tuple[int, list[str]]]


class _Value(NamedTuple):
    value: Any
    misses: _Misses
    single: Single


class Formulas:
    def __init__(self, plan: Plan, call_value_routine: ValueRoutine, today: date, missed: Missed) -> None:
        self._missed = missed
        self._context = Context(plan.flow, cast(Any, plan.stores), call_value_routine, today)
        self._compiled = lru_cache(256)(self._compile)
        self._for_values = lru_cache(_REMEMBERED, typed=True)(self._evaluate_single)
        self._forms = KeyForms()
        self._running = threading.RLock()  # A routine may have threads, and they share the context.

    def evaluate(self, text: str, values: Mapping[str, Any], if_invalid: Any, asking: Asking) -> Any:
        if is_single(*values.values()):
            result, misses, single = self._for_values(
                asking, text, if_invalid, tuple(values), *values.values()
            )
            if single.keys:
                asking.single(single)
        else:
            columns = dict(zip(values, aligned(*values.values()), strict=True))
            evaluated = self._evaluate(text, columns, asking)
            given = list(columns.values())
            asking.columns((text, *values), given, evaluated.asked, [evaluated.values])
            result, misses = self._checked(text, evaluated, given[0].index, if_invalid)
        for store, (count, examples) in misses.items():
            self._missed.lookups(store, count, examples.copy)
        return result

    def _evaluate_single(
        self, asking: Asking, text: str, if_invalid: Any, names: tuple[str, ...], *values: Any
    ) -> _Value:
        evaluated = self._evaluate(text, dict(zip(names, aligned(*values), strict=True)), asking)
        keys = self._forms.plain_keys(evaluated.asked)
        single = Single((text, *names), values, keys, evaluated.values.to_pylist())
        try:
            results, misses = self._checked(text, evaluated, pd.RangeIndex(1), if_invalid)
        except LoadlightError:  # The routine may catch it, and its result then depends on the keys.
            asking.single(single)
            raise
        (result,) = results.tolist()
        return _Value(None if result is pd.NA else result, misses, single)

    def _evaluate(self, text: str, columns: Mapping[str, pd.Series], asking: Asking) -> Evaluated:
        length = next(map(len, columns.values()), 1)
        fields, formula = self._compiled(
            text, tuple((name, _type_of(column)) for name, column in columns.items())
        )
        rows = {field.name: as_type(columns[field.name], field.type) for field in fields}
        rows.setdefault(RECORDMODE, pa.repeat("", length))
        try:
            with self._running:
                return formula.evaluate(pa.table(rows), self._context)
        except BaseException:
            asking.by_anyone(Asked(name, None) for kind, name in formula.needs if kind == "stores")
            raise

    def _checked(
        self, text: str, result: Evaluated, index: pd.Index, if_invalid: Any
    ) -> tuple[pd.Series, _Misses]:
        if result.abort or result.skipped is not None:
            raise LoadlightError(f"{text}: only a rule can skip or abort. Raise SkipRecord or Abort instead.")
        values, misses = to_series(result.values, index), counted(result.misses, np.ones(len(index), bool))
        if not result.errors:
            return values, misses
        if lacking := [error for error in result.errors.values() if error.kind.number == NO_FACTORS]:
            self._missed.factors |= dict.fromkeys(tuple(json.loads(error.value)) for error in lacking)
            raise LoadlightError(f"{text}: {lacking[0].text.removeprefix('Field result: ')}")
        if if_invalid is NOT_GIVEN:
            cause = next(iter(result.errors.values())).text.removeprefix("Field result: ")
            raise LoadlightError(f"{text}: {cause} To go on with another value, pass if_invalid=.")
        return values.mask([row in result.errors for row in range(len(values))], if_invalid), misses

    def _compile(
        self, text: str, types: tuple[tuple[str, FieldType | None], ...]
    ) -> tuple[Structure, Formula]:
        """None does not tell its type, so it is taken for whichever the formula accepts."""
        errors = []
        for chosen in product(*([known] if known else _TYPES_OF_NONE for _, known in types)):
            fields = Structure("the call", tuple(map(Field, dict(types), chosen)))
            compiled = partial(compile_formula, text, self._context.flow, fields)
            try:
                return fields, compiled(
                    Field("result", compiled(Field("result", FieldType("text"))).natural_type)
                )
            except FormulaError as error:
                errors.append(error)
        raise LoadlightError(f"{text}: {errors[0]}")


def _type_of(column: pd.Series) -> FieldType | None:
    if column.dtype == object and column.isna().all():
        return None
    if column.dtype.kind in _KINDS:
        return FieldType(_KINDS[column.dtype.kind])
    if column.dtype.kind == "M":
        return FieldType("date" if column.dtype == pd.ArrowDtype(pa.date32()) else "timestamp")
    inferred = pd.api.types.infer_dtype(column)
    if inferred in ("decimal", "mixed-integer-float"):
        exact = exact_column(column).type
        whole = min(exact.precision - exact.scale, MAX_PRECISION)
        return FieldType("dec", MAX_PRECISION, min(exact.scale, MAX_PRECISION - whole))
    return FieldType(_INFERRED_KINDS.get(inferred, "text"))
