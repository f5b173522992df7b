"""Works out from its first lines how a CSV file or a list download is laid out."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from etlcore.sources import causes
from etlcore.sources.formats import headers
from etlcore.sources.formats.passed_over import title_pattern
from etlcore.sources.formats.quoting import Splitter
from etlcore.sources.formats.text import SAMPLE_LINES
from etlcore.sources.source_file import SourceFile, counted

DELIMITERS = ",;\t|"
RULE = r"^[\s|+:]*---[-\s|+:]*$"


@dataclass(frozen=True)
class Layout:
    delimiter: str
    positions: Sequence[int | None]  # Of the fields' columns.
    width: int  # The usual number of cells in a row.
    widths: range  # The numbers that a sound row may have.
    spare_from: int  # From this index on, cells only come of a trailing separator and must be empty.
    header: tuple[str, ...] = ()  # Without empty cells at its end.
    body_start: int = 0  # The index of the first line after the header.
    is_list: bool = False  # Has rules and page titles.
    has_margin: bool = False  # A list whose rows start with the separator, and may end early.
    has_quoting: bool = True
    header_line: str = ""
    titles: frozenset[str] = frozenset()

    @property
    def undeclared(self) -> list[int]:
        return sorted(set(range(self.width)).difference(self.positions))


class _Row(NamedTuple):
    start: int
    end: int
    cells: list[str]


def find_layout(file: SourceFile, lines: Sequence[bytes]) -> Layout:
    if not any(line.strip() for line in lines):
        raise file.error(causes.EMPTY_FILE, "The file starts with nothing but blank lines. Export it again.")
    delimiters = file.source.separator or DELIMITERS
    layout = (_with_header if file.source.header else _without_header)(file, lines, delimiters)
    separator = "tabs" if layout.delimiter == "\t" else f'"{layout.delimiter}"'
    text = f"{'A list download' if layout.is_list else 'Text'} separated by {separator}"
    file.say(causes.LAYOUT, f"{text}, with {_header_place(layout)}.")
    return layout


def likely_columns(file: SourceFile, lines: Sequence[bytes]) -> list[str]:
    """The columns under the separator that splits the most rows."""
    delimiters = file.source.separator or DELIMITERS[::-1]
    tables = ([row.cells for row in _rows(lines, delimiter)] for delimiter in delimiters)
    rows = max(tables, key=lambda table: sum(len(cells) > 1 for cells in table))
    return headers.likely_columns(file, rows)


def _header_place(layout: Layout) -> str:
    if not layout.header:
        return "no header"
    line = layout.body_start - sum(len(re.findall("\r\n?|\n", cell)) for cell in layout.header)
    below = f", below {counted(line - 1, 'line')} not loaded" if line > 1 else ""
    return f"the header on line {line}{below}"


def _rows(lines: Sequence[bytes], delimiter: str, start: int = 0) -> Iterator[_Row]:
    splitter, lines = Splitter(delimiter), lines[: 2 * SAMPLE_LINES]
    while start < min(len(lines), SAMPLE_LINES):
        record = splitter.split(lines, start, is_last=True)
        assert record is not None
        if any(record.cells):
            yield _Row(start, start + record.lines, record.cells)
        start += record.lines


def _find_header(file: SourceFile, lines: Sequence[bytes], delimiters: str) -> tuple[str, _Row]:
    """The first row that names the most fields."""
    wanted = headers.declared_names(file.structure)
    best = None
    for delimiter in delimiters:
        for row in islice(_rows(lines, delimiter), headers.HEADER_WITHIN_ROWS):
            found = headers.count_found(wanted, row.cells)
            rank = (found, -row.start, len(row.cells)) if found or not wanted else (0, len(row.cells), 0)
            if best is None or rank > best[0]:
                best = rank, delimiter, row
            if found == len(wanted):
                break
    return best[1:] if best else (delimiters[0], _Row(0, 1, []))


def _with_header(file: SourceFile, lines: Sequence[bytes], delimiters: str) -> Layout:
    delimiter, header = _find_header(file, lines, delimiters)
    positions = headers.named_positions(file, header.cells, header.start + 1)
    above = [(row.start + 1, row.cells) for row in _rows(lines[: header.start], delimiter)]
    headers.warn_of_records_above(file, above, positions)
    named = max(index for index, cell in enumerate(header.cells) if cell) + 1
    header_line = lines[header.start].decode().rstrip()
    below = [line.decode() for line in lines[header.end : header.end + 20]]
    first_row = next((line for line in below if line.strip() and not re.match(RULE, line)), delimiter)
    has_margin = delimiter in "\t|" and header_line.lstrip("\f")[0] == first_row[0] == delimiter
    is_ruled = bool(named > 1 and below and re.match(RULE, below[0]))
    is_list = has_margin or is_ruled
    is_set_off = is_ruled or bool(below and not below[0].strip("\r\n "))
    rows = [row.cells for row in _rows(lines, delimiter, header.end)]
    needed = max(named, *(at + 1 for at in positions if at is not None))
    width = _usual_width(rows, needed, len(header.cells))
    titles = (title_pattern(line.decode()) for line in lines[: header.start] if is_list)
    return Layout(
        delimiter,
        positions,
        width,
        widths=range(needed, max(width, len(header.cells)) + 1),
        spare_from=width if width == len(header.cells) and not is_list else needed,
        header=tuple(header.cells[:named]),
        body_start=header.end,
        is_list=is_list,
        has_margin=has_margin,
        has_quoting=not (has_margin and (is_set_off or header_line.endswith("|"))),
        header_line=header_line.lstrip("\f"),
        titles=frozenset(title for title in titles if any(map(str.isalpha, title))),
    )


def _usual_width(rows: Sequence[Sequence[str]], named: int, in_header: int) -> int:
    """A trailing separator may stand in the header alone, or in every row but the header."""
    if rows and all(len(row) == in_header + 1 and not row[-1] for row in rows[:20]):
        return in_header + 1
    widths = Counter(len(row) for row in rows if named <= len(row) <= in_header)
    return widths.most_common(1)[0][0] if widths else in_header


def _without_header(file: SourceFile, lines: Sequence[bytes], delimiters: str) -> Layout:
    positions = headers.numbered_positions(file.structure)
    needed = max(positions) + 1
    ranked = []
    for delimiter in delimiters:
        widths = Counter(len(row.cells) for row in _rows(lines, delimiter)) or Counter([needed])
        width = max(widths, key=lambda width: (widths[width], width == needed, width))
        # Commas are common inside cells, so another separator that fits as well is the likelier one.
        rank = (min(width, max(needed, 2)), widths[width], (delimiter != ",") == (width > 1))
        ranked.append((rank, delimiter, width))
    _, delimiter, width = max(ranked, key=lambda entry: entry[0])
    if needed == 1 and width > 1 and not file.source.delimiter:
        text = f'"{delimiter}" may separate columns or be part of the only one.'
        raise file.error(causes.OPEN_DELIMITER, f'{text} Set the source\'s "delimiter".')
    headers.check_width(file, width, None, needed)
    return Layout(delimiter, positions, width, range(width, width + 1), width)
