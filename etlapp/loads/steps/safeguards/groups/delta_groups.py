"""Holds a delta whose routines would have given another result with the earlier records of its groups."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.contributions.kept import replaces_states
from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.groups.earlier_records import EarlierRecords
from etlapp.loads.steps.safeguards.scratch_target import MOST_RECORDS, MOST_TOGETHER, ScratchTarget, described
from etlcore.checks.review.drift import is_row_for_row
from etlcore.checks.review.load import condenses_packages
from etlcore.checks.review.relating import rarely_related_by, related_by
from etlcore.errors import LoadlightError
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.publishing.drift.shared_rows import Rows
from etlcore.remedies import RELOAD, Remedy, Setting, sum_and_reload
from etlcore.staging.cutting import numbered
from etlcore.storage.batches import BATCH_BYTES
from etlcore.stores.state import Output
from etlcore.transform.compiled import compile_load
from etlcore.transform.effect import Effect
from etlcore.transform.writes import Writes

GROUP_PARTED = MessageKind("W", "WATCH", 12)

_FEWEST_OF_A_GROUP = 50


def check_delta_groups(context: RunContext, effect: Effect, output: Output, log: MessageLog) -> None:
    request, flow = context.request, context.request.plan.flow
    if request.mode != "delta" or not request.pointer_before or not request.read:
        return
    if not relates_records(request):
        return
    with ScratchTarget.of(context) as scratch:
        groups = _Groups(request, effect, output, scratch)
        if finding := groups.finding(related_by(flow, request.load_name)):
            log.report(finding)


def relates_records(request: LoadRequest) -> bool:
    flow = request.plan.flow
    # A file or a table without a key only passes records on, and its reader decides what they mean.
    if request.target.kind == "destinations" and not flow.structure(request.target.name).key:
        return False
    return bool(related_by(flow, request.load_name))


class _Groups:
    def __init__(self, request: LoadRequest, effect: Effect, output: Output, scratch: ScratchTarget) -> None:
        self._request, self._effect, self._output, self._scratch = request, effect, output, scratch
        self._flow, load, target = request.plan.flow, request.load_name, request.target.name
        self._source, self._target = self._flow.structure(request.source_name), self._flow.structure(target)
        self._condenses = condenses_packages(self._flow, load)
        self._store = self._flow.stores.get(request.source_name)
        self._has_states = bool(self._source.key) and (not self._store or self._store.type == "standard")
        self._behind_key = tuple(field.name for field in effect.behind_key)
        # Where a record has no key of its own, the one that overwrites its row is its new state.
        implied = self._behind_key if effect.overwrites and not self._condenses else ()
        identity = self._source.key if self._has_states else implied
        self._earlier = EarlierRecords(request, () if replaces_states(request) else identity)
        # Looked-up values may relate any records. A find costs such a delta only the time to rework all.
        self._may_cross = replaces_states(request)
        self._figures = [
            name
            for name in self._target.key_figures
            if any(each.get(name) == "overwrite" for each in output.writes)
        ]

    def finding(self, keys: Sequence[tuple[str, ...]]) -> Finding | None:
        if (
            self._request.settings.duplicates == "last"
            and not replaces_states(self._request)
            and self._effect.overwrites
            and self._may_be_versions()
        ):
            return None
        declared = tuple(self._source[name].name for name in self._request.settings.semantic_key)
        totalled = [self._behind_key] if self._condenses else []
        named = [*filter(None, [declared]), *totalled, *filter(None, keys)]
        changes, is_tried = _first(self._earlier.changes(), 20 * MOST_RECORDS), False
        for key in dict.fromkeys([*named, ()]) if changes else ():
            # All records are one group only for a routine that names none, and that is just a guess.
            is_likely = key in named or not named or (is_tried and not declared) or self._may_cross
            if is_likely and (sample := self._sample(key, changes)):
                is_tried = True
                if finding := self._compared(*sample):
                    return finding
        for key in rarely_related_by(self._flow, self._request.load_name) if changes else ():
            for part in self._every_group(key):
                if finding := self._compared(*part):
                    return finding
        if self._condenses and self._figures and (rows := self._earlier.forgotten_rows(self._output)):
            # No sample can show any more that they add up. Later deltas find out, once all is read again.
            cause = "A routine's totals of this delta alone overwrite earlier totals"
            return self._finding(cause, rows, self._figures if self._may_sum() else [])
        return None

    def _may_be_versions(self) -> bool:
        return not (self._has_states and is_row_for_row(compile_load(self._flow, self._request.load_name)))

    def _sample(self, key: Sequence[str], changes: pa.Table) -> tuple[pa.Table, pa.Table] | None:
        """Earlier records of the groups that the delta touches, and its changes to these groups."""
        earlier, identity = self._earlier, self._earlier.identity
        # A new state or a deletion does not tell which group its record has left.
        states = _first(earlier.sharing(identity, changes)) if identity and not self._store else None
        touching = pa.concat_tables([changes, states]) if states else changes
        if not (before := _first(earlier.sharing(key, touching))):
            return None
        is_related = earlier.is_among(changes, key, before)
        if not identity:
            return before, changes.filter(is_related)[:MOST_RECORDS]
        # Every chosen record comes with its earlier state and with all its images.
        chosen = pa.concat_tables([changes.filter(is_related)[:MOST_RECORDS], before])
        before = _first(earlier.sharing(identity, chosen), 2 * MOST_RECORDS, is_bounded=False) or before
        return before, changes.filter(earlier.is_among(changes, identity, chosen))

    def _every_group(self, key: Sequence[str]) -> Iterator[tuple[pa.Table, pa.Table]]:
        """As `_sample`, but in parts that leave out no group. A history is not run again as a whole."""
        earlier, identity = self._earlier, self._earlier.identity
        changes = pa.concat_tables(earlier.changes())
        states = earlier.sharing(identity, changes) if identity and not self._store else ()
        touching = pa.concat_tables([changes, *states])
        groups = earlier.texts(touching, key).unique()

        def numbers(rows: pa.Table) -> np.ndarray:
            return pc.index_in(earlier.texts(rows, key), groups).fill_null(0).to_numpy()

        most = max(_FEWEST_OF_A_GROUP, MOST_TOGETHER // len(groups))
        counts, found = np.zeros(len(groups), np.int64), [changes[:0]]
        for rows in earlier.sharing(key, touching):
            own = numbers(rows)
            found.append(rows.filter(counts[own] + _ranks(own) < most))
            counts += np.bincount(own, minlength=len(groups))
            if counts.min() >= most:
                break
        before, related = pa.concat_tables(found), changes.filter(counts[numbers(changes)] > 0)
        size = len(before) + len(related)
        if size <= MOST_RECORDS and len(touching) <= MOST_RECORDS and counts.sum() == len(before):
            return  # The sample had them all.
        parts, numbered_both = (
            ceil(size / MOST_TOGETHER),
            [(each, numbers(each)) for each in (before, related)],
        )
        for part in range(parts):
            old, new = (rows.filter(own % parts == part) for rows, own in numbered_both)
            if identity:
                chosen = pa.concat_tables([new, old])
                old = pa.concat_tables([old[:0], *earlier.sharing(identity, chosen)]) or old
                new = changes.filter(earlier.is_among(changes, identity, chosen))
            if old and new:
                yield old, new

    def _compared(self, before: pa.Table, changes: pa.Table) -> Finding | None:
        after, built = self._earlier.after(before, changes), self._scratch.built
        with suppress(LoadlightError):  # A routine may refuse the sample, which proves nothing.
            parts, whole = [self._made(before), self._made(changes)], built([self._made(after)])
            if not self._scratch.differences(whole, apart := built(parts)):
                return None
            again = built([self._made(after)])
            if found := self._own(self._scratch.steady_differences(whole, again, apart)):
                sums: Writes = dict.fromkeys(self._figures, "sum")
                summed = [replace(part, writes=[{**each, **sums} for each in part.writes]) for part in parts]
                adds_up = self._may_sum() and not self._own(self._scratch.differences(whole, built(summed)))
                cause = "A routine relates records to others that earlier requests have read. In a sample, "
                rows = Rows(len(found), tuple(map(described, found[:EXAMPLES])))
                return self._finding(
                    f"{cause}that changes the result", rows, self._figures if adds_up else []
                )
        return None

    def _made(self, rows: pa.Table) -> Output:
        return self._scratch.made(numbered(filter(len, [rows])))

    def _own(self, found: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """The watch has its own messages for a single record's row that stays behind."""
        return [
            each for each in found if self._condenses or each["kind"] != "surplus" or not self._has_states
        ]

    def _may_sum(self) -> bool:
        """A field may begin to sum only while its store is empty."""
        request = self._request
        green = request.target.received_requests.filter(state__in=Light.GREEN.states)
        is_own = request.target.kind == "stores" and not green.exclude(load=request.load).exists()
        spec = self._flow.transformations[request.settings.transformation[-1]]
        can_say = bool(spec.expert_routine) or set(self._figures) <= spec.rules.keys()
        return bool(self._figures) and is_own and can_say and not (self._has_states or request.file)

    def _finding(self, cause: str, rows: Rows, summed: Sequence[str]) -> Finding:
        path, remedies = ("loads", self._request.load_name), list[Remedy]()
        advice = "A delta shows a routine only the records that are new or changed."
        if summed:
            remedies.append(sum_and_reload(summed))
        is_file = self._flow.reads_files(self._source.name)
        if self._effect.accumulates or is_file:  # Earlier files need not be there any more.
            advice += (
                ' Give totals the aggregation "sum". For anything else, keep the records in a standard '
                "store, and let the routine read that."
            )
        if self._effect.accumulates:
            remedies.append(RELOAD)
        elif not is_file and {how for each in self._output.writes for how in each.values()} == {"overwrite"}:
            remedies.append(Setting("Read everything each time, as a snapshot", (*path, "mode"), "snapshot"))
        if self._effect.overwrites and not self._has_states:
            label = "Let the last delivery win, as it holds whole groups"
            remedies.append(Setting(label, (*path, "duplicates"), "last"))
        return Finding(GROUP_PARTED, cause, rows.count, "row", rows.examples, None, advice, tuple(remedies))


def _first(tables: Iterable[pa.Table], most: int = MOST_RECORDS, is_bounded: bool = True) -> pa.Table | None:
    found: list[pa.Table] = []
    for rows in tables:
        found.append(rows)
        if is_bounded and (sum(map(len, found)) >= most or sum(each.nbytes for each in found) > BATCH_BYTES):
            break
    return pa.concat_tables(found)[:most] if found else None


def _ranks(numbers: np.ndarray) -> np.ndarray:
    """For each, how many equal ones stand before it."""
    order = np.argsort(numbers, kind="stable")
    ranks = np.empty(len(numbers), np.int64)
    ranks[order] = np.arange(len(numbers)) - np.searchsorted(numbers[order], numbers[order])
    return ranks
