"""What every kind of destination is given, and what it promises."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple, Protocol

import pyarrow as pa

from etlcore.destinations.receipts import Receipt, TableHistory
from etlcore.fields import Structure
from etlcore.messages import MessageError, MessageKind
from etlcore.storage.duckdb_connection import Database
from etlcore.storage.files import Storage
from etlcore.stores.state import Output

if TYPE_CHECKING:
    from etlcore.publishing.keys.earlier_keys import EarlierKey

WRITE_FAILED = MessageKind("E", "DESTINATION", 2)
TOO_MANY_ROWS = MessageKind("E", "DESTINATION", 5)


@dataclass(frozen=True)
class Payload:
    """One request on its way out."""

    request: int
    load: str
    started_at: datetime
    marker: str  # No other request of any installation has it.
    owner: str  # The same for all requests of this installation into this destination.
    storage: Storage
    structure: Structure
    outputs: Sequence[Output]

    @property
    def rows(self) -> int:
        return sum(file.rows for output in self.outputs for file in output.files)


class ReadBack(NamedTuple):
    """What reading a table's rows has shown of the table itself."""

    exists: bool
    is_own: bool = False  # Loadlight has created it, so it held no rows before.
    uuid_fields: Collection[str] = ()  # It keeps their value, but not their case or their hyphens.


class Writer(Protocol):
    """The way out for one payload. Its methods raise MessageError."""

    @abstractmethod
    def publish(self, may_commit: Callable[[Receipt], bool]) -> None:
        """Writes all unseen, asks `may_commit`, and only on a yes makes it visible, in one step."""

    @abstractmethod
    def has_arrived(self, receipt: Receipt) -> bool:
        """Whether the attempt that got this receipt committed. After a no, it never will."""

    @abstractmethod
    def tidy(self, receipt: Receipt) -> None:
        """Removes what an attempt left behind, once it is on record that it did not commit."""


class Table(Writer, Protocol):
    """The writer of a kind that keeps rows. Through it, safeguards see what earlier requests have left."""

    @abstractmethod
    def exists(self) -> bool:
        """False if it has been dropped, or has never been written."""

    @abstractmethod
    def history(self) -> TableHistory:
        """What it still holds of earlier requests."""

    @abstractmethod
    def stored_among(self, keys: pa.Table) -> pa.Table:
        """Those of these keys for which it has a row."""

    @abstractmethod
    def read_back(self, fields: Sequence[str], take: Callable[[pa.Table], None]) -> ReadBack:
        """Gives `take` all its rows, a batch at a time, with these fields as `as_text` writes their values.

        A value that its field cannot hold exactly comes as it is stored. It changes nothing in the table.
        """

    @abstractmethod
    def keys_in(self, key: "EarlierKey") -> pa.Table:
        """At least those of its keys that may have an earlier spelling, under the fields' names and types."""

    @abstractmethod
    def change_keys(self, key: "EarlierKey", pairs: Database) -> None:
        """Gives all those keys their present spelling, or none. `pairs` holds what the key has found."""


class NotCommittedError(MessageError):
    """The commit is known to have failed, though a later look could not tell."""
