from typing import ClassVar, Literal

from etlcore.definitions.base import Names
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.sources import Delta, Source


class PythonSource(Source):
    type: Literal["python"]
    connection: str = ""
    key: Names = ()
    delta: Delta | None = None
    record_mode: str = ""
    fields: dict[str, FieldSpec]
    extractor: str

    path: ClassVar[str] = ""
