"""Which files a request reads. A delta loads each content once, whatever its name."""

import hashlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from etlcore.definitions.sources import FileSource
from etlcore.extraction.order import Order, Scope
from etlcore.messages import Message, MessageError, MessageKind, MessageLog
from etlcore.sources.files import matching_files, read_source

UNREADABLE = MessageKind("E", "DELTA", 1)
CHANGED_MEANWHILE = MessageKind("E", "DELTA", 2)
CHANGED_FILE = MessageKind("W", "DELTA", 3)
NOTHING_NEW = MessageKind("I", "DELTA", 4)
SAME_CONTENT = MessageKind("I", "DELTA", 5)


@dataclass(frozen=True)
class _File:
    path: str
    size: int
    changed_ns: int
    sha256: str


class FileReader:
    def __init__(self, order: Order) -> None:
        self._order = order
        source = order.flow.sources[order.source]
        assert isinstance(source, FileSource)
        self._source = source

    def scope(self, log: MessageLog) -> Scope:
        if self._order.update_mode == "full":
            return Scope({})
        files = [asdict(file) for file in self._new_files(log)]
        if not files:
            log.add(Message(NOTHING_NEW, f"No file that is not loaded yet matches {self._pattern}."))
            return Scope({"files": []})
        label = Path(files[-1]["path"]).name + (f" and {len(files) - 1} before it" if files[1:] else "")
        return Scope({"files": files}, {"files": files, "label": label})

    def read(self, bounds: dict[str, Any], log: MessageLog) -> Iterator[pa.Table]:
        order = self._order
        if "files" not in bounds:
            yield from read_source(self._source, order.structure, log, [order.file] if order.file else None)
            return
        for file in (_File(**noted) for noted in bounds["files"]):
            yield from read_source(self._source, order.structure, log, [Path(file.path)])
            if _look_at(Path(file.path), {file.path: file}).sha256 != file.sha256:
                text = f"{file.path} changed after this request had chosen it. Restart the request."
                raise MessageError(Message(CHANGED_MEANWHILE, text))

    @property
    def _pattern(self) -> str:
        return str(self._order.file or self._source.path)

    def _new_files(self, log: MessageLog) -> Iterator[_File]:
        loaded = [_File(**file) for pointer in self._order.pointers for file in pointer.get("files", ())]
        by_path, by_content = {file.path: file for file in loaded}, {file.sha256: file for file in loaded}
        for path in [self._order.file] if self._order.file else matching_files(self._source):
            file = _look_at(path, by_path)
            if twin := by_content.get(file.sha256):
                if twin.path != file.path:
                    log.add(Message(SAME_CONTENT, f"{path} is left out: it has the content of {twin.path}."))
                continue
            if self._order.accumulates and file.path in by_path:
                text = (
                    f"{path} was loaded before and has changed since. The target adds rows up, so those that "
                    "it had before would count twice. Set the request green only if all of its rows are new."
                )
                log.add(Message(CHANGED_FILE, text))
            by_content[file.sha256] = file
            yield file


def _look_at(path: Path, known: dict[str, _File]) -> _File:
    """Reads the content only if the file was touched. No program can set the time that this goes by."""
    try:
        status, before = path.stat(), known.get(str(path))
        if before and (before.size, before.changed_ns) == (status.st_size, status.st_ctime_ns):
            return before
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        text = f"{path} cannot be read: {error.strerror}. Check the path and its rights."
        raise MessageError(Message(UNREADABLE, text)) from error
    return _File(str(path), status.st_size, status.st_ctime_ns, digest)
