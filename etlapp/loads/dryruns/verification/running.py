"""The background task that recomputes a load's target and says where the stored one differs."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import reduce
from operator import attrgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads import warehouse
from etlapp.loads.booked.reruns import Reruns
from etlapp.loads.contributions.kept import kept_for
from etlapp.loads.dryruns.verification.lookup_notes import lookup_notes
from etlapp.loads.dryruns.verification.origins import Origins
from etlapp.loads.dryruns.verification.removed_rows import RemovedRows
from etlapp.loads.dryruns.verification.shares import is_share_known, own_share
from etlapp.loads.dryruns.verification.standing_rows import StandingRows
from etlapp.loads.dryruns.verification.starting import Verified, Verify, objection
from etlapp.loads.dryruns.verification.tables import StoredTable
from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.jobs.background import RunningTask
from etlapp.loads.locking import exclusive
from etlapp.loads.models import Light, LoadRequest, State
from etlapp.loads.models.requests import REMOVE, UNDO
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import outputs_of
from etlapp.loads.steps.safeguards.dropped.dropped_keys import removed_keys
from etlapp.loads.steps.safeguards.pointers.fetched import Fetched
from etlapp.loads.steps.safeguards.repeats.bookings import Records, from_same_source, has_rows
from etlapp.modeling import catalog
from etlcore.counts import Counts
from etlcore.definitions.flow import Flow
from etlcore.dryruns.verification.comparison import Comparison, Differences
from etlcore.dryruns.verification.cuts import check_cut, sample_of
from etlcore.dryruns.verification.rebuilding import Rebuilder, empty_store
from etlcore.errors import LoadlightError
from etlcore.fields import ONLOOKER, PASSES_FILTER
from etlcore.publishing import tracing
from etlcore.publishing.contributions.files import RUN_AS
from etlcore.publishing.contributions.shapes import Shape
from etlcore.publishing.repeats.bookings import Booking
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import Output, ResultFile, without_request
from etlcore.transform.compiled import routines_of
from etlcore.transform.effect import effect_of
from etlcore.transform.package import PackageOutcome


def verify(run: RunningTask, arguments: Verify) -> Verified:
    verification = _Verification(run, arguments.load)
    with verification.origins as origins:
        run.on_loss = origins.kill
        return verification.report()


def _unmarked(rows: pa.Table) -> pa.Table:
    if ONLOOKER in rows.column_names:
        rows = rows.filter(pc.invert(rows[ONLOOKER]))
    return rows.drop_columns(
        [name for name in (RUN_AS, ONLOOKER, PASSES_FILTER) if name in rows.column_names]
    )


class _Verification:
    def __init__(self, run: RunningTask, name: str) -> None:
        self._run = run
        # Requests may publish meanwhile, so what is compared is taken at one moment.
        with exclusive():
            load, stores = catalog.find("loads", name), warehouse.present()
            self._load, self._flow = load.name, stores.flow
            self._source, target = self._flow.ends_of(load.name)
            if refusal := objection(self._flow, load.name):
                raise LoadlightError(refusal)
            self._context = context = RunContext.of_load(run, stores, load.name)
            self._fetched, self._removed = Fetched(context), RemovedRows(context)
            green = LoadRequest.objects.filter(target__name=target, state__in=Light.GREEN.states)
            others = green.exclude(load=load, source_name=self._source).exclude(mode__in=(UNDO, REMOVE))
            self._others = dict(others.values_list("pk", "load_name")) if target in stores else {}
            self._table = None if target in stores else StoredTable(context)
            self._kept = kept_for(context, Shape(self._flow, load.name)) if self._fetched.rerun else None
        self._standing = StandingRows(context, self._fetched.requests)
        if self._table:
            run.report(f"Reading {target}")
            self._table.read()
        self._stack = Stack.of_load(load, self._flow)
        self._waiting = self._stack.waiting.filter(request__lte=self._fetched.requests[-1].pk)
        self._target = empty_store(warehouse.storage(), self._flow, target) if self._table else stores[target]
        self._doubles: list[LoadRequest] = []
        is_shared = bool(self._others) and self._target.store.type == "standard"
        self._is_share_unknown = is_shared and not is_share_known(self._fetched.requests, self._kept)
        self.origins = Origins(context, self._fetched)
        self._rebuilder = Rebuilder(load.name, self._target, run.folder, self.origins.run)

    def report(self) -> Verified:
        outputs, counts = self._recomputed()
        self._run.report("Comparing")
        if self._table:
            excused = self._with_standing(self._excused(self._target), outputs)
            found = self._table.differences(outputs, excused)
        else:
            found = self._in_store(outputs)
        cut = self._check_cut()
        return {
            "load": self._load,
            "source": self._source,
            "target": self._target.structure.name,
            "is_table": bool(self._table),
            "overwrites": effect_of(self._flow, self._load).only_overwrites,
            "mode": self._flow.loads[self._load].mode,
            "request": self._fetched.requests[-1].pk,
            "ok": not found.count and not (cut and cut["routines"]),
            "records": asdict(counts),
            "differing_keys": found.count,
            "differences": found.listed,
            "cut": cut,
            "notes": list(self._notes(counts.rejected, found)),
        }

    def _recomputed(self) -> tuple[list[Output], Counts]:
        fetched, removed, rebuilder = self._fetched, self._removed, self._rebuilder
        if fetched.rerun and removed.requests:
            tying = Rebuilder(self._load, self._target, f"{self._run.folder}/tied", self._run_tied)
            tying.transformed(self._flow, self._reported(tying, fetched.packages()))
            return [removed.rest_of_packages()], tying.counts
        outputs, reruns = [], Reruns(self._context)
        for delivery in fetched.deliveries:
            files: list[ResultFile] = []
            for request, packages in fetched.parts(delivery):
                self.origins.request = request.pk
                noted = map(reruns.note, self._reported(rebuilder, packages))
                output = reruns.mirrored(rebuilder.transformed(delivery.plan, noted))
                files += removed.without(request, output, has_positions=request == delivery.request).files
            outputs.append(replace(output, files=files))
        return outputs, rebuilder.counts

    def _run_tied(self, plan: Flow, staged: pa.Table, number: int) -> PackageOutcome:
        outcome = self.origins.run(plan, staged, number, ties=True)
        if outcome.rows is not None:
            self._removed.note_package(staged, outcome.rows)
        return outcome

    def _in_store(self, outputs: Sequence[Output]) -> Differences:
        self._doubles = self._booked_too(outputs)
        for double in self._doubles:
            del self._others[double.pk]
        built = self._built()
        excused = self._with_standing(self._excused(built), outputs)
        shared = self._target if self._others else None
        comparison = Comparison(self._flow, self._load, self._is_share_unknown)
        return comparison.differences(self._rebuilder.built(outputs), built, shared, excused)

    def _reported(self, rebuilder: Rebuilder, packages: Iterator[pa.Table]) -> Iterator[pa.Table]:
        for staged in packages:
            self._run.report(f"{rebuilder.counts.read:,} records recomputed")
            yield staged

    def _booked_too(self, recomputed: Sequence[Output]) -> list[LoadRequest]:
        """Other loads' requests that added the same rows to the same totals. They count as its own share."""
        flow, recomputed = self._flow, [each for each in recomputed if each.files]
        is_meant = flow.loads[self._load].repeats == "allow"
        if (
            is_meant
            or not recomputed
            or not has_rows(flow, self._source)
            or not effect_of(flow, self._load).accumulates
        ):
            return []
        records = Records(Booking(flow, self._load), lambda _: self._fetched.packages(), recomputed)
        others = (each for each in from_same_source(self._fetched.last) if each.pk in self._others)
        return list(records.booked_by(each for each in others if each.settings.repeats != "allow"))

    def _built(self) -> StoreReader:
        """The target as this load alone has built it, once all its requests are activated."""
        own, base = sorted([*self._fetched.requests, *self._doubles], key=attrgetter("pk")), self._target
        if self._others and base.store.type == "standard" and not self._is_share_unknown:
            return self._rebuilder.built(own_share(self._context, own, self._kept, self._removed))
        loaded = [each for request in own if request.state == State.LOADED for each in outputs_of(request)]
        return self._rebuilder.built(
            loaded, replace(base, state=reduce(without_request, self._others, base.state))
        )

    def _excused(self, built: StoreReader) -> pa.Table | None:
        """The keys of rows that were dropped, and of a store's records that wait in the error stack."""
        if built.store.type == "append":
            return None
        has_states = self._kept and Shape(self._flow, self._load).has_states
        removed = None if has_states else removed_keys(self._fetched.requests, built.structure)
        if not self._context.source_store_id or built.store.type != "standard":
            return removed
        plan, source = tracing.key_plan(self._flow, self._load), self._flow.structure(self._source)
        waiting = filter(len, self._stack.as_staged(self._waiting))
        deletions = (self._as_deletions(plan, tracing.typed(rows, source)) for rows in waiting)
        keys = [rows.select(built.structure.key) for rows in deletions if rows is not None]
        keys += [removed] if removed else []
        return pa.concat_tables(keys, promote_options="permissive") if keys else None

    def _with_standing(self, excused: pa.Table | None, recomputed: Sequence[Output]) -> pa.Table | None:
        keys = [each for each in (excused, *self._standing.keys(recomputed)) if each]
        return pa.concat_tables(keys, promote_options="permissive") if keys else None

    def _as_deletions(self, plan: Flow, rows: pa.Table) -> pa.Table | None:
        return self.origins.run(
            plan, tracing.with_mode(rows, tracing.mode_column(plan, self._load), "D")
        ).rows

    def _check_cut(self) -> dict[str, Any] | None:
        if not routines_of(self._flow, self._load):
            return None
        self._run.report("Running a sample at two package sizes")
        sample = sample_of(map(_unmarked, self._fetched.packages()))
        return check_cut(self._flow, self._rebuilder, sample) if sample and sample.num_rows > 1 else None

    def _notes(self, rejected: int, found: Differences) -> Iterator[str]:
        if waiting := self._waiting.count():
            yield f"Records that wait in the error stack are no difference: {waiting:,}."
        if removals := ", ".join(map(str, self._removed.requests[-10:])):
            yield f"The rows that these requests have removed are left out: {removals}."
        if found.count:
            yield from lookup_notes(self._context, self._fetched)
        for finding in self._fetched.log.findings.values():
            yield f"{finding.cause}: {'; '.join(finding.examples)}."
        if rejected:
            yield f"Records that were rejected while recomputing are left out of it: {rejected:,}."
        if earlier := self._standing.under_other_filters:
            yield f"Rows that this load wrote under another filter are left out: {earlier:,}."
        if flagged := found.flagged:
            yield f"Rows that are flagged as deleted cannot be recomputed, and are left out: {flagged:,}."
        if self._table:
            yield from self._table.notes
        yield from self._notes_on_others()

    def _notes_on_others(self) -> Iterator[str]:
        if self._doubles:
            loads = ", ".join(sorted({double.load_name for double in self._doubles}))
            yield f"Other loads have added rows of {self._source} to the same totals, and count too: {loads}."
        if self._is_share_unknown:
            yield (
                "Other loads write this target too, and this load's own results are no longer kept. So only "
                "the recomputed keys are compared, and what the others wrote to them may show as differences."
            )
        elif self._others:
            yield f"What other loads wrote is left out: {', '.join(sorted(set(self._others.values())))}."
