"""Decides which rows are totals. A row is left out only if its shape and its figures both say so."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from etlcore.sources.files.totals import words
from etlcore.sources.files.totals.arithmetic.chains import is_telling, starts_like_a_chain
from etlcore.sources.files.totals.arithmetic.sums import Arithmetic, Block, Sum, blocks_of, sum_of
from etlcore.sources.files.totals.likeness import LEAST_SUMMED, PLAIN, Likeness
from etlcore.sources.files.totals.marks import Scan
from etlcore.sources.files.totals.shapes import Shape

_WEAK = (Shape.NAMED, Shape.FULL)
_SUMMARY_ROWS = 6


class Outcome(Enum):
    NO_TOTAL = auto()
    AGREES = auto()
    UNCHECKED = auto()  # A labelled total, of rows of which some cannot be read.
    DISAGREES = auto()
    LIKE_A_RECORD = auto()
    LIKE_A_TOTAL = auto()  # By its shape and size, but it is not the sum.
    UNCONFIRMED = auto()  # Subtotals.
    ABOVE_SUMMARY = auto()  # Subtotals, and below them rows such as an average or a net result.
    SUMMARY = auto()  # The last rows add up all others anew.
    INCOMPLETE = auto()  # Subtotals, and rows like them that are no sums.
    DIFFERENCES = auto()  # Rows that subtract those above, as in a P&L.
    NOT_WORKED_OUT = auto()  # The source expects such rows, and the figures do not give them.
    EITHER_RESULT = auto()  # They give them in two ways.


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome = Outcome.NO_TOTAL
    totals: Sequence[Block] = ()
    subtotals: Sequence[Block] = ()
    records: Sum | None = None
    results: Sequence[Block] = ()  # What "totals: differences" would leave out.

    @property
    def leaves_out(self) -> bool:
        return self.outcome in (Outcome.AGREES, Outcome.UNCHECKED)

    @property
    def is_green(self) -> bool:
        return self.leaves_out or self.outcome == Outcome.NO_TOTAL

    @property
    def lines(self) -> set[int]:
        """Those that it leaves out, or asks about."""
        return {mark.line for block in (*self.totals, *self.subtotals) for mark in block.marks}


class Judge:
    def __init__(self, scan: Scan) -> None:
        self.scan, self.sums = scan, Arithmetic(scan)
        self._is_trusting = scan.file.source.totals == "subtotals"
        blocks = blocks_of(scan.marks)
        self._edges = list(dict.fromkeys([blocks[-1], blocks[0]]))
        self._marked = [each for each in blocks if each.shape != Shape.RECORD]
        self.likeness = Likeness(self.sums, self._marked)

    def verdict(self) -> Verdict:
        verdict = self._confirmed() or self._unconfirmed() or self._doubtful() or Verdict()
        return self._with_opening(verdict) if verdict.outcome == Outcome.AGREES else verdict

    def needs_the_rest(self) -> bool:
        """Whether a file that starts with these rows may have totals before its last row."""
        first = self._edges[-1]
        if first.shape != Shape.RECORD or any(each.first.has_whole_label for each in self._marked):
            return True
        return bool(self._likely_subtotals([])) or starts_like_a_chain(self.scan.leading)

    def _confirmed(self) -> Verdict | None:
        edges = [each for each in self._edges if each.shape in PLAIN or each.is_coded]
        for totals in [edges, *([each] for each in edges if edges[1:])] if edges else []:
            for subtotals, is_sure in self._readings(totals):
                records = self.sums.without([*totals, *subtotals])
                rest = set(self._marked) - {*totals, *subtotals}
                if not all(self._is_total(each, records, rest) for each in totals):
                    continue
                if is_sure or self._is_trusting:
                    return Verdict(Outcome.AGREES, totals, subtotals, records)
                if self._look_like_subtotals(dict.fromkeys(subtotals, 2), totals):
                    return Verdict(Outcome.UNCONFIRMED, (), subtotals)
        return None

    def _is_total(self, block: Block, records: Sum, rest: set[Block]) -> bool:
        mark = block.first
        if block.shape not in PLAIN:
            return records.rows > 1 and self.likeness.sums_like_a_record(block, records)
        if not self.sums.is_sum(block, records):
            return False
        if mark.has_whole_label or (mark.is_listed and records.rows):
            return True
        if block.shape == Shape.BARE:  # Where records are bare too, that says nothing.
            return records.rows > 0 and all(each.shape != Shape.BARE for each in rest)
        return not mark.repeats and records.rows >= LEAST_SUMMED - mark.is_sparse

    def _readings(self, totals: list[Block]) -> Iterator[tuple[list[Block], bool]]:
        """Sets of rows that may be the subtotals, each with whether a total that agrees would prove it."""
        inner = [each for each in self._marked if each not in totals]
        unnamed = [each for each in inner if each.shape not in _WEAK]
        for blocks in [inner, unnamed] if unnamed != inner else [inner]:
            for are_above in (False, True):
                found = self.sums.subtotals(blocks, totals, are_above)
                if not found:
                    continue
                if not self._are_invisible(list(found), totals):
                    yield [each for each in found if self._is_no_empty_posting(each, found)], True
                elif self._cover_all(found, totals, are_above) or all(each.is_labelled for each in found):
                    yield list(found), True
                elif self._look_like_subtotals(found, totals):
                    yield list(found), False
        # Groups of one row may have no subtotal, which breaks the sequence of sums.
        labelled = [each for each in inner if each.is_labelled]
        for blocks, is_sure in ((labelled, True), (unnamed, False)):
            if blocks and not self._are_invisible(blocks, totals):
                yield blocks, is_sure
        yield [], True

    def _are_invisible(self, subtotals: list[Block], totals: list[Block]) -> bool:
        """Rows that add up to nothing, as in a balanced journal, leave a total nothing to confirm."""
        with_them, without = self.sums.without(totals), self.sums.without([*totals, *subtotals])
        return bool((self.sums.equals(totals[0], with_them) == self.sums.equals(totals[0], without)).all())

    def _cover_all(self, found: dict[Block, int], totals: list[Block], are_above: bool) -> bool:
        """Whether each record is in one of several groups."""
        last = list(found)[-1]
        beyond = last.first.index if are_above else self.scan.count - last.marks[-1].index - 1
        apart = [each for each in totals if (each.first.index < last.first.index) == are_above]
        is_at_end = beyond == sum(len(each.marks) for each in apart)
        is_clear = {*found, *totals} == set(self._marked) and all(each.shape not in _WEAK for each in found)
        has_group = any(rows > 1 and block.amounts.any() for block, rows in found.items())
        return is_at_end and is_clear and has_group

    def _is_no_empty_posting(self, block: Block, found: dict[Block, int]) -> bool:
        """A total cannot confirm a zero, which must therefore look like a subtotal that it does confirm."""
        if block.amounts.any() or block.is_labelled:
            return True
        cells = list(map(bool, block.first.cells))
        return any(each.amounts.any() and list(map(bool, each.first.cells)) == cells for each in found)

    def _with_opening(self, verdict: Verdict) -> Verdict:
        """A first row with a listed label, which the sums below count in, is a balance brought forward."""
        first, sums, records = self._edges[-1], [*verdict.totals, *verdict.subtotals], verdict.records
        if first in sums or records is None or not self._is_opening(first, sums):
            return verdict
        records = records._replace(rows=records.rows - len(first.marks))
        return replace(verdict, subtotals=[first, *verdict.subtotals], records=records)

    def _is_opening(self, block: Block, sums: Sequence[Block]) -> bool:
        mark = block.first
        if mark.index or not mark.is_listed or not sums:
            return False
        closing = (each for each in sums if each.first.is_listed)
        return mark.has_whole_label or any(self.likeness.opens_with(block, each) for each in closing)

    def _unconfirmed(self) -> Verdict | None:
        subtotals, last = self._likely_subtotals([]), self._edges[0]
        if subtotals == [last] and last.shape == Shape.FULL and last.first.has_whole_label:
            return None  # It is the grand total, or a record.
        carried = [each for each in subtotals if self.likeness.is_carried(each) and each.first.is_listed]
        known = {*subtotals, *(each for each in self._edges if self._is_opening(each, carried))}
        for block in self._edges:
            if block not in known and self.likeness.claims_total(block):
                return self._disagreeing(block)
        if not subtotals:
            return self._stale()
        shapes = {Shape.LABELLED, *(each.shape for each in subtotals)} - {*_WEAK}
        if others := [each for each in self._marked if each.shape in shapes and each not in known]:
            return Verdict(Outcome.INCOMPLETE, (), others)
        return self._of_subtotals(subtotals)

    def _stale(self) -> Verdict | None:
        """Subtotals that were not worked out anew after a record had changed."""
        for block in self._marked:
            if block.first.is_sparse and self.likeness.claims_total(block):
                return self._disagreeing(block)
        last = self._edges[0]
        alike = [each for each in self._marked if each.shape == last.shape]
        is_labelled = last.is_labelled and last.first.is_sparse and len(alike) > 1
        is_usual = self._is_trusting and last.shape not in (*_WEAK, Shape.RECORD)
        return Verdict(Outcome.INCOMPLETE, (), alike) if is_labelled or is_usual else None

    def _of_subtotals(self, subtotals: list[Block]) -> Verdict:
        if self._have_summary_below(subtotals):
            return Verdict(Outcome.ABOVE_SUMMARY, (), subtotals)
        first, records = self._edges[-1], self.sums.without(subtotals)
        if first in subtotals and first.shape == Shape.FULL and self.sums.is_sum(first, records):
            # Where costs are positive, a P&L's revenue is the sum of them and of the net profit.
            return Verdict(Outcome.LIKE_A_RECORD, [first], (), records)
        # The next page repeats what the last one carried forward, perhaps in other words.
        listed = {each.marks[-1].index for each in subtotals if each.first.is_listed}
        are_listed = all(each.first.is_listed or each.first.index - 1 in listed for each in subtotals)
        outcome = Outcome.AGREES if self._is_trusting or are_listed else Outcome.UNCONFIRMED
        return Verdict(outcome, (), subtotals, records)

    def _have_summary_below(self, subtotals: list[Block]) -> bool:
        last, lowest = self._edges[0], subtotals[-1]
        below = self.scan.count - 1 - lowest.marks[-1].index
        if not 0 < below <= _SUMMARY_ROWS or subtotals[0].first.index < 2:
            return False
        if any(map(words.is_code, last.first.own)):
            return False
        if last.shape != Shape.RECORD:
            return True
        mark = lowest.first
        if not mark.is_listed:
            return bool(mark.label)
        # Below a line that carries a sum forward come the records of the last page.
        statistics = np.array([[lowest.amounts[0] / mark.index], [mark.index]])  # The average and the count.
        return bool((abs(self.scan.leading[-below:] - statistics) < 0.006).any())

    def _disagreeing(self, total: Block) -> Verdict:
        inner = [each for each in self._marked if each is not total]
        subtotals = list(
            dict.fromkeys([*self._likely_subtotals([total]), *(each for each in inner if each.is_labelled)])
        )
        unlabelled = [each for each in inner if not each.is_labelled]
        is_plain = total in self._edges and (not unlabelled or self._add_up_to(total, unlabelled))
        if is_plain and self.scan.unreadable:
            subtotals = inner
        outcome = Outcome.UNCHECKED if self.scan.unreadable and is_plain else Outcome.DISAGREES
        return Verdict(outcome, [total], subtotals, self.sums.without([total, *subtotals]))

    def _add_up_to(self, total: Block, blocks: list[Block]) -> bool:
        """Whether the rows of each level do, which shows them as subtotals while a record cannot be read."""
        levels = defaultdict(list)
        for block in blocks:
            levels[tuple(map(bool, block.first.cells))].append(block)
        sums = [sum_of(each, len(total.amounts)) for each in levels.values()]
        records = self.sums.without([total, *blocks]).rows
        return bool(total.amounts[0]) and all(
            each.rows <= records and self.sums.equals(total, each)[0] for each in sums
        )

    def _likely_subtotals(self, totals: list[Block]) -> list[Block]:
        inner = [each for each in self._marked if each not in totals and not _has_own_code(each)]
        readings = (self.sums.subtotals(inner, totals, are_above) for are_above in (False, True))
        likely = [list(found) for found in readings if self._look_like_subtotals(found, totals)]
        longest = max([*likely, []], key=len)
        return sorted(longest, key=lambda each: each.first.index)

    def _look_like_subtotals(self, found: dict[Block, int], totals: list[Block]) -> bool:
        for block, rows in found.items():
            mark = block.first
            is_sure = block.shape != Shape.FULL or rows > 1
            is_one_of_many = bool(mark.label) and len(found) > 1
            if is_sure and (mark.has_whole_label or is_one_of_many or (block.is_labelled and mark.is_sparse)):
                return True
        telling = {
            block: rows
            for block, rows in found.items()
            if block.amounts.any() and (block.shape != Shape.FULL or is_telling(block.amounts[0]))
        }
        is_each_single = len(telling) > 1 and all(each.shape not in _WEAK for each in telling)
        is_plain = is_each_single and (
            self._is_trusting or any(is_telling(each.amounts[0]) for each in telling)
        )
        if not telling or (max(telling.values()) < 2 and not (is_plain and self._edges[0] in telling)):
            return False
        if len(telling) == 1 and all(each in self._edges for each in telling):
            return False  # That is a grand total or none.
        shapes = {each.shape for each in telling}
        alike = [each for each in self._marked if each.shape in shapes and each not in totals]
        is_chance = len(telling) == 1 and not next(iter(telling)).first.is_sparse
        return not is_chance and 2 * len(found) >= len(alike)

    def _doubtful(self) -> Verdict | None:
        if summary := self.likeness.summary():
            return Verdict(Outcome.SUMMARY, (), summary)
        for block in self._edges:
            records = self.sums.without([block])
            if self.likeness.sums_like_a_record(block, records):
                if self._is_trusting and block.first.index and self.scan.stands_apart(block.first):
                    return Verdict(Outcome.AGREES, [block], (), records)
                return Verdict(Outcome.LIKE_A_RECORD, [block], (), records)
            if self.likeness.is_like_a_total(block, records):
                return Verdict(Outcome.LIKE_A_TOTAL, [block], (), records)
        return None


def _has_own_code(block: Block) -> bool:
    return block.shape == Shape.NAMED and not any(map(words.is_wordy, block.first.own))
