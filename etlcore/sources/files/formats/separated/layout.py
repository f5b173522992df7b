"""Works out from its first lines how a CSV file or a list download is laid out."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from etlcore.messages import MessageError
from etlcore.sources.files import causes
from etlcore.sources.files.formats import headers
from etlcore.sources.files.formats.fixed.positions import proposed_boundaries
from etlcore.sources.files.formats.separated import dialects
from etlcore.sources.files.formats.separated.quoting import Dialect, Splitter
from etlcore.sources.files.formats.text.blocks import SAMPLE_LINES
from etlcore.sources.files.formats.text.passed_over import title_pattern
from etlcore.sources.files.source_file import SourceFile, counted

DELIMITERS = ",;\t|"
RULE = r"^[\s|+:]*---[-\s|+:]*$"
_EXCEL_SEPARATOR = re.compile(r'"?sep=([^\w"\r\n])"?[,;\t ]*[\r\n]+', re.I)


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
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

    sample: Sequence[list[str]] = ()  # The first rows.

    @property
    def delimiter(self) -> str:
        return self.dialect.delimiter

    @property
    def fewest(self) -> int:
        """The number of cells below which a row cannot be a record."""
        return self.widths.start if self.is_list else max(at for at in self.positions if at is not None) + 1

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
    try:
        layout = (_with_header if file.source.header else _without_header)(file, lines)
    except MessageError as error:
        raise _naming_positions(error, lines) from None
    separator = "tabs" if layout.delimiter == "\t" else f'"{layout.delimiter}"'
    text = f"{'A list download' if layout.is_list else 'Text'} separated by {separator}"
    file.say(causes.LAYOUT, f"{text}, with {_header_place(layout)}.")
    return layout


def likely_columns(file: SourceFile, lines: Sequence[bytes]) -> list[str]:
    """The columns under the separator that splits the most rows."""
    start = file.source.header_row - 1 if file.source.header_row else int(bool(_stated_delimiter(lines)))
    tables = ([row.cells for row in _rows(lines, each, start)] for each in _dialects(file, lines)[::-1])
    rows = max(tables, key=lambda table: sum(len(cells) > 1 for cells in table))
    return headers.likely_columns(file, rows[:1] if file.source.header_row else rows)


def _stated_delimiter(lines: Sequence[bytes]) -> str:
    """Excel takes it from a first line such as `sep=;`."""
    match = _EXCEL_SEPARATOR.fullmatch(lines[0].decode()) if lines else None
    return match[1] if match else ""


def _dialects(file: SourceFile, lines: Sequence[bytes]) -> list[Dialect]:
    delimiters = file.source.separator or _stated_delimiter(lines) or DELIMITERS
    return [Dialect.of(file.source, delimiter) for delimiter in delimiters]


def _is_aligned(lines: Sequence[bytes]) -> bool:
    texts = [line.decode() for line in lines[:50]]
    return any(re.search(r"\S  +\S", text) for text in texts) and bool(proposed_boundaries(texts))


def _naming_positions(error: MessageError, lines: Sequence[bytes]) -> MessageError:
    has_separators = any(
        sum(sign.encode() in line for line in lines[:50]) > len(lines[:50]) / 2 for sign in DELIMITERS
    )
    if error.message.kind != causes.MISSING_COLUMN or (has_separators and not _is_aligned(lines)):
        return error
    hint = 'If it is fixed-width text, give each field its "position", such as 11-20.'
    return MessageError(replace(error.message, text=f"{error.message.text} {hint}"))


def _header_place(layout: Layout) -> str:
    if not layout.header:
        return "no header"
    line = layout.body_start - sum(len(re.findall("\r\n?|\n", cell)) for cell in layout.header)
    below = f", below {counted(line - 1, 'line')} not loaded" if line > 1 else ""
    return f"the header on line {line}{below}"


def _rows(lines: Sequence[bytes], dialect: Dialect, start: int = 0) -> Iterator[_Row]:
    splitter, lines = Splitter(dialect), lines[: start + 2 * SAMPLE_LINES]
    stop = min(len(lines), start + SAMPLE_LINES)
    while start < stop:
        record = splitter.split(lines, start, is_last=True)
        assert record is not None
        if any(record.cells):
            yield _Row(start, start + record.lines, record.cells)
        start += record.lines


def _find_header(
    file: SourceFile, lines: Sequence[bytes], choices: list[Dialect]
) -> tuple[int, Dialect, _Row]:
    """The first row that names the most fields, and how many."""
    wanted, line = headers.declared_columns(file.structure), file.source.header_row
    start = line - 1 if line else int(bool(_stated_delimiter(lines)))
    best = None
    for dialect in choices:
        for row in islice(_rows(lines, dialect, start), 1 if line else headers.HEADER_WITHIN_ROWS):
            found = headers.count_found(wanted, row.cells)
            rank = (found, -row.start, len(row.cells)) if found or not wanted else (0, len(row.cells), 0)
            if best is None or rank > best[0]:
                best = rank, dialect, row
            if found == len(wanted):
                break
    if line and (best is None or best[2].start != start):
        raise headers.no_header_row(file)
    return (best[0][0], *best[1:]) if best else (0, choices[0], _Row(0, 1, []))


def _with_header(file: SourceFile, lines: Sequence[bytes]) -> Layout:
    choices = _dialects(file, lines)
    found, dialect, header = _find_header(file, lines, choices)
    if not file.source.quote and found < len(headers.declared_columns(file.structure)):
        more, _, other = _find_header(file, lines, [each._replace(quote="'") for each in choices])
        if more > found:
            raise dialects.single_quotes(file, lines[other.start].decode(), other.start + 1)
    delimiter = dialect.delimiter
    positions = headers.named_positions(file, header.cells, header.start + 1)
    above = [(row.start + 1, row.cells) for row in _rows(lines[: header.start], dialect)]
    headers.warn_of_records_above(file, above, positions, header.start + 1)
    named = max(index for index, cell in enumerate(header.cells) if cell) + 1
    header_line = lines[header.start].decode().rstrip()
    below = [line.decode() for line in lines[header.end : header.end + 20]]
    first_row = next((line for line in below if line.strip() and not re.match(RULE, line)), delimiter)
    has_margin = delimiter in "\t|" and header_line.lstrip("\f")[0] == first_row[0] == delimiter
    is_ruled = bool(named > 1 and below and re.match(RULE, below[0]))
    is_list = has_margin or is_ruled
    is_set_off = is_ruled or bool(below and not below[0].strip("\r\n "))
    has_quoting = not (has_margin and (is_set_off or header_line.endswith("|")))
    rows = _sample(file, lines, dialect, header.end, has_quoting)
    needed = max(named, *(at + 1 for at in positions if at is not None))
    width = _usual_width(rows, needed, len(header.cells))
    titles = (title_pattern(line.decode()) for line in lines[: header.start] if is_list)
    return Layout(
        dialect,
        positions,
        width,
        widths=range(needed, max(width, len(header.cells)) + 1),
        spare_from=width if width == len(header.cells) and not is_list else needed,
        header=tuple(header.cells[:named]),
        body_start=header.end,
        is_list=is_list,
        has_margin=has_margin,
        has_quoting=has_quoting,
        sample=rows,
        header_line=header_line.lstrip("\f"),
        titles=frozenset(title for title in titles if any(map(str.isalpha, title))),
    )


def _sample(
    file: SourceFile, lines: Sequence[bytes], dialect: Dialect, start: int, has_quoting: bool = True
) -> list[list[str]]:
    rows = list(_rows(lines, dialect, start))
    if has_quoting and not any(b'"' in lines[row.start] for row in rows):
        dialects.check_wrapped_columns(file, [(row.start + 1, row.cells) for row in rows])
    return [row.cells for row in rows]


def _usual_width(rows: Sequence[Sequence[str]], named: int, in_header: int) -> int:
    """A trailing separator may stand in the header alone, or in every row but the header."""
    if rows and all(len(row) == in_header + 1 and not row[-1] for row in rows[:20]):
        return in_header + 1
    widths = Counter(len(row) for row in rows if named <= len(row) <= in_header)
    return widths.most_common(1)[0][0] if widths else in_header


def _without_header(file: SourceFile, lines: Sequence[bytes]) -> Layout:
    numbered = list(zip(file.structure, headers.numbered_positions(file.structure), strict=True))
    required = max((at for field, at in numbered if not field.optional), default=numbered[0][1]) + 1
    needed, start = max(at for _, at in numbered) + 1, int(bool(_stated_delimiter(lines)))
    ranked = []
    for dialect in _dialects(file, lines):
        widths = Counter(len(row.cells) for row in _rows(lines, dialect, start)) or Counter([needed])
        width = max(widths, key=lambda width: (widths[width], width == needed, width))
        # Commas are common inside cells, so another separator that fits as well is the likelier one.
        rank = (min(width, max(needed, 2)), widths[width], (dialect.delimiter != ",") == (width > 1))
        ranked.append((rank, dialect, width))
    _, dialect, width = max(ranked, key=lambda entry: entry[0])
    rows = _sample(file, lines, dialect, start)
    headers.check_width(file, width, None, required)
    if len(ranked) > 1 and width > 1:
        _check_delimiter(file, lines, dialect.delimiter, needed)
    headers.check_absent(file, [field for field, at in numbered if at >= width], [], None)
    if start:
        file.leave_out(1, "title", [lines[0].decode().strip()])
    positions = [at if at < width else None for _, at in numbered]
    return Layout(dialect, positions, width, range(width, width + 1), width, body_start=start, sample=rows)


def _check_delimiter(file: SourceFile, lines: Sequence[bytes], delimiter: str, needed: int) -> None:
    if needed == 1:
        text = f'"{delimiter}" may separate columns or be part of the only one.'
        raise file.error(causes.OPEN_DELIMITER, f'{text} Set the source\'s "delimiter".')
    texts = [line.decode() for line in lines[:50] if line.strip()]
    if all(re.fullmatch(r"[^,]*\S  [^,]*[0-9](?:,[0-9][^,]*)+", text) for text in texts) and delimiter == ",":
        text = (
            "The commas may separate columns, or be the decimal marks of fixed-width text. "
            'Set the source\'s "delimiter", or give each field its "position".'
        )
        raise file.error(causes.OPEN_DELIMITER, text)
