"""What a delta from a store must take back: sums, extremes, and rows under another key."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import LoadRequest, State
from etlapp.loads.steps.context import RunContext, version_before
from etlapp.loads.steps.outputs import outputs_of
from etlapp.loads.steps.safeguards.dropped.watching import watched_target
from etlapp.loads.steps.safeguards.moved.moving_keys import moving_key
from etlapp.loads.steps.safeguards.repeats.duplicates import RECORDS_OVERWRITTEN, last_wins, summing
from etlapp.loads.steps.safeguards.reversals.unfilled_rows import outlast_reload, remove_unfilled
from etlapp.loads.steps.safeguards.row_choices import REMOVE_OLD_ROWS
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import StoreReaders, storage
from etlcore.casting import as_text
from etlcore.checks.review.drift import is_row_for_row, sign_faults
from etlcore.columns import contiguous
from etlcore.fields import POSITION, RECORD, RECORDMODE
from etlcore.messages import Finding, MessageError, MessageKind, MessageLog
from etlcore.publishing import tracing
from etlcore.publishing.drift.cancelling import uncancelled, unequal_totals
from etlcore.publishing.drift.shared_rows import ORIGIN, Rows, SharedRows
from etlcore.remedies import RELOAD, START_ANEW, Remedy, Setting
from etlcore.sources.stores.scope import StoreBounds
from etlcore.staging.cutting import cut_packages, numbered
from etlcore.storage.duckdb_connection import Database, connect
from etlcore.stores.activation.results import read_result
from etlcore.stores.state import Output
from etlcore.transform.compiled import compile_load, routines_of
from etlcore.transform.effect import Effect
from etlcore.transform.keys import copied_fields
from etlcore.transform.reversals import is_reversal
from etlcore.transform.writes import written_fields

ROW_LEFT_BEHIND = MessageKind("W", "WATCH", 6)
VALUE_GONE = MessageKind("W", "WATCH", 7)
ROW_LOST = MessageKind("W", "WATCH", 8)

EXTREMES = ("min", "max")


def has_extremes(request: LoadRequest) -> bool:
    """Whether a minimum or a maximum is to be that of the source's present records."""
    flow = request.plan.flow
    if request.settings.repeats == "allow" or flow.target(request.target.name).type == "append":
        return False
    return any(how in EXTREMES for each in written_fields(flow, request.load_name) for how in each.values())


def check_store_delta(
    context: RunContext,
    effect: Effect,
    output: Output,
    removed: pa.Table | None,
    log: MessageLog,
    after: Sequence[Output] = (),
) -> list[object]:
    """Gives the files that delete the old rows of moved records, if a person has chosen that.

    `output` has the held-back records too, as a repost will bring them. The keys `removed` go.
    """
    request, flow = context.request, context.request.plan.flow
    if not (request.source_store_id and request.mode == "delta" and request.pointer_before):
        return []
    if (kind := flow.stores[request.source_name].type) == "append" or not any(f.rows for f in output.files):
        return []
    with Trials.of(context) as trials:
        delta = StoreDelta(request, effect, output, trials, after)
        if kind == "cube":
            delta.check_totals(log)
            return []
        delta.check_sums(log)
        return delta.check_rows(log, removed, lambda rows: remove_unfilled(context, rows, output, after, log))


