"""Settles one notation for a whole file, reading ahead where a cell depends on what is still open."""

from collections import Counter
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous
from etlcore.fields import DEFECT, LINE
from etlcore.fitting import quoted
from etlcore.messages import MessageError, MessageKind
from etlcore.sources import causes
from etlcore.sources.notation.canonical import Notation
from etlcore.sources.notation.dates import DAY_FIRST, MONTH_FIRST, order_evidence
from etlcore.sources.notation.numbers import decimal_evidence
from etlcore.sources.source_file import Rows, SourceFile


class _Question(NamedTuple):
    setting: str
    field_kinds: tuple[str, ...]
    evidence: Callable[[pa.Array], tuple[dict[str, pa.Array], pa.Array] | None]
    answers: dict[str, str]  # With the words for each.
    unsettled: MessageKind


_QUESTIONS = (
    _Question(
        "decimal",
        ("int", "dec", "float"),
        decimal_evidence,
        {".": "a decimal point", ",": "a decimal comma"},
        causes.OPEN_DECIMAL,
    ),
    _Question(
        "date_format",
        ("date", "timestamp"),
        order_evidence,
        {DAY_FIRST: "the day first", MONTH_FIRST: "the month first"},
        causes.OPEN_DATE_FORMAT,
    ),
)


class _Cell(NamedTuple):
    line: int
    field: str
    text: str

    def __str__(self) -> str:
        return f"{quoted(self.text)} on line {self.line}"


@dataclass
class _Findings:
    votes: Counter[str] = field(default_factory=Counter)
    witnesses: dict[str, _Cell] = field(default_factory=dict)  # The first cell for each answer.
    ambiguous: _Cell | None = None


class NotationFinder:
    def __init__(self, file: SourceFile, read_again: Callable[[], Generator[Rows, None, None]]) -> None:
        self.file, self._read_again = file, read_again
        self._settled = {"decimal": file.source.decimal or "", "date_format": file.source.date_format}

    def notation_for(self, rows: Rows) -> Notation:
        for question in _QUESTIONS:
            if self._settled[question.setting]:
                continue
            findings = self._examine(question, rows)
            if findings.votes or findings.ambiguous:
                self._settled[question.setting] = self._settle(question, findings, rows.has_points)
        return Notation(**self._settled)

    def _settle(self, question: _Question, findings: _Findings, has_points: bool) -> str:
        ambiguous = findings.ambiguous
        if not findings.votes:
            with closing(self._read_again()) as batches:
                later = (self._examine(question, rows) for rows in batches)
                findings = next((found for found in later if found.votes), findings)
        if findings.votes:
            answer = max(findings.votes, key=lambda one: (findings.votes[one], -findings.witnesses[one].line))
            # A few cells against the rest are mistakes, and are rejected. More leave the question open.
            if ambiguous and findings.votes[answer] < 0.75 * findings.votes.total():
                sides = (f"{cell} has {question.answers[one]}" for one, cell in findings.witnesses.items())
                raise self._open(question, ambiguous, f"the file mixes notations: {', but '.join(sides)}")
            reason = f"as {findings.witnesses[answer]} shows"
        elif question.setting == "decimal" and has_points:
            answer, reason = ".", "as nothing in the file speaks against it"
        else:
            assert ambiguous
            raise self._open(question, ambiguous, "nothing in the file shows which is meant")
        subject = "Numbers" if question.setting == "decimal" else "Dates"
        self.file.say(causes.NOTATION_FOUND, f"{subject} have {question.answers[answer]}, {reason}.")
        return answer

    def _open(self, question: _Question, cell: _Cell, reason: str) -> MessageError:
        text = (
            f"{quoted(cell.text)} in the field {cell.field} can be read in more than one way, and {reason}."
        )
        choices = " or ".join(f'"{answer}"' for answer in question.answers)
        remedy = f'Set the source\'s "{question.setting}", for example to {choices}.'
        return self.file.error(question.unsettled, f"{text} {remedy}", cell.line)

    def _examine(self, question: _Question, rows: Rows) -> _Findings:
        findings, table = _Findings(), rows.table
        for name in (one.name for one in self.file.structure if one.type.kind in question.field_kinds):
            column = contiguous(table[name])
            if table[DEFECT].null_count < table.num_rows:
                column = pc.if_else(contiguous(table[DEFECT]).is_null(), column, "")
            if name in rows.true_numbers:
                column = pc.if_else(rows.true_numbers[name], "", column)
            if not (evidence := question.evidence(column)):
                continue
            for answer, cells in evidence[0].items():
                if cell := _first(table, name, cells):
                    findings.votes[answer] += cells.true_count
                    findings.witnesses[answer] = min(cell, findings.witnesses.get(answer, cell))
            if cell := _first(table, name, evidence[1]):
                findings.ambiguous = min(cell, findings.ambiguous or cell)
        return findings


def _first(table: pa.Table, name: str, cells: pa.Array) -> _Cell | None:
    row = pc.index(cells, True).as_py()
    return _Cell(table[LINE][row].as_py(), name, table[name][row].as_py()) if row >= 0 else None
