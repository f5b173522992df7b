"""A field that numbers a file's records, so that a snapshot can replace rows that have no key."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow as pa

from etlcore.columns import counting
from etlcore.fields import Structure
from etlcore.sources.files.spec import FileSource


def as_in_the_file(source: FileSource) -> FileSource:
    """Without the field that no column fills."""
    fields = {n: spec for n, spec in source.fields.items() if n.casefold() != source.row_number.casefold()}
    return source.model_copy(update={"fields": fields, "row_number": ""})


def fields_in_the_file(source: FileSource, structure: Structure) -> Structure:
    numbering = structure[source.row_number]
    key = () if numbering.name in structure.key else structure.key
    return replace(structure, fields=tuple(field for field in structure if field is not numbering), key=key)


def numbered(tables: Iterable[pa.Table], source: FileSource, structure: Structure) -> Iterator[pa.Table]:
    name, first = structure[source.row_number].name, 1
    for table in tables:
        numbers = counting(table.num_rows, first).cast(pa.string())
        yield table.add_column(structure.names.index(name), name, numbers)
        first += table.num_rows
