"""Notices fixed-width text whose columns do not stand where the fields' positions say."""

import re
from dataclasses import replace

import pyarrow.compute as pc

from etlcore.casting import quoted
from etlcore.columns import bytes_of
from etlcore.fields import Field
from etlcore.messages import Message
from etlcore.remedies import Setting
from etlcore.sources.files import causes
from etlcore.sources.files.formats import headers
from etlcore.sources.files.formats.fixed.edges import REACH, Edge, Example, Lines, edges_of
from etlcore.sources.files.formats.fixed.positions import LINE_END, MAX_POSITION, Span
from etlcore.sources.files.formats.fixed.signs import Gap, Sign, gaps_of
from etlcore.sources.files.source_file import SourceFile
from etlcore.staging.notation.sides import ADVICE, MARKS, choices


class Alignment:
    def __init__(self, file: SourceFile, spans: dict[Field, Span]) -> None:
        self.file, self.spans = file, spans
        self._edges = list(edges_of(spans))
        self._gaps, self._header = list(gaps_of(spans)), ""
        self._last_start, self._end = max(spans.values())
        self._longest = 0
        # Up to a few of the lines' lengths: in bytes, in characters, and up to the last digit or letter.
        self._lengths: tuple[set[int], ...] = (set(), set(), set())
        self._widened: Example | None = None  # Has more bytes than characters before its last field.
        self._tabbed: Example | None = None
        self._beyond: Example | None = None  # Goes on after the last field.
        self._has_own_tail = self._end == LINE_END  # Whether what follows the last field is another column.
        self._is_tail_apart = True
        self._indented: dict[Field, Span] = {}  # The headings of texts that do not start with their span.
        self._outdented: tuple[Field, Example] | None = None
        self._empty = [field for field in spans if not field.optional]

    def check_header(self, line: int, header: str) -> bool:
        """Whether the headings that are fields' names stand above those fields."""
        self._header = header
        places = {field: heading_spans(field, header) for field in self.spans}
        if sum(map(bool, places.values())) * 2 < len(places):
            return True
        for field, found in places.items():
            if found and not any(self._heads(field, place) for place in found):
                self._report_heading(field, found[0], line)
                return False
            span = self.spans[field]
            heading = next((place for place in found if place.overlaps(span)), span)
            is_centred = abs(sum(heading) - sum(span)) <= 2
            if heading.start > span.start and not (is_centred or field.type.is_number):
                self._indented[field] = heading
        self._has_own_tail |= bool(header[self._end :].strip())
        starts = {match.start() for match in re.finditer(r"(?<=  )\S", header)}
        self._edges = [edge for edge in self._edges if edge.is_declared or edge.at not in starts]
        return True

    def look(self, lines: Lines) -> None:
        """Takes the lines that look like records."""
        if not len(lines.texts):
            return
        for edge in self._edges:
            edge.look(lines)
        for gap in self._gaps:
            gap.look(lines)
        lengths, bare = pc.utf8_length(lines.texts), pc.utf8_rtrim(lines.texts, " -)")
        self._longest = max(self._longest, pc.max(lengths).as_py())
        for known, new in zip(
            self._lengths, (pc.binary_length(lines.texts), lengths, pc.utf8_length(bare)), strict=True
        ):
            known.update(new.unique()[: 0 if len(known) > 1 else 2].to_pylist())
        if not (self._widened or lines.is_ascii):
            self._widened = lines.first(lines.cut(0, self._last_start), r"[^\x00-\x7f]")
        if not self._tabbed and ord("\t") in bytes_of(lines.texts):
            self._tabbed = lines.first(lines.cut(0, self._last_start), "\t")
        for field, heading in self._indented.items() if not self._outdented else ():
            span = self.spans[field]
            sides = (lines.cut(span.start, heading.start), lines.cut(heading.stop, span.stop))
            if found := lines.first(pc.binary_join_element_wise(*sides, "\n"), r"\S.*\n.*\S"):
                self._outdented = field, found
        if not self._has_own_tail:
            self._look_at_tail(lines)

    def report(self, last_line: int) -> None:
        """Lines after `last_line` are no records."""
        for gap in self._gaps:
            for sign in gap.signs(self._header):
                if sign.example.line <= last_line and not (sign.text.isalpha() and self.file.source.negative):
                    self._report_sign(gap, sign)
                    return
        for edge in self._edges:
            if edge.cut_value and edge.cut_value.line <= last_line:
                self._report_cut(edge, edge.cut_value)
                return
        has_bytes, has_characters, has_digits = (len(each) == 1 for each in self._lengths)
        is_in_doubt = self._empty or not self._is_tail_apart or any(edge.is_packed for edge in self._edges)
        if self._outdented and self._outdented[1].line <= last_line:
            field, example = self._outdented
            self._report_heading(field, self._indented[field], example.line)
        elif self._widened and has_bytes and not (has_characters or has_digits):
            text = (
                "All lines have the same number of bytes, but not of characters, so accented letters move "
                'the columns behind them. A "position" counts characters. Export the file in a code page '
                "such as cp1252."
            )
            self.file.say(causes.MISALIGNED, text, self._widened.line)
        elif self._tabbed and self._tabbed.line <= last_line and not has_characters:
            self._warn("A tab counts as one character. Replace it by blanks.", self._tabbed.line)
        elif self._beyond and self._beyond.line <= last_line and is_in_doubt:
            text = (
                f"The last field ends at character {self._end}, but the line goes on with "
                f"{quoted(self._beyond.text[self._end :].strip())}. If that is a column, give it a field."
            )
            self._warn(text, self._beyond.line, self._declaring(self._end, self._longest))

    def _look_at_tail(self, lines: Lines) -> None:
        """More text after the last field is a further column, or the sign of wider lines."""
        self._empty = [
            field
            for field in self._empty
            if not lines.first(lines.cut(*self.spans[field]), "[0-9]" if field.type.is_number else r"\S")
        ]
        if self._longest > self._end:
            tails = lines.cut(self._end, LINE_END)
            if self.file.source.negative:
                tails = pc.replace_substring_regex(tails, f"^ *(?:{MARKS}) *$", "")
            self._beyond = self._beyond or lines.first(tails, r"\S")
            last = lines.cut(max(self._last_start, self._end - REACH), self._end + 2)
            # A text that is indented or has blanks between its words may well go on.
            is_text = not max(self.spans, key=self.spans.__getitem__).type.is_number
            self._is_tail_apart &= not (is_text and lines.first(last, r"^ +\S(?: ?\S)*$|\S \S.*\S \S$"))

    def _heads(self, field: Field, heading: Span) -> bool:
        """A heading may be wider than its column, or stand at the far left of one that is read in part."""
        span = self.spans[field]
        if heading.stop - heading.start > span.stop - span.start:
            return heading.overlaps(span)
        others = (each for each in self.spans.values() if not each.overlaps(span))
        reach = Span(min(heading.start, span.start), max(heading.stop, span.stop))
        return heading.stop <= span.stop and not any(map(reach.overlaps, others))

    def _report_heading(self, field: Field, heading: Span, line: int) -> None:
        name, span = quoted(headers.column_name(field)), self.spans[field]
        self._warn(f"The heading {name} stands at {heading}, but {field.name} is read from {span}.", line)

    def _report_cut(self, edge: Edge, example: Example) -> None:
        span, line = self.spans[edge.field], example.text
        word = next((each for each in re.finditer(r"\S+", line) if each.end() > edge.at), None)
        start, stop = word.span() if word else (edge.at, edge.at)
        before, after = line[max(start, edge.at - REACH) : edge.at], line[edge.at : stop]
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
        text += " If the characters beside it are another column, give that a field too."
        self._warn(text, example.line, self._widening(edge.field, wider), self._declaring(*gap))

    def _report_sign(self, gap: Gap, sign: Sign) -> None:
        """A field of its own would leave the number positive, so the remedy must say so."""
        name, place = gap.field.name, sign.place
        text = (
            f"{name} is read from {gap.number}, which leaves out the {quoted(sign.text)} at {place} "
            f"{'behind' if gap.is_behind else 'before'} {quoted(gap.number.of(sign.example.text).strip())}."
        )
        if sign.text.isalpha():
            text += f" {ADVICE}"
            remedies = choices(self.file.structure.name)
        else:
            wider = Span(min(gap.number.start, place.start), max(gap.number.stop, place.stop))
            label = f"It is no sign, and {name} stays positive: add a field for the characters {place}"
            remedies = [self._widening(gap.field, wider), replace(self._declaring(*place), label=label)]
        self._warn(f"{text} If it is no sign, give it a field.", sign.example.line, *remedies)

    def _widening(self, field: Field, wider: Span) -> Setting:
        path = ("sources", self.file.structure.name, "fields", field.name, "position")
        return Setting(f"It is one value: read {field.name} from {wider}", path, str(wider))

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


def heading_spans(field: Field, line: str) -> list[Span]:
    """Where the line has the name of the field's column, in any letter case and spacing."""
    bare = (re.sub(r"[\s_-]", "", name) for name in headers.column_names(field))
    names = ("[ _-]?".join(map(re.escape, name)) for name in sorted(bare, key=len, reverse=True))
    pattern = rf"(?<![^\s|])(?:{'|'.join(names)})(?![^\s|])"
    return [Span(*match.span()) for match in re.finditer(pattern, line, re.I) if match[0]]
