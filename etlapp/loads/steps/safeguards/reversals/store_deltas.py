"""What a delta from a store must take back: sums, extremes, and rows under another key."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import LoadRequest, State
from etlapp.loads.steps.outputs import outputs_of
from etlapp.loads.steps.safeguards.dropped.watching import watched_target
from etlapp.loads.steps.safeguards.moved.moving_keys import moving_key
from etlapp.loads.steps.safeguards.repeats.duplicates import RECORDS_OVERWRITTEN, overwritten_rows
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import StoreReaders, storage
from etlcore.casting import as_text
from etlcore.checks.review.drift import is_row_for_row
from etlcore.columns import contiguous
from etlcore.fields import POSITION, RECORD, RECORDMODE
from etlcore.messages import Finding, MessageError, MessageKind, MessageLog
from etlcore.publishing import tracing
from etlcore.publishing.drift.shared_rows import ORIGIN, Rows, SharedRows
from etlcore.remedies import RELOAD, START_ANEW, Remedy, Setting
from etlcore.sources.stores.scope import StoreBounds
from etlcore.staging.cutting import cut_packages, numbered
from etlcore.storage.duckdb_connection import Database, connect
from etlcore.stores.state import Output
from etlcore.transform.compiled import compile_load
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

    def check_rows(self, log: MessageLog) -> None:
        """For a source whose present records are all known."""
        keeps_extremes = any(how in EXTREMES for _, how in self._ways)
        may_share = self._effect.overwrites and not is_row_for_row(self._chain)
        if not (may_share or keeps_extremes) or self._flow.target(self._target.name).type == "append":
            return
        with connect(storage()) as database:
            rows = self._shared_rows(database)
            if not (may_share or rows.has_doubts()):
                return
            rows.add_present(self._transformed(self._present()))
            self._check_overwrites(rows, log)
            if RECORDS_OVERWRITTEN in log.counts:  # Once the last may win, the records come in another order.
                return
            if left := rows.left_behind():
                cause = f"{self._target.name} keeps rows that no record fills any more"
                log.report(self._to_read_again(ROW_LEFT_BEHIND, cause, left))
            for finding in self._findings(rows, has_left=bool(left)):
                log.report(finding)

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
        request = self._request
        is_open = request.settings.duplicates != "last" and RECORDS_OVERWRITTEN not in log.counts
        if is_open and (overwrites := rows.overwrites()):
            overwritten = (name for name, how in self._ways if how == "overwrite")
            log.report(overwritten_rows(request, overwrites.count, overwrites.examples, overwritten))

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
