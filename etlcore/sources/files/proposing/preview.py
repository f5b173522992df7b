"""Reads the start of a file that has no declared fields yet, and proposes some."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from etlcore.definitions.fields import FieldSpec
from etlcore.fields import CONTROL_COLUMNS, DEFECT, Field, FieldType, Structure
from etlcore.messages import MessageLog
from etlcore.sources.files import causes
from etlcore.sources.files.formats.catalog import format_of
from etlcore.sources.files.formats.headers import column_number, folded
from etlcore.sources.files.proposing.marks import Marks, marked_columns, marks_of
from etlcore.sources.files.proposing.types import proposed_types
from etlcore.sources.files.source_file import Look, SourceFile
from etlcore.sources.files.spec import FileSource
from etlcore.staging.notation.canonical import Notation
from etlcore.staging.notation.dates import DAY_FIRST, MONTH_FIRST

PREVIEW_ROWS = 1000

_LONGEST_NAME = 80  # A scan has whole questions for headers.
_TEXT = FieldType("text")


@dataclass(frozen=True)
class Preview:
    source: FileSource
    columns: tuple[Field, ...]  # All of them text.
    rows: pa.Table  # The first rows as written, under the fields' names, with LINE and DEFECT.
    is_whole: bool  # Whether the file has no more rows.
    looks: Mapping[str, Look]
    body_line: int  # As those of `Rows`.
    last_line: int
    marks: Marks | None  # For text that may have fixed widths.

    @property
    def fields(self) -> dict[str, FieldSpec]:
        """Their types fit most rows, as totals and notes can only be told from records by the types."""
        return self.fields_for(self.rows, Notation(), is_tolerant=True)

    def fields_for(self, rows: pa.Table, found: Notation, is_tolerant: bool = False) -> dict[str, FieldSpec]:
        decimal, order = self.source.decimal or found.decimal, self.source.date_format or found.date_format
        usual = [Notation(".", DAY_FIRST), Notation(",", MONTH_FIRST)]
        notations = list(dict.fromkeys([Notation(decimal or ".", order or DAY_FIRST), *usual]))
        headers = {
            each.name: "" if column_number(each.column, True) else each.column for each in self.columns
        }
        sound = rows.filter(rows[DEFECT].is_null())
        types = proposed_types(sound, headers, self.looks, notations, self.source.empty_values, is_tolerant)
        return {
            each.name: FieldSpec(
                type=str(types[each.name]),
                column="" if folded(each.column) == folded(each.name) else each.column,
                position=each.position,
            )
            for each in self.columns
        }


def preview(
    source: FileSource,
    path: Path,
    log: MessageLog,
    cells: int = 0,
    boundaries: Sequence[int] | None = None,
    name: str = "",
) -> Preview:
    """Uses the source's settings, but not its fields. Raises MessageError for a file that cannot be read.

    It reads PREVIEW_ROWS, or as many more as make up `cells`. `boundaries` are those of fixed-width columns.
    """
    file = SourceFile(path, source.model_copy(update={"fields": {}}), Structure(name, ()), MessageLog())
    file.fingerprint()  # Refuses what is no file.
    file_format, marks = format_of(file), marks_of(file, boundaries)
    if marks and marks.boundaries:
        fields = _text_fields(marked_columns(file, marks))
    else:
        fields = _text_fields([(column, "") for column in file_format.columns(file)])
    if not fields:
        raise file.error(causes.EMPTY_FILE, "The file has no columns. Export it again.")
    file = replace(file, structure=Structure(name, fields), log=log)
    most, tables, count = max(PREVIEW_ROWS, cells // len(fields)), [], 0
    looks, body_line, last_line = dict[str, Look](), 0, 0
    for batch in file_format.read(file):
        tables.append(batch.table)
        looks, body_line, last_line = looks or batch.looks(), batch.body_line, batch.last_line
        if (count := count + batch.table.num_rows) > most:
            break
    rows = pa.concat_tables(tables).slice(0, most) if tables else file.schema.empty_table()
    return Preview(source, fields, rows, count <= most, looks, body_line, last_line, marks)


def _text_fields(columns: Sequence[tuple[str, str]]) -> tuple[Field, ...]:
    """Takes each column's header and position."""
    fields, taken = [], {name.casefold() for name in CONTROL_COLUMNS}
    for column, position in columns:
        name = re.sub(r"\W+", "_", column)[:_LONGEST_NAME].strip("_")
        name = name if name.isidentifier() else f"COLUMN_{name}"
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        is_numbered = bool(position and column_number(column, True))
        fields.append(Field(name, _TEXT, column="" if is_numbered else column, position=position))
    return tuple(fields)
