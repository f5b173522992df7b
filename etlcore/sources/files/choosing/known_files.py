"""What a delta's pointer notes of a file, and how it knows that file again."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from etlcore.messages import Message, MessageError, MessageKind

UNREADABLE = MessageKind("E", "DELTA", 1)


@dataclass(frozen=True)
class File:
    path: str
    size: int
    changed_ns: int
    sha256: str
    written_ns: int = 0  # Unlike the other time, it stays when the file is moved. 0 if not known.
    place: str = field(default="", compare=False)  # The path that gives it its turn, if it was renamed.

    @property
    def turn(self) -> str:
        return self.place or self.path


def look_at(path: Path, known: dict[str, File]) -> File:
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
    return File(str(path), status.st_size, status.st_ctime_ns, digest, status.st_mtime_ns)


def is_moved(file: File, loaded: dict[str, File]) -> bool:
    """A file that was written after its twin had been loaded is a new delivery, even if the twin is gone."""
    return any(
        twin.sha256 == file.sha256
        and twin.path != file.path
        and (file.written_ns == twin.written_ns or file.written_ns <= twin.changed_ns)
        and not is_still_there(twin)
        for twin in loaded.values()
    )


def is_still_there(file: File) -> bool:
    path = Path(file.path)
    return path.is_file() and look_at(path, {file.path: file}).sha256 == file.sha256
