"""Running a package so that each of its steps can be looked at."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa

from etlcore.columns import counting
from etlcore.definitions.flow import Flow
from etlcore.dryruns.simulation.changes import Changes, shown_columns
from etlcore.dryruns.source_check import shortened
from etlcore.fields import RECORD, RECORDMODE
from etlcore.messages import MessageKind, MessageLog
from etlcore.transform.package import PackageOutcome, PackageRunner

SHOWN_OF_A_KIND = 100

_CHANGING_STRUCTURE = ("convert", "rules", "expert_routine")
_ON_SOURCE_FIELDS = ("convert", "filter", "start_routine")


@dataclass(frozen=True)
class Trace:
    plan: Flow
    outcome: PackageOutcome
    states: list[pa.Table]  # The package as it was read, and after each step that succeeded.

    @classmethod
    def of(
        cls, plan: Flow, runner: PackageRunner, staged: pa.Table, number: int, ties: bool = False
    ) -> "Trace":
        states = [staged.append_column(RECORD, counting(staged.num_rows, 1))]
        return cls(plan, runner.run(staged, number, states.append, ties=ties), states)

    @property
    def records(self) -> int:
        return self.states[0].num_rows

    def steps(self) -> Iterator[dict[str, Any]]:
        return (self.step(index) for index in range(len(self.outcome.steps)))

    def step(self, index: int, with_input: bool = False) -> dict[str, Any]:
        """Plain JSON. A step that keeps the fields shows its changes. A failed one shows its input."""
        step, before = self.outcome.steps[index], self.states[index]
        spec = self.plan.transformations[step.transformation]
        source, target = (self.plan.structure(name).names for name in (spec.source, spec.target))
        inputs = target if step.name in ("end_routine", "check") else source
        shown = asdict(step) | {"has_failed": index + 1 == len(self.states), "input": None, "package": None}
        if shown["has_failed"]:
            return shown | {
                "input": Changes(before, before, [], self.records).table(shown_columns(inputs, before))
            }
        after = self.states[index + 1]
        names = shown_columns(source if step.name in _ON_SOURCE_FIELDS else target, after, before)
        if step.name not in _CHANGING_STRUCTURE:
            changes = Changes(before, after, [*names, RECORDMODE], self.records)
            return shown | changes.counts | {"package": changes.table(names)}
        changes = Changes(before, after, [], self.records)
        if with_input:
            shown["input"] = changes.table(shown_columns(inputs, before), "before")
        return (
            shown
            | changes.counts
            | {"package": changes.table(names, "all" if step.name == "convert" else "after")}
        )


class Messages:
    """Of any number of packages: the first of each kind, and the count of all."""

    def __init__(self) -> None:
        self.counts: Counter[MessageKind] = Counter()
        self._kept: dict[MessageKind, list[dict[str, Any]]] = {}

    def add(self, log: MessageLog, package: int | None = None) -> None:
        self.counts.update(log.counts)
        for message in log.kept:
            kept = self._kept.setdefault(message.kind, [])
            if len(kept) < SHOWN_OF_A_KIND:
                place = {
                    key: getattr(message, key) for key in ("record", "line", "field", "routine", "code_line")
                }
                text = message.text if message.record is None else shortened(message.text)
                kept.append(message.kind._asdict() | {"text": text, "package": package} | place)

    def content(self) -> dict[str, Any]:
        kinds = sorted(self.counts, key=lambda kind: "EWI".index(kind.type))
        return {
            "message_counts": [kind._asdict() | {"count": self.counts[kind]} for kind in kinds],
            "messages": [message for kind in kinds for message in self._kept.get(kind, ())],
        }
