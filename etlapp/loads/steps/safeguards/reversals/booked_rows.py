"""A source's own reversals take back what their records booked, whatever has changed since."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.error_stack.stacking import HeldBack
from etlapp.loads.following.changes import store_changes
from etlapp.loads.models import DataPackage
from etlapp.loads.models.requests import REPAIRS
from etlapp.loads.repairs.history import standing_of
from etlapp.loads.repairs.records import ExpiredError, records_of
from etlapp.loads.steps.context import Run, RunContext, packages_of
from etlapp.loads.steps.outputs import in_target, rows_writer
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import storage
from etlcore.checks.outdating import result_changes
from etlcore.checks.reading import uses_time
from etlcore.columns import contiguous, counting
from etlcore.fields import POSITION, RECORD, RECORDMODE
from etlcore.following.affected import select_affected
from etlcore.following.listing import LookupFile
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.publishing import tracing
from etlcore.publishing.repairs.mirrors import TWIN, TWIN_REQUEST, Mirror, twin_texts
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.effect import effect_of
from etlcore.transform.reversals import appends

TAKEN_BACK_AS_BOOKED = MessageKind("I", "WATCH", 22)
BOOKING_UNKNOWN = MessageKind("W", "WATCH", 23)

_REVERSALS = pa.array(["X", "R"])
_Place = tuple[int, int]  # A request, and a record's position in it.


def adds_reversals(run: Run) -> bool:
    """A delta from a store takes back its contributions instead."""
    flow, source = run.flow, run.flow.sources.get(run.source_name)
    if not (source and source.record_mode and run.load_id) or run.settings.mode == "snapshot":
        return False
    is_passed_on = run.target_name in flow.destinations and not flow.structure(run.target_name).key
    return not is_passed_on and effect_of(flow, run.load_name).accumulates


def reverse_as_booked(context: RunContext, held: HeldBack, log: MessageLog) -> None:
    """Adds to `held` the packages' results with those reversals replaced."""
    if not adds_reversals(context):
        return
    mode = tracing.mode_column(context.flow, context.load_name)
    modes = (tracing.plain_modes(rows, mode) for rows in staged_rows(context, [mode]))
    has_any = any(pc.is_in(each, _REVERSALS).true_count for each in modes)
    if has_any and (bookings := _Bookings(context, held)).earlier:
        bookings.mirror(log)


