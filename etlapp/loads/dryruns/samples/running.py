"""The background tasks that run a draft's code on the sample."""

from contextlib import closing, suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from django.utils import timezone

from etlapp.loads import warehouse
from etlapp.loads.dryruns.samples.kept import columns_in
from etlapp.loads.dryruns.samples.starting import OnSample, RuleValues, RuleValuesResult, RunOnSample
from etlapp.loads.jobs.background import RunningTask
from etlapp.loads.models import BackgroundTask
from etlcore.columns import contiguous
from etlcore.definitions.flow import Flow
from etlcore.dryruns.simulation.changes import Changes
from etlcore.dryruns.simulation.plans import SAMPLE_LOAD, SAMPLE_SECONDS, cut_after, with_own_load
from etlcore.dryruns.simulation.samples import columns_of, rows_of, staged_of
from etlcore.dryruns.simulation.tracing import Messages, Trace
from etlcore.dryruns.simulation.values import FewRowsContext, SampledRule, Value, described
from etlcore.errors import LoadlightError
from etlcore.fields import LINE, RECORD
from etlcore.messages import MessageError, MessageLog
from etlcore.sandbox.routine_process import PackageRoutines, RoutineProcess, RunInfo
from etlcore.transform.package import PackageRunner

# Code that is still being typed may well never end.
_RULE_SECONDS = 5


class _SampleRun:
    def __init__(self, run: RunningTask, arguments: OnSample) -> None:
        present = warehouse.present()
        self.name = arguments.transformation
        self.flow = present.flow.overlaid(arguments.changes)
        self.stores = warehouse.StoreReaders(self.flow, present.as_of)
        self.columns = columns_in(BackgroundTask.objects.get(pk=arguments.sample))
        self.today, self.process = timezone.now().date(), RoutineProcess()
        run.on_loss = self.process.kill

    def trace(self, flow: Flow) -> Trace:
        plan = with_own_load(flow, self.name, SAMPLE_SECONDS)
        runner = PackageRunner(plan, SAMPLE_LOAD, self.stores, 0, self.today, True, self.process)
        return Trace.of(plan, runner, staged_of(self.columns), 1)

    def index_of(self, trace: Trace, step: str) -> int | None:
        steps = [(each.transformation, each.name) for each in trace.outcome.steps]
        return steps.index((self.name, step)) if (self.name, step) in steps else None


def run_on_sample(run: RunningTask, arguments: RunOnSample) -> dict[str, Any]:
    own, slot = _SampleRun(run, arguments), arguments.slot
    with closing(own.process):
        trace = own.trace(cut_after(own.flow, own.name, slot.kind, slot.group, slot.field))
    steps, log = trace.outcome.steps, MessageLog()
    reached = own.index_of(trace, "rules" if slot.kind == "rule" else slot.kind)
    if slot.kind == "global_part":  # It shows in what the routines do.
        reached = [index for index, step in enumerate(steps) if step.name != "check"][-1]
    last = len(steps) - 1 if reached is None else reached
    # What comes after this routine ran without its rules, and has nothing to say.
    log.kept = [message for message in trace.outcome.log.kept if (message.step or 0) <= last]
    kinds = {message.kind for message in log.kept}
    log.counts.update({kind: count for kind, count in trace.outcome.log.counts.items() if kind in kinds})
    messages = Messages()
    messages.add(log)
    step = trace.step(last, with_input=True)
    if slot.kind == "rule" and reached is not None and not step["has_failed"]:
        step |= {"input": None, "package": _field_table(own, trace, last, slot.field)}
    return messages.content() | {
        "light": "red" if log.has("E") else "yellow" if log.has("W") else "green",
        "routine": "/".join(arguments.path),
        "records": trace.records,
        "is_reached": reached is not None,
        "step": step,
        "printed": trace.outcome.printed,
    }


def _field_table(own: _SampleRun, trace: Trace, index: int, field: str) -> dict[str, Any]:
    """The source fields that the routine reads, and beside them its value."""
    spec = trace.plan.transformations[own.name]
    source, target = own.flow.structure(spec.source), own.flow.structure(spec.target)[field]
    (rule,) = [
        *spec.rules.values(),
        *(rule for rules in spec.rule_groups.values() for rule in rules.values()),
    ]
    before, ruled = trace.states[index : index + 2]
    after = before.take(pc.index_in(ruled[RECORD], contiguous(before[RECORD])))
    if after.num_rows == before.num_rows:  # A start routine may have given a record several rows.
        after = before
    name = f"→ {target.name}"
    changes = Changes(before, after.append_column(name, ruled[target.name]), [name], trace.records)
    return changes.table([*(SampledRule(own.flow, source, target, rule).reads or source.names), name])


def rule_values(run: RunningTask, arguments: RuleValues) -> RuleValuesResult:
    own = _SampleRun(run, arguments)
    spec = own.flow.transformations[own.name]
    source, target = own.flow.structure(spec.source), own.flow.structure(spec.target)
    with closing(own.process):
        trace = own.trace(own.flow)
        index = own.index_of(trace, "rules")
        if index is None or not trace.states[index].num_rows:
            errors = [message for message in trace.outcome.log.kept if message.kind.type == "E"]
            cause = next((error.text for error in errors if error.record is None), "")
            raise LoadlightError(f"No record of the sample reaches the rules. {cause}".strip())
        columns = columns_of(_with_lines(trace, trace.states[index]), source)
        own.process.seconds = _RULE_SECONDS
        rows, values = rows_of(columns, source), {}
        for name, given in arguments.rules.items():
            run.report(f"The rule for {name}")
            rule = SampledRule(own.flow, source, target[name], given)
            values[name] = _values(own, rule, rows)
    return {"columns": columns, "values": values}


def _with_lines(trace: Trace, rows: pa.Table) -> pa.Table:
    read = trace.states[0]
    return rows.append_column(LINE, read[LINE].take(pc.index_in(rows[RECORD], contiguous(read[RECORD]))))


def _values(own: _SampleRun, rule: SampledRule, rows: pa.Table) -> list[Value]:
    log = MessageLog()
    routines = own.process.open_package(own.flow, own.name, RunInfo(0, 1, True, own.today), own.stores, log)
    if rule.spec.routine is None:
        return rule.values(rows, FewRowsContext(own.flow, own.stores, routines.run_on_values, own.today))
    path = ("transformations", own.name, "rules", rule.target.name, "routine")
    values = _routine_values(routines, path, rule, rows)
    for message in log.kept:
        with suppress(KeyError):
            outcome = {"E": "rejected", "W": "warning"}[message.kind.type]
            if message.record and values[message.record - 1].outcome in ("", "warning"):
                values[message.record - 1] = Value(values[message.record - 1].text, outcome, message.text)
    return values


def _routine_values(
    routines: PackageRoutines, path: tuple[str, ...], rule: SampledRule, rows: pa.Table
) -> list[Value]:
    """An exception stops a package. Here it marks its own record, and the others still get their values."""
    values: dict[int, Value] = {}
    while rows.num_rows:
        records = rows[RECORD].to_pylist()
        try:
            found, failures, skipped, rounded = routines.run_on_records(
                path, rule.spec.routine or "", rows, rule.target
            )
            values |= zip(records, described(found, failures, None, skipped, rounded), strict=True)
            break
        except MessageError as error:
            stopped = [record for record in records if record == error.message.record] or records
            values |= dict.fromkeys(stopped, Value(outcome="stopped", note=str(error)))
            rows = rows.filter(pa.array([record not in stopped for record in records]))
    return [values[record] for record in sorted(values)]
