from typing import ClassVar, Literal

from etlcore.definitions.base import Names
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.sources import Delta, Source


class SqlSource(Source):
    type: Literal["sql"]
    connection: str
    table: str = ""
    query: str = ""
    key: Names = ()
    delta: Delta | None = None
    record_mode: str = ""
    fields: dict[str, FieldSpec]

    path: ClassVar[str] = ""