class StoreDelta:
    def __init__(
        self,
        request: LoadRequest,
        effect: Effect,
        output: Output,
        trials: Trials,
        after: Sequence[Output] = (),
    ) -> None:
        self._after = after
        self._request, self._effect, self._output, self._trials = request, effect, output, trials
        self._flow = flow = request.plan.flow
        self._source, self._target = flow.structure(request.source_name), flow.structure(request.target.name)
        self._chain = compile_load(flow, request.load_name)
        self._ways = {
            (name, how)
            for each in output.writes
            for name, how in each.items()
            if name not in self._target.key
        }
        self._summed = [name for name in self._target.names if (name, "sum") in self._ways]
        self._only_overwrites = all(how == "overwrite" for _, how in self._ways)

    def check_totals(self, log: MessageLog) -> None:
        """Only for rules that do not keep the sign. The others differ by no more than their rounding."""
        request = self._request
        faulty = {str(path[-2]) for path, _ in sign_faults(self._chain, set(self._summed))}
        faulty = {self._target[name].name for name in faulty}
        if not (self._summed and faulty):
            return
        keys = pa.concat_tables(staged.select(self._source.key) for staged in self._staged())
        changes = [read_result(storage(), file) for file in self._output.files]

        def made_of(version: int) -> list[pa.Table]:
            cube = StoreReaders(self._flow, version)[request.source_name]
            batches = cube.scan_matching(keys) if self._source.key else cube.scan()
            packages = cut_packages(numbered(batches), request.settings.package_size)
            return list(filter(None, (self._trials.rows(self._flow, staged) for staged in packages)))

        parts, totals = (
            pa.concat_tables(tables, promote_options="permissive")
            for tables in (
                [*changes, *made_of(version_before(request))],
                [changes[0][:0], *made_of(StoreBounds.of(request.bounds).version)],
            )
        )
        summed = [name for name in self._summed if name in faulty] or self._summed
        with connect(storage()) as database:
            for finding in unequal_totals(database, self._target, summed, parts, totals):
                log.report(finding)

    def check_sums(self, log: MessageLog) -> None:
        """Without routines, the engine has turned the signs itself."""
        if not self._summed or not routines_of(self._flow, self._request.load_name):
            return
        with connect(storage()) as database:
            for staged in self._reversals():
                images = self._trials.rows(self._flow, self._as_first_read(staged))
                if images and (reversals := self._trials.rows(self._flow, staged)):
                    for finding in uncancelled(database, self._target, self._summed, images, reversals):
                        log.report(finding)

    def check_rows(
        self,
        log: MessageLog,
        removed: pa.Table | None = None,
        remove: Callable[[Database], list[object]] | None = None,
    ) -> list[object]:
        """Gives the files of `remove`. It is for a source whose present records are all known."""
        keeps_extremes = any(how in EXTREMES for _, how in self._ways)
        may_share = self._effect.overwrites and not is_row_for_row(self._chain)
        if not (may_share or keeps_extremes) or self._flow.target(self._target.name).type == "append":
            return []
        with connect(storage()) as database:
            rows = self._shared_rows(database)
            if removed:
                rows.remove(removed)
            if not (may_share or rows.has_doubts()):
                return []
            rows.add_present(self._transformed(self._present()))
            self._check_overwrites(rows, log)
            if RECORDS_OVERWRITTEN in log.counts:  # Once the last may win, the records come in another order.
                return []
            left, remove = rows.left_behind(), remove if self._only_overwrites else None
            if deletions := remove(database) if left and remove else []:
                rows.remove_unfilled()
                left = None
            elif left:
                log.report(self._left_behind(left, database, may_remove=bool(remove)))
            for finding in self._findings(rows, has_left=bool(left)):
                log.report(finding)
            return deletions

    def check_extremes(self, log: MessageLog, advice: str, *remedies: Remedy) -> None:
        """For a source that sends states without before images, where a history of them may be meant."""
        request = self._request
        with connect(storage()) as database:
            rows = self._shared_rows(database)
            if not rows.gone_values(EXTREMES):
                return
            rows.add_present(self._transformed(self._present()))
            if moving_key(request) or set(self._source.key) <= {
                each.name for each in self._effect.behind_key
            }:
                rows.remove_unfilled()
            found = rows.gone_values(EXTREMES)
        if found:
            cause = f"{self._target.name} keeps values that no record has any more"
            label = "Let the earlier states of a record count too"
            remedies += (Setting(label, ("loads", request.load_name, "repeats"), "allow"),)
            log.report(Finding(VALUE_GONE, cause, found.count, "row", found.examples, None, advice, remedies))

    def _shared_rows(self, database: Database) -> SharedRows:
        loaded = self._request.target.received_requests.filter(state=State.LOADED).order_by("pk")
        outputs = [
            *(each for other in loaded for each in outputs_of(other)),
            *self._after,
            self._output,
        ]
        rows = SharedRows(database, watched_target(self._request), outputs)
        rows.add_withdrawn(self._transformed(map(self._as_first_read, self._withdrawals())))
        return rows

    def _check_overwrites(self, rows: SharedRows, log: MessageLog) -> None:
        request, target = self._request, self._target.name
        is_open = request.settings.duplicates != "last" and RECORDS_OVERWRITTEN not in log.counts
        if is_open and (overwrites := rows.overwrites()):
            cause = f"Different records of {self._source.name} overwrite each other in {target}"
            advice = (
                f"To keep every record, give {target} a longer key, or sum its amounts and load it anew. "
                'If the last one should win, set "duplicates: last" on the load.'
            )
            overwritten = (name for name, how in self._ways if how == "overwrite")
            remedies = (last_wins(request), *summing(request, overwritten))
            count, examples = overwrites.count, overwrites.examples
            log.report(Finding(RECORDS_OVERWRITTEN, cause, count, "row", examples, None, advice, remedies))

    def _left_behind(self, left: Rows, database: Database, may_remove: bool) -> Finding:
        """Reading everything again only finds the rows that this load alone wrote."""
        cause = f"{self._target.name} keeps rows that no record fills any more"
        found = self._to_read_again(ROW_LEFT_BEHIND, cause, left)
        if may_remove:
            advice = (
                "Their records have moved to another key or are gone. Setting the request green keeps them."
            )
            return replace(found, advice=advice, remedies=(REMOVE_OLD_ROWS,))
        if outlast_reload(self._request, database):
            advice = (
                "Another load has written such a row too, so reading everything again would keep it. If it "
                "should go, delete the requests of both loads, and load everything again."
            )
            return replace(found, advice=advice, remedies=())
        return found

    def _findings(self, rows: SharedRows, has_left: bool) -> Iterator[Finding]:
        target, ways = self._target.name, EXTREMES if self._effect.accumulates else (*EXTREMES, "overwrite")
        if not has_left and (gone := rows.gone_values(ways)):
            yield self._to_read_again(VALUE_GONE, f"{target} keeps values that no record has any more", gone)
        if lost := rows.lost():
            cause = f"Deletions remove rows of {target} that other records still fill"
            yield self._to_read_again(ROW_LOST, cause, lost)

    def _to_read_again(self, kind: MessageKind, cause: str, found: Rows) -> Finding:
        advice = (
            f"A delta cannot work such a row out anew. If this comes often, give {self._target.name} the key "
            f"of {self._source.name}, or let it only sum."
        )
        remedy = START_ANEW if self._only_overwrites else RELOAD
        return Finding(kind, cause, found.count, "row", found.examples, None, advice, (remedy,))

    def _staged(self) -> Iterator[pa.Table]:
        return (
            storage().read_arrow(file["path"])
            for file in self._request.packages.values_list("staged", flat=True)
        )

    def _reversals(self) -> Iterator[pa.Table]:
        return filter(len, (staged.filter(is_reversal(staged)) for staged in self._staged()))

    def _withdrawals(self) -> Iterator[pa.Table]:
        """A row stays as it is while its record's new state waits in the error stack, or is only flagged."""
        files = self._request.packages.values_list("staged", "rejects")
        rejected = [
            storage()
            .read_arrow(staged["path"], [POSITION])[POSITION]
            .take(pc.subtract(storage().read_arrow(rejects["path"])[RECORD], 1))
            for staged, rejects in files
            if rejects
        ]
        waiting = pa.chunked_array([chunk for each in rejected for chunk in each.chunks], pa.int64())
        for staged in self._reversals():
            is_before = pc.equal(staged[RECORDMODE], "X")
            stays = pc.and_(is_before, pc.is_in(pc.add(staged[POSITION], 1), contiguous(waiting)))
            stays = pc.or_(stays, pc.is_in(staged[POSITION], contiguous(waiting)))
            yield staged.filter(pc.and_not(is_before, stays) if self._chain[-1].flags else pc.invert(stays))

    def _as_first_read(self, reversals: pa.Table) -> pa.Table:
        return tracing.with_mode(tracing.negated(reversals, self._source.key_figures), RECORDMODE, "")

    def _present(self) -> Iterator[pa.Table]:
        """The source's records as of the new pointer, without those that surely go into other rows."""
        request = self._request
        source = StoreReaders(self._flow, request.stores_as_of)[request.source_name]
        with suppress(MessageError):  # Housekeeping has removed that version.
            source = StoreReaders(self._flow, StoreBounds.of(request.bounds).version)[request.source_name]
        if names := sorted(set(copied_fields(self._chain, self._target.key).values())):
            wanted = pa.concat_tables(
                pa.concat_tables([staged.select(names), self._as_first_read(staged).select(names)])
                .group_by(names)
                .aggregate([])
                for staged in self._staged()
            )
            batches = (tracing.with_mode(rows, RECORDMODE, "") for rows in source.scan_matching(wanted))
        else:
            batches = (rows for rows in source.scan())
        return cut_packages(numbered(batches), request.settings.package_size)

    def _transformed(self, packages: Iterable[pa.Table]) -> Iterator[pa.Table]:
        for staged in filter(len, packages):
            if rows := self._trials.rows(self._flow, staged):
                parts = [
                    part for name in self._source.key for part in (f', {name} "', as_text(staged[name]), '"')
                ]
                origins = pc.utf8_slice_codeunits(
                    pc.binary_join_element_wise(*parts, "", null_handling="skip"), 2
                )
                yield rows.append_column(
                    ORIGIN, origins.take(pc.subtract(rows[RECORD], 1)).fill_null("a routine")
                )
