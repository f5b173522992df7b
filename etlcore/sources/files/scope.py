"""The bounds and the pointer of a source of files. Importing this is quick."""

from etlcore.sources.files.choosing.known_files import File
from etlcore.sources.files.choosing.replaced_files import Replacement
from etlcore.sources.scope import Bounds, Pointer


class FileBounds(Bounds):
    files: list[File] | None = None  # Those that a delta has chosen. None reads all that the path matches.


class FilePointer(Pointer):
    """It has only one request's files. All pointers since the init together tell what is loaded."""

    files: list[File] = []
    empty_files: list[str] = []  # The digests of those that are known to have had no records.
    replacements: list[Replacement] = []  # Of its files, noted when a remedy deletes the request.
    undone_ns: int = 0  # When its request was undone. It is never stored.


def files_in(bounds: Bounds | None) -> list[File]:
    return list(FileBounds.of(bounds).files or ())
