"""Reads a trigger delta: the latest state of each key that was logged since the pointer."""

from collections.abc import Iterator
from contextlib import closing

import pyarrow as pa

from etlcore.databases.triggers.log import Condition, Position, TriggerLog
from etlcore.databases.triggers.maintenance import Triggers
from etlcore.definitions.sources import Delta
from etlcore.fields import DEFECT, RECORDMODE
from etlcore.messages import EXAMPLES, Finding, Message, MessageError, MessageKind, MessageLog
from etlcore.remedies import START_ANEW, Setting
from etlcore.sources.generic_delta import last_pointer
from etlcore.sources.reading import Extraction
from etlcore.sources.scope import Bounds, Scope
from etlcore.sources.sql import pushdown
from etlcore.sources.sql.filtering import SplitFilter
from etlcore.sources.sql.scope import (
    TriggerBounds,
    TriggerPointer,
    as_trigger_pointer,
)
from etlcore.sources.sql.spec import SqlSource
from etlcore.stores.activation.faults import key_text

MISSING = MessageKind("E", "TRIGGER", 2)
GAP = MessageKind("E", "TRIGGER", 3)
INSTALLED = MessageKind("I", "TRIGGER", 4)
SENT_AGAIN = MessageKind("W", "TRIGGER", 5)
DELETIONS_UNREAD = MessageKind("W", "TRIGGER", 6)


class TriggerReader:
    def __init__(self, extraction: Extraction, source: SqlSource, delta: Delta) -> None:
        assert extraction.database
        self._extraction, self._delta, self._structure = extraction, delta, extraction.structure
        last = as_trigger_pointer(extraction.pointers[-1]) if extraction.pointers else None
        self._source_id = extraction.source_id or (last.source if last else 0)
        self._triggers = Triggers(
            extraction.database,
            source.table,
            self._structure,
            self._source_id,
            delta.read_deleted is not False,
        )

    def scope(self, log: MessageLog) -> Scope:
        before = as_trigger_pointer(last_pointer(self._extraction, self._delta))
        if self._extraction.is_trial:
            return Scope(TriggerBounds(after=before, up_to=None))
        with self._triggers.opened(
            "write", f"working on the triggers of {self._extraction.source}"
        ) as changes:
            condition = changes.condition()
            if since := self._since(before):
                position = self._require_unbroken(condition, since)
            elif condition.is_sound and condition.position:
                position = condition.position
            else:
                position = changes.install()
                said = [f"Installed the triggers on {self._triggers.table}.", *changes.notes()]
                log.add(Message(INSTALLED, " ".join(said)))
            batch = changes.close_batch(position)
            if before and self._extraction.accumulates and changes.silent.is_resent_after(before.batch):
                text = (
                    f"Rows of {self._triggers.table} may have changed without firing a trigger, so they are "
                    "sent again, and the target would add them a second time. Reset the pointer."
                )
                log.add(Message(SENT_AGAIN, text))
            if (needed := self._extraction.needed_pointers) is not None:
                starts = filter(None, [*map(as_trigger_pointer, needed), before])
                own = [each.batch for each in starts if each.log == position.token]
                changes.prune(position, min(own, default=batch))
        pointer = TriggerPointer(
            type="trigger", label=f"batch {batch}", source=self._source_id, log=position.token, batch=batch
        )
        return Scope(TriggerBounds(after=before, up_to=batch), pointer)

    def read(self, bounds: Bounds, log: MessageLog) -> Iterator[pa.Table]:
        """A row may be newer than its batch. Then it is in a later batch too, and comes again."""
        own = TriggerBounds.of(bounds)
        before, structure = own.after, self._structure
        with self._triggers.opened("read", f"reading {self._extraction.source}") as changes:
            split = SplitFilter(self._extraction, bool(before) or self._extraction.reads_dropped)
            conditions = pushdown.conditions(changes.relation, structure, split.for_database, "")
            if since := self._since(before):
                self._require_unbroken(changes.condition(), since)
                if self._delta.read_deleted:
                    yield from self._deletions(changes, since.batch, own.up_to)
                elif self._delta.read_deleted is None:
                    for deletions in self._deletions(changes, since.batch, own.up_to):
                        self._report_unread(deletions, log)
            if before:
                conditions.append(changes.is_changed(before.batch, own.up_to))
            with closing(changes.relation.read(structure.fields, conditions)) as tables:
                for rows in tables:
                    modes = pa.repeat("", rows.num_rows)
                    yield split.without_unwanted_faults(rows).append_column(RECORDMODE, modes)
            if since:  # The log may have been pruned or replaced meanwhile.
                self._require_unbroken(changes.condition(), since)

    def _since(self, before: TriggerPointer | None) -> TriggerPointer | None:
        """Where the log is needed from. A repeated init owes the deletions that its pointer will pass."""
        return before or as_trigger_pointer(self._extraction.reached)

    def _deletions(self, changes: TriggerLog, after: int, up_to: int | None) -> Iterator[pa.Table]:
        structure = self._structure
        with closing(
            changes.deleted(after, up_to).read([structure[name] for name in structure.key])
        ) as tables:
            for keys in tables:
                blank, mode = (pa.repeat(text, keys.num_rows) for text in ("", "D"))
                fields = {name: keys[name] if name in structure.key else blank for name in structure.names}
                yield pa.table(fields | {DEFECT: keys[DEFECT], RECORDMODE: mode})

    def _report_unread(self, deletions: pa.Table, log: MessageLog) -> None:
        if not (count := deletions.num_rows):
            return
        keys = (key_text(deletions.slice(row, 1), self._structure.key) for row in range(min(count, EXAMPLES)))
        setting = ("sources", self._extraction.source, "delta", "read_deleted")
        log.report(
            Finding(
                DELETIONS_UNREAD,
                f"Rows were deleted from {self._triggers.table}, and the target would keep them",
                count,
                "row",
                tuple(keys),
                advice='Say with "read_deleted" whether deletions are passed on.',
                remedies=(
                    Setting("Pass deletions on to this source's targets", setting, True),
                    Setting("Keep deleted rows in this source's targets", setting, False),
                ),
            )
        )

    def _require_unbroken(self, condition: Condition, pointer: TriggerPointer) -> Position:
        position, table = condition.position, self._triggers.table
        remedy = "Reset the load's pointer: the next run is an init, which reads the whole table."
        remedies = () if self._extraction.accumulates else (START_ANEW,)
        if not (condition.is_sound and position):
            text = f"{condition.fault}, so changes to {table} may not have been logged."
            raise MessageError(
                Message(MISSING, f"{text} {remedy} It also installs the triggers anew.", remedies=remedies)
            )
        if cause := position.gap_before(pointer.log, pointer.batch):
            raise MessageError(
                Message(GAP, f"{cause}, so changes to {table} would be missed. {remedy}", remedies=remedies)
            )
        return position
