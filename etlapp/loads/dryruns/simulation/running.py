"""The background task that runs a load with its drafts. It writes only into its scratch folder."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, replace

import pyarrow as pa

from etlapp.loads import warehouse
from etlapp.loads.booked.results import reverse_as_booked
from etlapp.loads.contributions.kept import replaces_states
from etlapp.loads.contributions.netting.nets import net, relates
from etlapp.loads.dryruns.origins import Origin
from etlapp.loads.dryruns.samples.kept import last_upload
from etlapp.loads.dryruns.simulation.deletions import DeletedRows
from etlapp.loads.dryruns.simulation.listing import listed_held_back
from etlapp.loads.dryruns.simulation.result import Deletions, HeldRecords, Simulated
from etlapp.loads.dryruns.simulation.starting import Simulate
from etlapp.loads.error_stack.settled_entries import SettledEntries
from etlapp.loads.error_stack.stacking import HeldBack, hold_back
from etlapp.loads.jobs.background import RunningTask
from etlapp.loads.models import DataPackage, Light, LoadRequest
from etlapp.loads.models.requests import OPEN_STATES
from etlapp.loads.repairs.keeping_out.results import keep_out
from etlapp.loads.repairs.snapshots import into_adding_store
from etlapp.loads.requests.packages import discarded_in, shift
from etlapp.loads.requests.states import objection_to
from etlapp.loads.steps.context import DryProgress, RunContext
from etlapp.loads.steps.cutting import runs_as
from etlapp.loads.steps.outputs import as_deletions
from etlapp.loads.steps.publishing import deleted_keys, output_without
from etlapp.loads.steps.reading import read_packages
from etlapp.loads.steps.runners import Runners, ties_records
from etlapp.loads.steps.safeguards.keys.code_samples import note_codes
from etlapp.loads.steps.transformation import run_package
from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load
from etlcore.dryruns.simulation.comparison import VersionComparison
from etlcore.dryruns.simulation.plans import SAMPLE_LOAD, with_own_load
from etlcore.dryruns.simulation.samples import as_staged_text
from etlcore.dryruns.simulation.tracing import Messages, Trace
from etlcore.messages import MessageError, MessageLog
from etlcore.publishing.contributions.shapes import keeps_contributions
from etlcore.stores.activation.next_version import activate
from etlcore.stores.state import Output
from etlcore.transform.effect import effect_of
from etlcore.transform.package import PackageOutcome


def simulate(run: RunningTask, arguments: Simulate) -> Simulated:
    with ExitStack() as stack:
        return _Simulation(run, arguments, stack).report()


class _Version:
    """The draft or the active version, with the runner of its load."""

    def __init__(self, context: RunContext, stack: ExitStack) -> None:
        self.context, self._runners = context, stack.enter_context(Runners(context))
        self._runners.runner(None)  # Rules that cannot be compiled say so even without a record.

    def trace(self, staged: pa.Table, number: int, origin: int | None) -> Trace:
        """A reworked record runs as the request that first loaded it, its `origin`."""
        context = self.context
        return Trace.of(
            context.flow, self._runners.runner(origin), staged, number, ties_records(context, staged)
        )


class _Simulation:
    def __init__(self, run: RunningTask, arguments: Simulate, stack: ExitStack) -> None:
        self._run, self._settings = run, arguments.settings
        present = warehouse.present()
        self._drafts, flow = arguments.drafts, present.flow.overlaid(arguments.changes)
        context = self._context_for(flow, present.as_of)
        self._origin = self._find_origin(context)
        self._progress = DryProgress(source_version=present.as_of)
        self._context = context = replace(context, file=self._origin.file, progress=self._progress)
        self._draft, self._is_into_store = _Version(context, stack), context.target_name in flow.stores
        self._notes: list[str] = []
        self._active = self._active_version(present, stack) if self._drafts else None
        self._comparison = self._active and VersionComparison(
            self._active.context.flow, context.flow, context.load_name
        )
        self._log, self._messages, self._has_stopped = MessageLog(), Messages(), False
        self._shown: tuple[int, Trace] | None = None
        self._effect: dict[str, int] | None = None
        self._held_back: HeldRecords | None = None
        self._deletions: Deletions | None = None
        self._has_deleting_records = self._would_rework_all = False

    def report(self) -> Simulated:
        context, progress = self._context, self._progress
        try:
            self._run_packages()
            if not self._has_stopped:
                self._check_whole()
        except MessageError as error:
            self._log.add(replace(error.message, record=None))
        self._messages.add(self._log)
        number, trace = self._shown or (None, None)
        told = self._messages.content()
        return {
            "message_counts": told["message_counts"],
            "messages": told["messages"],
            "request": None,
            "state": "simulated",
            "load": self._settings.load or self._settings.transformation,
            "source": context.source_name,
            "target": context.target_name,
            "light": self._light().value,
            "drafts": self._drafts,
            "origin": self._origin.in_words(context),
            "is_whole": progress.is_extracted,
            "is_cut_short": progress.counts.read == self._settings.records and not progress.is_extracted,
            "packages": len(progress.packages),
            "records": asdict(progress.counts),
            "shown_package": number,
            "steps": list(trace.steps()) if trace else [],
            "printed": trace.outcome.printed if trace else "",
            "effect": self._effect,
            "held_back": self._held_back,
            "deletions": self._deletions,
            "differences": self._comparison.content() if self._comparison else None,
            "notes": [*self._notes, *self._left_out()],
        }

    def _context_for(self, flow: Flow, as_of: int) -> RunContext:
        load, seconds = self._settings.load, Load.model_fields["routine_seconds"].default
        plan = flow if load else with_own_load(flow, self._settings.transformation, seconds)
        mode = "full" if load and self._settings.is_full and flow.loads[load].mode == "delta" else ""
        return RunContext.of_load(self._run, warehouse.StoreReaders(plan, as_of), load or SAMPLE_LOAD, mode)

    def _find_origin(self, context: RunContext) -> Origin:
        source, file = context.source_name, self._settings.file
        if not self._settings.may_substitute:
            return Origin(file)
        return Origin.or_substitute(context.flow, source, file, last_upload(source))

    def _active_version(self, present: warehouse.StoreReaders, stack: ExitStack) -> _Version | None:
        flow, settings, draft = present.flow, self._settings, self._context
        if settings.load not in flow.loads and settings.transformation not in flow.transformations:
            self._notes.append("There is no active version to compare with yet.")
            return None
        active = self._context_for(flow, present.as_of)
        if (active.source_name, active.target_name) == (draft.source_name, draft.target_name):
            return _Version(replace(active, progress=self._progress), stack)
        self._notes.append("The active version has another source or target, so it is not compared.")
        return None

    def _run_packages(self) -> None:
        context, most = self._context, self._settings.records
        with closing(read_packages(context, self._log, most, self._origin.staged(context))) as packages:
            for number, staged in enumerate(packages, 1):
                self._run.report(f"Package {number:,}, {context.counts.read:,} records so far")
                self._take(staged, number)
        self._progress.note(self._log)

    def _take(self, staged: pa.Table, number: int) -> None:
        context, last = self._context, list[tuple[pa.Table, Trace]]()

        def traced(rows: pa.Table) -> PackageOutcome:
            """It runs again where the error stack has a correction for one of its records."""
            last[:] = [(rows, self._draft.trace(rows, number, runs_as(staged)))]
            return last[0][1].outcome

        file = warehouse.storage().write_arrow(context.path(f"staged-{number}", ".arrows"), staged)
        package = DataPackage(number=number, staged=asdict(file))
        outcome = run_package(context, package, staged, SettledEntries(context), traced)
        [(staged, trace)], package.counts = last, outcome.counts
        self._progress.packages.append(package)
        self._progress.counts += outcome.counts
        self._progress.note(outcome.log)
        self._messages.add(outcome.log, number)
        self._has_stopped |= outcome.rows is None
        if self._is_to_be_shown(trace, number):
            self._shown = number, trace
        if self._active and self._comparison:
            source = self._active.context.flow.structure(context.source_name)
            is_same = source == context.flow.structure(context.source_name)
            records = staged if is_same else as_staged_text(staged, source)
            before = self._active.trace(records, number, runs_as(staged))
            self._comparison.add(before, trace, number)

    def _is_to_be_shown(self, trace: Trace, number: int) -> bool:
        if self._shown is None or self._settings.package:
            return self._shown is None or number == self._settings.package
        return trace.outcome.log.has("E") and not self._shown[1].outcome.log.has("E")

    def _check_whole(self) -> None:
        """Takes the steps of a request's publishing, and activates on a copy of the store's list of files."""
        context, after = self._context, None
        self._judge_rejects(self._discarded)
        self._run.report(f"Trying the rows against {context.target_name}")
        output, vanished, replaced = self._outputs()
        # Where stored keys would first change their spelling, a trial would count each as new.
        if self._is_into_store and not context.key_changes:
            outputs = [output, *as_deletions(context, vanished, replaced)]
            tried = activate(context.stores[context.target_name], outputs, context.path("store"))
            self._effect = {"new": tried.new, "changed": tried.changed, "deleted": tried.deleted}
            after = replace(context.stores[context.target_name], state=tried.state)
        if not self._why_no_deletions():
            deleted = DeletedRows(context)
            self._deletions = deleted.listed(output, [*vanished, *replaced], after)
            self._notes += deleted.notes
        self._has_deleting_records = bool(vanished or replaced) or any(
            {"D", "R"} & set(file.modes) for file in output.files
        )

    def _outputs(self) -> tuple[Output, list[object], list[object]]:
        """Its rows, the deletions that may only flag, and the others."""
        context, log, vanished = self._context, self._log, list[object]()
        held = self._hold_back()
        output = output_without(context, held)
        if not (self._why_no_deletions() or replaces_states(context)):
            note_codes(context)
            vanished = deleted_keys(context, output, log) or []
            reverse_as_booked(context, held, log)
            keep_out(context, output_without(context, held), held, log)
            output = output_without(context, held)
            if context.mode == "snapshot" and not context.flow.target(context.target_name).is_keyed:
                return into_adding_store(context, output, log).output, vanished, []
        if context.notes.rework is None:
            return output, vanished, []
        netted = net(context, held, output, log)
        related, rework = relates(context), context.notes.rework
        is_covered = rework.reworks_all or (related == "groups" and rework.has_groups)
        self._would_rework_all = bool(related) and replaces_states(context) and not is_covered
        return netted.output or output, [*vanished, *netted.vanished], netted.replaced

    def _hold_back(self) -> HeldBack:
        context = self._context
        effect = effect_of(context.flow, context.load_name)
        held = HeldBack() if replaces_states(context) else hold_back(context, effect)
        for package, log in held.logs:
            self._messages.add(log, package.number)
            self._progress.counts += shift(held.by_package[package.number])
        self._held_back = listed = listed_held_back(context, held)
        self._judge_rejects(self._discarded + listed["count"])
        return held

    def _judge_rejects(self, excused: int) -> None:
        if objection := objection_to(self._context.settings, self._context.counts, excused):
            raise MessageError(objection)

    @property
    def _discarded(self) -> int:
        return sum(map(discarded_in, self._progress.packages))

    def _why_no_deletions(self) -> str:
        """A key that is missing from other records than a request's need not be missing from the source."""
        if not self._progress.is_extracted:
            return "only a part of the source was read"
        if self._origin.is_substitute:
            return "the source has no file, and other records took its place"
        if self._context.mode != self._context.settings.mode:
            return "the whole source was read in place of the next delta"
        return ""

    def _light(self) -> Light:
        if self._has_stopped or self._log.has_error_on_no_record:
            return Light.RED
        is_stacking = self._context.counts.rejected > self._discarded
        needs_review = is_stacking and self._context.settings.on_error == "review"
        has_warnings = any(kind.type == "W" for kind in self._messages.counts)
        return Light.YELLOW if needs_review or has_warnings else Light.GREEN

    def _left_out(self) -> Iterator[str]:
        context, is_whole = self._context, self._progress.is_extracted
        if self._settings.package and self._settings.package > len(self._progress.packages):
            yield f"There is no package {self._settings.package:,} among the records that were covered."
        may_delete = context.settings.mode == "snapshot" or context.settings.dropped_keys == "remove"
        if (may_delete or self._has_deleting_records) and (cause := self._why_no_deletions()):
            yield f"Not covered: which keys a request would delete, as {cause}."
        if not is_whole and context.counts.rejected and self._held_back:
            yield "Not covered: the records that would be held back in the rest of the source."
        ahead = LoadRequest.objects.filter(target=context.target_id, state__in=OPEN_STATES).order_by("pk")
        if numbers := ", ".join(map(str, ahead.values_list("pk", flat=True)[:10])):
            yield f"Not covered: what the open requests into {context.target_name} would do first: {numbers}."
        if self._would_rework_all:
            yield "Not covered: the rework of all records, which a request makes as a routine relates them."
        if (
            context.pointer_before
            and keeps_contributions(context.flow, context.load_name)
            and context.notes.rework is None
        ):
            yield (
                "Not covered: reworks and exact reversals, as it is not known yet what each record has "
                "booked. Before images went through the rules in their place."
            )
        elif context.settings.mode == "delta" and context.counts.filtered and not replaces_states(context):
            yield "Not simulated: the watch for filtered changes, which can make a request yellow."
        if context.target_name in context.flow.destinations:
            yield f"Not simulated: writing to {context.target_name}, which may refuse rows."
