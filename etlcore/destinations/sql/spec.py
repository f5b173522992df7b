from typing import ClassVar, Literal

from etlcore.definitions.base import Names
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.targets import Destination


class SqlDestination(Destination):
    type: Literal["sql"]
    connection: str
    table: str
    key: Names = ()  # With a key, rows are upserted. Without one, they are appended.
    empty_as_null: bool = False  # For char and text fields outside the key.
    dropped_by_reader: bool = False  # So a delta may make the table anew.
    record_mode_column: str = ""
    request_column: str = ""
    fields: dict[str, FieldSpec]

    path: ClassVar[str] = ""
