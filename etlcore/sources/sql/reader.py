"""Reads a table or a query, whole or by a generic delta."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from hashlib import sha256

import pyarrow as pa

from etlcore.casting import cast
from etlcore.databases.engines import connected
from etlcore.databases.reading.base import Column, Expression, sql
from etlcore.databases.reading.catalog import dialect_of
from etlcore.databases.reading.relations import Relation
from etlcore.definitions.identity import column_of
from etlcore.definitions.loads import Selection
from etlcore.definitions.sources import Delta
from etlcore.fields import FieldType
from etlcore.messages import Message, MessageKind, MessageLog
from etlcore.remedies import START_ANEW
from etlcore.sources.generic_delta import (
    GenericPointer,
    Value,
    Window,
    clock_reading,
    delta_scope,
    from_the_start,
    intervals,
    label,
    last_pointer,
    may_read_again,
    pointer_at,
    setback,
    watches_gaps,
)
from etlcore.sources.number_guard import NUMBERS_FELL, RESTART_NUMBERS
from etlcore.sources.reading import Extraction
from etlcore.sources.scope import Bounds, Pointer, Scope
from etlcore.sources.sql import pushdown
from etlcore.sources.sql.delta_field import NativeField, TextField, delta_field, numbers_in
from etlcore.sources.sql.filtering import SplitFilter
from etlcore.sources.sql.gaps import GapWatch, outside
from etlcore.sources.sql.known_rows import KnownRows, Likeness
from etlcore.sources.sql.scope import (
    Known,
    TableBounds,
    TableMarks,
)
from etlcore.sources.sql.spec import SqlSource

SELECTED = MessageKind("I", "DELTA", 12)
MORE_EMPTY = MessageKind("W", "DELTA", 13)
TWO_CLOCKS = MessageKind("I", "DELTA", 14)

_ANY_AMOUNT = FieldType("dec", 38, 9)  # The same whatever type the field is given later.


class TableReader:
    def __init__(self, extraction: Extraction, source: SqlSource) -> None:
        self._extraction, self._source, self._structure = extraction, source, extraction.structure
        self._delta = None if extraction.update_mode == "full" else source.delta

    def scope(self, log: MessageLog) -> Scope:
        if not (delta := self._delta):
            return Scope(Bounds())
        before = last_pointer(self._extraction, delta)
        with self._opened() as relation:
            field = self._delta_field(relation, delta)
            # The lower bound does not depend on the present.
            after = Window.of(delta, delta_scope(self._extraction, delta, None).bounds).after
            if delta.type != "number":
                scope = delta_scope(
                    self._extraction, delta, *self._present(relation, field.column, delta, log)
                )
            else:
                scope = self._watched_scope(relation, field, delta, after, log)
            empty = field.count_empty(self._conditions(relation, self._extraction.load.filter), after)
        log.add(Message(SELECTED, _described(delta, Window.of(delta, scope.bounds))))
        if (then := TableMarks.of(before).empty) is not None and (more := empty - then) > 0:
            text = (
                f"{more:,} more {'row has' if more == 1 else 'rows have'} an empty {delta.field} than at the "
                "last delta, and no delta reads such rows. Fill it in the source, or reset the pointer."
            )
            log.add(Message(MORE_EMPTY, text, field=delta.field))
        assert scope.pointer
        return Scope(scope.bounds | TableBounds(has_empty=empty > 0), scope.pointer | TableMarks(empty=empty))

    def read(self, bounds: Bounds, log: MessageLog) -> Iterator[pa.Table]:
        fields = self._structure.fields
        with self._opened() as relation:
            if not (delta := self._delta):
                split = SplitFilter(
                    self._extraction, self._extraction.reads_dropped, self._source.record_mode
                )
                conditions = self._conditions(relation, split.for_database)
                with closing(relation.read(fields, conditions, self._full_ordering(relation))) as tables:
                    yield from map(split.without_unwanted_faults, tables)
                return
            field, window = self._delta_field(relation, delta), Window.of(delta, bounds)
            reads_dropped = self._extraction.reads_dropped or not window.is_init
            split = SplitFilter(self._extraction, reads_dropped, self._source.record_mode)
            conditions = [*self._conditions(relation, split.for_database), field.condition(window)]
            extraction = self._ordering(field.column, window.is_init and TableBounds.of(bounds).has_empty)
            with closing(relation.read(fields, conditions, extraction)) as tables:
                for rows in tables:
                    inside = field.within(rows, window)
                    if skipped := TableBounds.of(bounds).skipped:
                        inside = inside.filter(
                            outside(numbers_in(inside, self._structure[delta.field]), skipped)
                        )
                    yield split.without_unwanted_faults(inside)

    def _watched_scope(
        self,
        relation: Relation,
        field: NativeField | TextField,
        delta: Delta,
        after: Value | None,
        log: MessageLog,
    ) -> Scope:
        """The pointer knows a few rows, as a refilled table can grow past its old numbers."""
        extraction, before = self._extraction, last_pointer(self._extraction, delta)
        known = KnownRows(relation, self._structure, self._structure[delta.field], field)
        highest = field.highest(after)
        if after is not None and isinstance(field, TextField) and (highest is None or highest < after):
            highest = field.highest(None)  # It has left out the old numbers.
        known_before = TableMarks.of(before).known or Known()
        likeness, said = known.compared(known_before), MessageLog()
        scope = self._scope_by_number(extraction, field, delta, highest, said)
        pointer = GenericPointer.of(scope.pointer)
        has_fallen = highest is not None and pointer.value is not None and highest < Decimal(pointer.value)
        if has_fallen:
            # Under rows that are what they were, only the latest ones have gone.
            is_plain = likeness.same and not (likeness.changed or likeness.taken or extraction.accumulates)
            doubt = "" if is_plain else self._fallen(delta, label(highest), pointer.label)
        else:
            unread = Window.of(delta, scope.bounds).after
            doubt = self._reused(delta, known, likeness, unread) or self._changed(relation, delta, before)
        if doubt and extraction.numbers_restart and not likeness.same:
            scope = self._scope_by_number(from_the_start(extraction, delta), field, delta, highest, log)
        else:
            for finding in said.findings.values():
                log.report(finding)
            if doubt:
                log.add(self._doubt(doubt, may_restart=not likeness.same))
        pointer = GenericPointer.of(scope.pointer)
        if has_fallen:  # Left where it is, the pointer would pass over the rows that are still to come.
            pointer |= pointer_at(delta, highest)
        if (value := pointer.value) is not None:
            noted = known.noted(Decimal(value), intervals(delta, extraction.accumulates)[0])
            pointer |= TableMarks(known=noted or (Known() if doubt else known_before))
            if extraction.accumulates:
                pointer |= TableMarks(amounts=self._amounts_at(relation, delta, value))
        return Scope(scope.bounds, pointer)

    def _scope_by_number(
        self,
        extraction: Extraction,
        field: NativeField | TextField,
        delta: Delta,
        highest: Value | None,
        log: MessageLog,
    ) -> Scope:
        scope, scale = delta_scope(extraction, delta, highest), self._structure[delta.field].type.scale
        if not watches_gaps(delta, extraction.accumulates):
            return scope
        watch = GapWatch(last_pointer(extraction, delta), scope, scale, datetime.now(UTC))
        for numbers in field.numbers_after(watch.floor):
            watch.see(numbers)
        return watch.scope(may_read_again(delta, extraction.accumulates), log)

    def _fallen(self, delta: Delta, highest: str, pointer: str) -> str:
        return (
            f"The highest {delta.field} of {self._extraction.source} is {highest}, below the pointer at "
            f"{pointer}. If only the latest rows were deleted, set the request green: the load goes on "
            f"after {highest}."
        )

    def _reused(self, delta: Delta, known: KnownRows, likeness: Likeness, unread: Value | None) -> str:
        """Only if that loses rows: the delta does not read the numbers up to `unread`."""
        if unread is None:
            return ""
        is_lost = any(number <= unread for number in likeness.taken)
        if not (is_lost or (likeness.is_refill and known.has_any_up_to(unread))):
            return ""
        example = f", such as {label(likeness.taken[0])}" if likeness.taken else ""
        return (
            f"{self._extraction.source} has other records at values of {delta.field} that were "
            f"loaded{example}. "
            "Setting the request green goes on without them."
        )

    def _changed(self, relation: Relation, delta: Delta, before: Pointer | None) -> str:
        """Where the target adds, no safety interval reads the row at the pointer again."""
        if not (self._extraction.accumulates and (then := TableMarks.of(before).amounts)):
            return ""
        pointer = GenericPointer.of(before)
        assert pointer.value is not None
        now = self._amounts_at(relation, delta, pointer.value)
        if all(now.get(column, digest) == digest for column, digest in then.items()):
            return ""
        return (
            f"The row of {self._extraction.source} with {delta.field} {pointer.label} has other amounts "
            "than when it was loaded. Setting the request green goes on after that row."
        )

    def _amounts_at(self, relation: Relation, delta: Delta, value: str) -> dict[str, str]:
        """A digest for each column. None unless exactly one row has that number."""
        number, field = self._structure[delta.field], self._delta_field(relation, delta)
        amounts = [each for each in self._structure if each.type.kind == "dec" and each != number]
        up_to = Decimal(value) if number.type.scale else int(Decimal(value))
        window, found = Window(up_to - 1, up_to, is_init=False), list[pa.Table]()
        with closing(relation.read([number, *amounts], [field.condition(window)])) as tables:
            for rows in tables:
                found += filter(len, [field.within(rows, window)])
                if sum(map(len, found)) > 1:
                    return {}
        values = {
            column_of(each): cast(rows[each.name], _ANY_AMOUNT).values for rows in found for each in amounts
        }
        return {column: sha256(str(cell[0]).encode()).hexdigest()[:16] for column, cell in values.items()}

    def _doubt(self, text: str, may_restart: bool) -> Message:
        """Reading from the start beside rows that are still what they were would add those twice."""
        remedies = [] if self._extraction.accumulates else [START_ANEW]
        if may_restart:
            text += (
                " If the numbers have started again, this delta misses new rows: read them from the start."
            )
            remedies.append(RESTART_NUMBERS)
        if self._extraction.accumulates:
            text += (
                " To replace all that was loaded by what the table has now, set it red and reset the pointer."
            )
        return Message(NUMBERS_FELL, text, remedies=tuple(remedies))

    def _present(
        self, relation: Relation, column: Column, delta: Delta, log: MessageLog
    ) -> tuple[Value, Value]:
        """The earliest and the latest that the present may be, by the clock that fills this column."""
        local, utc = relation.dialect.clocks()
        if column.kind == "zoned" or delta.clock == "utc":
            return clock_reading(delta, utc), clock_reading(delta, utc)
        lowest = local - setback(delta, self._extraction.accumulates, relation.dialect.offset_in, local - utc)
        if delta.clock == "local":
            utc = local
        if clock_reading(delta, local) != clock_reading(delta, utc):
            text = (
                f"{delta.field} has no time zone, and it is {label(local)} on the database's clock but "
                f"{label(utc)} in UTC. The pointer follows the earlier, so that no row is missed. "
                'Set the delta\'s "clock" to "local" or "utc" to say which applies.'
            )
            log.add(Message(TWO_CLOCKS, text))
        return clock_reading(delta, min(lowest, utc)), clock_reading(delta, max(local, utc))

    @contextmanager
    def _opened(self) -> Iterator[Relation]:
        assert self._extraction.database
        with connected(self._extraction.database, doing=f"reading {self._extraction.source}") as connection:
            yield Relation(dialect_of(connection), self._source.table, self._source.query)

    def _conditions(
        self, relation: Relation, selections: Mapping[str, Sequence[Selection]]
    ) -> list[Expression]:
        return pushdown.conditions(relation, self._structure, selections, self._source.record_mode)

    def _delta_field(self, relation: Relation, delta: Delta) -> NativeField | TextField:
        return delta_field(relation, self._structure[delta.field], delta)

    def _full_ordering(self, relation: Relation) -> list[Expression]:
        """Without a key, the delta field tells which of several rows is the latest."""
        delta = self._source.delta
        if self._structure.key or not (delta and delta.field):
            return []
        return self._ordering(relation.column_of(self._structure[delta.field]), has_empty=True)

    def _ordering(self, column: Column, has_empty: bool) -> list[Expression]:
        """Several rows may overwrite one of the target, and then the latest must come last."""
        if self._extraction.accumulates or re.search(r"(?i)\border\s+by\b", self._source.query):
            return []
        # Putting the empty ones first keeps the database from reading along an index.
        is_filled = sql(f"CASE WHEN {column.sql} IS NULL THEN 0 ELSE 1 END")
        return [is_filled, column.plain] if has_empty else [column.plain]


def _described(delta: Delta, window: Window) -> str:
    if window.up_to is None:
        return f"The source has no new {delta.field}."
    start = "" if window.after is None else f" after {label(window.after)}"
    return (
        f"Selected {delta.field}{start} up to {label(window.up_to)}{', or empty' if window.is_init else ''}."
    )
