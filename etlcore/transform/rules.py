"""Makes target rows from source rows, rule by rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import cast
from etlcore.columns import contiguous, counting, empty_column
from etlcore.fields import RECORD, RECORDMODE, RULE_GROUP, FieldType
from etlcore.following.asked import Asked
from etlcore.formulas.compiler import Context
from etlcore.formulas.language.failures import NO_FACTORS
from etlcore.formulas.lookups.misses import Misses, counted, miss_finding
from etlcore.formulas.moved_values import target_finding
from etlcore.messages import AbortError, Message, MessageKind
from etlcore.rounding import ROUNDED_BY_RULE, Roundings, constant_roundings
from etlcore.sandbox.routine_process import PackageRoutines
from etlcore.transform.compiled import CompiledRule, CompiledRules
from etlcore.transform.keys import KeyFields
from etlcore.transform.log import PackageLog

ABORTED_BY_FORMULA = MessageKind("E", "PACKAGE", 9)


@dataclass
class _Evaluation:
    """One rule's results, for the rows that met it."""

    rows: pa.Table
    met: pa.Array | None  # Which of the package's rows those are; None for all.
    values: pa.Array
    skipped: pa.Array | None = None
    messages: Sequence[dict[int, Message]] = ()
    rounded: Roundings = field(default_factory=dict)
    misses: Sequence[Misses] = ()

    def spread(self, values: pa.Array, otherwise: object) -> pa.Array:
        """A column over the rows that met the rule, as a column over the whole package."""
        if self.met is None:
            return values
        own_index = pc.subtract(pc.cumulative_sum(self.met.cast(pa.int64())), 1)
        spread = values.take(pc.if_else(self.met, own_index, None))
        return spread if otherwise is None else spread.fill_null(otherwise)


