from typing import Annotated, Literal

from pydantic import Field

from etlcore.definitions.base import Names, Spec, separator_of
from etlcore.definitions.fields import FieldSpec

Lines = Annotated[int, Field(ge=0, le=10_000)]


class FileSource(Spec):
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

    @property
    def separator(self) -> str:
        return separator_of(self.delimiter)


Interval = Annotated[int, Field(ge=0, le=10**18)]


class Delta(Spec):
    type: Literal["date", "timestamp", "number", "trigger"]
    field: str = ""
    # Days, seconds or a count. None is the safe default for each load's target.
    lower: Interval | None = None
    upper: Interval | None = None
    image: Literal["new_status", "additive"] = "new_status"
    clock: Literal["local", "utc"] | None = None  # By which a column without a time zone is filled.
    read_deleted: bool | None = None  # None holds a request whose log has deletions.


class SqlSource(Spec):
    type: Literal["sql"]
    connection: str
    table: str = ""
    query: str = ""
    key: Names = ()
    delta: Delta | None = None
    record_mode: str = ""
    fields: dict[str, FieldSpec]


class PythonSource(Spec):
    type: Literal["python"]
    connection: str = ""
    key: Names = ()
    delta: Delta | None = None
    record_mode: str = ""
    fields: dict[str, FieldSpec]
    extractor: str


Source = Annotated[FileSource | SqlSource | PythonSource, Field(discriminator="type")]
