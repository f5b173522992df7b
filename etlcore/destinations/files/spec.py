from typing import ClassVar, Literal, cast

from etlcore.definitions.base import separator_of
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.targets import Destination


class FileDestination(Destination):
    type: Literal["file"]
    path: str
    file_format: Literal["csv", "parquet", "xlsx", "excel"] | None = None  # None leaves it to the path.
    delimiter: str = ","
    decimal: Literal[".", ","] = "."
    for_spreadsheets: bool | None = None  # None holds a request with text that a spreadsheet would run.
    record_mode_column: str = ""
    request_column: str = ""
    fields: dict[str, FieldSpec]

    connection: ClassVar[str] = ""
    key: ClassVar[tuple[str, ...]] = ()
    dropped_by_reader: ClassVar[bool] = False

    @property
    def separator(self) -> str:
        return separator_of(self.delimiter)


def as_files(spec: Destination) -> FileDestination | None:
    """The settings of a destination whose kind writes files. None for any other."""
    return cast(FileDestination, spec) if spec.kind.writes_files else None
