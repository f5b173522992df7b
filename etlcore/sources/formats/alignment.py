"""Notices fixed-width text whose columns do not stand where the fields' positions say."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import bytes_of
from etlcore.fields import Field
from etlcore.fitting import quoted
from etlcore.messages import Message
from etlcore.remedies import Setting
from etlcore.sources import causes
from etlcore.sources.formats import headers
from etlcore.sources.formats.positions import LINE_END, MAX_POSITION, Span
from etlcore.sources.source_file import SourceFile

_REACH = 40  # How far to either side of a boundary its characters are looked at.
_MARK = "\n"  # Stands for the boundary, as no line holds one.
_DIGITS = "[0-9.,']"


class Lines:
    """Lines of text, cut by characters."""

    def __init__(self, texts: pa.Array) -> None:
        self.texts = texts
        self.is_ascii = bool(bytes_of(texts).max(initial=0) < 128)

    def cut(self, start: int, stop: int) -> pa.Array:
        if self.is_ascii:  # Then no characters need counting.
            return pc.binary_slice(self.texts.view(pa.binary()), start, stop).view(pa.string())
        return pc.utf8_slice_codeunits(self.texts, start, stop)


class _Example(NamedTuple):
    line: int
    text: str


@dataclass
class _Edge:
    """One end of a field's span. The patterns look at the characters to both sides of _MARK."""

    field: Field
    at: int
    window: Span  # Ends where the spans beside it do.
    is_declared: bool  # Whether a field takes the characters on the other side.
    cut: str  # A value runs across.
    sound: str = ""  # Shows that a column does start here, whatever other lines suggest.
    needs: tuple[str, ...] = ()  # What other lines must show too, for `cut` to count.
    example: _Example | None = None
    is_sound: bool = False

    def look(self, lines: Lines, numbers: pa.Array) -> None:
        start, stop = max(self.window.start, self.at - _REACH), min(self.window.stop, self.at + _REACH)
        after = lines.cut(self.at, stop)
        if self.is_sound or not len(bytes_of(after)):
            return
        both = pc.binary_join_element_wise(lines.cut(start, self.at), after, _MARK)
        distinct = both.unique()

        def has(pattern: str) -> bool:
            return pc.match_substring_regex(distinct, pattern).true_count > 0

        self.is_sound = bool(self.sound) and has(self.sound)
        self.needs = tuple(pattern for pattern in self.needs if not has(pattern))
        if not self.example and has(self.cut):
            row = pc.index(pc.match_substring_regex(both, self.cut), True).as_py()
            self.example = _Example(numbers[row].as_py(), lines.texts[row].as_py())


