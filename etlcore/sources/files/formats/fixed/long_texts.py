"""Notices a text that goes on into the position of the number behind it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from etlcore.casting import quoted
from etlcore.fields import Field
from etlcore.sources.files import causes
from etlcore.sources.files.formats.fixed.edges import Example, Lines
from etlcore.sources.files.formats.fixed.positions import Span
from etlcore.sources.files.formats.masks import mask
from etlcore.sources.files.formats.text.passed_over import with_line
from etlcore.sources.files.source_file import SourceFile
from etlcore.staging.cell_causes import Defect

_NUMBER = r"[-+(]?[0-9][0-9.,']*[-+)]? *$"
_WORDS_AND_NUMBER = rf"^ ?(?:\S.*)?[^\s$€£¥₹(+−–-].*  {_NUMBER}|^\pL.* {_NUMBER}"


@dataclass
class _Piece:
    """The end of a text that would pass as part of a number, or as one."""

    pattern: str
    usual: str  # On a line whose text ends well before, this shows that the numbers are written so.
    reading: str
    example: Example | None = None
    is_usual: bool = False


class _Boundary:
    def __init__(self, text: Field, number: Field, spans: dict[Field, Span]) -> None:
        self.text, self.number, self.before, self.after = text, number, spans[text], spans[number]
        sign = "^ ?[-−–] +[0-9]"
        self.sign = _Piece(sign, sign, "a minus sign")
        self.digits = _Piece("^ ?[0-9][0-9.,]*   +$", "^ ?[0-9]", "a number")
        self.has_short_text = self.has_plain_number = False

    def look(self, lines: Lines, is_record: np.ndarray) -> np.ndarray:
        """Gives the rows whose number has words in front."""
        at = self.after.start
        starts = lines.cut(at, at + 2)
        reaches = mask(pc.match_substring_regex(lines.cut(max(at - 2, 0), at + 1), r"\S.\S$|\S.$"))
        self.has_short_text |= bool((is_record & ~reaches).any())
        if not pc.match_substring_regex(starts, r"\S").true_count:
            self.has_plain_number = True
            return np.zeros(0, int)
        cells = lines.cut(*self.after)
        for piece in (self.sign, self.digits):
            if piece.is_usual:
                continue
            has_piece = mask(pc.match_substring_regex(cells, piece.pattern))
            self.has_plain_number |= piece is self.sign and bool((is_record & ~has_piece).any())
            is_usual = mask(pc.match_substring_regex(cells, piece.usual)) & is_record & ~reaches
            piece.is_usual = bool(is_usual.any())
            for row in np.flatnonzero(has_piece & is_record & reaches)[:1].tolist():
                piece.example = piece.example or Example(lines.numbers[row].as_py(), lines.texts[row].as_py())
        return np.flatnonzero(reaches & mask(pc.match_substring_regex(cells, _WORDS_AND_NUMBER)))

    def doubt(self) -> _Piece | None:
        """A code that always fills its position has no end that could run over."""
        pieces = [self.sign] if self.has_short_text or not self.has_plain_number else []
        pieces += [self.digits] if self.has_short_text else []
        return next((piece for piece in pieces if piece.example and not piece.is_usual), None)

    def described(self, line: str) -> tuple[str, str]:
        """What runs across, and the positions that would hold it."""
        cell = self.after.of(line).rstrip()
        end = self.after.start + len(cell.rpartition(" ")[0].rstrip() or cell)
        text, number = self.text.name, self.number.name
        written = quoted(line[self.before.start : end].strip())
        return (
            f"{written} runs past the end of {text} at character {self.before.stop}, into {number}.",
            f'Set the "position" of {text} to {Span(self.before.start, end)}, '
            f"and that of {number} to {Span(end, self.after.stop)}.",
        )


class LongTexts:
    def __init__(self, file: SourceFile, spans: dict[Field, Span]) -> None:
        self._file = file
        self._boundaries = [
            _Boundary(text, number, spans)
            for text, number in pairwise(sorted(spans, key=spans.__getitem__))
            if text.type.kind in ("text", "char")
            and number.type.is_number
            and spans[text].stop == spans[number].start
        ]

    def defects(self, lines: Lines, is_record: np.ndarray) -> dict[int, str]:
        """By row. It also keeps what `report` needs."""
        defects = {}
        for boundary in self._boundaries:
            for row in boundary.look(lines, is_record).tolist():
                line = lines.texts[row].as_py()
                defects[row] = with_line(Defect.LONG_TEXT.saying(" ".join(boundary.described(line))), line)
        return defects

    def report(self, last_line: int) -> None:
        for boundary in self._boundaries:
            if (piece := boundary.doubt()) and piece.example and piece.example.line <= last_line:
                cause, advice = boundary.described(piece.example.text)
                text = f"It seems that {cause} Its end would be read as {piece.reading}. {advice}"
                self._file.say(causes.MISALIGNED, text, piece.example.line)
