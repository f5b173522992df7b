"""The names that routines see during one package: predefined ones, the global part and libraries."""

import decimal
import sys
from collections.abc import Callable, Mapping
from datetime import date
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import pandas as pd

from etlcore.errors import LoadlightError
from etlcore.routines.exact_pandas import value_comparisons
from etlcore.routines.exact_pandas.decimals import MAX_DIGITS
from etlcore.routines.helpers import amounts, periods, spreading
from etlcore.routines.places import CodePath, file_name
from etlcore.routines.runtime.signals import Abort, SkipRecord, SkipValue

PREDEFINED: dict[str, Any] = {
    "pd": pd,
    "Decimal": decimal.Decimal,
    "date": date,
    "Abort": Abort,
    "SkipRecord": SkipRecord,
    "SkipValue": SkipValue,
    "round_commercial": amounts.round_commercial,
    "divide": amounts.divide,
    "allocate": amounts.allocate,
    "add_periods": periods.add_periods,
    "periods_between": periods.periods_between,
    "spread_over_days": spreading.spread_over_days,
    "spread_over_months": spreading.spread_over_months,
    "spread_over_periods": spreading.spread_over_periods,
}
_MODULE = "__routines__"


class Scope(MetaPathFinder, Loader):
    def __init__(self, opening: Mapping[str, Any], ctx: object) -> None:
        self._libraries: dict[str, str] = opening["libraries"]
        self._global_part = (
            ("transformations", opening.get("transformation", ""), "global_part"),
            opening.get("global_part", ""),
        )
        self._ctx = ctx
        self._shared: dict[str, Any] | None = None
        self._imported: list[str] = []
        decimal.setcontext(decimal.Context(prec=MAX_DIGITS, rounding=decimal.ROUND_HALF_UP))
        sys.meta_path.insert(0, self)

    def close(self) -> None:
        sys.meta_path.remove(self)
        for name in self._imported:
            sys.modules.pop(name, None)
        if self._shared:
            self._shared.clear()  # Its functions refer back to it, which would keep large tables alive.

    def function(
        self, path: CodePath, code: str, name: str, shares_globals: bool = True
    ) -> Callable[..., Any]:
        names = self._shared_names() if shares_globals else self._new_names()
        earlier = names.get(name)
        _execute(path, code, names)
        if names.get(name) is earlier or not callable(names.get(name)):
            raise LoadlightError(f'The code must define the function "{name}".')
        return names[name]

    def defined_by(self, path: CodePath, code: str) -> dict[str, Any]:
        names = self._shared_names()
        _execute(path, code, names)
        return names

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self._libraries else None

    def exec_module(self, module: ModuleType) -> None:
        self._imported.append(module.__name__)
        vars(module).update(PREDEFINED)
        _execute(("libraries", module.__name__), self._libraries[module.__name__], vars(module))

    def _shared_names(self) -> dict[str, Any]:
        if self._shared is None:
            names = self._new_names()
            _execute(*self._global_part, names)
            self._shared = names
        return self._shared

    def _new_names(self) -> dict[str, Any]:
        module = sys.modules[_MODULE] = ModuleType(_MODULE)  # Dataclasses look their module up.
        vars(module).update(PREDEFINED, ctx=self._ctx)
        return vars(module)


def _execute(path: CodePath, code: str, names: dict[str, Any]) -> None:
    names.update(value_comparisons.NAMES)
    exec(value_comparisons.compiled(code, file_name(path)), names)
