from typing import Literal

from etlcore.definitions.base import Spec
from etlcore.definitions.fields import FieldSpec


class FileSource(Spec):
    type: Literal["file"]
    path: str = ""
    encoding: str = ""
    delimiter: str = ""
    decimal: Literal[".", ","] | None = None
    date_format: str = ""
    header: bool = True
    sheet: str = ""
    record_mode: str = ""
    fields: dict[str, FieldSpec]


Source = FileSource
