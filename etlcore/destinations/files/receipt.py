"""What is kept of a file that a request has written. Importing this is quick."""

from pathlib import Path

from etlcore.destinations.receipts import Receipt


class FileReceipt(Receipt):
    draft: str  # The hidden file that is renamed into place.
    identity: str = ""  # As `identity_of` gives it.

    @property
    def is_untouched(self) -> bool:
        """Whether the file is still there as it was written."""
        try:
            return identity_of(Path(self.place)) == self.identity
        except OSError:
            return False


def identity_of(file: Path) -> str:
    status = file.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"
