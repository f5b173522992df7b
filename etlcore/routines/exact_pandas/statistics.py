"""Statistics of decimal columns, which pandas would work out in floats. Each is exact, or is refused."""

import inspect
import math
from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import ROUND_HALF_EVEN, Decimal
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.arrays import ArrowExtensionArray
from pandas.core import nanops
from pandas.core.groupby.ops import WrappedCythonOp
from pandas.core.window.rolling import BaseWindow, RollingAndExpandingMixin

from etlcore.errors import LoadlightError
from etlcore.routines.exact_pandas.decimals import as_decimal
from etlcore.routines.exact_pandas.patching import Method, from_objects, is_decimal, objects, wrap

_OF_COLUMNS = ("median", "var", "std", "sem", "prod")
_OF_OBJECTS = ("mean", "median", "var", "std", "sem")
_OF_WINDOWS = ("sum", "mean", "min", "max", "median", "quantile", "var", "std")
_BY_ORDER = ("rank", "nunique")


def install() -> None:
    wrap(ArrowExtensionArray, "_reduce", _reduce)
    wrap(ArrowExtensionArray, "_quantile", _quantiles)
    wrap(ArrowExtensionArray, "_groupby_quantile", _quantiles_by_group)
    wrap(ArrowExtensionArray, "_groupby_op", _by_group)
    wrap(WrappedCythonOp, "cython_operation", _objects_by_group)
    wrap(BaseWindow, "_apply", _by_window)
    wrap(BaseWindow, "_prep_values", _window_values)
    wrap(pd.Series, "quantile", _quantile_of_objects)
    for name in ("quantile", "var", "std"):
        wrap(RollingAndExpandingMixin, name, _keeping_options)
    for owner in (pd.Series, pd.DataFrame):
        for name in ("corr", "cov", "skew", "kurt", "kurtosis", "describe"):
            wrap(owner, name, _refusing_decimals)
    wrap(RollingAndExpandingMixin, "sem", _refusing_decimals)
    for name in _OF_OBJECTS:
        setattr(nanops, f"nan{name}", partial(_reduce_objects, getattr(nanops, f"nan{name}"), name))


class _Sample:
    """Numbers in order, with their sums, so that a window moves on without starting again."""

    def __init__(self, numbers: Iterable[Any] = ()) -> None:
        self.numbers: list[Decimal] = sorted(number for number in numbers if number is not pd.NA)
        self._sum = sum(self.numbers, Decimal(0))
        self._squares = sum((number * number for number in self.numbers), Decimal(0))

    def add(self, number: Any) -> None:
        if number is not pd.NA:
            insort(self.numbers, number)
            self._sum, self._squares = self._sum + number, self._squares + number * number

    def remove(self, number: Any) -> None:
        if number is not pd.NA:
            del self.numbers[bisect_left(self.numbers, number)]
            self._sum, self._squares = self._sum - number, self._squares - number * number

    def statistic(self, name: str, options: Mapping[str, Any]) -> Any:
        count = len(self.numbers)
        if count < max(options.get("min_count", 0), 0 if name in ("sum", "prod") else 1):
            return pd.NA
        match name:
            case "sum":
                return self._sum
            case "prod":
                return math.prod(self.numbers, start=Decimal(1))
            case "mean":
                return self._sum / count
            case "var" | "std" | "sem":
                return self._spread(name, options.get("ddof", 1))
        share = {"min": 0, "median": 0.5, "max": 1}.get(name, options.get("q"))
        return self._quantile(Decimal(str(share)), options.get("interpolation", "linear"))

    def _spread(self, name: str, ddof: int) -> Any:
        count = len(self.numbers)
        if count <= ddof:
            return pd.NA
        variance = max(count * self._squares - self._sum * self._sum, Decimal(0)) / (count * (count - ddof))
        return variance if name == "var" else (variance if name == "std" else variance / count).sqrt()

    def _quantile(self, share: Decimal, interpolation: str) -> Decimal:
        if not 0 <= share <= 1:
            raise ValueError("A quantile lies between 0 and 1")
        position = share * (len(self.numbers) - 1)
        lower, higher = self.numbers[math.floor(position)], self.numbers[math.ceil(position)]
        match interpolation:
            case "linear":
                return lower + (higher - lower) * (position % 1) if position % 1 else lower
            case "midpoint":
                return (lower + higher) / 2
            case "nearest":
                return self.numbers[int(position.to_integral_value(ROUND_HALF_EVEN))]
            case "lower" | "higher":
                return lower if interpolation == "lower" else higher
        raise ValueError(f'There is no interpolation "{interpolation}"')


def _holds_decimals(values: Any) -> bool:
    """Also as Python's objects, which is what `apply` makes of a decimal column."""
    if getattr(values, "dtype", None) != np.dtype(object):
        return is_decimal(values)
    kinds = set(map(type, np.ravel(values)))
    return Decimal in kinds and kinds <= {Decimal, int, float, type(None), type(pd.NA)}


def _statistic(numbers: np.ndarray, name: str, options: Mapping[str, Any]) -> Any:
    sample = _Sample(numbers)
    is_void = not options.get("skipna", True) and len(sample.numbers) < len(numbers)
    return pd.NA if is_void else sample.statistic(name, options)


def _column(numbers: Iterable[Any]) -> Any:
    return from_objects(np.array(list(numbers), dtype=object))


