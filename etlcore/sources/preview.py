"""Reads the start of a file that has no declared fields yet, and proposes some."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.sources import FileSource
from etlcore.fields import (
    CONTROL_COLUMNS,
    DEFECT,
    MAX_PRECISION,
    Field,
    FieldType,
    Structure,
)
from etlcore.fitting import fit
from etlcore.messages import MessageLog
from etlcore.sources import causes
from etlcore.sources.formats.catalog import format_of
from etlcore.sources.formats.headers import folded
from etlcore.sources.notation.canonical import Notation
from etlcore.sources.notation.dates import DAY_FIRST, MONTH_FIRST
from etlcore.sources.source_file import SourceFile

PREVIEW_ROWS = 1000

_LONGEST_NAME = 80  # A survey has whole questions for headers.
_TEXT = FieldType("text")
_TRIED_FIRST = {"bool": "(?i)^(true|false)$", "date": "..", "timestamp": ":", "time": ":"}


@dataclass(frozen=True)
class Preview:
    fields: dict[str, FieldSpec]
    rows: pa.Table  # The first rows as written, under the fields' names, with LINE and DEFECT.
    is_whole: bool  # Whether the file has no more rows.


def preview(source: FileSource, path: Path, log: MessageLog, cells: int = 0) -> Preview:
    """Uses the source's settings, but not its fields. Raises MessageError for a file that cannot be read.

    It reads PREVIEW_ROWS, or as many more as make up `cells`.
    """
    file = SourceFile(path, source, Structure("", ()), MessageLog())
    file.fingerprint()  # Refuses what is no file.
    file_format = format_of(file)
    fields = _text_fields(file_format.columns(file))
    if not fields:
        raise file.error(causes.EMPTY_FILE, "The file has no columns. Export it again.")
    file = replace(file, structure=Structure("", fields), log=log)
    most, tables, count = max(PREVIEW_ROWS, cells // len(fields)), [], 0
    for batch in file_format.read(file):
        tables.append(batch.table)
        if (count := count + batch.table.num_rows) > most:
            break
    rows = pa.concat_tables(tables).slice(0, most) if tables else file.schema.empty_table()
    sound = rows.filter(rows[DEFECT].is_null())
    notations = [
        Notation(source.decimal or decimal, source.date_format or order)
        for decimal, order in ((".", DAY_FIRST), (",", MONTH_FIRST))
    ]
    specs = {
        field.name: FieldSpec(
            type=str(_proposed_type(contiguous(sound[field.name]), notations)),
            column="" if folded(field.column) == folded(field.name) else field.column,
        )
        for field in fields
    }
    return Preview(specs, rows, is_whole=count <= most)


def _text_fields(columns: list[str]) -> tuple[Field, ...]:
    fields, taken = [], {name.casefold() for name in CONTROL_COLUMNS}
    for column in columns:
        name = re.sub(r"\W+", "_", column)[:_LONGEST_NAME].strip("_")
        name = name if name.isidentifier() else f"COLUMN_{name}"
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        fields.append(Field(name, _TEXT, column=column))
    return tuple(fields)


def _proposed_type(column: pa.Array, notations: list[Notation]) -> FieldType:
    cells = column.filter(pc.not_equal(column, "")).unique()
    if not len(cells):
        return _TEXT
    is_code = pc.and_(pc.match_substring_regex(cells, "^0[0-9]+$"), pc.not_equal(cells, "00000000"))
    if is_code.true_count:
        return _TEXT
    for kind, sign in _TRIED_FIRST.items():
        if pc.match_substring_regex(cells, sign).false_count == 0 and _readings(
            cells, FieldType(kind), notations
        ):
            return FieldType(kind)
    readings = _readings(cells, FieldType("float"), notations)
    if not readings or pc.match_substring_regex(cells, "^0[0-9]|^[0-9]+[eE]|[0-9]{19}").true_count:
        return _TEXT
    if any(pc.match_substring_regex(numbers, "[eE]").true_count for numbers in readings):
        return FieldType("float")
    scale = max(len(text.partition(".")[2]) for numbers in readings for text in numbers.to_pylist())
    if not scale:
        return FieldType("int")
    scale = max(scale, 2)  # A spreadsheet shows 12.50 as 12.5, and the next file must not lose its cents.
    return FieldType("dec", min(18 + scale, MAX_PRECISION), scale)


def _readings(cells: pa.Array, field_type: FieldType, notations: list[Notation]) -> list[pa.Array]:
    """The cells in canonical form, under each notation that makes all of them fit the type."""
    readings = (notation.canonical(cells, Field("", field_type)) for notation in notations)
    return [texts for texts in readings if not fit(texts, field_type).failures]
