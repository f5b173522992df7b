"""The results of a P&L whose costs are positive. Only "totals: differences" leaves them out.

By their figures alone they could be records, below a revenue that is their total.
"""

from collections.abc import Callable, Collection
from dataclasses import replace

from etlcore.sources.files.totals import words
from etlcore.sources.files.totals.arithmetic.chains import digits_of, is_telling
from etlcore.sources.files.totals.arithmetic.signed_sums import Reading, readings
from etlcore.sources.files.totals.arithmetic.sums import Block
from etlcore.sources.files.totals.marks import Mark, Scan
from etlcore.sources.files.totals.shapes import Shape
from etlcore.sources.files.totals.verdict import Outcome, Verdict

_SHORT, _LONG, _LONGEST = 60, 500, 5000  # The rows that are searched: always, on a suspicion, when asked.
_PROVING_DIGITS = 4
_DIGITS_OF_A_NAME = 5  # What "Gross profit" is worth beside its figure.
_AS_LIKELY = 1  # Digits, between two readings.
_LARGEST_RATIO = 100  # Of the margins below the last result.

Scanning = Callable[[Collection[int]], Scan]


def left_out(seen: Scan, scan: Scanning) -> Verdict:
    """For a source that says that its files have such rows."""
    found, marks = _readings(seen, scan)
    below = seen.leading[found[0].results[-1].row + 1 :] if found else seen.leading[:0]
    if not found or (len(below) and abs(below).max() > _LARGEST_RATIO):
        return Verdict(Outcome.NOT_WORKED_OUT, (), [Block((seen.marks[-1],))])
    best = found[0]
    results = _blocks(best, marks)
    if len(below):
        return Verdict(Outcome.ABOVE_SUMMARY, (), results)
    sure = {each.row for each in best.results if each.terms > 1 and is_telling(seen.leading[each.row])}
    for other in found[1:]:
        rows = ({each.row for each in best.results} ^ {each.row for each in other.results}) - sure
        is_rival = _rank(other, marks) == _rank(best, marks) and other.freedom < best.freedom + _AS_LIKELY
        if is_rival and seen.leading[list(rows)].any():
            return Verdict(Outcome.EITHER_RESULT, (), [Block((marks[row],)) for row in sorted(rows)])
    return Verdict(Outcome.AGREES, (), results)


def suspected(seen: Scan, scan: Scanning, verdict: Verdict) -> Verdict:
    """What becomes of the verdict on a file that may be such a P&L."""
    if not _is_worth_a_search(seen, verdict):
        return verdict
    found, marks = _readings(seen, scan)
    if not found or _adds_nothing(best := found[0], verdict):
        return verdict
    results, sums = _blocks(best, marks), [each for each in best.results if each.terms > 1]
    digits = sum(map(digits_of, filter(is_telling, seen.leading[[each.row for each in sums]]))) - best.freedom
    named = sum(words.names_profit(each.first.cells) for each in results)
    ends_in_profit = words.names_profit(results[-1].first.cells)
    is_at_end, is_single = results[-1].first.index == seen.count - 1, len(best.terms) == 1
    if verdict.outcome == Outcome.DISAGREES:
        return replace(verdict, results=results) if is_at_end and digits + named > 0 else verdict
    if verdict.outcome == Outcome.LIKE_A_RECORD and not ends_in_profit:
        return replace(verdict, results=results) if is_at_end and is_single else verdict
    is_proven = digits + named * _DIGITS_OF_A_NAME >= _PROVING_DIGITS
    is_likely = (ends_in_profit and is_at_end) or (len(sums) > 1 and (is_single or ends_in_profit))
    return Verdict(Outcome.DIFFERENCES, (), results, results=results) if is_proven and is_likely else verdict


def works_out(seen: Scan, tolerance: float) -> bool:
    """Whether the last row would be a result, if each might be off by so much."""
    return any(each.results[-1].row == seen.count - 1 for each in _within(seen, tolerance))


def _within(seen: Scan, tolerance: float) -> list[Reading]:
    noise = max(seen.figures[0].precision, 1e-14 * seen.sizes[0])
    return readings(seen.leading, tolerance + noise) if seen.count <= _LONGEST else []


def _adds_nothing(reading: Reading, verdict: Verdict) -> bool:
    if any(each.subtracts for each in reading.results):
        return False
    known = {mark.index for block in verdict.subtotals for mark in block.marks}
    is_settled = verdict.outcome in (Outcome.AGREES, Outcome.UNCONFIRMED)
    return bool(verdict.totals) or (is_settled and all(each.row in known for each in reading.results))


def _is_worth_a_search(seen: Scan, verdict: Verdict) -> bool:
    last = seen.marks[-1]
    ends_in_profit = words.names_profit(last.cells)
    if verdict.leaves_out and verdict.totals:  # "Total revenue" is the sum of the costs and the profit.
        total = verdict.totals[0].first
        if total.index or total.has_whole_label or total.is_listed or not ends_in_profit:
            return False
    if not ends_in_profit and any(map(words.is_code, last.own)):
        return False
    return seen.count <= (_LONG if ends_in_profit or verdict.outcome != Outcome.NO_TOTAL else _SHORT)


def _readings(seen: Scan, scan: Scanning) -> tuple[list[Reading], dict[int, Mark]]:
    """Those that take no posting for a result, the likeliest first; and the rows that may be results."""
    if not (found := _within(seen, seen.file.source.total_tolerance)):
        return [], {}
    marked = scan({each.row for reading in found for each in reading.results}).marks
    marks = {mark.index: mark for mark in marked if mark.shape != Shape.RECORD and not mark.is_posting}
    found = [reading for reading in found if all(each.row in marks for each in reading.results)]
    return sorted(found, key=lambda each: (_rank(each, marks), each.freedom)), marks


def _rank(reading: Reading, marks: dict[int, Mark]) -> tuple[int, int, int]:
    """Best is the reading that goes furthest, and whose results are called so."""
    results = [marks[each.row] for each in reading.results]
    named = sum(bool(mark.label) or words.names_profit(mark.cells) for mark in results)
    return -reading.results[-1].row, -sum(mark.is_listed for mark in results), -named


def _blocks(reading: Reading, marks: dict[int, Mark]) -> list[Block]:
    return [Block((marks[each.row],)) for each in reading.results]
