"""Amounts that have CR or DR in place of a sign. Which is negative depends on whose books they are."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow.compute as pc

from etlcore.sources.files.source_file import Rows, SourceFile
from etlcore.staging.notation.sides import MARKS, marked


def with_signs(file: SourceFile, batches: Iterator[Rows]) -> Iterator[Rows]:
    """A number with both a mark and a sign stays as it is, and is rejected."""
    negative = file.source.negative
    numbers = [field.name for field in file.structure if field.type.is_number] if negative else []
    for rows in batches:
        table = rows.table
        for name in numbers:
            cells = table[name]
            for mark, signed in (("CR" if negative == "CR" else "DR|DB", r"-\1"), (MARKS, r"\1")):
                cells = pc.replace_substring_regex(cells, marked(mark), signed)
            table = table.set_column(table.column_names.index(name), name, cells)
        yield replace(rows, table=table) if numbers else rows
