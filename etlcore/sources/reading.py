"""Reads a source into tables of its fields as written."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from etlcore.columns import counting
from etlcore.definitions.sources import FileSource, Source
from etlcore.fields import DEFECT, FILE, LINE, NOTATION, Structure
from etlcore.messages import Message, MessageError, MessageKind, MessageLog


def matching_files(source: FileSource) -> list[Path]:
    return sorted(map(Path, glob.glob(source.path)))  # noqa: PTH207


def read_source(
    source: Source, structure: Structure, log: MessageLog, paths: Sequence[Path] | None = None
) -> Iterator[pa.Table]:
    columns = [field.column or field.name for field in structure]
    options = pa.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.string()), include_columns=columns)
    for path in paths or matching_files(source) or [Path(source.path)]:
        line = 2
        try:
            for batch in pa.csv.open_csv(path, convert_options=options):
                rows = batch.num_rows
                extra = {
                    LINE: counting(rows, line),
                    FILE: pa.repeat(path.name, rows).dictionary_encode(),
                    NOTATION: pa.repeat("", rows).dictionary_encode(),
                    DEFECT: pa.nulls(rows, pa.string()),
                }
                yield pa.table(dict(zip(structure.names, batch.columns, strict=True)) | extra)
                line += rows
        except (OSError, pa.ArrowException) as error:
            raise MessageError(Message(MessageKind("E", "FILE", 1), f"{path}: {error}")) from error
