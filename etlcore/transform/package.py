"""Takes a staged package through all the steps of its load."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial, reduce
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous, counting
from etlcore.counts import Counts
from etlcore.definitions.flow import Flow
from etlcore.fields import DEFECT, PASSES_FILTER, RECORD, RECORDMODE, RULE_GROUP
from etlcore.following.asked import ANYONE, Asked
from etlcore.formulas.compiler import Context
from etlcore.formulas.reference.tables import REFERENCE_FLOW
from etlcore.messages import AbortError, MessageError, MessageLog
from etlcore.rounding import Roundings
from etlcore.sandbox.earlier_answers import EarlierAnswers
from etlcore.sandbox.routine_process import PackageKind, PackageRoutines, RoutineProcess, RunInfo
from etlcore.staging.typing import cast_unreported, report_roundings
from etlcore.stores.reader import StoreReader
from etlcore.transform.compiled import CompiledRules, compile_load
from etlcore.transform.filters import FieldFilter
from etlcore.transform.keys import KeyFields, filtered_on_deletion, ruled_on_deletion, source_with_codes
from etlcore.transform.outgrown import Outgrowth
from etlcore.transform.progress import Progress, Step
from etlcore.transform.result import TargetCheck
from etlcore.transform.reversals import turn_of, with_reversals_negated
from etlcore.transform.routines import follow_mode_field, no_rows, run_routine
from etlcore.transform.rules import RuleRun
from etlcore.transform.trials import Relates, Run, Trials

Status = Literal["done", "failed", "aborted"]


@dataclass(frozen=True)
class PackageOutcome:
    status: Status  # A package that is done may have rejected records.
    rows: pa.Table | None
    counts: Counts
    log: MessageLog
    steps: list[Step]
    printed: str = ""  # What its routines printed.
    lookups: Sequence[Asked] = ()  # All that it read from stores. The origins are RECORDs.
    # On which other records a record's rows may depend: none, those of its semantic group, or all.
    relates: Relates = ""


class PackageRunner:
    """Serves one worker slot for one request, one package at a time."""

    def __init__(
        self,
        plan: Flow,
        load: str,
        stores: Mapping[str, StoreReader],
        request: int,
        today: date,
        simulation: bool = False,
        process: RoutineProcess | None = None,
    ) -> None:
        spec = plan.loads[load]
        self._plan, self._stores = plan, stores
        self._info = partial(RunInfo, request, simulation=simulation, today=today)
        self._chain = compile_load(plan, load)
        self._source = source = self._chain[0].source
        self._with_codes = source_with_codes(self._chain)
        file_source = plan.sources.get(source.name)
        self._mode_field = (
            source[file_source.record_mode].name if file_source and file_source.record_mode else ""
        )
        self._filters = [
            (source[name], FieldFilter(source[name].type, lines))
            for name, lines in spec.filter.items()
            if lines
        ]
        key = filtered_on_deletion(self._chain)
        self._filtered_on_deletion = KeyFields(key.names | {self._mode_field}, key.is_complete)
        self._outgrowth = Outgrowth(plan, self._chain)
        self._check = TargetCheck(plan, self._chain[-1])
        is_appended = source.name in stores and getattr(plan.stores.get(source.name), "type", "") == "append"
        self._turn = turn_of(plan, self._chain, stores[source.name].negated() if is_appended else None)
        self._steps = list(self._plan_steps())
        # In a cube, a reverse image with a flag would no longer cancel its row.
        deleting = ("D",) if plan.target(self._chain[-1].target.name).type == "cube" else ("D", "R")
        self._context = Context(plan, stores, self._call_value_routine, today, deleting)
        self._process = process or RoutineProcess()
        self._process.seconds, self._process.memory_mb = spec.routine_seconds, spec.routine_memory_mb
        self._opened: dict[str, PackageRoutines] = {}
        self._current: tuple[Progress, str]
        self._running: RunInfo
        self._earlier: EarlierAnswers | None = None
        self._semantic_key = spec.semantic_key
        self._rounded_unless_filtered: dict[str, Roundings] = {}

    def run(
        self,
        staged: pa.Table,
        datapakid: int,
        on_step: Callable[[pa.Table], None] | None = None,
        *,
        ties: bool = False,
    ) -> PackageOutcome:
        """`on_step` is shown the package after each step that succeeds.

        Only with `ties` are looked-up keys tied to their records, and is `relates` found out.
        """
        progress = Progress(staged, datapakid, on_step)
        self._earlier = EarlierAnswers() if ties else None
        status = self._run(progress, self._info(datapakid, ties=ties))
        printed = "".join(routines.printed for routines in self._opened.values())
        if status == "done":
            rows, counts = self._check.result(progress), progress.counts_when_done()
            target = self._chain[-1].target
            if destination := self._plan.destinations.get(target.name):
                destination.kind.check_rows(destination, target, rows, progress.log)
        else:
            rows, counts = None, progress.counts_when_stopped()
        relates, by_routines = self._tried(progress, Run(rows, self._asked_by_routines()))
        is_tied = ties and relates != "all"
        lookups = [self._finished(each, staged, is_tied) for each in (*progress.asked, *by_routines)]
        self._opened, self._earlier = {}, None
        return PackageOutcome(status, rows, counts, progress.log, progress.steps, printed, lookups, relates)

    def close(self) -> None:
        self._process.close()

    def kill(self) -> None:
        """Stops a running routine. May be called from another thread."""
        self._process.kill()

    def _run(self, progress: Progress, info: RunInfo) -> Status:
        self._opened, self._current, self._running = {}, (progress, self._chain[0].name), info
        return self._take_steps(progress)

    def _asked_by_routines(self) -> list[Asked]:
        return [asked for routines in self._opened.values() for asked in routines.asked]

    def _tried(self, progress: Progress, whole: Run) -> tuple[Relates, Sequence[Asked]]:
        """Also gives what the routines have asked, without the ties that a trial has disproved."""
        given = [(routines.habits, rows) for routines in self._opened.values() for rows in routines.given]
        if not given or whole.rows is None:
            return "", whole.asked
        info = replace(self._running, simulation=True, ties=False, is_trial=True)

        def run(staged: pa.Table) -> Run:
            own = Progress(staged, progress.datapakid)
            rows = self._check.result(own) if self._run(own, info) == "done" else None
            return Run(rows, self._asked_by_routines())

        trials = Trials(progress.staged, np.asarray(progress.entered), whole, given, run)
        relates = trials.relates(self._semantic_key)
        return relates, [
            each.untied() if each.store in trials.untied_stores else each for each in whole.asked
        ]

    def _finished(self, asked: Asked, staged: pa.Table, is_tied: bool) -> Asked:
        flow = self._plan if asked.store in self._plan.stores else REFERENCE_FLOW
        structure, last = flow.structure(asked.store), staged.num_rows
        asked = replace(asked, layout={name: str(structure[name].type) for name in asked.key_names})
        if not is_tied or asked.origins is None:
            return asked.untied()
        return replace(
            asked, origins=np.where((asked.origins < 1) | (asked.origins > last), ANYONE, asked.origins)
        )

    def _plan_steps(self) -> Iterator[tuple[str, str, Callable[[Progress], pa.Table]]]:
        yield "convert", self._chain[0].name, self._cast_all
        yield "filter", self._chain[0].name, self._filter
        for index, rules in enumerate(self._chain):
            if rules.spec.expert_routine:
                yield "expert_routine", rules.name, partial(self._run_routine, "expert_routine", rules)
                continue
            if rules.spec.start_routine:
                yield "start_routine", rules.name, partial(self._run_routine, "start_routine", rules)
            yield "rules", rules.name, partial(self._run_rules, rules, ruled_on_deletion(self._chain[index:]))
            if rules.spec.end_routine:
                yield "end_routine", rules.name, partial(self._run_routine, "end_routine", rules)
        yield "check", self._chain[-1].name, self._check.run

    def _take_steps(self, progress: Progress) -> Status:
        filters = bool(self._filters) or PASSES_FILTER in progress.staged.column_names
        try:
            for name, transformation, work in self._steps:
                if name == "filter" and not filters:
                    continue
                if transformation != self._current[1]:
                    self._settle(progress)
                if transformation != self._current[1] and RULE_GROUP in progress.rows.column_names:
                    progress.rows = progress.rows.drop_columns(RULE_GROUP)  # An InfoSource has no groups.
                self._current = progress, transformation
                progress.take_step(name, transformation, work)
                self._report_misfits(progress, name, transformation)
                if name == ("filter" if filters else "convert"):
                    progress.set_aside()
            self._settle(progress)
        except MessageError as error:
            return "aborted" if isinstance(error, AbortError) else "failed"
        return "failed" if progress.log.has_error_on_no_record else "done"

    def _settle(self, progress: Progress) -> None:
        routines = self._opened.get(self._current[1])
        try:
            if routines and not progress.log.has_error_on_no_record:
                routines.settle()
        except MessageError as error:
            progress.log.add(error.message)
            raise

    def _report_misfits(self, progress: Progress, step: str, transformation: str) -> None:
        misfits, progress.log.misfits = progress.log.misfits, []
        if misfits and step in ("rules", "end_routine", "expert_routine"):
            target = next(rules.target for rules in self._chain if rules.name == transformation)
            for finding in self._outgrowth.in_target(target, misfits):
                progress.log.report(finding)

    def _cast_all(self, progress: Progress) -> pa.Table:
        staged = progress.staged
        if DEFECT in staged.column_names:
            rows, rounded = cast_unreported(staged, self._with_codes, progress.log)
            self._count_roundings(progress, rows, rounded)
            read = {name: found for name, found in rounded.items() if self._chain[0].may_read(name)}
            for finding in self._outgrowth.in_source(staged, progress.log.misfits, read):
                progress.log.report(finding)
        else:
            rows = staged.select(self._source.names).append_column(RECORD, counting(staged.num_rows, 1))
        if self._mode_field == RECORDMODE:
            return rows
        if self._mode_field:
            return rows.append_column(RECORDMODE, rows[self._mode_field])
        if RECORDMODE in staged.column_names:
            return rows.append_column(RECORDMODE, staged[RECORDMODE].take(pc.subtract(rows[RECORD], 1)))
        return rows.append_column(RECORDMODE, pa.repeat("", rows.num_rows))

    def _count_roundings(self, progress: Progress, rows: pa.Table, rounded: dict[str, Roundings]) -> None:
        """A value cannot make the result wrong if nothing reads it, or if another field filters it out."""
        deciding = {field.name for field, _ in self._filters}
        read = {
            name: found
            for name, found in rounded.items()
            if name in deciding or self._chain[0].may_read(name)
        }
        now = {name: found for name, found in read.items() if name in deciding or not deciding}
        report_roundings(progress.staged, self._source, now, rows, progress.log)
        self._rounded_unless_filtered = {name: found for name, found in read.items() if name not in now}

    def _filter(self, progress: Progress) -> pa.Table:
        rows, staged, masks, decided = progress.rows, progress.staged, [], None
        if PASSES_FILTER in staged.column_names:
            decided = contiguous(staged[PASSES_FILTER]).take(pc.subtract(contiguous(rows[RECORD]), 1))
            # A deletion may carry nothing but its key.
            decided = pc.if_else(pc.equal(contiguous(rows[RECORDMODE]), "D"), None, decided)
        for field, field_filter in self._filters:
            passed = field_filter.passes(rows[field.name])
            met = self._filtered_on_deletion.met_by(rows, field.name, [field])
            masks.append(passed if met is None else pc.or_(passed, pc.invert(met)))
        passed = reduce(pc.and_, masks) if masks else pa.repeat(True, rows.num_rows)
        passed = passed if decided is None else pc.coalesce(decided, passed)
        rows = rows.filter(passed) if passed.false_count else rows
        rounded, self._rounded_unless_filtered = self._rounded_unless_filtered, {}
        report_roundings(progress.staged, self._source, rounded, rows, progress.log)
        return rows

    def _run_routine(self, kind: PackageKind, rules: CompiledRules, progress: Progress) -> pa.Table:
        if not progress.rows.num_rows:
            return no_rows(rules.target) if kind == "expert_routine" else progress.rows
        rows = run_routine(kind, rules, self._routines(), progress)
        if kind == "start_routine" and rules is self._chain[0] and self._mode_field not in ("", RECORDMODE):
            return follow_mode_field(progress.rows, rows, self._mode_field)
        return rows

    def _run_rules(self, rules: CompiledRules, on_deletion: KeyFields, progress: Progress) -> pa.Table:
        rows = progress.rows
        if rules.flags:
            is_deleted = pc.is_in(rows[RECORDMODE], pa.array(self._context.deleting_modes))
            progress.deleted_records = contiguous(rows[RECORD].filter(is_deleted))
        if self._turn.figures and rules is self._chain[0]:
            rows = with_reversals_negated(rows, self._turn.figures)
        rows = RuleRun(
            rules, on_deletion, self._context, self._routines, progress.log, rows, progress.asked
        ).result()
        is_turned = self._turn.results and rules is self._chain[-1]
        return with_reversals_negated(rows, self._turn.results) if is_turned else rows

    def _routines(self) -> PackageRoutines:
        progress, transformation = self._current
        if transformation not in self._opened:
            self._opened[transformation] = self._process.open_package(
                self._plan, transformation, self._running, self._stores, progress.log, self._earlier
            )
        return self._opened[transformation]

    def _call_value_routine(
        self, path: tuple[str, ...], code: str, function: str, values: pa.Array
    ) -> tuple[pa.Array, Sequence[Asked]]:
        return self._routines().run_on_values(path, code, function, values)
