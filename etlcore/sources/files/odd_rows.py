"""Rows of any table format that are no records: a rule under the amounts, and a header in another order."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import quoted
from etlcore.columns import byte_lengths, bytes_of, cell_starts, contiguous
from etlcore.fields import LINE
from etlcore.sources.files import causes
from etlcore.sources.files.formats.headers import column_name, declared_names, folded, holds_figures
from etlcore.sources.files.formats.masks import mask, where
from etlcore.sources.files.formats.text.passed_over import PassedOver
from etlcore.sources.files.source_file import Rows, SourceFile

_RULES = (b"---", b"===", b"___")
_RULE_OR_EMPTY = r"^(?:'?[-=_][-=_ ]{2,})?$"


def without_rules(file: SourceFile, batches: Iterator[Rows]) -> Iterator[Rows]:
    passed_over = PassedOver(file)
    numbers = [field.name for field in file.structure if field.type.is_number]
    for rows in batches:
        written = (bytes_of(contiguous(rows.table[name])).tobytes() for name in numbers)
        # The search for one byte is far quicker than that for three.
        if rows.body_line and any(rule[:1] in data and rule in data for data in written for rule in _RULES):
            is_rule = np.any([mask(pc.not_equal(contiguous(rows.table[name]), "")) for name in numbers], 0)
            for column in (*(contiguous(rows.table[name]) for name in file.structure.names), *rows.others()):
                is_rule &= mask(pc.match_substring_regex(column.fill_null(""), _RULE_OR_EMPTY))
            passed_over.add("rule", rows.table[LINE].to_numpy()[is_rule])
            rows = rows.where(~is_rule)
        yield rows
    passed_over.report()


def check_column_order(file: SourceFile, rows: Rows) -> None:
    """Exports that were joined may each have their own order. Rejecting the header would not be enough."""
    if not (rows.body_line and file.source.header):
        return
    probe = next(filter(holds_figures, file.structure), file.structure.fields[0])
    column = contiguous(rows.table[probe.name])
    if holds_figures(probe) and bytes_of(column).max(initial=0) < ord("A"):
        return
    header = file.log.headers.get((file.path, file.name))
    names = (declared_names(file.structure) | set(map(folded, header.others if header else ()))) - {""}
    alike = column.filter(_may_be_among(column, names)).unique()
    headings = alike.filter([folded(cell) in names for cell in alike.to_pylist()]) if len(alike) else alike
    for row in where(pc.is_in(column, headings)) if len(headings) else ():
        cells = {field: cell for field in file.structure if (cell := rows.table[field.name][row].as_py())}
        named = {field: cell for field, cell in cells.items() if folded(cell) in names}
        count = len(set(map(folded, named.values())))
        is_header = 2 * count > len(cells) if holds_figures(probe) else count == len(cells) > 1
        moved = [field for field, cell in named.items() if folded(cell) not in declared_names([field])]
        if is_header and moved:
            text = (
                f"The header comes again with its columns in another order: {quoted(cells[moved[0]])} stands "
                f"where {quoted(column_name(moved[0]))} did, so the rows below would fill the wrong fields. "
                "Save each part as a file of its own, or export all with the same columns."
            )
            raise file.error(causes.REORDERED_HEADER, text, rows.table[LINE][row].as_py())


def _may_be_among(column: pa.Array, names: set[str]) -> np.ndarray:
    """By the first and the last byte, which spares most cells a closer look."""
    data, starts, lengths = bytes_of(column), cell_starts(column), byte_lengths(column)
    if not len(data):
        return np.zeros(len(column), bool)

    def spellings(letter: str) -> list[int]:
        return [*(letter + letter.upper()).encode(), *(() if letter.isascii() else range(128, 256))]

    is_known = np.zeros((256, 256), bool)
    for name in names:
        is_known[np.ix_(spellings(name[0]), spellings(name[-1]))] = True
    firsts, lasts = (data.take(at, mode="clip") for at in (starts, starts + lengths - 1))
    return is_known.ravel().take(firsts.astype(np.uint16) << 8 | lasts)
