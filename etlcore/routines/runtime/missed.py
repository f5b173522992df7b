"""What a routine has looked for in vain since the worker was last told."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from etlcore.messages import EXAMPLES
from etlcore.routines.runtime.monitor import storable

_SEARCHED_FOR_EXAMPLES = 1000


class Missed:
    def __init__(self) -> None:
        self.factors: dict[tuple[Any, ...], None] = {}
        self._counts: Counter[str] = Counter()
        self._examples: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def lookups(self, store: str, count: int, keys: Callable[[], Iterable[str]]) -> None:
        if not count:
            return
        if len(self._examples[store]) < EXAMPLES and self._counts[store] < _SEARCHED_FOR_EXAMPLES:
            self._examples[store] |= dict.fromkeys(map(storable, keys()))
        self._counts[store] += count

    def take(self) -> dict[str, Any] | None:
        lookups = [(store, count, list(self._examples[store])) for store, count in self._counts.items()]
        report = {"lookups": lookups, "factors": list(self.factors)} if lookups or self.factors else None
        for noted in (self.factors, self._counts, self._examples):
            noted.clear()
        return report
