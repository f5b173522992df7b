"""The boundaries between the columns of fixed-width text, as proposed or as a person has marked them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from etlcore.sources.files.formats.catalog import format_of
from etlcore.sources.files.formats.fixed.positions import RULE, proposed_boundaries, spans_between
from etlcore.sources.files.formats.fixed.reader import first_lines
from etlcore.sources.files.formats.likely_header import likely_header
from etlcore.sources.files.formats.separated.reader import read_delimited
from etlcore.sources.files.source_file import SourceFile

_GAP = re.compile(r"\S  +\S")


class Marks(NamedTuple):
    lines: list[str]
    boundaries: list[int]  # The numbers of characters before them. Empty where a sign separates the cells.


def marks_of(file: SourceFile, boundaries: Sequence[int] | None) -> Marks | None:
    """None for a file that is no plain text."""
    file_format = format_of(file)
    if file_format.read is not read_delimited:
        return None
    lines = first_lines(file)
    if boundaries is not None:
        return Marks(lines, sorted(boundaries))
    filled = [line for line in lines if line.strip()]
    if file.source.delimiter or sum(bool(_GAP.search(line)) for line in filled) * 2 <= len(filled):
        return Marks(lines, [])
    # A decimal comma splits such lines too, but leaves the gaps inside the cells.
    columns = file_format.columns(file)
    is_separated = len(columns) > 1 and not any(map(_GAP.search, columns))
    is_separated |= not file.source.header and any(all(sign in line for line in filled) for sign in ";|\t")
    return Marks(lines, [] if is_separated else proposed_boundaries(lines))


def marked_columns(file: SourceFile, marks: Marks) -> list[tuple[str, str]]:
    """The header and the position of each."""
    spans = spans_between(marks.boundaries)
    rows = [
        [span.of(line).strip() for span in spans]
        for number, line in enumerate(marks.lines, 1)
        if line.strip() and not re.match(RULE, line) and file.source.header_row in (None, number)
    ]
    header = likely_header(rows) if file.source.header else []
    header = [*header, *[""] * len(spans)]
    return [(header[index] or f"#{index + 1}", str(span)) for index, span in enumerate(spans)]
