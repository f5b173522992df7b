"""The messages of one package."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.fields import LINE, RECORD
from etlcore.messages import Message, MessageKind, MessageLog

NO_RECORD_COLUMN = MessageKind("I", "PACKAGE", 1)
MODE_LOST = MessageKind("E", "PACKAGE", 2)
GROUP_LOST = MessageKind("E", "PACKAGE", 3)
FIELD_NOT_LISTED = MessageKind("E", "PACKAGE", 4)
UNKNOWN_MODE = MessageKind("E", "PACKAGE", 5)
ADDITIVE_REFUSED = MessageKind("E", "PACKAGE", 6)
DELETION_REFUSED = MessageKind("E", "PACKAGE", 7)
KEY_MISSING = MessageKind("E", "PACKAGE", 8)


class PackageLog(MessageLog):
    """Gives each message the file line of its record.

    Rows that a routine adds are numbered on from the package's last record. They have no source record
    that could be rejected and repaired, so an error on one is an error on no record.
    """

    def __init__(self, staged: pa.Table) -> None:
        super().__init__()
        self.misfits: list[Message] = []  # All errors that a wider field may mend, however many.
        self._records = staged.num_rows
        self._lines = staged[LINE] if LINE in staged.column_names else None

    def add(self, message: Message) -> None:
        if message.record is not None and message.record > self._records:
            message = replace(message, record=None, text=f"In a row that a routine added: {message.text}")
        elif message.record is not None and self._lines is not None:
            message = replace(message, line=self._lines[message.record - 1].as_py())
        super().add(message)
        if message.kind[:2] == ("E", "VALUE"):
            self.misfits.append(message)

    def add_for_rows(self, rows: pa.Table, messages: dict[int, Message]) -> None:
        """Adds messages that are given by their row's index."""
        indices = sorted(messages)
        records = rows[RECORD].take(pa.array(indices, pa.int64())).to_pylist() if indices else []
        for index, record in zip(indices, records, strict=True):
            self.add(replace(messages[index], record=record))

    def without_rejected(self, rows: pa.Table) -> pa.Table:
        if not self.rejections:
            return rows
        rejected = pc.is_in(rows[RECORD], pa.array(list(self.rejections), pa.int64()))
        return rows.filter(pc.invert(rejected)) if pc.any(rejected).as_py() else rows
