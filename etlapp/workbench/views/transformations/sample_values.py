"""The values beside the rules. Formulas are evaluated here; a user's code runs on a worker."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

from django.utils import timezone

from etlapp.loads import warehouse
from etlapp.loads.dryruns.samples.kept import columns_in
from etlapp.loads.dryruns.samples.starting import RuleValuesResult, rule_values
from etlapp.loads.models import BackgroundTask, StoreVersion
from etlapp.modeling.transformations.editing import Workbench
from etlcore.definitions.transformations import Rule
from etlcore.dryruns.simulation.samples import Columns, rows_of
from etlcore.dryruns.simulation.values import FewRowsContext, SampledRule, Value
from etlcore.dryruns.source_check import shortened
from etlcore.errors import LoadlightError
from etlcore.fields import LINE, RECORDMODE, Field
from etlcore.routines.checks.code import check_code

WAITING = Value(outcome="waiting")


@dataclass(frozen=True)
class Cell:
    record: int
    inputs: list[tuple[Field, str]]
    target: Field
    value: Value


class SampleValues:
    def __init__(
        self, bench: Workbench, group: str, sample: BackgroundTask, user: str, may_retry: bool
    ) -> None:
        self._bench, self._group, self._sample = bench, group, sample
        self._user, self._may_retry = user, may_retry
        self._asked: list[BackgroundTask] = []

    @property
    def is_waiting(self) -> bool:
        return any(task.is_open for task in self._asked)

    @property
    def error(self) -> str:
        return next((task.error for task in self._asked if task.error), "")

    @cached_property
    def columns(self) -> Columns:
        """The records as they meet the rules. None yet, while a worker runs what comes before those."""
        bench = self._bench
        if not bench.spec.start_routine and bench.spec.source not in bench.flow.infosources:
            return columns_in(self._sample)
        result: RuleValuesResult | None = self._ask({}, "inputs").result
        return result["columns"] if result else {RECORDMODE: []}

    @property
    def count(self) -> int:
        return len(self.columns[RECORDMODE])

    def about(self, record: int) -> dict[str, object]:
        return {"line": self.columns[LINE][record - 1], "mode": self.columns[RECORDMODE][record - 1]}

    def of_all_rules(self, record: int) -> list[Cell]:
        bench = self._bench
        specs = {
            field: bench.rule(self._group, field.name) or bench.rule("", field.name) for field in bench.target
        }
        rules = [SampledRule(bench.flow, bench.source, field, spec) for field, spec in specs.items() if spec]
        return self._cells(rules, range(record, record + 1), f"group {self._group}"[:60])

    def of_rule(self, target: Field, spec: Rule, records: range) -> list[Cell]:
        return self._cells(
            [SampledRule(self._bench.flow, self._bench.source, target, spec)], records, "typed"
        )

    def _cells(self, rules: list[SampledRule], records: range, purpose: str) -> list[Cell]:
        source, part = self._bench.source, slice(records.start - 1, records.stop - 1)
        columns = {name: values[part] for name, values in self.columns.items()}
        rows, flow = rows_of(columns, source), self._bench.flow
        stores = warehouse.StoreReaders(flow, StoreVersion.present_id())
        context = FewRowsContext(flow, stores, _refuse_code, timezone.now().date())
        from_worker = self._from_worker([rule for rule in rules if rule.runs_code], purpose)
        cells = []
        for rule in rules:
            values = from_worker[rule.target.name][part] if rule.runs_code else rule.values(rows, context)
            read = [source[name] for name in rule.reads]
            for index, value in enumerate(values):
                inputs = [(field, shortened(columns[field.name][index])) for field in read]
                cells.append(Cell(records[index], inputs, rule.target, value))
        return cells

    def _from_worker(self, rules: list[SampledRule], purpose: str) -> dict[str, list[Value]]:
        faults = {rule.target.name: fault for rule in rules if (fault := self._fault_in(rule))}
        values = {name: [Value(outcome="invalid", note=fault)] * self.count for name, fault in faults.items()}
        if sound := {rule.target.name: rule.spec for rule in rules if rule.target.name not in faults}:
            task = self._ask(sound, purpose)
            missing = WAITING if task.is_open else Value(outcome="stopped", note=task.error)
            result: RuleValuesResult | None = task.result
            for name in sound:
                found = result["values"][name] if result else None
                values[name] = [Value(*value) for value in found] if found else [missing] * self.count
        return values

    def _fault_in(self, rule: SampledRule) -> str:
        """Code that is half typed is not worth a worker's time."""
        problems = (
            () if rule.spec.routine is None else check_code((), rule.spec.routine, "rule", self._bench.flow)
        )
        faults = (problem for problem in problems if not problem.is_warning)
        return next(
            (f"Line {fault.line}: {fault.text}" if fault.line else fault.text for fault in faults), ""
        )

    def _ask(self, rules: Mapping[str, Rule], purpose: str) -> BackgroundTask:
        self._asked.append(
            rule_values(self._bench, self._sample, rules, self._user, purpose, self._may_retry)
        )
        return self._asked[-1]


def _refuse_code(*_call: object) -> NoReturn:
    raise LoadlightError(
        "This formula calls a routine, which only a worker runs. Simulate the load to see it."
    )