def _reduce(array: Any, original: Method, name: str, keepdims: bool = False, **options: Any) -> Any:
    if is_decimal(array) and name in _OF_COLUMNS:
        result = _statistic(objects(array), name, options)
        return _column([result]) if keepdims else result
    if is_decimal(array) and name == "mean":
        array = array / 1  # Arrow would round a mean to the column's decimals.
    return original(array, name, keepdims=keepdims, **options)


def _reduce_objects(original: Method, name: str, values: Any, **options: Any) -> Any:
    if not _holds_decimals(values):
        return original(values, **options)
    if values.ndim == 1 or options.get("axis") is None:
        return _statistic(objects(values.ravel()), name, options)
    lines = values if options["axis"] else values.T
    return np.array([_statistic(objects(line), name, options) for line in lines], dtype=object)


def _quantiles(array: Any, original: Method, qs: np.ndarray, interpolation: str) -> Any:
    if not is_decimal(array):
        return original(array, qs, interpolation)
    return _column(_quantiles_of(objects(array), qs, interpolation))


def _quantiles_of(numbers: np.ndarray, shares: np.ndarray, interpolation: str) -> list[Any]:
    sample = _Sample(numbers)
    return [sample.statistic("quantile", {"q": share, "interpolation": interpolation}) for share in shares]


def _quantile_of_objects(series: pd.Series, original: Method, *arguments: Any, **options: Any) -> Any:
    if series.dtype == object and _holds_decimals(series):
        series = pd.Series(_column(objects(series)), name=series.name)
    return original(series, *arguments, **options)


def _groups(values: Any, ids: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """Rows of no group have the id -1."""
    order = np.argsort(ids, kind="stable")
    numbers, bounds = objects(values)[order], np.searchsorted(ids[order], np.arange(count + 1))
    return (numbers[bounds[group] : bounds[group + 1]] for group in range(count))


def _by_group(array: Any, original: Method, *, how: str, **options: Any) -> Any:
    if not is_decimal(array) or how not in _OF_COLUMNS:
        return original(array, how=how, **options)
    groups = _groups(array, options["ids"], options["ngroups"])
    return _column(_statistic(numbers, how, options) for numbers in groups)


def _objects_by_group(operation: Any, original: Method, *, values: Any, **options: Any) -> Any:
    if operation.how not in _OF_OBJECTS or is_decimal(values) or not _holds_decimals(values):
        return original(operation, values=values, **options)
    columns = (_groups(each, options["comp_ids"], options["ngroups"]) for each in np.atleast_2d(values))
    results = [[_statistic(numbers, operation.how, options) for numbers in groups] for groups in columns]
    return np.array(results if values.ndim == 2 else results[0], dtype=object)


def _quantiles_by_group(array: Any, original: Method, **options: Any) -> Any:
    if not is_decimal(array):
        return original(array, **options)
    numbers, shares = objects(array), options["qs"]  # They are sorted by group already.
    groups = (numbers[start:end] for start, end in zip(options["starts"], options["ends"], strict=True))
    return _column(
        each for group in groups for each in _quantiles_of(group, shares, options["interpolation"])
    )


def _keeping_options(window: Any, original: Method, *arguments: Any, **options: Any) -> Any:
    """pandas hides them in a function for floats before `_by_window` is reached."""
    window._options = inspect.signature(original).bind(window, *arguments, **options).arguments
    try:
        return original(window, *arguments, **options)
    finally:
        window._options = {}


def _by_window(window: Any, original: Method, func: Method, name: str, *arguments: Any, **others: Any) -> Any:
    if not isinstance(window, RollingAndExpandingMixin) or window.method != "single":
        return original(window, func, name, *arguments, **others)

    def calculate(values: Any, starts: np.ndarray, ends: np.ndarray, least: int, *rest: Any) -> Any:
        if not is_decimal(values):
            return func(values, starts, ends, least, *rest)
        if name in _BY_ORDER:
            ranks = pd.Series(values).rank(method="dense").to_numpy(float, na_value=np.nan)
            return func(ranks, starts, ends, least, *rest)
        options = vars(window).get("_options", {}) | {"min_count": least}
        return _column(each.statistic(name, options) for each in _windows(objects(values), starts, ends))

    window._is_exact = name in (*_OF_WINDOWS, *_BY_ORDER)
    try:
        return original(window, calculate, name, *arguments, **others)
    finally:
        window._is_exact = False


def _windows(numbers: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Iterator[_Sample]:
    sample, first, last = _Sample(), 0, 0
    for start, end in zip(starts.tolist(), np.maximum(starts, ends).tolist(), strict=True):
        if not first <= start <= last <= end:
            sample, first, last = _Sample(), start, start
        for number in numbers[last:end]:
            sample.add(number)
        for number in numbers[first:start]:
            sample.remove(number)
        first, last = start, end
        yield sample


def _window_values(window: Any, original: Method, values: Any) -> Any:
    if not _holds_decimals(values):
        return original(window, values)
    if not vars(window).get("_is_exact"):
        raise _inexact(f"Of a window, only {', '.join(_OF_WINDOWS)} and count are exact. This one")
    return values if is_decimal(values) else _column(map(as_decimal, values))


def _refusing_decimals(owner: Any, original: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    for each in (owner._selected_obj if isinstance(owner, BaseWindow) else owner, *arguments[:1]):
        columns = [column for _, column in each.items()] if isinstance(each, pd.DataFrame) else [each]
        if any(map(_holds_decimals, columns)):
            raise _inexact(original.__name__)
    return original(owner, *arguments, **options)


def _inexact(subject: str) -> LoadlightError:
    return LoadlightError(
        f"{subject} would turn exact amounts into floats. If 15 digits will do, write .astype(float) first."
    )
