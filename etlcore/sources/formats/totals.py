"""Keeps a totals row below the data from doubling every sum."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow as pa

from etlcore.columns import contiguous
from etlcore.fields import DEFECT
from etlcore.fitting import quoted
from etlcore.sources.causes import Defect
from etlcore.sources.source_file import Rows, SourceFile

_LABEL = re.compile(r"(grand |overall )?(totals?|sum|result)\W*|(gesamt)?(summe|ergebnis)\W*|gesamt\W*", re.I)


def marking_totals(batches: Iterable[Rows], file: SourceFile) -> Iterator[Rows]:
    last = None
    for rows in batches:
        if rows.table.num_rows:
            if last:
                yield last
            last = rows
    if last:
        yield replace(last, table=_mark_last_row(last.table, file))


def _mark_last_row(table: pa.Table, file: SourceFile) -> pa.Table:
    row = table.slice(table.num_rows - 1).to_pylist()[0]
    label = next((name for name in file.structure.names if _LABEL.fullmatch(row[name])), None)
    others = [field for field in file.structure if field.name != label]
    has_sum = any(row[field.name] for field in others if field.type.is_number)
    texts = [bool(row[field.name]) for field in others if not field.type.is_number]
    if label is None or row[DEFECT] or not has_sum or sum(texts) > len(texts) / 2:
        return table
    detail = f"the last row is labelled {quoted(row[label])}, and would double the sums. Remove it."
    defects = pa.concat_arrays([contiguous(table[DEFECT])[:-1], pa.array([Defect.TOTALS.saying(detail)])])
    return table.set_column(table.column_names.index(DEFECT), DEFECT, defects)
