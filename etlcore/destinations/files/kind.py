"""The entry of the kind `file`."""

from typing import TYPE_CHECKING

from etlcore.definitions.kinds import Place
from etlcore.destinations.files.checks import check_file, check_load_into_file
from etlcore.destinations.files.paths import format_of
from etlcore.destinations.files.spec import FileDestination
from etlcore.destinations.files.undo import REMOVAL
from etlcore.destinations.kinds import Access, Description, DestinationKind, Fact
from etlcore.fields import Structure
from etlcore.messages import MessageLog

if TYPE_CHECKING:
    import pyarrow as pa

    from etlcore.destinations.writer import Payload, Writer

_FORMATS = {"csv": "CSV", "parquet": "Parquet", "xlsx": "Excel"}
_RECORDS = (
    "Each request writes one file. A full load replaces a file of the same name, "
    "and a delta or a repost does not"
)
_FORMULAS = {
    True: "Gets an apostrophe where it looks like a formula",
    False: "Exactly as it is",
    None: "Holds the request where a spreadsheet would run it",
}


def _writer(spec: FileDestination, payload: "Payload", access: Access) -> "Writer":
    from etlcore.destinations.files.writer import FileWriter

    return FileWriter(spec, payload, access.check_file)


def _check_rows(spec: FileDestination, target: Structure, rows: "pa.Table", log: MessageLog) -> None:
    from etlcore.destinations.files.formulas_in_csv import report_formulas

    report_formulas(spec, target, rows, log)


def _describe(spec: FileDestination) -> Description:
    facts = [Fact("Path", spec.path, is_literal=True), Fact("Records", _RECORDS)]
    if format_of(spec) == "csv":
        facts += [
            Fact("Delimiter", f"“{spec.delimiter}”", is_literal=True),
            Fact("Decimal mark", "Comma" if spec.decimal == "," else "Point"),
            Fact("Text", _FORMULAS[spec.for_spreadsheets]),
        ]
    return Description(f"{_FORMATS[format_of(spec)]} file", "File", spec.path, facts)


FILE = DestinationKind(
    spec=FileDestination,
    title="File",
    noun="file",
    describe=_describe,
    writer=_writer,
    undo=REMOVAL,
    check=check_file,
    check_load=check_load_into_file,
    check_rows=_check_rows,
    place=lambda spec: Place(),
    code_settings=(),
    keeps_rows=False,
    writes_files=True,
)
