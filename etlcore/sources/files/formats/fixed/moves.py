"""Notices columns that have moved since the source's last file, though each position still holds a value."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from etlcore.casting import quoted
from etlcore.fields import Field
from etlcore.habits import Habits
from etlcore.sources.files import causes
from etlcore.sources.files.formats.fixed.edges import REACH
from etlcore.sources.files.formats.fixed.positions import LINE_END, Span
from etlcore.sources.files.source_file import SourceFile

_MOST = 0.8  # A few names may start with a digit.
_BLANK = " "
_USUAL_GAP = 2
_NO_CHANCE = 5  # So many texts of one length.


def check_moves(file: SourceFile, spans: dict[Field, Span], header: str, records: Sequence[str]) -> None:
    """`records` are the file's first. This also notes how they look, for the next file."""
    if not records:
        return
    columns, own = _Columns(spans, header, records), file.log.habits
    known = next((each for each in (*file.log.earlier_habits, own) if each.openings), None)
    if known and not file.log.counts[causes.MISALIGNED] and (sign := next(columns.moves(known), "")):
        advice = 'If the columns have moved, correct each field\'s "position".'
        file.say(causes.MISALIGNED, f"{sign} {advice} If the values are right, set the request green.")
    # A column that is empty this time keeps what is known of it.
    lasting = {str(span) for span in columns.texts.values() if not columns.openings(span)}
    kept = {place: opening for place, opening in (known or own).openings.items() if place in lasting}
    own.openings = kept | dict(columns.usual_openings())
    own.codes = list(columns.codes())
    own.line_length, own.header_length = columns.line_length, columns.header_length


class _Columns:
    def __init__(self, spans: dict[Field, Span], header: str, records: Sequence[str]) -> None:
        ordered = sorted(spans.items(), key=lambda entry: entry[1])
        self.texts = {field: span for field, span in ordered if not field.type.is_number}
        behind = {field: Span(span.stop, span.stop + 1) for field, span in ordered if field.type.is_number}
        self._gaps = {
            field: gap
            for field, gap in behind.items()
            if gap.start < LINE_END and not any(map(gap.overlaps, spans.values()))
        }
        self._records = records
        lengths = set(map(len, records))
        self.line_length, self.header_length = 0 if len(lengths) > 1 else lengths.pop(), len(header.rstrip())

    def openings(self, span: Span) -> Counter[str]:
        starts = (re.match(r"(\s*)(\S)", span.of(line)) for line in self._records)
        return Counter(_BLANK * len(start[1]) + _kind(start[2]) for start in starts if start)

    def usual_openings(self) -> Iterator[tuple[str, str]]:
        yield from ((str(gap), _BLANK) for gap in self._gaps.values() if not self.openings(gap))
        for span in self.texts.values():
            ends = {len(cell) for line in self._records if (cell := span.of(line).rstrip())}
            for opening, _ in self.openings(span).most_common(1):
                may_be_right_aligned = opening.startswith(_BLANK) and ends == {span.stop - span.start}
                if self._share(span, opening) >= _MOST and not may_be_right_aligned:
                    yield str(span), opening

    def codes(self) -> Iterator[str]:
        """A few names may have one length by chance, but hardly that of their position."""
        for span in self.texts.values():
            length, *others = {len(span.of(line).strip()) for line in self._records}
            is_snug = span.stop - span.start - length <= _USUAL_GAP
            if length and not others and (is_snug or len(self._records) >= _NO_CHANCE):
                yield str(span)

    def moves(self, known: Habits) -> Iterator[str]:
        """Texts show a move best, as numbers have no fixed start."""
        if self.line_length == known.line_length > 0 and len(self._records) > 1:
            return
        for field, gap in self._gaps.items():
            ends = (line[gap.start - 1 : gap.stop] for line in self._records)
            if known.openings.get(str(gap)) == _BLANK and all(re.fullmatch("[0-9]{2}", end) for end in ends):
                yield f"{field.name} ends at character {gap.start}. Unlike before, its digits go on."
        usual = [
            (f, span, known.openings[str(span)])
            for f, span in self.texts.items()
            if str(span) in known.openings
        ]
        grown = {self.line_length - known.line_length, self.header_length - known.header_length}
        for index, (field, span, opening) in enumerate(usual):
            is_lost = str(span) in known.codes and not self.openings(span)
            if self._share(span, opening) > 1 / 2 and not is_lost:
                continue
            for shift in range(1, REACH):
                moved = _moved(span, shift)
                fits = (self._share(_moved(each, shift), its) >= _MOST for _, each, its in usual[index:])
                if all(fits) and (shift in grown or self.openings(moved)):
                    yield from self._differences(field, span, moved)
                    break

    def _share(self, span: Span, opening: str) -> float:
        """Of the filled cells. An empty column fits any opening."""
        found = self.openings(span)
        return found[opening] / found.total() if found else 1

    def _differences(self, field: Field, span: Span, moved: Span) -> Iterator[str]:
        for line in self._records:
            if (cell := span.of(line).strip()) != (other := moved.of(line).strip()):
                yield (
                    f"{field.name} is read from {span}, which gives {quoted(cell)}. Compared with the last "
                    f"file, the column seems to stand at {moved}, which gives {quoted(other)}."
                )


def _moved(span: Span, shift: int) -> Span:
    return Span(span.start + shift, min(span.stop + shift, LINE_END))


def _kind(character: str) -> str:
    return "9" if character.isdigit() else "a" if character.isalpha() else "-"
