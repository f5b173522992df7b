"""The entry of the kind `file`."""

from typing import TYPE_CHECKING

from etlcore.definitions.kinds import Faults, Place
from etlcore.sources.files.spec import FileSource
from etlcore.sources.kinds import SourceKind

if TYPE_CHECKING:
    from etlcore.sources.reading import Extraction, Reader


def _reader(source: FileSource, extraction: "Extraction") -> "Reader":
    from etlcore.sources.files.reader import FileReader

    return FileReader(extraction)


def _check(source: FileSource) -> Faults:
    from etlcore.sources.files.checks import faults_of

    return faults_of(source)


def _objection_to_delta(source: FileSource, name: str) -> str:
    if source.row_number:
        return f'"{name}" numbers its rows anew each time, so it has no delta. Use "snapshot" or "full".'
    if source.pick:
        return f'"{name}" picks one file, and a delta reads every new one. Remove its "pick".'
    return ""


FILE = SourceKind(
    spec=FileSource,
    title="File",
    noun="file",
    summary=lambda source: ("File", source.path.rpartition("/")[2]),
    reader=_reader,
    check=_check,
    objection_to_delta=_objection_to_delta,
    place=lambda source: Place(),
    code_settings=(),
    reads_files=True,
    reads_table=False,
    runs_extractor=False,
    applies_filter=False,
    deltas=(),
)