class Alignment:
    def __init__(self, file: SourceFile, spans: dict[Field, Span]) -> None:
        self.file, self.spans = file, spans
        self._edges = [edge for field in spans for edge in self._edges_of(field)]
        self._last_start = max(span.start for span in spans.values())
        self._end = max(span.stop for span in spans.values())
        self._longest = 0
        self._byte_lengths: set[int] = set()
        self._lengths: set[int] = set()
        self._widened: _Example | None = None  # A line with more bytes than characters before its last field.
        self._tabbed: _Example | None = None
        self._beyond: _Example | None = None
        self._empty = [field for field in spans if field.type.is_number and not field.optional]

    def check_header(self, line: int, header: str) -> bool:
        """Whether the headings that are fields' names stand above those fields."""
        places = {field: heading_spans(field, header) for field in self.spans}
        if sum(map(bool, places.values())) * 2 < len(places):
            return True
        for field, found in places.items():
            if found and not any(self._heads(field, place) for place in found):
                name, span = quoted(headers.column_name(field)), self.spans[field]
                self._warn(
                    f"The heading {name} stands at {found[0]}, but {field.name} is read from {span}.", line
                )
                return False
        return True

    def look(self, lines: Lines, numbers: pa.Array) -> None:
        """Takes lines that look like records, and their numbers."""
        if not len(numbers):
            return
        for edge in self._edges:
            edge.look(lines, numbers)
        lengths = pc.utf8_length(lines.texts)
        self._longest = max(self._longest, pc.max(lengths).as_py())
        self._lengths.update(lengths.unique()[:2].to_pylist())
        self._byte_lengths.update(pc.binary_length(lines.texts).unique()[:2].to_pylist())
        if not (self._widened or lines.is_ascii):
            self._widened = _first(lines, numbers, lines.cut(0, self._last_start), r"[^\x00-\x7f]")
        if not self._tabbed and ord("\t") in bytes_of(lines.texts):
            self._tabbed = _first(lines, numbers, lines.cut(0, self._last_start), "\t")
        self._empty = [
            each for each in self._empty if not _first(lines, numbers, lines.cut(*self.spans[each]), "[0-9]")
        ]
        if self._empty and not self._beyond and self._end < LINE_END:
            self._beyond = _first(lines, numbers, lines.cut(self._end, LINE_END), "[0-9]")

    def report(self, last_line: int) -> None:
        """Lines after `last_line` are no records."""
        for edge in self._edges:
            if edge.example and edge.example.line <= last_line and not (edge.is_sound or edge.needs):
                self._report_cut(edge, edge.example)
                return
        if self._widened and len(self._byte_lengths) == 1 < len(self._lengths):
            text = (
                "All lines have the same number of bytes, but not of characters, so accented letters move "
                'the columns behind them. A "position" counts characters. Export the file in a code page '
                "such as cp1252."
            )
            self.file.say(causes.MISALIGNED, text, self._widened.line)
        elif self._tabbed and self._tabbed.line <= last_line and len(self._lengths) > 1:
            self._warn("A tab counts as one character. Replace it by blanks.", self._tabbed.line)
        elif self._empty and self._beyond and self._beyond.line <= last_line:
            field = self._empty[0]
            text = (
                f"No line has a figure at {self.spans[field]}, from where {field.name} is read, but "
                f"there are figures after character {self._end}."
            )
            self._warn(text, self._beyond.line, self._declaring(self._end, self._longest))

    def _heads(self, field: Field, heading: Span) -> bool:
        """A heading may be wider than its column, or stand at the far left of one that is read in part."""
        span = self.spans[field]
        if heading.stop - heading.start > span.stop - span.start:
            return heading.overlaps(span)
        others = (each for each in self.spans.values() if not each.overlaps(span))
        reach = Span(min(heading.start, span.start), max(heading.stop, span.stop))
        return heading.stop <= span.stop and not any(map(reach.overlaps, others))

    def _edges_of(self, field: Field) -> Iterator[_Edge]:
        span = self.spans[field]
        if field.type.is_number and span.start:
            yield self._number_start(field, span)
        if span.stop < LINE_END:
            yield self._end_of(field, span)

    def _number_start(self, field: Field, span: Span) -> _Edge:
        start = max((each.stop for each in self.spans.values() if each.stop <= span.start), default=0)
        neighbour = next((each for each in self.spans.values() if each.stop == span.start), None)
        # What starts with a zero is a code, and no piece of a number.
        piece = f"(?:[-(]|[-(]?(?:[1-9]{_DIGITS}{{0,14}}|0[.,][0-9]*)){_MARK}{_DIGITS}"
        if neighbour:
            window = Span(neighbour.start, span.stop)
            return _Edge(field, span.start, window, True, rf"\S +{piece}", needs=(f"{_MARK} ",))
        return _Edge(
            field, span.start, Span(start, span.stop), False, f"(?:^| ){piece}", rf"[0-9]{_MARK} +[0-9]"
        )

    def _end_of(self, field: Field, span: Span) -> _Edge:
        later = sorted(
            (each, other.type.is_number) for other, each in self.spans.items() if each.start >= span.stop
        )
        is_declared = bool(later) and later[0][0].start == span.stop
        stop = later[0][0].stop if is_declared else later[0][0].start if later else LINE_END
        place = (field, span.stop, Span(span.start, stop), is_declared)
        starts_here = rf" {_MARK}\S"
        if field.type.is_number:
            return _Edge(*place, *_number_end(field, span, later))
        if not later:
            return _Edge(*place, rf"\S{_MARK}\S", starts_here)
        if is_declared and later[0][1]:  # A number with letters before it is rejected.
            return _Edge(*place, rf"\S{_MARK}[0-9]+ +[-(0-9]")
        if is_declared:
            return _Edge(*place, rf"\S{_MARK}\S+ ", starts_here, (rf" {_MARK} +\S",))
        return _Edge(*place, rf"\S{_MARK}\S", starts_here, (f" {_MARK} ",))

    def _report_cut(self, edge: _Edge, example: _Example) -> None:
        span, line = self.spans[edge.field], example.text
        word = next((each for each in re.finditer(r"\S+", line) if each.end() > edge.at), None)
        start, stop = word.span() if word else (edge.at, edge.at)
        before, after = line[max(start, edge.at - _REACH) : edge.at], line[edge.at : stop]
        text = (
            f"{edge.field.name} is read from {span}, which cuts between {quoted(before)} and {quoted(after)}."
        )
        if edge.is_declared:
            self._warn(text, example.line)
            return
        if edge.at == span.start:
            gap, wider = Span(edge.window.start, edge.at), Span(edge.window.start, span.stop)
        else:
            gap = Span(edge.at, min(edge.window.stop, self._longest, MAX_POSITION))
            wider = Span(span.start, min(stop, gap.stop))
        path = ("sources", self.file.structure.name, "fields", edge.field.name, "position")
        widening = Setting(f"It is one value: read {edge.field.name} from {wider}", path, str(wider))
        text += " If the characters beside it are another column, give that a field too."
        self._warn(text, example.line, widening, self._declaring(*gap))

    def _declaring(self, start: int, stop: int) -> Setting:
        name, span = f"COLUMN_{start + 1}", Span(start, min(stop, MAX_POSITION))
        while self.file.structure.find(name):
            name += "_"
        path = ("sources", self.file.structure.name, "fields", name)
        label = f"The positions are right: add a field for the characters {span}"
        return Setting(label, path, {"type": "text", "position": str(span)})

    def _warn(self, text: str, line: int, *remedies: Setting) -> None:
        text = f'{self.file.name}: {text} If the columns have moved, correct each field\'s "position".'
        self.file.log.add(Message(causes.MISALIGNED, text, line=line, remedies=remedies))


