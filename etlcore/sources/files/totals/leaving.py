"""Takes the totals out of a file's rows as they stream by.

Only a file that shows a sign of totals is scanned whole, which reads a long one twice.
"""

from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain

import numpy as np

from etlcore.columns import contiguous
from etlcore.fields import LINE, NOTATION
from etlcore.sources.files.source_file import Rows, SourceFile, joined
from etlcore.sources.files.totals.arithmetic import differences
from etlcore.sources.files.totals.arithmetic.chains import chained_rows
from etlcore.sources.files.totals.arithmetic.figures import declared_figures
from etlcore.sources.files.totals.marks import Scan
from etlcore.sources.files.totals.net import Net
from etlcore.sources.files.totals.reports import report
from etlcore.sources.files.totals.shapes import Shape
from etlcore.sources.files.totals.skipping import without_skipped
from etlcore.sources.files.totals.verdict import Judge, Outcome, Verdict
from etlcore.staging.notation.canonical import Notation

START_ROWS = 500  # These are always scanned.
REPORT_ROWS = 5000  # So many of the first are searched for sums once more.
_REPORT_BYTES = 10_000_000  # Those rows are all in memory.
_REPORT_BATCHES = 8
_END_ROWS = 20


def without_totals(file: SourceFile, read: Callable[[SourceFile], Iterator[Rows]]) -> Iterator[Rows]:
    """`read` gives staged rows."""

    def records(each: SourceFile) -> Iterator[Rows]:
        batches = without_skipped(each, read(each)) if each.source.skip_labels else read(each)
        return (rows for rows in batches if rows.table.num_rows)

    batches, start = records(file), list[Rows]()
    while (not start[1:] or _may_be_report(start)) and (rows := next(batches, None)):
        start.append(rows)
    if not start or not start[0].body_line or file.source.totals == "none":
        yield from chain(start, batches)
        return
    net = Net(file, joined(start).where(slice(REPORT_ROWS)), _verdict_on)
    verdict = yield from _watched(file, records, start, batches, net if _may_be_report(start) else None)
    if verdict.is_green:
        net.hold(verdict)


def _may_be_report(start: list[Rows]) -> bool:
    """The rows of a text also hold on to the block that they were read from."""
    count, size = sum(rows.table.num_rows for rows in start), sum(rows.table.nbytes for rows in start)
    return count <= REPORT_ROWS and size <= _REPORT_BYTES and len(start) <= _REPORT_BATCHES


def _watched(
    file: SourceFile,
    read: Callable[[SourceFile], Iterator[Rows]],
    start: list[Rows],
    batches: Iterator[Rows],
    net: Net | None,
) -> Generator[Rows, None, Verdict]:
    """`net` is given only if it has all of the file's rows."""

    def scan(chained: Collection[int]) -> Scan:
        if net or not start[1:]:
            return Scan(file, start, chained)
        again = file.silently()
        with closing(rows for rows in read(again)) as all_rows:
            return Scan(again, all_rows, chained)

    if not start[1:] and start[0].table.num_rows <= START_ROWS:
        return (yield from _judged(file, scan, iter(start), 0, net))
    watch, rest = _Watch(file, start[0]), chain(start, batches)
    waiting: list[Rows] = []
    passed = 0  # The last line that is gone.
    for rows in rest:
        waiting.append(rows)
        if watch.sees_subtotal(rows):
            break
        while sum(each.table.num_rows for each in waiting[1:]) >= _END_ROWS:
            passed = waiting[0].table[LINE][-1].as_py()
            yield waiting.pop(0)
    else:
        if not watch.sees_total(joined([each.tail(_END_ROWS) for each in waiting])):
            yield from waiting
            return Verdict()
    return (yield from _judged(file, scan, chain(waiting, rest), passed, net))


