"""Reads a source of any kind into tables for staging."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from etlcore.definitions.sources import Source
from etlcore.fields import Structure
from etlcore.messages import MessageLog
from etlcore.sources.files import matching_files, read_files

__all__ = ["matching_files", "read_source"]

_READERS = {"file": read_files}


def read_source(
    source: Source, structure: Structure, log: MessageLog, paths: Sequence[Path] | None = None
) -> Iterator[pa.Table]:
    """Streams the source's fields as they are written, with LINE, FILE, NOTATION and DEFECT.

    `paths` take the place of the source's own. A fault of the source as a whole raises MessageError.
    """
    return _READERS[source.type](source, structure, log, paths)
