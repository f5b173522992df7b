"""Whether two requests from one source add the same records to the same totals."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous, counting
from etlcore.definitions.flow import Flow
from etlcore.definitions.identity import earlier_names
from etlcore.errors import LoadlightError
from etlcore.fields import DEFECT, RECORD, Field, Structure
from etlcore.messages import MessageLog
from etlcore.staging.keys import columns_behind
from etlcore.staging.typing import cast_staged
from etlcore.storage.duckdb_connection import connect, quote_all
from etlcore.storage.files import Storage
from etlcore.stores.activation.incoming import select_incoming
from etlcore.stores.layout import REQUEST
from etlcore.stores.reader import StoreReader
from etlcore.stores.selects import same_values, select_parts
from etlcore.stores.state import Output
from etlcore.transform.filters import FieldFilter
from etlcore.transform.writes import written_fields

# With one of these, the same record makes another key in each run.
_OF_THE_RUN = re.compile(r"today|now\(|ctx\.request", re.IGNORECASE)


@dataclass(frozen=True)
class Booking:
    """A load under the definitions that it ran with."""

    plan: Flow
    load: str

    @cached_property
    def source(self) -> Structure:
        return self.plan.structure(self.plan.ends_of(self.load)[0])

    @cached_property
    def target(self) -> Structure:
        return self.plan.structure(self.plan.ends_of(self.load)[1])

    @cached_property
    def appends(self) -> bool:
        store = self.plan.stores.get(self.target.name)
        return store is None or store.type == "append"

    @cached_property
    def added_fields(self) -> set[str]:
        writes = written_fields(self.plan, self.load)
        if self.appends:
            return {name for name in self.target.key_figures if any(name in each for each in writes)}
        return {name for each in writes for name, how in each.items() if how == "sum"}

    @cached_property
    def key(self) -> list[str]:
        """The fields by which its totals are told apart."""
        if self.appends:
            return [field.name for field in self.target if not field.is_key_figure]
        return list(self.target.key)

    def making_of(self, key: Sequence[str]) -> str:
        """All that decides which keys a record gets."""
        *first, last = (self.plan.transformations[name] for name in self.plan.loads[self.load].transformation)
        folded = [name.casefold() for name in key]
        groups = [
            {name.casefold(): rule.content() for name, rule in (last.rules | rules).items()}
            for rules in ({}, *last.rule_groups.values())
        ]
        routines = last.model_dump(mode="json", include={"start_routine", "end_routine", "expert_routine"})
        rules = [[group.get(name) for name in folded] for group in groups]
        return json.dumps([[each.content() for each in first], routines, last.global_part, rules])


class Overlap:
    """Compares the present booking with an earlier one into the same target."""

    def __init__(self, storage: Storage, present: Booking, earlier: Booking) -> None:
        self._storage, self._present, self._earlier = storage, present, earlier
        self._was = earlier_names(earlier.target, present.target)
        self._key = [name for name in present.key if self._was.get(name) in earlier.key]

    def of_fields(self) -> bool:
        present, earlier = self._present.added_fields, self._earlier.added_fields
        # A destination's field that has no successor may live on under another name.
        is_unknown = not earlier <= set(self._was.values())
        return (
            is_unknown or not (present or earlier) or any(self._was.get(name) in earlier for name in present)
        )

    def of_written_fields(self) -> bool:
        """Whether both write one of the fields beyond the key, unless there is none."""
        present, earlier = (
            {name for writes in written_fields(each.plan, each.load) for name in writes} - set(each.key)
            for each in (self._present, self._earlier)
        )
        return not present or any(self._was.get(name) in earlier for name in present)

    def of_filters(self, staged: Callable[[list[str]], Iterable[pa.Table]]) -> bool:
        """Whether one of the present records passes both filters. `staged` gives them, with those columns."""
        theirs = self._filters_of(self._earlier)
        if not theirs or self._filter_of(self._present) == self._filter_of(self._earlier):
            return True
        filters = [*theirs, *self._filters_of(self._present)]
        columns = columns_behind([field for field, _ in filters])
        return any(_passes(rows, filters).true_count for rows in staged(columns))

    def has_any(self, records: Iterable[pa.Table]) -> bool:
        """Whether there is one that passes both filters."""
        return any(rows.num_rows and self.passes(rows).true_count for rows in records)

    def passes(self, records: pa.Table) -> pa.Array:
        """For each of them, whether it passes both filters."""
        filters = [*self._filters_of(self._earlier), *self._filters_of(self._present)]
        return _passes(records, filters) if filters else pa.repeat(True, records.num_rows)

    def has_same_keys_by_rule(self) -> bool:
        """Then a record is booked twice even if it has changed in between, and so gets another key."""
        making = self._present.making_of(self._key)
        is_same = making == self._earlier.making_of([self._was[name] for name in self._key])
        return not self._key or (is_same and not _OF_THE_RUN.search(making))

    def of_keys(self, present: Sequence[Output], earlier: Sequence[Output]) -> bool:
        theirs = select_incoming(self._storage, self._earlier.target, earlier)
        renamed = ", ".join(f"{quote_all([self._was[name]])} AS {quote_all([name])}" for name in self._key)
        with connect(self._storage) as database:
            return bool(database.sql(self._shared(present, f"SELECT {renamed} FROM ({theirs})")).fetchall())

    def of_stored_keys(self, present: Sequence[Output], store: StoreReader, requests: Sequence[int]) -> bool:
        """For requests whose results are no longer kept. A standard store does not say who wrote a row."""
        parts = store.state.parts
        if store.store.type != "standard":
            parts = tuple(part for part in parts if not part.requests.keys().isdisjoint(requests))
        with connect(self._storage) as database:
            theirs = select_parts(database, self._storage, parts, self._present.target)
            theirs = f"FROM ({theirs}) WHERE {REQUEST} IN {[0, *requests]}"
            return bool(database.sql(self._shared(present, theirs)).fetchall())

    def _shared(self, present: Sequence[Output], theirs: str) -> str:
        target = self._present.target
        same_key = same_values((target[name] for name in self._key), "present", "earlier")
        ours = select_incoming(self._storage, target, present)
        return f"SELECT 1 FROM ({ours}) AS present SEMI JOIN ({theirs}) AS earlier ON {same_key} LIMIT 1"

    def _filter_of(self, booking: Booking) -> object:
        return booking.plan.loads[booking.load].filter

    def _filters_of(self, booking: Booking) -> list[tuple[Field, FieldFilter]]:
        """On the present fields. A condition that no longer fits them lets everything pass."""
        source = self._present.source
        now = {was: name for name, was in earlier_names(booking.source, source).items()}
        filters = []
        for name, lines in booking.plan.loads[booking.load].filter.items():
            if lines and (field := source.find(now.get(booking.source[name].name, ""))):
                with suppress(LoadlightError):
                    filters.append((field, FieldFilter(field.type, lines)))
        return filters


def _passes(staged: pa.Table, filters: Sequence[tuple[Field, FieldFilter]]) -> pa.Array:
    typed = staged
    if DEFECT in staged.column_names:
        fields = tuple(dict.fromkeys(field for field, _ in filters))
        typed = cast_staged(staged, Structure("", fields), MessageLog())
    passes = contiguous(reduce(pc.and_, (each.passes(typed[field.name]) for field, each in filters)))
    if typed.num_rows == staged.num_rows:
        return passes
    return pc.is_in(counting(staged.num_rows, 1), contiguous(typed[RECORD]).filter(passes))
