"""A file as a destination: written as a hidden draft, and renamed into place.

The draft is the marker. It can be renamed only once: into place by the attempt that wrote it, or aside by
whoever looks whether that happened. So an attempt that wakes late finds nothing left to rename.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from etlcore.databases.writing.faults import fault
from etlcore.destinations.files.formats import write_file
from etlcore.destinations.files.paths import filled
from etlcore.destinations.files.receipt import FileReceipt, identity_of
from etlcore.destinations.files.spec import FileDestination
from etlcore.destinations.receipts import Receipt
from etlcore.destinations.writer import WRITE_FAILED, NotCommittedError, Payload
from etlcore.storage.files import sync


class FileWriter:
    def __init__(
        self,
        spec: FileDestination,
        payload: Payload,
        check: Callable[[Path], None] = lambda path: None,
    ) -> None:
        """`check` raises MessageError for a place that must not be written."""
        self._check = check
        self._spec, self._payload = spec, payload
        self._path = filled(spec.path, payload.request, payload.load, payload.started_at)
        self._prefix = f".loadlight-{payload.owner}-"

    def publish(self, may_commit: Callable[[Receipt], bool]) -> None:
        with self._explained():
            self._check(self._path)
            # Missing folders are made last, so that a red request leaves none.
            folder = next(parent for parent in self._path.parents if parent.exists())
            # Listed before `may_commit` confirms this attempt, so none of them belongs to a later one.
            leftovers = list(folder.glob(f"{self._prefix}*"))
            draft = folder / f"{self._prefix}{uuid4().hex}.draft"
            if not may_commit(self._write(draft)):
                draft.unlink(missing_ok=True)
                return
            for leftover in leftovers:
                with suppress(OSError):
                    leftover.unlink()
            self._put_in_place(draft)

    def has_arrived(self, receipt: Receipt) -> bool:
        draft = Path(FileReceipt.of(receipt).draft)
        with self._explained():
            with suppress(FileNotFoundError):
                draft.rename(_set_aside(draft))
            sync(draft.parent)  # Fails if the draft only seems gone because its whole folder is.
            return not _set_aside(draft).exists()

    def tidy(self, receipt: Receipt) -> None:
        with suppress(OSError):
            _set_aside(Path(FileReceipt.of(receipt).draft)).unlink()

    def _write(self, draft: Path) -> FileReceipt:
        try:
            with draft.open("xb") as file:
                write_file(file, self._spec, self._payload)
            sync(draft)
            sync(draft.parent)
            return FileReceipt(
                place=str(self._path), rows=self._payload.rows, draft=str(draft), identity=identity_of(draft)
            )
        except BaseException:
            with suppress(OSError):
                draft.unlink()
            raise

    def _put_in_place(self, draft: Path) -> None:
        self._check(self._path)  # Again, as writing the draft may have taken long.
        self._path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.replace(self._path)
        except FileNotFoundError as error:
            if draft.exists():
                raise
            text = f"something removed {draft} before it could be renamed. Restart the request."
            raise NotCommittedError(fault(WRITE_FAILED, self._payload.structure, text).message) from error
        for folder in self._path.parents:
            if folder.is_relative_to(draft.parent):
                sync(folder)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            text = (
                f"{self._path} could not be written: {error.strerror or error}. "
                "Check the path, the free space and the folder's rights, then restart the request."
            )
            raise fault(WRITE_FAILED, self._payload.structure, text) from error


def _set_aside(draft: Path) -> Path:
    return draft.with_suffix(".abandoned")
