"""A package on its way: its rows, its steps so far, and where each record has gone."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous
from etlcore.counts import Counts
from etlcore.fields import ONLOOKER, POSITION, RECORD, SET_ASIDE
from etlcore.following.asked import Asked
from etlcore.messages import Message, MessageError, MessageKind
from etlcore.transform.log import PackageLog

ROWS_UNTIED = MessageKind("E", "REPAIR", 2)
UNTIED = (
    "A routine has merged records or added rows, so it is not known which rows belong to the selected "
    "records. Rebuild the whole load, or select only by the fields of its semantic key."
)


@dataclass(frozen=True)
class Step:
    name: str  # convert, filter, start_routine, rules, end_routine, expert_routine or check.
    transformation: str
    records_in: int
    records_out: int
    seconds: float


class Progress:
    def __init__(
        self, staged: pa.Table, datapakid: int, on_step: Callable[[pa.Table], None] | None = None
    ) -> None:
        self.staged, self.datapakid, self._on_step = staged, datapakid, on_step
        self.rows = staged
        self.log = PackageLog(staged)
        self.steps: list[Step] = []
        self.first_free_record = staged.num_rows + 1
        self.keeps_order = False
        self.deleted_records = pa.array([], pa.int64())  # Those whose deletion met the rules.
        self.asked: list[Asked] = []  # By formulas.
        self.entered = pa.array([], pa.int64())  # The records that have met the routines and the rules.
        self._set_aside = 0

    def take_step(self, name: str, transformation: str, work: Callable[["Progress"], pa.Table]) -> None:
        """Does nothing once the package has failed."""
        if self.log.has_error_on_no_record:
            return
        self.log.step = len(self.steps)
        started, records_in, records_out = time.perf_counter(), self.rows.num_rows, 0
        try:
            rows = work(self)
            if not self.log.has_error_on_no_record:
                self.rows = self.log.without_rejected(rows)
                records_out = self.rows.num_rows
                if self._on_step:
                    self._on_step(self.rows)
        except MessageError as error:
            self.log.add(error.message)
            raise
        finally:
            seconds = time.perf_counter() - started
            self.steps.append(Step(name, transformation, records_in, records_out, seconds))

    def set_aside(self) -> None:
        """Takes out the records that the staged package marks. Each counts as written."""
        if SET_ASIDE in self.staged.column_names and not self.log.has_error_on_no_record:
            is_marked = contiguous(self.staged[SET_ASIDE]).take(pc.subtract(contiguous(self.rows[RECORD]), 1))
            self._set_aside = is_marked.true_count
            if self._set_aside:
                self.rows = self.rows.filter(pc.invert(is_marked.fill_null(False)))
        if RECORD in self.rows.column_names:
            self.entered = contiguous(self.rows[RECORD])

    def without_onlookers(self) -> pa.Table:
        if ONLOOKER not in self.staged.column_names or not pc.any(self.staged[ONLOOKER]).as_py():
            return self.rows
        if (records := self.source_records()).null_count:
            raise MessageError(Message(ROWS_UNTIED, UNTIED))
        return self.rows.filter(pc.invert(contiguous(self.staged[ONLOOKER]).take(pc.subtract(records, 1))))

    def source_records(self) -> pa.Array:
        """RECORD, null in added rows."""
        records = contiguous(self.rows[RECORD])
        if self.first_free_record == self.staged.num_rows + 1:
            return records
        return pc.if_else(pc.less_equal(records, self.staged.num_rows), records, None)

    def positions(self) -> pa.Array:
        """A row has its record's place in the request, and an added row that of the package's last."""
        if not self.rows.num_rows:
            return pa.array([], pa.int64())
        records = self.source_records().fill_null(self.staged.num_rows)
        positions = contiguous(self.staged[POSITION]).take(pc.subtract(records, 1))
        return positions.sort() if self.keeps_order else positions

    def counts_when_done(self) -> Counts:
        read, rejected = self.staged.num_rows, len(self.log.rejections)
        written, arrived = self.rows.num_rows + self._set_aside, self._records_with_rows() + self._set_aside
        return Counts(read, written - arrived, read - rejected - arrived, rejected, written)

    def counts_when_stopped(self) -> Counts:
        read, rejected = self.staged.num_rows, len(self.log.rejections)
        waiting = read - rejected
        if RECORD in self.rows.column_names:
            self.rows = self.log.without_rejected(self.rows)
            waiting = self._records_with_rows() + self._set_aside
        return Counts(read, filtered=read - rejected - waiting, rejected=rejected, unprocessed=waiting)

    def _records_with_rows(self) -> int:
        records = self.source_records().drop_null()
        if self.keeps_order or not len(records):
            return pc.count_distinct(records).as_py()
        return 1 + pc.not_equal(records[1:], records[:-1]).true_count  # They are sorted.
