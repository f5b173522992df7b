"""Whether the files that a remedy would read again are still there, with the content that was loaded."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from etlapp.loads.models import LoadRequest
from etlcore.messages import EXAMPLES, MessageError
from etlcore.sources.files.choosing.known_files import File, look_at
from etlcore.sources.files.records import matching_files
from etlcore.sources.files.scope import files_in
from etlcore.sources.files.source_file import file_name
from etlcore.sources.files.spec import FileSource

Needed = tuple[int, File]  # With the request that read it.


def files_of(requests: Iterable[LoadRequest]) -> list[Needed]:
    return [
        (each.pk, file) for each in requests if not each.is_without_data for file in files_in(each.bounds)
    ]


def objection_to_files(request: LoadRequest, source: FileSource, needed: Iterable[Needed]) -> str:
    """Names those that the request would not find if it read its source again. A file may be renamed."""
    wanted = {(file.path, file.sha256): (number, file) for number, file in needed}
    paths = [Path(request.file)] if request.file else matching_files(source)
    present = Counter(_contents(paths, [file for _, file in wanted.values()]))
    missing = []
    for number, file in wanted.values():
        if present[file.sha256]:
            present[file.sha256] -= 1
        else:
            missing.append(f"{file_name(file.path)} of request {number} {_fate(Path(file.path), paths)}")
    if not missing:
        return ""
    more = f", and so on for {len(missing) - EXAMPLES:,} more files" if missing[EXAMPLES:] else ""
    advice = (
        "This request reads only the file that it was given."
        if request.file
        else "Put what was loaded back where the source looks, under another name if need be."
    )
    return f"Not all can be read again: {', '.join(missing[:EXAMPLES])}{more}. {advice}"


def _fate(path: Path, read: list[Path]) -> str:
    return "has other content now" if path in read else "would not be read" if path.exists() else "is gone"


def _contents(paths: Iterable[Path], files: list[File]) -> Iterator[str]:
    sizes, untouched = {file.size for file in files}, {(file.path, file.changed_ns): file for file in files}
    for path in paths:
        with suppress(OSError, MessageError):  # What cannot be read is as good as gone.
            status = path.stat()
            if known := untouched.get((str(path), status.st_ctime_ns)):
                yield known.sha256
            elif status.st_size in sizes and path.is_file():
                yield _digest(path, status.st_ctime_ns)


@lru_cache(maxsize=4096)
def _digest(path: Path, changed_ns: int) -> str:
    """A request's page asks again and again."""
    return look_at(path, {}).sha256
