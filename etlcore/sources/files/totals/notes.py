"""Tells notes and a row of units from records, by how they differ from the rows beside them."""

import re
from typing import NamedTuple

from etlcore.fields import DEFECT, LINE
from etlcore.sources.files.source_file import Rows, SourceFile
from etlcore.sources.files.totals import words
from etlcore.staging.cell_causes import Defect

# What database tools and reports put at their end.
_FOOTER = re.compile(
    r"(?i)\(?\d[\d.,]* (?:rows?|row\(s\)|records?|lines?|zeilen?|sätze|datensätze|lignes?|filas?|righe)\b.*"
    r"|\W*(?:eof|end|ende)\W*|[-=_*#\s]{3,}"
)
_NOTE = re.compile(
    r"(?:[*†¹²³©#]+|\(?\d\)|\[\d\])(?:\s+[^\W\d]|\w+ \w+ ).*|[^\W\d][^:]{1,40}:(?:\s.*)?", re.S
)
_NO_UNIT = re.compile(r"(?i)null|\\n|n/?a|nan|none|k\.? ?a\.?|#.*|[?.x]+|\W*[-–]\W*")
_WORDS_OF_A_SENTENCE = 4


class Row(NamedTuple):
    line: int
    cells: list[str]  # The fields', and perhaps the undeclared columns' after them.
    defect: str | None

    @classmethod
    def of(cls, file: SourceFile, rows: Rows, row: int) -> "Row":
        cells = [rows.table[name][row].as_py() or "" for name in file.structure.names]
        return cls(rows.table[LINE][row].as_py(), cells, rows.table[DEFECT][row].as_py())

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def text(self) -> str:
        return " | ".join(self.filled)


def listed(file: SourceFile, rows: Rows) -> list[Row]:
    others = [column.to_pylist() for column in rows.others()]
    declared = (Row.of(file, rows, row) for row in range(rows.table.num_rows))
    return [
        each._replace(cells=each.cells + [column[row] or "" for column in others])
        for row, each in enumerate(declared)
    ]


def _typed_cells(file: SourceFile, row: Row) -> list[str]:
    pairs = zip(file.structure, row.cells, strict=False)
    return [cell for field, cell in pairs if cell and field.type.kind not in ("text", "char", "bool")]


def has_words_for_figures(file: SourceFile, row: Row) -> bool:
    cells = _typed_cells(file, row)
    is_empty = all(_NO_UNIT.fullmatch(cell) or cell in file.source.empty_values for cell in cells)
    return not is_empty and not any(re.search(r"(?<![^\W\d])\d", cell) for cell in cells)


def is_units(file: SourceFile, row: Row) -> bool:
    """For a row that has words for figures. A record would have some text too."""
    pairs = zip(file.structure, row.cells, strict=False)
    has_text = any(cell for field, cell in pairs if field.type.kind in ("text", "char"))
    return not has_text and not row.defect and not any(map(words.is_code, row.cells))


def may_be_note(file: SourceFile, row: Row) -> bool:
    return bool(row.defect) or len(row.filled) <= 2 or has_words_for_figures(file, row)


def at_end(file: SourceFile, rows: list[Row]) -> tuple[int, int]:
    """How many of the last rows are plainly notes, and how many above those may be."""
    start = len(rows)
    while start and _is_thin(file, rows[start - 1]):
        start -= 1
    above, thin = rows[:start], rows[start:]
    if not above and thin[1:]:  # The records themselves are thin.
        above, thin = rows[:-1], rows[-1:]
        thin = thin if thin[0].defect or _FOOTER.fullmatch(thin[0].text) else []
    plain = doubtful = 0
    for at in reversed(range(len(thin))):
        row, is_set_off = thin[at], bool(above) and thin[at].line - at > above[-1].line + 1
        is_plain = _is_plain(file, row, above, is_set_off)
        if file.source.totals == "none" and not row.defect:
            break
        if is_plain and not doubtful:
            plain += 1
        elif not row.defect and (
            is_plain or (len(row.filled) == 1 and (is_set_off or _is_prose(row, above)))
        ):
            doubtful += 1
        else:
            break
    return plain, doubtful


def _is_total_without_result(row: Row) -> bool:
    """Programs that write workbooks cannot work out their formulas."""
    has_error = bool(row.defect) and Defect.of(row.defect or "") == Defect.CELL_ERROR
    is_labelled = has_error and re.search(words.WHOLE_LABEL, row.filled[0])
    return bool(is_labelled) and not any(map(words.is_code, row.cells))


def _is_thin(file: SourceFile, row: Row) -> bool:
    if _is_total_without_result(row):
        return True
    if row.defect and Defect.of(row.defect) not in (Defect.TOO_FEW_CELLS, Defect.OUTSIDE_LIST):
        return False
    if len(row.filled) == 2:
        has_figure = any(
            cell for each, cell in zip(file.structure, row.cells, strict=False) if each.is_key_figure
        )
        if row.filled[0].endswith(":"):
            return not (has_figure and re.search(words.ANY_LABEL, row.text))
        return bool(file.structure.key_figures) and not has_figure and " " in row.filled[0]
    return len(row.filled) == 1 and bool(re.search(r"[^\W\d]", row.text) or _FOOTER.fullmatch(row.text))


def _is_plain(file: SourceFile, row: Row, above: list[Row], is_set_off: bool) -> bool:
    text, column = row.filled[0], row.cells.index(row.filled[0])
    if _FOOTER.fullmatch(text) and (row.defect or text.startswith("(") or len(row.cells) > 1):
        return True
    if _is_total_without_result(row):
        return True
    if len(row.cells) == 1 or not words.is_wordy(text):
        return False
    records = [each for each in above if not any(re.search(words.ANY_LABEL, cell) for cell in each.cells)]
    cells = [each.cells[column] for each in records if each.cells[column]]
    is_marked, count = bool(_NOTE.fullmatch(text)), len(text.split())
    if is_marked and not any(map(_NOTE.fullmatch, cells)):
        return True
    if above and above[-1] not in records and count > 1:  # Below a total.
        return len(above[-1].filled) < max(len(each.filled) for each in above) or is_set_off
    is_among_codes = bool(cells) and not any(map(words.is_wordy, cells)) and any(map(words.is_code, cells))
    return (is_among_codes and count > 1) or (is_set_off and _is_prose(row, above))


def _is_prose(row: Row, above: list[Row]) -> bool:
    """A sentence, where the records have something much shorter."""
    column, count = row.cells.index(row.filled[0]), len(row.text.split())
    longest = max((len(each.cells[column].split()) for each in above), default=count)
    return count >= max(_WORDS_OF_A_SENTENCE, 2 * longest)
