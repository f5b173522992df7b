"""What is kept of a publication into a destination. Importing this is quick."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from etlcore.messages import Message, MessageKind

DELIVERED = MessageKind("I", "DESTINATION", 1)
OUTCOME_UNKNOWN = MessageKind("E", "DESTINATION", 6)
AFTER_DELETION = MessageKind("I", "DESTINATION", 7)

# JSON with "place" and "rows". A table adds "deleted", "altered" and "was_empty", and a file its "draft" and
# "identity".
Receipt = dict[str, Any]


class Write(NamedTuple):
    marker: str
    request: int
    written_at: datetime


class TableHistory(NamedTuple):
    """What a table's own database says of earlier requests."""

    has_rows: bool
    writes: Sequence[Write] = ()  # In order.
    requests: set[int] | None = None  # Those in its request column, if it has one.


def arrival(receipt: Receipt) -> Message:
    rows, deleted = receipt["rows"], receipt.get("deleted")
    first = f", after removing {deleted:,}" if deleted else ""
    altered = (
        f" The table was altered first: {'; '.join(receipt['altered'])};" if "altered" in receipt else ""
    )
    return Message(DELIVERED, f"Wrote {rows:,} row{'s' * (rows != 1)} to {receipt['place']}{first}.{altered}")


def identity(file: Path) -> str:
    status = file.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


def is_untouched(receipt: Receipt) -> bool:
    """Whether the file is still there as it was written."""
    try:
        return identity(Path(receipt["place"])) == receipt["identity"]
    except OSError:
        return False
