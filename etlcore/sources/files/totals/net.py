"""Holds a report that would be published with sums among its records, and offers to name those."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from etlcore.casting import quoted
from etlcore.messages import EXAMPLES, Finding
from etlcore.remedies import Remedy, Setting, this_time
from etlcore.sources.files import causes
from etlcore.sources.files.source_file import Rows, SourceFile
from etlcore.sources.files.totals import words
from etlcore.sources.files.totals.arithmetic.worked_out import Role
from etlcore.sources.files.totals.evidence import Evidence
from etlcore.sources.files.totals.notes import Row
from etlcore.sources.files.totals.reports import IF_RECORDS, no_totals, tolerating
from etlcore.sources.files.totals.skipping import are_named, examples_of
from etlcore.sources.files.totals.verdict import Outcome, Verdict

_MOST_LABELS = 200
_ON_A_BUTTON = 6
_UNEXPLAINED = (Outcome.SUMMARY, Outcome.INCOMPLETE)  # Their rows must not stay behind.


class Net:
    def __init__(self, file: SourceFile, rows: Rows, judge: Callable[[SourceFile, Rows], Verdict]) -> None:
        """`rows` are the first of the file, and all of them for `remedies`."""
        self._file, self._rows, self._judge = file, rows, judge

    def hold(self, verdict: Verdict) -> None:
        """For a file that the verdict lets through."""
        file, source = self._file, self._file.source
        evidence = Evidence(file, self._rows, verdict.lines)
        found = set(evidence.worked_out(source.totals != "differences"))
        if verdict.totals and not evidence.roles[list(found)].any():
            found = set()  # The control total has counted them as records.
        if source.totals and verdict.lines:
            found |= evidence.called(Role.ASIDE, Role.BALANCE)
        if source.totals or source.skip_labels:  # The source is known to send reports.
            found |= evidence.called(Role.ASIDE, Role.RESULT) if not verdict.totals else set()
        if not found:
            return
        found |= evidence.called(Role.ASIDE, Role.BALANCE, Role.RESULT)
        labels, _ = self._labels(evidence, found)
        remedies: list[Remedy] = [self._skipping(labels)] if labels else []
        remedies += [this_time("They are records: load them, this time only"), no_totals(file)]
        way = f'To leave them out, add to "skip_labels": {", ".join(map(quoted, labels))}.'
        if not labels:
            way = "No label tells them from the records: export the file without them."
        examples = examples_of(file, [Row.of(file, self._rows, row) for row in sorted(found)[:EXAMPLES]])
        cause = "Rows look like sums, balances or ratios of the other rows"
        advice = f"Setting the request green loads them as records. {way} {IF_RECORDS}"
        finding = Finding(causes.DOUBTFUL_TOTAL, cause, len(found), "row", examples, advice=advice)
        file.log.report(replace(finding, remedies=tuple(remedies)))

    def remedies(self, verdict: Verdict) -> list[Setting]:
        """For a file that the verdict stops: those that do more than its own. Each has been tried."""
        remedies = self._tolerating() if verdict.outcome == Outcome.INCOMPLETE else []
        evidence = Evidence(self._file, self._rows, set())
        may_be_above = not verdict.results and self._file.source.totals != "differences"
        if found := set(evidence.worked_out(may_be_above)):
            found |= evidence.called(Role.ASIDE, Role.BALANCE, Role.RESULT)
            results = [mark.index for block in verdict.results for mark in block.marks]
            further = set(evidence.lines[list(found.difference(results))].tolist()) - verdict.lines
            if verdict.outcome in _UNEXPLAINED and verdict.lines - set(evidence.lines[list(found)].tolist()):
                return remedies
            if verdict.outcome == Outcome.NOT_WORKED_OUT and not evidence.called(Role.ASIDE):
                return remedies  # Rows may be missing, which skipping the results would hide.
            if further or verdict.outcome == Outcome.INCOMPLETE:
                found.update(results)
                labels, works = self._labels(evidence, found)
                remedies += [self._skipping(labels)] if works else []
        return remedies

    def _tolerating(self) -> list[Setting]:
        for tolerance in (0.05, 1.0):
            verdict = self._judge(self._with(total_tolerance=tolerance), self._rows)
            if verdict.leaves_out or verdict.outcome == Outcome.UNCONFIRMED:
                return [tolerating(self._file, tolerance)]
        return []

    def _labels(self, evidence: Evidence, found: set[int]) -> tuple[list[str], bool]:
        """With whether the file then loads. A last row that is the total of the rest stays, to check them."""
        left_out = set(np.flatnonzero(evidence.roles == Role.LEFT_OUT).tolist())
        totals = sorted(found & set(np.flatnonzero(evidence.says(words.ANY_LABEL)).tolist()))
        gone, fallback = found | left_out, []
        for named in (found - set(totals[-1:]), found, gone):
            labels = _naming(evidence, named, gone)
            rest = self._rows.where(~are_named(evidence.columns, labels, evidence.count))
            if not labels or not rest.table.num_rows:
                continue
            verdict, fallback = self._judge(self._with(skip_labels=tuple(labels)), rest), labels
            if verdict.is_green and rest.table.num_rows - len(verdict.lines) == evidence.count - len(gone):
                return labels, True
        return fallback, False

    def _with(self, **settings: object) -> SourceFile:
        return replace(self._file, source=self._file.source.model_copy(update=settings))

    def _skipping(self, labels: list[str]) -> Setting:
        shown, more = ", ".join(map(quoted, labels[:_ON_A_BUTTON])), len(labels) - _ON_A_BUTTON
        label = f"Leave out {shown}{f' and {more} more' * (more > 0)}, in later files too"
        return self._file.setting(label, "skip_labels", [*self._file.source.skip_labels, *labels])


def _naming(evidence: Evidence, rows: set[int], gone: Collection[int]) -> list[str]:
    """Labels for those of the rows that have one which no record has."""
    is_record = np.ones(evidence.count, bool)
    is_record[list(gone)] = False
    labels, tried, is_named = [], set[str](), np.zeros(evidence.count, bool)
    for row in sorted(rows):
        for label in () if is_named[row] else _candidates(evidence, row):
            if label in tried or len(tried) > 3 * _MOST_LABELS:
                continue
            tried.add(label)
            matches = are_named(evidence.columns, [label], evidence.count)
            if matches[row] and not (matches & is_record).any():
                labels.append(label)
                is_named |= matches
                break
    return labels if len(labels) <= _MOST_LABELS else []


def _candidates(evidence: Evidence, row: int) -> list[str]:
    """Those that will last come first: words without their date, then words, then a code."""
    cells = [(name, cell) for (name, _), cell in zip(evidence.columns, evidence.cells[row], strict=True)]
    texts = [cell for _, cell in cells if re.search(r"[^\W\d]{2}", cell) and not words.is_code(cell)]
    texts.sort(key=lambda cell: not re.search(words.ANY_SUM, cell))
    undated = [re.sub(r"\d+(?:[./-]\d+)+\.?|\b20\d\d\b", "*", cell) for cell in texts]
    codes = [
        f"{name}={cell}"
        for name, cell in cells
        if name and re.search(r"\w", cell) and not words.is_date(cell)
    ]
    return [*undated, *texts, *codes]
