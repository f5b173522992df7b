"""What formulas may read beside their package."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import pyarrow as pa

from etlcore.definitions.flow import Flow
from etlcore.following.asked import Asked
from etlcore.formulas.lookups.matching import groups
from etlcore.formulas.reference.reader import ReferenceData
from etlcore.formulas.reference.tables import REFERENCE_FLOW, shipped_rows

if TYPE_CHECKING:
    from etlcore.stores.reader import StoreReader

# From the routine's path in a flow file, its code, its function's name and distinct values, to texts
# and what each of the values has looked up.
ValueRoutine = Callable[[tuple[str, ...], str, str, pa.Array], tuple[pa.Array, Sequence[Asked]]]


@dataclass
class Context:
    """Lives for one request in one worker slot, and so sees one version of each store."""

    # A larger store is asked for each package's keys, so that memory does not grow with it.
    largest_cached_store: ClassVar[int] = 1_000_000

    flow: Flow
    stores: Mapping[str, "StoreReader"]
    call_value_routine: ValueRoutine
    today: date
    deleting_modes: tuple[str, ...] = ("D", "R")  # Those that DELETE_FLAG() marks.
    # What the function that runs has looked up, by the rows of its arguments. Its frame takes it from here.
    asked: list[Asked] = field(default_factory=list, init=False)
    _cached: dict[tuple[str, tuple[str, ...]], pa.Table] = field(default_factory=dict, init=False)

    @cached_property
    def reference(self) -> ReferenceData:
        return ReferenceData(self._read, self.asked.append)

    def candidates(self, store: str, columns: Sequence[str], keys: pa.Table) -> pa.Table:
        """These columns of at least those rows of the store that have these keys."""
        wanted = tuple(dict.fromkeys([*keys.column_names, *columns]))
        is_large = store in self.stores and self.stores[store].state.rows > self.largest_cached_store
        if is_large and keys.num_columns:
            return self.stores[store].read(list(wanted), matching=keys.take(groups(keys.columns)[1]))
        if (store, wanted) not in self._cached:
            self._cached[store, wanted] = self._read(store, list(wanted))
        return self._cached[store, wanted]

    def _read(self, store: str, columns: list[str] | None = None) -> pa.Table:
        if store in REFERENCE_FLOW.stores and store not in self.stores:
            return shipped_rows(store)
        return self.stores[store].read(columns).combine_chunks()
