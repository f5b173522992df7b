"""Notices a number's sign that stands beside its position, in characters that no field reads."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from dataclasses import field as default

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.fields import Field
from etlcore.sources.files.formats.fixed.edges import REACH, Example, Lines
from etlcore.sources.files.formats.fixed.positions import LINE_END, Span
from etlcore.sources.files.formats.masks import mask
from etlcore.staging.notation.sides import MARKS

_BEHIND = rf"^ *(?P<sign>[-−–]|{MARKS})(?: |$)"
_IN_FRONT = r"(?:^ ?|[^0-9] )(?P<sign>[-−–]) *$"


@dataclass
class Sign:
    text: str
    place: Span
    example: Example
    is_on_every_line: bool = True
    is_column: bool = False  # Other lines have other values there, so a dash stands for none.


@dataclass
class Gap:
    """The characters between a number and the next field on one side."""

    field: Field
    number: Span
    span: Span
    _found: dict[Span, Sign] = default(default_factory=dict)
    _has_lines: bool = False

    @property
    def is_behind(self) -> bool:
        return self.span.start == self.number.stop

    def look(self, lines: Lines) -> None:
        cells, pattern = lines.cut(*self.span), _BEHIND if self.is_behind else _IN_FRONT
        has_sign = mask(pc.match_substring_regex(cells, pattern))
        if has_sign.any():
            has_sign &= mask(pc.match_substring_regex(lines.cut(*self.number), "[1-9]"))
            self._note(lines, cells, has_sign, pattern)
        for place, sign in self._found.items():
            marks = {each.strip() for each in lines.cut(*place).unique().to_pylist()}
            sign.is_on_every_line &= "" not in marks
            others = [each for each in marks if each.strip("+") and not re.match(_BEHIND, each)]
            sign.is_column |= len(others) > sign.text.isalpha()  # One more may be the mark of the other side.
        self._has_lines = True

    def _note(self, lines: Lines, cells: pa.Array, has_sign: np.ndarray, pattern: str) -> None:
        for row in np.flatnonzero(has_sign)[:100].tolist():
            if found := re.search(pattern, cells[row].as_py()):
                place = Span(*(self.span.start + at for at in found.span("sign")))
                example = Example(lines.numbers[row].as_py(), lines.texts[row].as_py())
                self._found.setdefault(place, Sign(found["sign"], place, example, not self._has_lines))

    def signs(self, header: str) -> Iterator[Sign]:
        """Dashes all the way down below a heading of their own are an empty column."""
        for sign in self._found.values():
            is_headed = sign.place.of(header).strip() and " " in self._between(sign.place).of(header)
            if not (sign.is_column or (sign.is_on_every_line and is_headed and not sign.text.isalpha())):
                yield sign

    def _between(self, place: Span) -> Span:
        if self.is_behind:
            return Span(self.number.stop - 1, place.start)
        return Span(place.stop, self.number.start + 1)


def gaps_of(spans: dict[Field, Span]) -> Iterator[Gap]:
    ordered = [Span(0, 0), *sorted(spans.values()), Span(LINE_END, LINE_END)]
    for field, span in spans.items():
        at = ordered.index(span)
        behind = Span(span.stop, min(ordered[at + 1].start, span.stop + REACH))
        in_front = Span(max(ordered[at - 1].stop, span.start - REACH), span.start)
        if field.type.is_number:
            yield from (Gap(field, span, gap) for gap in (behind, in_front) if gap.start < gap.stop)


def with_marks(cells: pa.Array, behind: pa.Array) -> pa.Array:
    """Numbers with the CR or DR that stands right behind their position."""
    marks = pc.extract_regex(behind, rf"^ *(?P<mark>{MARKS})(?: |$)").field("mark").fill_null("")
    return pc.if_else(pc.equal(cells, ""), cells, pc.binary_join_element_wise(cells, marks, ""))
