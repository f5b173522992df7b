"""Keeps a total's label or a note in one piece, where it runs across the positions of fixed-width text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from etlcore.fields import Field
from etlcore.sources.files.formats.fixed.edges import Lines
from etlcore.sources.files.formats.fixed.positions import LINE_END, Span
from etlcore.sources.files.formats.masks import mask
from etlcore.sources.files.totals.words import ANY_LABEL

_PHRASE = re.compile(r"\S+(?: \S+)*")
_LAST_FIGURES = re.compile(r"(?:(?:^| )[-+($€£]*[0-9][0-9.,']*[-+)]?)+$")


class Label(NamedTuple):
    field: Field  # The first that it touches.
    text: str
    rest: str  # The line with blanks in its place.


class Labels:
    def __init__(self, spans: dict[Field, Span], sample: Sequence[str]) -> None:
        self._spans = dict(sorted(spans.items(), key=lambda entry: entry[1]))
        records = [line for line in sample if not re.search(ANY_LABEL, line)]
        edges = {edge for span in spans.values() for edge in span} - {0, LINE_END}
        # Only where the records leave a blank does a word across the edge mean anything.
        self._edges = [
            at for at in edges if 2 * sum(_runs_across(line, at) for line in records) < len(records)
        ]
        self._has_gaps = 2 * sum("  " in line.strip() for line in records) > len(records)

    def among(self, lines: Lines, is_record: np.ndarray) -> dict[int, Label]:
        """By row."""
        is_odd = ~is_record
        for at in self._edges:
            is_odd |= mask(pc.match_substring_regex(lines.cut(at - 1, at + 1), r"\S\S"))
        found = ((row, self._label(lines.texts[row].as_py())) for row in np.flatnonzero(is_odd).tolist())
        return {row: label for row, label in found if label}

    def _label(self, line: str) -> Label | None:
        if not (phrase := _PHRASE.search(line)):
            return None
        place = Span(*phrase.span())
        figures = _LAST_FIGURES.search(phrase[0])
        is_note = self._has_gaps and not (figures or phrase[0][0].isdigit() or line[place.stop :].strip())
        is_note = is_note and not self._is_full_record(line)
        if figures and any(field.type.is_number for field in self._touched(place.stop - 1, place.stop)):
            place = Span(place.start, place.start + figures.start())
        text, fields = place.of(line), self._touched(*place)
        if not (fields and (is_note or re.search(ANY_LABEL, text))):
            return None
        edge = self._spans[fields[0]].stop
        if not (is_note or _runs_across(line, edge) or re.search(ANY_LABEL, line[:edge])):
            return None  # A record's key, and a text such as "Total Energies".
        is_cut = any(place.start < at < place.stop and _runs_across(line, at) for at in self._edges)
        if not (is_cut or any(field.type.is_number for field in fields[1:])):
            return None
        return Label(fields[0], text, " " * place.stop + line[place.stop :])

    def _is_full_record(self, line: str) -> bool:
        """Values that fill their positions touch, but unlike a note's words they end at the edges."""
        pairs = [line[at - 1 : at + 1] for at in self._edges if _runs_across(line, at)]
        if not pairs or any(pair.isalpha() and pair[1].islower() for pair in pairs):
            return False
        cells = (span.of(line).strip() for field, span in self._spans.items() if field.type.is_number)
        if numbers := list(filter(None, cells)):
            return all(map(_LAST_FIGURES.fullmatch, numbers))
        return all(pair[0].islower() and pair[1].isalnum() for pair in pairs)

    def _touched(self, start: int, stop: int) -> list[Field]:
        return [field for field, span in self._spans.items() if span.overlaps(Span(start, stop))]


def _runs_across(line: str, at: int) -> bool:
    return len(line[at - 1 : at + 1].strip()) == 2
