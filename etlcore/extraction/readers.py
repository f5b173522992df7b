"""The reader of each kind of source."""

from etlcore.extraction.files import FileReader
from etlcore.extraction.order import Order, Reader

_READERS = {"file": FileReader}


def reader_for(order: Order) -> Reader:
    return _READERS[order.flow.sources[order.source].type](order)
