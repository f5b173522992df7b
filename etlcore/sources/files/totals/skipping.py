"""Leaves out the rows that a source names in "skip_labels", whatever their figures."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import quoted
from etlcore.columns import contiguous
from etlcore.messages import EXAMPLES, Finding
from etlcore.sources.files import causes
from etlcore.sources.files.source_file import LISTED_OF_EACH_KIND, Rows, SourceFile
from etlcore.sources.files.totals.arithmetic.figures import declared_figures
from etlcore.sources.files.totals.notes import Row

Column = tuple[str, pa.Array]  # An undeclared one has no name.


def without_skipped(file: SourceFile, batches: Iterator[Rows]) -> Iterator[Rows]:
    for rows in batches:
        is_named = are_named(label_columns(file, rows), file.source.skip_labels, rows.table.num_rows)
        if not is_named.any():
            yield rows
            continue
        first = [Row.of(file, rows, row) for row in np.flatnonzero(is_named)[:LISTED_OF_EACH_KIND].tolist()]
        for row in first:
            file.leave_out(row.line, "skipped label", row.cells)
        cause, count = 'Left out, as "skip_labels" says', int(is_named.sum())
        file.log.report(Finding(causes.NOTES, cause, count, "row", examples_of(file, first)))
        yield rows.where(~is_named)


def examples_of(file: SourceFile, rows: Sequence[Row]) -> tuple[str, ...]:
    return tuple(f"line {row.line} of {file.name}, {quoted(row.text)}" for row in rows[:EXAMPLES])


def label_columns(file: SourceFile, rows: Rows) -> list[Column]:
    figures = {each.field.name for each in declared_figures(file.structure)}
    declared = [(name, contiguous(rows.table[name])) for name in file.structure.names if name not in figures]
    columns = [*declared, *(("", cells) for cells in rows.others())]
    return [(name, cells.fill_null("")) for name, cells in columns]


def are_named(columns: Sequence[Column], labels: Sequence[str], count: int) -> np.ndarray:
    """A label is a whole cell, with * for any text. "account=6000" looks in one field only."""
    names = {name.casefold() for name, _ in columns if name}
    found = np.zeros(count, bool)
    for name, cells in columns:
        patterns = []
        for label in labels:
            field, sign, text = (each.strip() for each in label.partition("="))
            if not sign or field.casefold() not in names:
                patterns.append(_pattern(label))
            elif field.casefold() == name.casefold():
                patterns.append(_pattern(text))
        if patterns:
            matches = pc.match_substring_regex(cells, rf"(?is)^\s*(?:{'|'.join(patterns)})\s*$")
            found |= matches.to_numpy(zero_copy_only=False)
    return found


def _pattern(label: str) -> str:
    return ".*".join(re.sub(r"[\\.+?^$|()\[\]{}]", r"\\\g<0>", part) for part in label.strip().split("*"))
