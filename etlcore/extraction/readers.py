"""The reader of each kind of source."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from etlcore.extraction.files import FileReader
from etlcore.extraction.order import Order, Reader, Scope
from etlcore.messages import Message, MessageKind, MessageLog

NO_DATA = MessageKind("I", "DELTA", 11)

_READERS = {"file": FileReader}


def reader_for(order: Order) -> Reader:
    return _READERS[order.flow.sources[order.source].type](order)


class WithoutData:
    """An init that sets the pointer and takes no rows."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def scope(self, log: MessageLog) -> Scope:
        return self._reader.scope(log)

    def read(self, bounds: dict[str, Any], log: MessageLog) -> Iterator[pa.Table]:
        log.add(Message(NO_DATA, "This init reads no data. The next delta takes what changes from here on."))
        return iter(())
