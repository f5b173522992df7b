"""Tells a line of fixed-width text that was cut off from one that only lacks its trailing blanks."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.fields import Field
from etlcore.sources.files.formats.fixed.edges import Lines
from etlcore.sources.files.formats.fixed.positions import Span
from etlcore.sources.files.formats.text.passed_over import with_line
from etlcore.staging.cell_causes import Defect
from etlcore.staging.cells import BLANKS

_NO_CHANCE = 5  # So many lines of one length.


class CutLines:
    def __init__(self, spans: dict[Field, Span], sample: Sequence[str]) -> None:
        """`sample` has the first records. Its last may be the file's, and so is no measure."""
        sample = sample[:-1]
        self._numbers = [
            (field, span, *_number_ends(span, sample))
            for field, span in spans.items()
            if field.type.is_number
        ]
        self._lengths = lengths = set(map(len, sample))
        self._end = max(spans.values()).stop
        is_padded = len(sample) >= _NO_CHANCE or any(line.endswith("  ") for line in sample)
        self._length = min(*lengths, self._end) if len(lengths) == 1 and is_padded else 0

    def is_whole(self, line: str) -> bool:
        """For a last line with no line end. Among lines of many lengths, the longest may be cut too."""
        is_even = len(self._lengths) == 1
        return len(line) >= max(self._lengths, default=0) and (is_even or len(line) >= self._end)

    def defects(self, lines: Lines, open_line: int) -> pa.Array:
        """A last line with no line end, `open_line`, is the likeliest to be cut."""
        lengths, is_open = pc.utf8_length(lines.texts).to_numpy(), lines.numbers.to_numpy() == open_line
        places = dict.fromkeys(
            np.flatnonzero(is_open & (lengths < self._length)).tolist(), "unlike the others"
        )
        for field, span, end, is_sure in self._numbers:
            for row in np.flatnonzero(
                (span.start < lengths) & (lengths < end) & (is_open | is_sure)
            ).tolist():
                if is_open[row] or span.of(lines.texts[row].as_py()).strip(BLANKS):
                    places[row] = f"within {field.name}"
        defects = np.full(len(lengths), None, object)
        for row, place in places.items():
            text = f"the line ends after character {lengths[row]}, {place}. Complete it."
            defects[row] = with_line(Defect.TOO_FEW_CELLS.saying(text), lines.texts[row].as_py())
        return pa.array(defects, pa.string())


def _number_ends(span: Span, sample: Sequence[str]) -> tuple[int, bool]:
    """Where the digits end if that is one place, and whether the padding in front shows that they must."""
    cells = [cell for line in sample if (cell := span.of(line).rstrip(BLANKS + "-+)CDR")).strip()]
    ends = sorted(map(len, cells))
    if not cells or ends[len(ends) // 5] != ends[-1]:
        return 0, False
    starts = {len(cell) - len(cell.lstrip()) for cell in cells}
    is_sure = len(starts) > 1 or min(starts) > 2 or any(re.match(r"[-+]?0\d", cell) for cell in cells)
    return (span.start + ends[-1], is_sure) if is_sure or len(cells) >= _NO_CHANCE else (0, False)