def _judged(
    file: SourceFile, scan: differences.Scanning, batches: Iterator[Rows], passed: int, net: Net | None
) -> Generator[Rows, None, Verdict]:
    if not (seen := scan(())).figures:
        yield from batches
        return Verdict()
    judge, verdict = _verdict(seen, scan)
    lines = np.array(sorted(verdict.lines) if verdict.leaves_out else [], np.int64)
    if (lines <= passed).any():  # "totals: subtotals" scans the file before any row goes.
        verdict, lines = Verdict(Outcome.UNCONFIRMED, (), verdict.subtotals or verdict.totals), lines[:0]
    better = net.remedies(verdict) if net and not verdict.is_green else []
    if verdict.outcome == Outcome.DISAGREES:
        report(file, judge, verdict, better)
    for rows in batches:
        yield rows.where(~np.isin(rows.table[LINE].to_numpy(), lines)) if len(lines) else rows
    report(file, judge, verdict, better)
    return verdict


def _verdict_on(file: SourceFile, rows: Rows) -> Verdict:
    seen = Scan(file, [rows])
    return _verdict(seen, partial(Scan, file, [rows]))[1] if seen.figures else Verdict()


def _verdict(seen: Scan, scan: differences.Scanning) -> tuple[Judge, Verdict]:
    judge = Judge(seen)
    if seen.file.source.totals == "differences":
        verdict = differences.left_out(seen, scan)
        if verdict.leaves_out or not seen.file.source.skip_labels:  # Which may have taken the results.
            return judge, verdict
    verdict = judge.verdict()
    is_plain = bool(verdict.subtotals) and all(each.first.label for each in verdict.subtotals)
    is_explained = verdict.leaves_out if verdict.totals else is_plain
    if not is_explained and (chained := chained_rows(seen.leading)):
        judge = Judge(scan(chained))
        verdict = judge.verdict()
    return judge, differences.suspected(seen, scan, verdict)


class _Watch:
    """Adds up the likeliest figure, as a total is the first row to equal all before it."""

    def __init__(self, file: SourceFile, start: Rows) -> None:
        self._file = file
        scan = Scan(file, [start.where(slice(START_ROWS))])
        self._is_alarmed = bool(scan.figures) and (
            file.source.totals is not None or Judge(scan).needs_the_rest()
        )
        used = [each for at, each in enumerate(scan.figures) if each.is_declared and scan.sizes[at]]
        self._figure = next(iter(used or declared_figures(file.structure)), None)
        self._count, self._sum, self._first, self._last = 0, 0.0, 0.0, 0.0

    def sees_subtotal(self, rows: Rows) -> bool:
        if self._is_alarmed or self._figure is None:
            return self._is_alarmed
        cells = contiguous(rows.table[self._figure.field.name])
        values = np.nan_to_num(self._figure.values(cells, Notation.parse(rows.table[NOTATION][0].as_py())))
        sums = self._sum + np.cumsum(values)
        hits = np.flatnonzero(self._are_near(sums, 2 * values) & (values != 0))
        # The scan has seen the start. Later a sum is one by chance only where the records balance.
        hits = hits[hits + self._count >= START_ROWS - 1]
        self._first = self._first if self._count else values[0]
        self._count, self._sum, self._last = self._count + len(values), sums[-1], values[-1]
        return any(self._has_shape(rows, row) for row in hits[:5].tolist())

    def sees_total(self, end: Rows) -> bool:
        if self._figure is not None:
            multiples = np.outer([self._first, self._last], [2, 3, 4])
            if (abs(self._sum - multiples) < 0.001 * abs(multiples)).any():
                return True
        scan = Scan(self._file, [end])
        last = scan.marks[-1]
        return last.shape != Shape.RECORD or bool(last.label) or scan.stands_apart(last)

    def _has_shape(self, rows: Rows, row: int) -> bool:
        around = Scan(self._file, [rows.where(slice(max(row - _END_ROWS, 0), row + _END_ROWS))])
        line = rows.table[LINE][row].as_py()
        return any(mark.line == line and mark.shape != Shape.RECORD for mark in around.marks)

    def _are_near(self, sums: np.ndarray | float, values: np.ndarray) -> np.ndarray:
        assert self._figure is not None
        return abs(sums - values) <= np.maximum(self._figure.precision, 1e-9 * abs(values))
