"""The reader of each kind of source."""

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from etlcore.messages import Message, MessageKind, MessageLog
from etlcore.sources.files.reader import FileReader
from etlcore.sources.python.reader import ExtractorReader
from etlcore.sources.reading import Extraction, Reader, Scope

NO_DATA = MessageKind("I", "DELTA", 11)


def _sql_reader(extraction: Extraction) -> Reader:
    # SQLAlchemy takes a while to import, and most loads need none of it.
    from etlcore.sources.sql.reader import TableReader
    from etlcore.sources.sql.triggered import TriggerReader

    source = extraction.flow.sources[extraction.source]
    assert source.type == "sql"
    if extraction.update_mode != "full" and source.delta and source.delta.type == "trigger":
        return TriggerReader(extraction, source, source.delta)
    return TableReader(extraction, source)


_READERS: dict[str, Callable[[Extraction], Reader]] = {
    "file": FileReader,
    "python": ExtractorReader,
    "sql": _sql_reader,
}


def reader_for(extraction: Extraction) -> Reader:
    return _READERS[extraction.flow.sources[extraction.source].type](extraction)


class WithoutData:
    """An init that sets the pointer and takes no rows."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.kill = getattr(reader, "kill", lambda: None)

    def scope(self, log: MessageLog) -> Scope:
        return self._reader.scope(log)

    def read(self, bounds: dict[str, Any], log: MessageLog) -> Iterator[pa.Table]:
        log.add(Message(NO_DATA, "This init reads no data. The next delta takes what changes from here on."))
        return iter(())
