"""The background task that recomputes a load's target and says where the stored one differs."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import reduce
from itertools import chain
from operator import attrgetter
from typing import Any

import pyarrow as pa
from django.utils import timezone

from etlapp.loads import warehouse
from etlapp.loads.dryruns.verification.standing_rows import StandingRows
from etlapp.loads.dryruns.verification.starting import Verified, Verify, objection
from etlapp.loads.dryruns.verification.tables import StoredTable
from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.error_stack.reposting import by_themselves
from etlapp.loads.jobs.background import RunningTask
from etlapp.loads.locking import exclusive
from etlapp.loads.models import Light, LoadRequest, State
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import outputs_of
from etlapp.loads.steps.safeguards.dropped.dropped_keys import removed_keys
from etlapp.loads.steps.safeguards.pointers.fetched import Fetched
from etlapp.loads.steps.safeguards.repeats.bookings import Records, from_same_source, has_rows
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.modeling import catalog
from etlcore.definitions.flow import Flow
from etlcore.dryruns.verification.comparison import Comparison, Differences
from etlcore.dryruns.verification.cuts import check_cut, sample_of
from etlcore.dryruns.verification.rebuilding import Rebuilder, empty_store
from etlcore.errors import LoadlightError
from etlcore.publishing import tracing
from etlcore.publishing.repeats.bookings import Booking
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import Output, without_request
from etlcore.transform.compiled import routines_of
from etlcore.transform.effect import effect_of


def verify(run: RunningTask, arguments: Verify) -> Verified:
    verification = _Verification(run, arguments.load)
    with verification.trials as trials:
        run.on_loss = trials.kill
        return verification.report()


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
            self._fetched = Fetched(load, self._flow)
            green = LoadRequest.objects.filter(target__name=target, state__in=Light.GREEN.states)
            others = green.exclude(load=load, source_name=self._source)
            self._others = dict(others.values_list("pk", "load_name")) if target in stores else {}
            context = RunContext.of_load(run, stores, load.name)
            self._table = None if target in stores else StoredTable(context)
        self._standing = StandingRows(context, self._fetched.requests)
        if self._table:
            run.report(f"Reading {target}")
            self._table.read()
        self._stack = Stack.of_load(load, self._flow)
        self._waiting = self._stack.waiting.filter(request__lte=self._fetched.requests[-1].pk)
        self._discarded = load.stack_entries.filter(is_discarded=True, request__state__in=Light.GREEN.states)
        self._target = empty_store(warehouse.storage(), self._flow, target) if self._table else stores[target]
        self._doubles: list[LoadRequest] = []
        # A standard store does not say who wrote a row. Only the requests' results do, while they are kept.
        is_expired = not all(request.has_files for request in self._fetched.requests)
        self._is_share_unknown = bool(self._others) and is_expired and self._target.store.type == "standard"
        as_fetched = {self._source: self._fetched.store} if self._fetched.store else {}
        seen = ChainMap[str, StoreReader](as_fetched, stores)  # type: ignore[arg-type]
        self.trials = Trials(load.name, seen, self._fetched.last.pk, timezone.now().date())
        self._rebuilder = Rebuilder(load.name, self._target, run.folder, self.trials.run)

    def report(self) -> Verified:
        rebuilder = self._rebuilder
        outputs = [rebuilder.transformed(self._flow, self._reported(run)) for run in self._fetched.runs()]
        counts = rebuilder.counts
        self._run.report("Comparing")
        if self._table:
            excused = self._with_standing(self._with_waiting(self._target)[1], outputs)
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
            "notes": list(self._notes(counts.rejected, found.flagged)),
        }

    def _in_store(self, outputs: Sequence[Output]) -> Differences:
        self._doubles = self._booked_too(outputs)
        for double in self._doubles:
            del self._others[double.pk]
        built, excused = self._with_waiting(self._built())
        excused = self._with_standing(excused, outputs)
        shared = self._target if self._others else None
        comparison = Comparison(self._flow, self._load, self._is_share_unknown)
        return comparison.differences(self._rebuilder.built(outputs), built, shared, excused)

    def _reported(self, packages: Iterator[pa.Table]) -> Iterator[pa.Table]:
        for staged in packages:
            self._run.report(f"{self._rebuilder.counts.read:,} records recomputed")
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
        records = Records(
            Booking(flow, self._load), lambda _: chain.from_iterable(self._fetched.runs()), recomputed
        )
        others = (each for each in from_same_source(self._fetched.last) if each.pk in self._others)
        return list(records.booked_by(each for each in others if each.settings.repeats != "allow"))

    def _built(self) -> StoreReader:
        """The target as this load alone has built it, once all its requests are activated."""
        own, base = sorted([*self._fetched.requests, *self._doubles], key=attrgetter("pk")), self._target
        if self._others and base.store.type == "standard" and not self._is_share_unknown:
            return self._rebuilder.built(list(by_themselves(own, self._rebuilder.written)))
        loaded = [each for request in own if request.state == State.LOADED for each in outputs_of(request)]
        return self._rebuilder.built(
            loaded, replace(base, state=reduce(without_request, self._others, base.state))
        )

    def _with_waiting(self, built: StoreReader) -> tuple[StoreReader, pa.Table | None]:
        """A store has moved past the records in the error stack. Gives the keys that they excuse, if any."""
        removed = (
            None if built.store.type == "append" else removed_keys(self._fetched.requests, built.structure)
        )
        if not self._fetched.store:
            return built, removed
        unapplied = self._stack.as_staged(self._waiting)
        if built.store.type != "standard":
            # Sums can take them as a repost would. Only those that are still rejected leave a gap.
            built = self._rebuilder.built([self._rebuilder.transformed(self._flow, unapplied)], built)
            unapplied = map(self._still_rejected, self._stack.as_staged(self._waiting))
        if built.store.type == "append":
            return built, None
        plan, source = tracing.key_plan(self._flow, self._load), self._flow.structure(self._source)
        deletions = (
            self._as_deletions(plan, tracing.typed(rows, source)) for rows in unapplied if rows.num_rows
        )
        keys = [rows.select(built.structure.key) for rows in deletions if rows is not None]
        keys += [removed] if removed else []
        return built, pa.concat_tables(keys, promote_options="permissive") if keys else None

    def _with_standing(self, excused: pa.Table | None, recomputed: Sequence[Output]) -> pa.Table | None:
        keys = [each for each in (excused, *self._standing.keys(recomputed)) if each]
        return pa.concat_tables(keys, promote_options="permissive") if keys else None

    def _still_rejected(self, entries: pa.Table) -> pa.Table:
        records = self.trials.run(self._flow, entries).log.rejections
        return entries.take(pa.array([record - 1 for record in records], pa.int64()))

    def _as_deletions(self, plan: Flow, rows: pa.Table) -> pa.Table | None:
        return self.trials.rows(plan, tracing.with_mode(rows, tracing.mode_column(plan, self._load), "D"))

    def _check_cut(self) -> dict[str, Any] | None:
        if not routines_of(self._flow, self._load):
            return None
        self._run.report("Running a sample at two package sizes")
        report = None
        for batches in (chain.from_iterable(self._fetched.runs()), self._fetched.latest_changes()):
            if (sample := sample_of(batches)) is not None and sample.num_rows > 1:
                report = check_cut(self._flow, self._rebuilder, sample)
                if report["routines"]:
                    break
        return report

    def _notes(self, rejected: int, flagged: int) -> Iterator[str]:
        if waiting := self._waiting.count():
            yield f"Records that wait in the error stack are no difference: {waiting:,}."
        if self._fetched.store and (discarded := self._discarded.count()):
            yield f"Records that were discarded from the error stack may show as differences: {discarded:,}."
        if rejected:
            yield f"Records that were rejected while recomputing are left out of it: {rejected:,}."
        if earlier := self._standing.under_other_filters:
            yield f"Rows that this load wrote under another filter are left out: {earlier:,}."
        if flagged:
            yield f"Rows that are flagged as deleted cannot be recomputed, and are left out: {flagged:,}."
        if self._table:
            yield from self._table.notes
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
