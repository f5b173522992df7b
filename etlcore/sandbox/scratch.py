"""A child's own folder: its temporary files, and the files of stores that the worker lends it."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_PREFIX = "loadlight-routine-"
_SECONDS_TO_LOCK = 60


class Scratch:
    def __init__(self, parent: Path | None) -> None:
        if parent:
            parent.mkdir(exist_ok=True)
            _remove_abandoned(parent)
        self._folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        self.lent, self.temporary = self._folder / "lent", self._folder / "tmp"
        self.lent.mkdir()
        self.temporary.mkdir()
        self._lock = os.open(self._folder, os.O_RDONLY)
        with suppress(OSError):  # Where folders cannot be locked, none counts as abandoned either.
            fcntl.flock(self._lock, fcntl.LOCK_EX)

    def lend(self, root: Path, paths: Iterable[str]) -> Path:
        """A folder that the child can read, with these files under the same relative paths."""
        folder = Path(tempfile.mkdtemp(dir=self.lent))
        for path in set(paths):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(root / path, folder / path)
            except OSError:  # Another file system, or one without hard links.
                shutil.copyfile(root / path, folder / path)
        return folder

    def take_back(self) -> None:
        for folder in self.lent.iterdir():
            shutil.rmtree(folder)

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        os.close(self._lock)


def _remove_abandoned(parent: Path) -> None:
    """A worker that was killed has left its folders, but not their locks."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _SECONDS_TO_LOCK:
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
                finally:
                    os.close(descriptor)
