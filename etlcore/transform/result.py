"""The last step: holds the rows against the target, and says which fields each of them writes."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous, empty_column
from etlcore.definitions.flow import Flow
from etlcore.definitions.targets import Destination
from etlcore.fields import POSITION, RECORD, RECORDMODE, RULE_GROUP, WRITES
from etlcore.messages import Message, MessageError
from etlcore.stores.activation.fold import replaced
from etlcore.transform.compiled import CompiledRules
from etlcore.transform.log import GROUP_LOST, KEY_MISSING
from etlcore.transform.modes import refused_modes, with_plain_modes
from etlcore.transform.progress import Progress
from etlcore.transform.writes import Writes, distinct_writes, flag_writes, group_writes, reversal_writes


class TargetCheck:
    def __init__(self, plan: Flow, rules: CompiledRules) -> None:
        self._rules = rules
        self._store = plan.target(rules.target.name)
        self._writes = distinct_writes(plan, rules)
        # For each group in order: the index of what it writes, and of what it writes for a deletion.
        self._plain = [self._writes.index(group_writes(plan, rules, group)) for group in rules.groups]
        self._flagging = {"D": self._indices(lambda group: flag_writes(rules, group))}
        # Any other target keeps a reverse image as a row of its own.
        if rules.target.key and self._store.is_keyed:
            self._flagging["R"] = self._indices(lambda group: reversal_writes(plan, rules, group))

    def run(self, progress: Progress) -> pa.Table:
        rows = with_plain_modes(progress.without_onlookers())
        groups = self._group_indices(rows)
        writes = pa.array(self._plain, pa.int16()).take(groups)
        if self._rules.flags and self._store.type != "cube":
            for mode, indices in self._flagging.items():
                flagging = pa.array(indices, pa.int16()).take(groups)
                rows, writes = self._flag(mode, rows, writes, flagging, progress.deleted_records)
        self._reject_modes(rows, writes, progress)
        if isinstance(self._store, Destination) and self._store.is_keyed:
            self._reject_missing_keys(rows, progress)
        return rows.append_column(WRITES, writes) if len(self._writes) > 1 else rows

    def result(self, progress: Progress) -> pa.Table:
        rows = progress.rows.select([*self._rules.target.names, RECORDMODE])
        rows = rows.append_column(RECORD, progress.source_records())
        rows = rows.append_column(POSITION, progress.positions())
        return rows.append_column(WRITES, progress.rows[WRITES]) if len(self._writes) > 1 else rows

    def _indices(self, writes_of: Callable[[str], Writes]) -> list[int | None]:
        rules = self._rules
        return [
            self._writes.index(writes_of(group)) if rules.flags_of(group) else None for group in rules.groups
        ]

    def _flag(
        self, mode: str, rows: pa.Table, writes: pa.Array, flagging: pa.Array, deleted_records: pa.Array
    ) -> tuple[pa.Table, pa.Array]:
        """A deletion that met the delete-flag rule becomes an after image that writes only the flag."""
        modes = contiguous(rows[RECORDMODE])
        met_rule = pc.and_(flagging.is_valid(), pc.is_in(contiguous(rows[RECORD]), deleted_records))
        flagged = pc.and_(pc.equal(modes, mode), met_rule)
        rows = replaced(rows, RECORDMODE, pc.if_else(flagged, "", modes))
        # Where the target lacks the key, the row would be stored with the image's reversed amounts.
        for index in pc.unique(flagging.filter(flagged)).to_pylist() if mode == "R" else ():
            is_own = pc.and_(flagged, pc.equal(flagging, index))
            for field in (field for field in self._rules.target if field.name not in self._writes[index]):
                emptied = pc.if_else(is_own, empty_column(field.type, len(rows)), rows[field.name])
                rows = replaced(rows, field.name, emptied)
        return rows, pc.if_else(flagged, flagging, writes)

    def _group_indices(self, rows: pa.Table) -> pa.Array:
        if len(set(zip(self._plain, *self._flagging.values(), strict=True))) == 1:
            return pa.repeat(pa.scalar(0, pa.int8()), rows.num_rows)
        indices = pc.index_in(contiguous(rows[RULE_GROUP]), pa.array(list(self._rules.groups)))
        if indices.null_count:
            text = (
                f"The end routine returned rows whose {RULE_GROUP} is missing or unknown. The groups write "
                f"different fields, so give each row one of: {', '.join(self._rules.groups)}."
            )
            routine = f"transformations/{self._rules.name}/end_routine"
            raise MessageError(Message(GROUP_LOST, text, routine=routine))
        return indices

    def _reject_modes(self, rows: pa.Table, writes: pa.Array, progress: Progress) -> None:
        distinct = pc.unique(writes).to_pylist()
        refusals: dict[int, Message] = {}
        for index in distinct:
            modes = contiguous(rows[RECORDMODE])
            if len(distinct) > 1:
                modes = pc.if_else(pc.equal(writes, index), modes, "")
            refusals |= refused_modes(modes, self._store, self._rules.target, self._writes[index])
        progress.log.add_for_rows(rows, refusals)

    def _reject_missing_keys(self, rows: pa.Table, progress: Progress) -> None:
        for name in self._rules.target.key:
            text = f"Field {name} is empty, which the key of a database table cannot be. Give it a value."
            missing = pc.indices_nonzero(contiguous(rows[name]).is_null()).to_pylist()
            progress.log.add_for_rows(rows, dict.fromkeys(missing, Message(KEY_MISSING, text, field=name)))
