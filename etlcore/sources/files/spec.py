"""The settings of a source that reads files. Importing this is quick."""

from dataclasses import replace
from typing import Annotated, ClassVar, Literal, cast

from pydantic import Field

from etlcore import fields as engine
from etlcore.definitions.base import Names, separator_of
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.flow import Flow
from etlcore.definitions.sources import Source

Lines = Annotated[int, Field(ge=0, le=10_000)]


class FileSource(Source):
    type: Literal["file"]
    path: str = ""
    pick: Literal["latest", "last_by_name", "last_written"] | None = None  # None reads all that match.
    encoding: str = ""
    delimiter: str = ""
    quote: str = ""  # Unset, it is the double quote, and a file that plainly has another is refused.
    escape: str = ""
    multiline: bool | None = None  # None holds a quoted cell whose lines look like records.
    decimal: Literal[".", ","] | None = None
    negative: Literal["CR", "DR"] | None = None  # Which of these marks behind a number is its minus sign.
    date_format: str = ""
    century_start: Annotated[int, Field(ge=1, le=9900)] | None = None
    empty_values: Names = ()
    header: bool = True
    header_row: Annotated[int, Field(ge=1, le=10_000)] | None = None
    skip_rows: Lines = 0
    skip_footer: Lines = 0
    skip_records: bool = False  # The skipped lines may look like records.
    skip_labels: Names = ()  # Of rows that are no records, wherever they stand.
    # None leaves out what a grand total confirms.
    totals: Literal["none", "subtotals", "differences"] | None = None
    total_labels: Names = ()
    total_tolerance: Annotated[float, Field(ge=0, le=10**15)] = 0
    sheet: str = ""
    member: str = ""
    record_mode: str = ""
    row_number: str = ""  # The field that numbers the records.
    fields: dict[str, FieldSpec]

    connection: ClassVar[str] = ""
    key: ClassVar[tuple[str, ...]] = ()
    delta: ClassVar[None] = None  # Its delta reads the files that are new.

    @property
    def separator(self) -> str:
        return separator_of(self.delimiter)

    def as_read(self, field: engine.Field) -> engine.Field:
        if not (self.century_start or self.empty_values):
            return field
        return replace(field, century_start=self.century_start, empty_values=self.empty_values)


def file_source(flow: Flow, name: str) -> FileSource | None:
    """The settings of a source whose kind reads files. None for any other source, and for a store."""
    source = flow.sources.get(name)
    return cast(FileSource, source) if source and source.kind.reads_files else None
