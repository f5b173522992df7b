"""The background task that runs a load with its drafts. It writes only into its scratch folder."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from typing import Any

import pyarrow as pa
from django.utils import timezone

from etlapp.loads import warehouse
from etlapp.loads.dryruns.samples.kept import last_upload
from etlapp.loads.dryruns.simulation.starting import Settings
from etlapp.loads.dryruns.trial_reading import TrialReading
from etlapp.loads.jobs.background import Run
from etlapp.loads.models import Light, StackEntry
from etlapp.loads.requests.states import objection_to
from etlcore.counts import Counts
from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load
from etlcore.dryruns.simulation.comparison import VersionComparison
from etlcore.dryruns.simulation.plans import SAMPLE_LOAD, with_own_load
from etlcore.dryruns.simulation.samples import as_staged_text
from etlcore.dryruns.simulation.tracing import Messages, Trace
from etlcore.messages import MessageError, MessageLog
from etlcore.staging.cutting import cut_packages, numbered
from etlcore.staging.grouping import cut_by_key
from etlcore.stores.activation.next_version import activate
from etlcore.stores.activation.results import write_result
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.package import PackageRunner
from etlcore.transform.writes import written_fields


def simulate(run: Run) -> dict[str, Any]:
    with ExitStack() as stack:
        return _Simulation(run, stack).report()


class _Version:
    """The draft or the active version, with the runner of its load."""

    def __init__(self, flow: Flow, settings: Settings, as_of: int) -> None:
        self.load = settings.load or SAMPLE_LOAD
        seconds = Load.model_fields["routine_seconds"].default
        self.plan = flow if settings.load else with_own_load(flow, settings.transformation, seconds)
        self.source, self.target = self.plan.ends_of(self.load)
        self.stores = warehouse.StoreReaders(self.plan, as_of)
        self.runner = PackageRunner(
            self.plan, self.load, self.stores, 0, timezone.now().date(), simulation=True
        )

    def trace(self, staged: pa.Table, number: int) -> Trace:
        return Trace.of(self.plan, self.runner, staged, number)


class _Simulation:
    def __init__(self, run: Run, stack: ExitStack) -> None:
        self._run, self._settings = run, Settings(**run.task.arguments["settings"])
        present, changes = warehouse.present(), Flow.model_validate(run.task.arguments["changes"])
        flow = present.flow.overlaid(changes)
        self._draft = draft = _Version(flow, self._settings, present.as_of)
        stack.callback(draft.runner.close)
        self._spec, self._is_into_store = draft.plan.loads[draft.load], draft.target in flow.stores
        self._notes: list[str] = []
        self._active = self._active_version(present, stack) if run.task.arguments["drafts"] else None
        self._comparison = self._active and VersionComparison(self._active.plan, draft.plan, draft.load)
        run.on_loss = self._kill
        self._log, self._messages, self._counts = MessageLog(), Messages(), Counts()
        is_delta = self._spec.mode == "delta" and not self._settings.is_full
        self._reading = TrialReading(run, draft.stores, draft.load, self._log, self._settings.file, is_delta)
        self._packages, self._has_stopped = 0, False
        self._shown: tuple[int, Trace] | None = None
        self._results: list[ResultFile] = []

    def report(self) -> dict[str, Any]:
        if self._settings.may_substitute:
            self._reading.substitute_missing_file(last_upload(self._draft.source))
        effect = None
        try:
            self._run_packages()
            effect = self._settle()
        except MessageError as error:
            self._log.add(replace(error.message, record=None))
        self._messages.add(self._log)
        number, trace = self._shown or (None, None)
        return self._messages.content() | {
            "request": None,
            "state": "simulated",
            "load": self._settings.load or self._settings.transformation,
            "source": self._draft.source,
            "target": self._draft.target,
            "light": self._light().value,
            "drafts": self._run.task.arguments["drafts"],
            "origin": self._reading.origin,
            "is_whole": self._reading.is_whole,
            "is_cut_short": self._counts.read == self._settings.records and not self._reading.is_whole,
            "packages": self._packages,
            "records": asdict(self._counts),
            "shown_package": number,
            "steps": list(trace.steps()) if trace else [],
            "printed": trace.outcome.printed if trace else "",
            "effect": effect,
            "differences": self._comparison.content() if self._comparison else None,
            "notes": [*self._notes, *self._left_out()],
        }

    def _active_version(self, present: warehouse.StoreReaders, stack: ExitStack) -> _Version | None:
        flow, settings = present.flow, self._settings
        if settings.load not in flow.loads and settings.transformation not in flow.transformations:
            self._notes.append("There is no active version to compare with yet.")
            return None
        active = _Version(flow, settings, present.as_of)
        stack.callback(active.runner.close)
        if (active.source, active.target) == (self._draft.source, self._draft.target):
            return active
        self._notes.append("The active version has another source or target, so it is not compared.")
        return None

    def _kill(self) -> None:
        for version in filter(None, (self._draft, self._active)):
            version.runner.kill()

    def _run_packages(self) -> None:
        with closing(self._reading.first(self._settings.records)) as batches:
            for staged in self._cut(numbered(batches)):
                self._packages += 1
                self._run.report(f"Package {self._packages:,}, {self._counts.read:,} records so far")
                self._take(self._draft.trace(staged, self._packages), staged, self._packages)

    def _cut(self, batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
        source = self._draft.plan.structure(self._draft.source)
        if key := [source[name] for name in self._spec.semantic_key]:
            return cut_by_key(batches, key, self._spec.package_size, warehouse.storage())
        return cut_packages(batches, self._spec.package_size)

    def _take(self, trace: Trace, staged: pa.Table, number: int) -> None:
        outcome = trace.outcome
        self._counts += outcome.counts
        self._messages.add(outcome.log, number)
        self._has_stopped |= outcome.rows is None
        if self._is_to_be_shown(trace, number):
            self._shown = number, trace
        if self._is_into_store and outcome.rows is not None and outcome.rows.num_rows:
            store, path = (
                self._draft.stores[self._draft.target],
                f"{self._run.task.folder}/{number}.parquet",
            )
            self._results.append(
                write_result(store.storage, path, store.store, store.structure, outcome.rows)
            )
        if self._active and self._comparison:
            source = self._active.plan.structure(self._active.source)
            is_same = source == self._draft.plan.structure(self._draft.source)
            before = self._active.trace(staged if is_same else as_staged_text(staged, source), number)
            self._comparison.add(before, trace, number)

    def _is_to_be_shown(self, trace: Trace, number: int) -> bool:
        if self._shown is None or self._settings.package:
            return self._shown is None or number == self._settings.package
        return trace.outcome.log.has("E") and not self._shown[1].outcome.log.has("E")

    def _settle(self) -> dict[str, int] | None:
        """Judges the rejects, and activates the rows on a copy of the store's list of files."""
        if self._has_stopped:
            return None
        if objection := objection_to(self._spec, self._counts):
            raise MessageError(objection)
        if not self._is_into_store:
            return None
        self._run.report(f"Trying the rows against {self._draft.target}")
        output = Output(0, self._results, written_fields(self._draft.plan, self._draft.load))
        tried = activate(self._draft.stores[self._draft.target], [output], f"{self._run.task.folder}/store")
        return {"new": tried.new, "changed": tried.changed, "deleted": tried.deleted}

    def _light(self) -> Light:
        if self._has_stopped or self._log.has_error_on_no_record:
            return Light.RED
        needs_review = self._counts.rejected and self._spec.on_error == "review"
        has_warnings = any(kind.type == "W" for kind in self._messages.counts)
        return Light.YELLOW if needs_review or has_warnings else Light.GREEN

    def _left_out(self) -> Iterator[str]:
        if self._settings.package and self._settings.package > self._packages:
            yield f"There is no package {self._settings.package:,} among the records that were covered."
        if self._spec.mode == "snapshot":
            yield "Not simulated: deleting keys that the source has lost, which can make a request yellow."
        if self._spec.mode == "delta" and self._counts.filtered:
            yield "Not simulated: the watch for filtered changes, which can make a request yellow."
        has_rejects = self._counts.rejected and self._spec.on_error != "fail"
        if has_rejects or StackEntry.objects.waiting().filter(load__name=self._settings.load).exists():
            yield "Not simulated: holding back records behind a rejected one of the same key."
        if self._draft.target in self._draft.plan.destinations:
            yield f"Not simulated: writing to {self._draft.target}, which may refuse rows."
