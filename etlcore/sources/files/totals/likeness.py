"""Whether a first or last row is, claims to be, or merely resembles the total of all others."""

import numpy as np

from etlcore.sources.files import causes
from etlcore.sources.files.totals import words
from etlcore.sources.files.totals.arithmetic.chains import is_telling
from etlcore.sources.files.totals.arithmetic.sums import Arithmetic, Block, Sum
from etlcore.sources.files.totals.shapes import Shape

PLAIN = (Shape.LABELLED, Shape.BARE)
LEAST_SUMMED = 3  # By a row that looks like a record. 10, 20, 30 is chance.
_MANY_RECORDS = 10
_LONGEST_SUMMARY = 500


class Likeness:
    def __init__(self, sums: Arithmetic, marked: list[Block]) -> None:
        self.sums, self.scan, self._marked = sums, sums.scan, marked
        self._is_trusting = self.scan.file.source.totals == "subtotals"

    def claims_total(self, block: Block) -> bool:
        """A supplier may be called Total, too."""
        mark, records = block.first, self.sums.without([block])
        if block.shape != Shape.LABELLED or not mark.has_whole_label:
            return False
        if mark.is_sparse or self.sums.equals(block, records).any() or self._is_large(block):
            return True
        # An asterisk may be a wildcard, and Sum a name.
        return not mark.repeats and block.is_filled.sum() == 1 and len(mark.label) > 3

    def summary(self) -> list[Block]:
        """Last rows that add up to the same as all above them, such as a summary by cost centre."""
        ending: list[Block] = []
        for block in reversed(self._marked[-_LONGEST_SUMMARY:]):
            if block.marks[-1].index + 1 != (ending[0].first.index if ending else self.scan.count):
                break
            ending.insert(0, block)
        whole = Block(tuple(mark for block in ending for mark in block.marks))
        is_sum = bool(ending[1:]) and self.sums.equals(whole, self.sums.without(ending))[0]
        return ending if is_sum and is_telling(whole.amounts[0]) else []

    def sums_like_a_record(self, block: Block, records: Sum) -> bool:
        mark, is_used = block.first, block.amounts != 0
        least = 1 if mark.has_whole_label else 2 if mark.label else LEAST_SUMMED
        at = np.argmax(is_used)
        if self.scan.stands_apart(mark) and is_telling(block.amounts[at]):
            least = min(least, 2)
        if mark.is_posting or min(records.rows, self.scan.summands[at] - 1) < least or not is_used[at]:
            return False
        return bool(self.sums.equals(block, records)[at])

    def is_like_a_total(self, block: Block, records: Sum) -> bool:
        mark, at, is_bare = block.first, np.argmax(block.is_filled), block.shape == Shape.BARE
        if mark.is_listed and mark.index:
            return True
        if records.rows < 2 or mark.is_posting or not block.is_filled.any():
            return False
        share = block.amounts[at] / records.amounts[at] if records.amounts[at] else 0
        is_near, is_nearly_equal = abs(share - 1) < 0.5, abs(share - 1) < 0.001
        if self.scan.stands_apart(mark) and self._is_slightly_off(block, records):
            return True
        if block.shape not in PLAIN and not block.is_coded:
            if mark.has_whole_label or (mark.label and self._is_trusting):
                return is_near or self._sums_the_start(block)
            is_dominant = abs(block.amounts[at]) > self.scan.sizes[at] / 3
            return is_nearly_equal and records.rows >= _MANY_RECORDS and is_dominant
        if self._sums_the_start(block):
            return True
        alike = [each for each in self._marked if each.shape == block.shape and each is not block]
        if alike:
            is_largest = all(abs(each.amounts[at]) < abs(block.amounts[at]) for each in alike)
            return is_bare and len(alike) > 1 and is_largest and self._is_large(block)
        # A workbook's total may leave out the rows that a filter hides.
        is_unknown = self.scan.unreadable or causes.HIDDEN_ROWS in self.scan.file.log.counts
        if is_unknown and block.first.is_sparse and not block.first.repeats:
            return bool(block.amounts[at])
        if is_nearly_equal or (mark.label and is_near and (mark.is_sparse or self._is_large(block))):
            return True
        return self._is_large(block) and (is_near or (is_bare and records.rows > 2))

    def _is_slightly_off(self, block: Block, records: Sum) -> bool:
        """By rounding, or in a last row by about one record."""
        at = np.argmax(block.is_filled)
        own, total = block.amounts[at], records.amounts[at]
        off = abs(own - total)
        if records.rows < LEAST_SUMMED and not is_telling(own):
            return False
        if 0 < off <= min(abs(total) / 50, records.rows):
            return True
        largest = abs(self.scan.leading[:-1]).max()
        is_above_all = at == 0 and block.first.index > 0 and own * total > 0 and abs(own) > largest
        return is_above_all and 0 < off <= max(abs(total) / 2, 1.5 * largest)

    def is_carried(self, block: Block) -> bool:
        """Whether it sums all rows above it."""
        return bool(self.sums.equals(block, Sum(block.first.before, block.first.index)).any())

    def opens_with(self, first: Block, last: Block) -> str:
        """The label of a first row that looks like the balance that a last row carries forward."""
        one, other = first.first, last.first
        if one.index == other.index or one.is_posting or any(map(words.is_document, one.own)):
            return ""
        labels, closing = (
            [*filter(None, [each.label]), *filter(words.is_wordy, each.own)] for each in (one, other)
        )
        is_alike = one.is_sparse and list(map(bool, one.cells)) == list(map(bool, other.cells))
        akin = (label for label in labels if is_alike or any(words.are_akin(label, each) for each in closing))
        return next(akin, "")

    def _sums_the_start(self, block: Block) -> bool:
        """As a formula does whose range was not extended to new rows."""
        sums = np.cumsum(self.scan.leading)[1 : block.first.index]
        return is_telling(block.amounts[0]) and bool((abs(sums - block.amounts[0]) < 0.005).any())

    def _is_large(self, block: Block) -> bool:
        at, scan = np.argmax(block.is_filled), self.scan
        return scan.count > 2 and abs(block.amounts[at]) > max(-scan.least[at], scan.most[at])