class RuleRun:
    """The rules of one transformation at work on one package."""

    def __init__(
        self,
        rules: CompiledRules,
        on_deletion: KeyFields,
        context: Context,
        routines: Callable[[], PackageRoutines],
        log: PackageLog,
        rows: pa.Table,
        asked: list[Asked],
    ) -> None:
        self._rules, self._on_deletion, self._context = rules, on_deletion, context
        self._routines, self._log, self._rows, self._asked = routines, log, rows, asked
        self._has_deletions = pc.any(pc.equal(rows[RECORDMODE], "D")).as_py()
        self._evaluations: dict[CompiledRule, _Evaluation] = {}
        self._last_subset: tuple[pa.Array, pa.Table] | None = None

    def result(self) -> pa.Table:
        try:
            # Formulas go first, so that routines are spared the rows that those skip.
            for rule in sorted(self._rules, key=lambda rule: rule.spec.routine is not None):
                self._evaluations[rule] = self._evaluate(rule)
        finally:
            for rule, evaluation in self._evaluations.items():
                self._report(rule, evaluation)
        for rule, evaluation in self._evaluations.items():
            if evaluation.rounded or evaluation.misses:
                self._count(rule, evaluation)
        return self._interleaved() if self._rules.spec.rule_groups else self._only_group()

    def _evaluate(self, rule: CompiledRule) -> _Evaluation:
        met = self._rows_meeting(rule)
        rows = self._rows if met is None else self._subset(met)
        if rule.spec.initial or not rows.num_rows:
            return _Evaluation(rows, met, empty_column(rule.target.type, rows.num_rows))
        if rule.spec.constant is not None:
            values = _constant(rule.spec.constant, rule.target.type, rows.num_rows)
            return _Evaluation(
                rows, met, values, rounded=constant_roundings(rule.spec.constant, rule.target, rows.num_rows)
            )
        if rule.formula is None:
            values, failures, skipped, rounded = self._routines().run_on_records(
                (*rule.path, "routine"), rule.spec.routine or "", rows, rule.target
            )
            return _Evaluation(rows, met, values, skipped, [failures], rounded)
        result = rule.formula.evaluate(rows, self._context)
        self._asked += (asked.renumbered(np.asarray(rows[RECORD])) for asked in result.asked)
        if result.abort:
            row, text = result.abort
            record = rows[RECORD][row].as_py()
            raise AbortError(Message(ABORTED_BY_FORMULA, text, record=record, field=rule.target.name))
        messages = [result.errors, result.warnings]
        return _Evaluation(rows, met, result.values, result.skipped, messages, result.rounded, result.misses)

    def _rows_meeting(self, rule: CompiledRule) -> pa.Array | None:
        met = None
        if self._has_deletions:
            reads = [each for each in self._rules.source if rule.reads is None or each.name in rule.reads]
            met = self._on_deletion.met_by(self._rows, rule.target.name, reads)
        if rule.spec.routine is not None and (unwanted := self._unwanted(rule)) is not None:
            met = pc.invert(unwanted) if met is None else pc.and_not(met, unwanted)
        return met

    def _subset(self, met: pa.Array) -> pa.Table:
        if self._last_subset is None or not self._last_subset[0].equals(met):
            self._last_subset = met, self._rows.filter(met)
        return self._last_subset[1]

    def _skipped(self, group: str) -> pa.Array | None:
        done = (self._evaluations.get(rule) for rule in self._rules.groups[group].values())
        masks = [each.spread(each.skipped, False) for each in done if each and _has_any(each.skipped)]
        return reduce(pc.or_, masks) if masks else None

    def _unwanted(self, rule: CompiledRule) -> pa.Array | None:
        """The rows that every group with this rule skips."""
        groups = self._rules.groups.items()
        masks = [self._skipped(group) for group, rules in groups if rules.get(rule.target.name) is rule]
        return None if any(mask is None for mask in masks) else reduce(pc.and_, masks)

    def _report(self, rule: CompiledRule, evaluation: _Evaluation) -> None:
        """A skipped row is not written, so its values are no fault."""
        for messages in filter(None, evaluation.messages):
            is_wanted = self._wanted(rule, evaluation)
            wanted = {row: message for row, message in messages.items() if is_wanted[row]}
            lacking = {row: message for row, message in wanted.items() if message.kind.number == NO_FACTORS}
            for message in {message.text: message for message in lacking.values()}.values():
                self._log.add(message)
            self._log.add_for_rows(evaluation.rows, {row: wanted[row] for row in wanted.keys() - lacking})

    def _wanted(self, rule: CompiledRule, evaluation: _Evaluation) -> np.ndarray:
        """Of the rows that met the rule, those that are not skipped."""
        if (unwanted := self._unwanted(rule)) is None:
            return np.ones(evaluation.rows.num_rows, bool)
        return ~np.asarray(unwanted if evaluation.met is None else unwanted.filter(evaluation.met), bool)

    def _count(self, rule: CompiledRule, evaluation: _Evaluation) -> None:
        group = f' of the group "{rule.path[-2]}"' if rule.path[2] == "rule_groups" else ""
        title = f'The rule for {rule.target.name}{group} in "{self._rules.name}"'
        is_wanted = self._wanted(rule, evaluation)
        for store, (count, examples) in counted(evaluation.misses, is_wanted).items():
            self._log.report(miss_finding(title, store, count, examples, "record"))
        if not evaluation.rounded:
            return
        is_written = is_wanted & ~np.isin(np.asarray(evaluation.rows[RECORD]), list(self._log.rejections))
        if rounded := {row: each for row, each in evaluation.rounded.items() if is_written[row]}:
            flow, target = self._context.flow, self._rules.target.name
            self._log.report(target_finding(ROUNDED_BY_RULE, title, flow, target, rule.target, rounded))

    def _target_rows(self, group: str) -> pa.Table:
        rules = self._rules.groups[group]
        columns = {}
        for target in self._rules.target:
            if target.name in rules:
                evaluation = self._evaluations[rules[target.name]]
                columns[target.name] = evaluation.spread(evaluation.values, target.type.empty)
            else:
                columns[target.name] = empty_column(target.type, self._rows.num_rows)
        return pa.table(columns | {RECORD: self._rows[RECORD], RECORDMODE: self._rows[RECORDMODE]})

    def _only_group(self) -> pa.Table:
        (group,) = self._rules.groups
        return _without(self._target_rows(group), self._skipped(group))

    def _interleaved(self) -> pa.Table:
        """Each source row's target rows side by side, in the order of the groups."""
        count = self._rows.num_rows
        tables, origins = [], []
        for group in self._rules.groups:
            skipped = self._skipped(group)
            rows = self._target_rows(group).append_column(RULE_GROUP, pa.repeat(group, count))
            tables.append(_without(rows, skipped))
            origins.append(_without(counting(count), skipped))
        return pa.concat_tables(tables).take(pc.sort_indices(pa.concat_arrays(origins)))


def _constant(text: str, field_type: FieldType, length: int) -> pa.Array:
    return pa.repeat(cast(pa.array([text]), field_type).values[0], length)


def _has_any(mask: pa.Array | None) -> bool:
    return mask is not None and contiguous(mask).true_count > 0


def _without(rows: pa.Table | pa.Array, skipped: pa.Array | None) -> pa.Table | pa.Array:
    return rows if skipped is None else rows.filter(pc.invert(skipped))
