"""Settles one notation for a whole file, reading ahead where a cell depends on what is still open."""

import codecs
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import quoted
from etlcore.columns import contiguous
from etlcore.fields import DEFECT, LINE, Field
from etlcore.messages import MessageError, MessageKind
from etlcore.remedies import Setting
from etlcore.sources.files import causes
from etlcore.sources.files.notation.other_columns import decimal_witnesses, order_witnesses
from etlcore.sources.files.source_file import Rows, SourceFile
from etlcore.staging.notation import guards
from etlcore.staging.notation.canonical import Notation
from etlcore.staging.notation.dates import DAY_FIRST, MONTH_FIRST, order_evidence
from etlcore.staging.notation.empties import spelled_empty
from etlcore.staging.notation.numbers import decimal_evidence

_CLEAR_SHARE = 0.75  # A few cells against the rest are mistakes, and are rejected. More leave it open.


class _Question(NamedTuple):
    setting: str
    subject: str
    field_kinds: tuple[str, ...]
    evidence: Callable[[pa.Array], tuple[dict[str, pa.Array], pa.Array] | None]
    witnesses: Callable[[pa.Array, bool], dict[str, pa.Array]]  # In any other column.
    answers: dict[str, str]  # With the words for each.
    unsettled: MessageKind


_QUESTIONS = (
    _Question(
        "decimal",
        "Numbers",
        ("int", "dec", "float"),
        decimal_evidence,
        decimal_witnesses,
        {".": "a decimal point", ",": "a decimal comma"},
        causes.OPEN_DECIMAL,
    ),
    _Question(
        "date_format",
        "Dates",
        ("date", "timestamp"),
        order_evidence,
        order_witnesses,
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
    # Fields that have ambiguous cells, and whose other cells give one answer, with the first of each.
    unanimous: list[tuple[str, _Cell, _Cell]] = field(default_factory=list)

    def count(self, answer: str, cell: _Cell, votes: int) -> None:
        self.votes[answer] += votes
        self.witnesses[answer] = min(cell, self.witnesses.get(answer, cell))


class NotationFinder:
    def __init__(self, file: SourceFile, read_again: Callable[[], Generator[Rows, None, None]]) -> None:
        self.file, self._read_again = file, read_again
        source = file.source
        self._notation = Notation(
            source.decimal or "", source.date_format, source.century_start, source.empty_values
        ).with_own(file.structure)

    def notation_for(self, rows: Rows) -> Notation:
        # JSON and Parquet, which have no header's line, are not made for spreadsheets.
        self._notation = self._notation._replace(guards=self._guards if rows.body_line else guards.NONE)
        for question in _QUESTIONS:
            if getattr(self._notation, question.setting):
                continue
            findings = self._examine(question, rows)
            if findings.votes or findings.ambiguous:
                answer = self._settle(question, findings, rows.has_points)
                self._notation = self._notation._replace(**{question.setting: answer})  # type: ignore[arg-type]
        return self._notation

    @cached_property
    def _guards(self) -> str:
        """The byte order mark tells a file that was written for spreadsheets."""
        with self.file.open() as stream:
            has_mark = stream.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
        return guards.APOSTROPHES if has_mark else guards.FORMULAS

    def _settle(self, question: _Question, findings: _Findings, has_points: bool) -> str:
        ambiguous = findings.ambiguous
        if not findings.votes:
            findings = self._read_ahead(question)
        if findings.votes:
            answer = max(findings.votes, key=lambda one: (findings.votes[one], -findings.witnesses[one].line))
            if ambiguous and findings.votes[answer] < _CLEAR_SHARE * findings.votes.total():
                raise self._mixed(question, ambiguous, findings)
            for own, witness, cell in findings.unanimous:
                if own != answer:
                    raise self._field_differs(question, cell, own, witness, findings.witnesses[answer])
            reason = f"as {findings.witnesses[answer]} shows"
        elif question.setting == "decimal" and has_points:
            answer, reason = ".", "as nothing in the file speaks against it"
        else:
            assert ambiguous
            raise self._open(question, ambiguous, "nothing in the file shows which is meant")
        self.file.say(causes.NOTATION_FOUND, f"{question.subject} have {question.answers[answer]}, {reason}.")
        return answer

    def _read_ahead(self, question: _Question) -> _Findings:
        """The fields that are declared as numbers or dates count first, wherever in the file they tell."""
        others = _Findings()
        with closing(self._read_again()) as batches:
            for rows in batches:
                if (declared := self._examine(question, rows)).votes:
                    return declared
                if not others.votes:
                    others = self._examine_others(question, rows)
        return others

    def _examine(self, question: _Question, rows: Rows) -> _Findings:
        findings = _Findings()
        for one in self._fields_for(question):
            column = self._written(rows, one)
            if not (evidence := question.evidence(column)):
                continue
            if (is_empty := self._spelled_empty(column)) is not None:
                votes = {answer: pc.and_not(cells, is_empty) for answer, cells in evidence[0].items()}
                evidence = votes, pc.and_not(evidence[1], is_empty)
            shown = {}
            for answer, cells in evidence[0].items():
                if cell := _first(rows, one.name, column, cells):
                    findings.count(answer, cell, cells.true_count)
                    shown[answer] = cell
            if cell := _first(rows, one.name, column, evidence[1]):
                findings.ambiguous = min(cell, findings.ambiguous or cell)
                if len(shown) == 1 and evidence[0][next(iter(shown))].true_count > 1:
                    findings.unanimous.append((*shown.popitem(), cell))
        return findings

    def _examine_others(self, question: _Question, rows: Rows) -> _Findings:
        """Each column has one vote."""
        findings = _Findings()
        texts = [rows.table[one.name] for one in self.file.structure if one.type.kind in ("char", "text")]
        for column in (self._bare(rows, each) for each in (*texts, *rows.others())):
            if (is_empty := self._spelled_empty(column)) is not None:
                column = pc.if_else(is_empty, "", column)
            for answer, cells in question.witnesses(column, bool(rows.true_numbers)).items():
                if cell := _first(rows, "", column, cells):
                    findings.count(answer, cell, 1)
        return findings if findings.votes else self._examine_empties(question, rows)

    def _examine_empties(self, question: _Question, rows: Rows) -> _Findings:
        """`0,00` shows a comma even if it stands for no value. Programs write `-999.9` in any language."""
        findings = _Findings()
        for one in self._fields_for(question) if self._notation.empty_values else ():
            column = self._written(rows, one)
            for answer, cells in (question.evidence(column) or ({},))[0].items():
                if answer != "." and (cell := _first(rows, one.name, column, cells)):
                    findings.count(answer, cell, 1)
        return findings

    def _fields_for(self, question: _Question) -> Iterator[Field]:
        """A field with a notation of its own says nothing about the file's."""
        for one in self.file.structure:
            if one.type.kind in question.field_kinds and not getattr(one, question.setting):
                yield one

    def _written(self, rows: Rows, one: Field) -> pa.Array:
        column = self._bare(rows, rows.table[one.name])
        is_number = rows.true_numbers.get(one.name)
        return column if is_number is None else pc.if_else(is_number, "", column)

    def _bare(self, rows: Rows, column: pa.Array | pa.ChunkedArray) -> pa.Array:
        column, defects = guards.unguarded(contiguous(column), self._notation.guards), rows.table[DEFECT]
        is_sound = defects.null_count == len(defects)
        return column if is_sound else pc.if_else(contiguous(defects).is_null(), column, "")

    def _spelled_empty(self, column: pa.Array) -> pa.Array | None:
        spellings = self._notation.empty_values
        return spelled_empty(column, spellings) if spellings else None

    def _mixed(self, question: _Question, cell: _Cell, findings: _Findings) -> MessageError:
        sides = (f"{one} has {question.answers[answer]}" for answer, one in findings.witnesses.items())
        reason = f"the file mixes notations: {', but '.join(sides)}"
        return self._open(
            question, cell, reason, f' A field that differs takes its own "{question.setting}".'
        )

    def _open(self, question: _Question, cell: _Cell, reason: str, advice: str = "") -> MessageError:
        choices = " or ".join(f'"{answer}"' for answer in question.answers)
        advice = f'Set the source\'s "{question.setting}", for example to {choices}.{advice}'
        path = ("sources", self.file.structure.name, question.setting)
        remedies = (
            Setting(f"{question.subject} have {words}", path, answer)
            for answer, words in question.answers.items()
        )
        return self._error(question, cell, f"{reason}. {advice}", *remedies)

    def _field_differs(
        self, question: _Question, cell: _Cell, answer: str, own: _Cell, other: _Cell
    ) -> MessageError:
        words = question.answers[answer]
        text = (
            f"that field differs from the rest of the file: its {own} has {words}, and {other} has not. "
            f'Give the field its own "{question.setting}".'
        )
        path = ("sources", self.file.structure.name, "fields", cell.field, question.setting)
        return self._error(question, cell, text, Setting(f"{cell.field} has {words}", path, answer))

    def _error(self, question: _Question, cell: _Cell, text: str, *remedies: Setting) -> MessageError:
        start = f"{quoted(cell.text)} in the field {cell.field} can be read in more than one way"
        return self.file.error(question.unsettled, f"{start}, and {text}", cell.line, *remedies)


def _first(rows: Rows, name: str, column: pa.Array, cells: pa.Array) -> _Cell | None:
    row = pc.index(cells, True).as_py()
    return _Cell(rows.table[LINE][row].as_py(), name, column[row].as_py()) if row >= 0 else None
