"""What is kept of a publication into a destination. Importing this is quick."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from etlcore.messages import MessageKind
from etlcore.stored import Stored

DELIVERED = MessageKind("I", "DESTINATION", 1)
OUTCOME_UNKNOWN = MessageKind("E", "DESTINATION", 6)
AFTER_DELETION = MessageKind("I", "DESTINATION", 7)


class Receipt(Stored):
    """What a request has written, or is committing. Each kind derives its own."""

    place: str  # Requests with the same place have written to the same file or table.
    rows: int
    was_empty: bool = False  # Of a kind that keeps rows: it had none, so Verify can account for all.
    is_to_be_removed: bool = False  # Loadlight sets it when the request is deleted, until its undo has run.


class Write(NamedTuple):
    marker: str
    request: int
    written_at: datetime


class TableHistory(NamedTuple):
    """What a table's own database says of earlier requests."""

    has_rows: bool
    writes: Sequence[Write] = ()  # In order.
    requests: set[int] | None = None  # Those in its request column, if it has one.


def rows_written(receipt: Receipt) -> str:
    return f"Wrote {receipt.rows:,} row{'s' * (receipt.rows != 1)} to {receipt.place}"