class _Bookings:
    def __init__(self, context: RunContext, held: HeldBack) -> None:
        self._context, self._held, self._flow, self._load = context, held, context.flow, context.load_name
        self._source = self._flow.structure(context.source_name)
        alike = in_target(context).filter(source=context.source_id, pk__lt=context.number, read__gt=0)
        requests = list(alike.select_related("plan").reverse())
        self.earlier = [each for each in requests if each.mode not in REPAIRS]
        # A whole rebuild has made its load's earlier rows anew.
        rebuilt = {
            each.load_id: each.pk for each in reversed(requests) if each.is_rebuild and not each.selection
        }
        self._makers = [each for each in requests if each.pk >= rebuilt.get(each.load_id, 0)]

    def mirror(self, log: MessageLog) -> None:
        context, changed = self._context, self._changed()
        # An append store keeps the day on which a reversal came.
        is_timed = uses_time(self._flow, self._load) and not appends(self._flow, context.target_name)
        if not (changed is None or changed or is_timed) or not (mirror := Mirror.of(self._flow, self._load)):
            return
        wanted = self._reversals(None if is_timed else changed)
        twins = self._twins(wanted)
        outputs = self._outputs({request for request, _ in twins.values()}, mirror)
        found = {position: twin for position, twin in twins.items() if twin[0] in outputs}
        if count := self._replace(mirror, found, list(outputs.values())):
            cause = (
                "Reversals take back their records' rows as those were booked, which is not what the "
                "rules make of them now"
            )
            log.report(Finding(TAKEN_BACK_AS_BOOKED, cause, count))
        unknown = [
            position
            for positions in wanted.values()
            for position in positions
            if position not in found and (changed is None or position in changed)
        ]
        if unknown:
            cause = (
                "Rules or looked-up values have changed, and it is not known how the records were booked "
                "that these reversals cancel"
            )
            advice = (
                "Setting the request green books them by the present rules and values. If those differ for "
                f"these records, set it red, rebuild {self._load}, and load them again."
            )
            examples = tuple(f"record {position:,}" for position in sorted(unknown)[:EXAMPLES])
            log.report(Finding(BOOKING_UNKNOWN, cause, len(unknown), "record", examples, None, advice))

    @cached_property
    def _packages(self) -> list[DataPackage]:
        return list(packages_of(self._context))

    def _changed(self) -> set[int] | None:
        """The positions of the records whose looked-up values have changed since a booking. None for all."""
        context = self._context
        editions = {(each.plan_id, each.load_name): each for each in self._makers}.values()
        if any(result_changes(each.plan.flow, each.load_name, self._flow, self._load) for each in editions):
            return None
        files = [LookupFile.model_validate(file) for each in self._packages for file in each.lookups or ()]
        first = min(each.stores_as_of for each in self._makers)
        changes = store_changes(self._flow, {file.store for file in files}, first, context.stores_as_of)
        if not changes:
            return set()
        with connect(storage()) as database:
            sql = select_affected(database, storage(), files, changes)
            found = set(database.sql(sql).to_arrow_table()[POSITION].to_pylist()) if sql else set()
        return None if None in found else found

    def _reversals(self, among: set[int] | None) -> dict[str, list[int]]:
        """The positions by the records' values, without those that cancel a record of this request."""
        records = list(map(self._passed, self._packages))
        chosen = None if among is None else pa.array(among, pa.int64())
        reversals = (_only_reversals(each, chosen) for each in records)
        texts = pa.chunked_array([contiguous(each[TWIN]) for each in reversals], pa.string()).unique()
        wanted, booked = defaultdict[str, list[int]](list), Counter[str]()
        for text, mode, position in _among(records, texts):
            if mode not in ("X", "R"):
                booked[text] += 1
            elif booked[text]:
                booked[text] -= 1
            else:
                wanted[text].append(position)
        return dict(wanted)

    def _passed(self, package: DataPackage) -> pa.Table:
        """Its records that do not go to the error stack."""
        staged = storage().read_arrow(package.staged["path"])
        lists = filter(None, (package.rejects, self._held.by_package.get(package.number, {}).get("rejects")))
        rejected = pa.chunked_array(
            [contiguous(storage().read_arrow(each["path"], [RECORD])[RECORD]) for each in lists], pa.int64()
        )
        return self._texts(staged.filter(pc.invert(pc.is_in(counting(len(staged), 1), contiguous(rejected)))))

    def _texts(self, records: pa.Table) -> pa.Table:
        return twin_texts(records, self._source, tracing.mode_column(self._flow, self._load))

    def _twins(self, wanted: dict[str, list[int]]) -> dict[int, _Place]:
        """Going back in time, the first of each that no reversal has cancelled yet."""
        waiting, cancelled, found = {text: own[::-1] for text, own in wanted.items()}, Counter[str](), {}
        for request in self.earlier:
            if not (texts := pa.array([text for text, own in waiting.items() if own], pa.string())):
                break
            try:
                met = list(_among(map(self._texts, records_of(self._context, request, self._source)), texts))
            except ExpiredError:
                break
            for text, mode, position in reversed(met):
                if mode in ("X", "R"):
                    cancelled[text] += 1
                elif cancelled[text]:
                    cancelled[text] -= 1
                elif waiting[text]:
                    found[waiting[text].pop()] = request.pk, position
        return found

    def _outputs(self, numbers: set[int], mirror: Mirror) -> dict[int, Output]:
        """What these requests stand for, where that is known by record."""
        standings = {each.pk: standing_of(each) for each in self.earlier if each.pk in numbers}
        outputs = {
            n: (each.outputs or [Output(n, [], [])])[0]
            for n, each in standings.items()
            if each.outputs is not None
        }
        return {
            number: replace(each, request=number)
            for number, each in outputs.items()
            if mirror.fits(storage(), each)
        }

    def _replace(self, mirror: Mirror, twins: dict[int, _Place], outputs: Sequence[Output]) -> int:
        """Gives the number of reversals whose rows have changed."""
        write, count = rows_writer(self._context, f"as-booked-{self._context.number}"), 0
        for package in self._packages if twins else ():
            staged = storage().read_arrow(package.staged["path"])
            modes = tracing.plain_modes(staged, tracing.mode_column(self._flow, self._load)).to_pylist()
            pairs = [
                {RECORD: record, POSITION: position, RECORDMODE: mode}
                | dict(zip((TWIN_REQUEST, TWIN), twins[position], strict=True))
                for record, (position, mode) in enumerate(
                    zip(staged[POSITION].to_pylist(), modes, strict=True), 1
                )
                if position in twins
            ]
            own = self._held.by_package.get(
                package.number, {"result": package.result, "rejects": None, "rows": 0}
            )
            result = ResultFile.model_validate(own["result"]) if own["result"] else None
            if pairs and (made := mirror.replaced(storage(), result, pa.Table.from_pylist(pairs), outputs)):
                rows, changed = made
                more = len(rows) - (result.rows if result else 0)
                file = write(rows).content() if rows else None
                counts = {"rows": own["rows"] - max(more, 0), "kept_out": max(-more, 0)}
                self._held.by_package[package.number] = own | {"result": file} | counts
                count += changed
        return count


def _only_reversals(records: pa.Table, positions: pa.Array | None) -> pa.Table:
    reversals = records.filter(pc.is_in(records[RECORDMODE], _REVERSALS))
    return reversals if positions is None else reversals.filter(pc.is_in(reversals[POSITION], positions))


def _among(packages: Iterable[pa.Table], texts: pa.Array) -> Iterator[tuple[str, str, int]]:
    """In the order of the source."""
    found = [each.filter(pc.is_in(each[TWIN], texts)) for each in packages]
    for rows in pa.concat_tables(found).sort_by(POSITION).to_batches() if found else ():
        yield from zip(*(rows[name].to_pylist() for name in (TWIN, RECORDMODE, POSITION)), strict=True)