def _number_end(field: Field, span: Span, later: list[tuple[Span, bool]]) -> tuple[str, str]:
    """The patterns of a number that is cut at its end, and of one that plainly ends there."""
    lost_sign = f"[0-9]{_MARK}(?:[-)](?:[^0-9]|$)|CR(?: |$))"
    at_mark = f"[0-9][.,]{_MARK}[0-9]|[0-9]{_MARK}[.,][0-9]"
    if not later:
        return f"{lost_sign}|{at_mark}|[0-9]{_MARK}[-0-9]", ""
    (start, stop), is_number_next = later[0]
    is_declared, is_next_narrow = start == span.stop, stop - start == 1
    # A zero in front fills a number's whole width, and the last decimal ends it.
    is_whole = f"^[-+]?0[0-9]+{_MARK}[0-9]"
    if field.type.kind == "dec" and field.type.scale:
        is_whole += f"|[.,][0-9]{{{field.type.scale}}}{_MARK}[0-9]"
    ends_here = rf"{is_whole}|[0-9]{_MARK}\pL| {_MARK}[0-9]"
    follows = "(?: |$)" if not is_declared else r"(?:  | +\S)" if is_number_next else r" +\S"
    piece = f"[0-9]{_MARK}{_DIGITS}+[-)]?{follows}"
    if is_declared:  # A field of one character may be there for the sign.
        lost_sign = "" if is_next_narrow else f"[0-9]{_MARK}[-)](?:[^0-9]|$)"
    return "|".join(filter(None, (lost_sign, at_mark, piece))), ends_here


def heading_spans(field: Field, line: str) -> list[Span]:
    """Where the line has the name of the field's column, in any letter case and spacing."""
    letters = map(re.escape, re.sub(r"[\s_-]", "", headers.column_name(field)))
    pattern = rf"(?<![^\s|]){'[ _-]?'.join(letters)}(?![^\s|])"
    return [Span(*match.span()) for match in re.finditer(pattern, line, re.I) if match[0]]


def _first(lines: Lines, numbers: pa.Array, cells: pa.Array, pattern: str) -> _Example | None:
    row = pc.index(pc.match_substring_regex(cells, pattern), True).as_py()
    return None if row < 0 else _Example(numbers[row].as_py(), lines.texts[row].as_py())
