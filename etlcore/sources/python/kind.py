"""The entry of the kind `python`."""

from typing import TYPE_CHECKING

from etlcore.definitions.kinds import Place
from etlcore.sources.kinds import SourceKind
from etlcore.sources.python.spec import PythonSource

if TYPE_CHECKING:
    from etlcore.sources.reading import Extraction, Reader


def _reader(source: PythonSource, extraction: "Extraction") -> "Reader":
    from etlcore.sources.python.reader import ExtractorReader

    return ExtractorReader(extraction)


PYTHON = SourceKind(
    spec=PythonSource,
    title="Python extractor",
    noun="Python",
    summary=lambda source: ("Python extractor", source.connection),
    reader=_reader,
    place=lambda source: Place(),
    code_settings=("extractor",),
    reads_files=False,
    reads_table=False,
    runs_extractor=True,
    applies_filter=True,
    deltas=("date", "timestamp", "number"),
)
