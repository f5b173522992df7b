"""Unpacks a backup. tarfile's own filter for that is missing before Python 3.11.4, and so in Debian 12."""

import os
import shutil
import tarfile
from pathlib import Path, PurePosixPath


def unpack(archive: tarfile.TarFile, folder: Path) -> None:
    """Only files and folders inside `folder` are made. Raises TarError for anything else."""
    for member in archive:
        name = PurePosixPath(member.name)
        is_file = member.isfile() or member.islnk() or member.issym()  # A link becomes a copy.
        if name.is_absolute() or ".." in name.parts or not (is_file or member.isdir()):
            raise tarfile.TarError(f"{member.name} is no file of a home.")
        path = folder / name
        (path.parent if is_file else path).mkdir(parents=True, exist_ok=True)
        if is_file:
            _copy(archive, member, path)


def _copy(archive: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> None:
    try:
        content = archive.extractfile(member)
    except (KeyError, RecursionError):
        content = None
    if content is None:
        raise tarfile.TarError(f"{member.name} is a link to no file of the backup.")
    path.touch(mode=member.mode & 0o755 | 0o600)
    with content, path.open("wb") as file:
        shutil.copyfileobj(content, file)
    os.utime(path, (member.mtime, member.mtime))  # Deltas of files and housekeeping go by it.
