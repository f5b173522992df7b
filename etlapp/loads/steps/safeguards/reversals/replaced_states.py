"""What stays of a record's earlier state, where a table or an append store sends only the new one."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import LoadRequest, State
from etlapp.loads.steps.outputs import outputs_of
from etlapp.loads.steps.safeguards.dropped.watching import watched_target
from etlapp.loads.steps.safeguards.moved.moving_keys import moving_key
from etlapp.loads.steps.safeguards.repeats.duplicates import RECORDS_OVERWRITTEN, overwritten_rows
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import storage
from etlcore.casting import as_text
from etlcore.fields import RECORD
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.drift.shared_rows import ORIGIN, Rows, SharedRows
from etlcore.remedies import START_ANEW, Remedy, Setting
from etlcore.storage.duckdb_connection import Database, connect
from etlcore.stores.state import Output
from etlcore.transform.effect import Effect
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


class ReplacedStates(ABC):
    def __init__(self, request: LoadRequest, effect: Effect, output: Output, trials: Trials) -> None:
        self._request, self._effect, self._output, self._trials = request, effect, output, trials
        self._flow = flow = request.plan.flow
        self._source, self._target = flow.structure(request.source_name), flow.structure(request.target.name)

    @abstractmethod
    def _withdrawals(self) -> Iterator[pa.Table]:
        """Packages of the states that the request replaces."""

    @abstractmethod
    def _present(self) -> Iterator[pa.Table]:
        """Packages of the source's present records. Those that surely go into other rows may be left out."""

    def check_rows(self, log: MessageLog) -> None:
        """For a load that only overwrites, and whose records may share a row."""
        target = self._target.name
        with connect(storage()) as database:
            rows = self._shared_rows(database)
            rows.add_present(self._transformed(self._present()))
            self._check_overwrites(rows, log)
            if RECORDS_OVERWRITTEN in log.counts:  # Once the last may win, the records come in another order.
                return
            if left := rows.left_behind():
                cause = f"{target} keeps rows that no record fills any more"
                log.report(self._to_read_again(ROW_LEFT_BEHIND, cause, left))
            elif gone := rows.gone_values(["overwrite"]):
                cause = f"{target} keeps values that no record has any more"
                log.report(self._to_read_again(VALUE_GONE, cause, gone))
            if lost := rows.lost():
                cause = f"Deletions remove rows of {target} that other records still fill"
                log.report(self._to_read_again(ROW_LOST, cause, lost))

    def check_extremes(self, log: MessageLog, advice: str, *remedies: Remedy) -> None:
        """A history of states may be meant, so one remedy allows that."""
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
        outputs = [*(each for other in loaded for each in outputs_of(other)), self._output]
        rows = SharedRows(database, watched_target(self._request), outputs)
        rows.add_withdrawn(self._transformed(self._withdrawals()))
        return rows

    def _check_overwrites(self, rows: SharedRows, log: MessageLog) -> None:
        request = self._request
        is_open = request.settings.duplicates != "last" and RECORDS_OVERWRITTEN not in log.counts
        if is_open and (overwrites := rows.overwrites()):
            overwritten = {name for each in self._output.writes for name in each} - set(self._target.key)
            log.report(overwritten_rows(request, overwrites.count, overwrites.examples, overwritten))

    def _to_read_again(self, kind: MessageKind, cause: str, found: Rows) -> Finding:
        advice = (
            f"A delta cannot work such a row out anew. If this comes often, give {self._target.name} the key "
            f"of {self._source.name}, or let it only sum."
        )
        return Finding(kind, cause, found.count, "row", found.examples, None, advice, (START_ANEW,))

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
