"""Looks at both ends of each field of fixed-width text for a value that runs across."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import bytes_of
from etlcore.fields import Field
from etlcore.sources.files.formats.fixed.positions import LINE_END, Span

REACH = 40  # How far to either side of an edge its characters are looked at.
_MARK = "\n"  # Stands for the edge, as no line holds one.
_DIGITS = "[0-9.,']"


class Example(NamedTuple):
    line: int
    text: str


class Lines:
    """Lines of text with their numbers, cut by characters."""

    def __init__(self, texts: pa.Array, numbers: pa.Array) -> None:
        self.texts, self.numbers = texts, numbers
        self.is_ascii = bool(bytes_of(texts).max(initial=0) < 128)

    def cut(self, start: int, stop: int) -> pa.Array:
        if self.is_ascii:  # Then no characters need counting.
            return pc.binary_slice(self.texts.view(pa.binary()), start, stop).view(pa.string())
        return pc.utf8_slice_codeunits(self.texts, start, stop)

    def first(self, cells: pa.Array, pattern: str) -> Example | None:
        """The first line whose cell has the pattern."""
        row = pc.index(pc.match_substring_regex(cells, pattern), True).as_py()
        return None if row < 0 else Example(self.numbers[row].as_py(), self.texts[row].as_py())


@dataclass
class Edge:
    """One end of a field's span. The patterns look at the characters to both sides of _MARK."""

    field: Field
    at: int
    window: Span  # Ends where the spans beside it do.
    is_declared: bool  # Whether a field takes the characters on the other side.
    cut: str  # A value runs across.
    sound: str = ""  # Shows that a column does start here, whatever other lines suggest.
    needs: str = ""  # What some line must show too, for `cut` to count.
    example: Example | None = None
    is_sound: bool = False
    is_packed: bool = False  # Some line has no blank to either side.

    @property
    def cut_value(self) -> Example | None:
        return None if self.is_sound or self.needs else self.example

    def look(self, lines: Lines) -> None:
        if self.is_sound and self.is_packed:
            return
        start, stop = max(self.window.start, self.at - REACH), min(self.window.stop, self.at + REACH)
        self.is_packed = self.is_packed or _has(lines.cut(self.at - 1, self.at + 1), r"\S\S")
        if not (self.is_packed or self.needs):  # No value runs across a blank.
            return
        before = pc.utf8_rpad(lines.cut(start, self.at), self.at - start)
        both = pc.binary_join_element_wise(before, lines.cut(self.at, stop), _MARK)
        self.is_sound |= bool(self.sound) and _has(both, self.sound)
        if self.needs and _has(both, self.needs):
            self.needs = ""
        self.example = self.example or lines.first(both, self.cut)


def edges_of(spans: dict[Field, Span]) -> Iterator[Edge]:
    ordered = sorted(spans.items(), key=lambda entry: entry[1])
    for index, (field, span) in enumerate(ordered):
        if field.type.is_number and span.start:
            yield _number_start(field, span, ordered[index - 1][1] if index else Span(0, 0))
        if span.stop == LINE_END:
            continue
        other, later = ordered[index + 1] if index + 1 < len(ordered) else (None, Span(LINE_END, LINE_END))
        is_declared = later.start == span.stop
        window = Span(span.start, later.stop if is_declared else later.start)
        patterns = (_number_end if field.type.is_number else _text_end)(
            field, other, later if is_declared else None
        )
        yield Edge(field, span.stop, window, is_declared, *patterns)


def _has(cells: pa.Array, pattern: str) -> bool:
    return pc.match_substring_regex(cells, pattern).true_count > 0


def _number_start(field: Field, span: Span, earlier: Span) -> Edge:
    # What starts with a zero is a code, and no piece of a number.
    piece = f"(?:[-(]|[-(]?(?:[1-9]{_DIGITS}{{0,14}}|0[.,][0-9]*)){_MARK}{_DIGITS}"
    if earlier.stop == span.start:
        return Edge(field, span.start, Span(earlier.start, span.stop), True, rf"\S +{piece}", "", f"{_MARK} ")
    window = Span(earlier.stop, span.stop)
    return Edge(field, span.start, window, False, f"(?:^| ){piece}", f"[0-9]{_MARK} +[0-9]")


def _text_end(field: Field, following: Field | None, touching: Span | None) -> tuple[str, str, str]:
    """A text is cut where only lines that fill its span have something behind it."""
    runs_on, starts_here = rf"\S{_MARK}\S", rf" {_MARK}\S"
    if following is None:
        return runs_on, starts_here, ""
    if not touching:
        return runs_on, starts_here, f" {_MARK}(?: |$)"
    if following.type.is_number:  # With letters before it, the number is rejected anyway.
        return rf"\S{_MARK}[0-9]+ +[-(0-9]", "", ""
    return f"{runs_on}+ ", starts_here, rf" {_MARK} +\S"


def _number_end(field: Field, following: Field | None, touching: Span | None) -> tuple[str, str, str]:
    cuts = [f"[0-9][.,]{_MARK}[0-9]", f"[0-9]{_MARK}[.,][0-9]"]
    if not touching or touching.stop - touching.start > 1:  # A field of one character may be for the sign.
        cuts.append(f"[0-9]{_MARK}[-)](?:[^0-9]|$)")
    if following is None:
        return "|".join([*cuts, f"[0-9]{_MARK}[-0-9]"]), "", ""
    follows = "(?: |$)" if not touching else r"(?:  | +\S)" if following.type.is_number else r" +\S"
    cuts.append(f"[0-9]{_MARK}{_DIGITS}+[-)]?{follows}")
    # A zero in front fills a number's whole width, and the last decimal ends it.
    ends = [rf"^[-+]?0[0-9]+{_MARK}[0-9](?: ?\S)* *$", rf"[0-9]{_MARK}\pL"]
    if field.type.kind == "dec" and (scale := field.type.scale):
        ends.append(f"[.,][0-9]{{{scale}}}{_MARK}[0-9]")
        cuts.append(rf"[.,][0-9]{{{scale - 1}}}{_MARK}[0-9]\pL")
    return "|".join(cuts), "|".join(ends), ""
