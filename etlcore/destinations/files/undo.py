"""Deleting a request removes its file, if that is still its own. Importing this is quick."""

from pathlib import Path

from etlcore.destinations.files.receipt import FileReceipt
from etlcore.destinations.files.spec import FileDestination
from etlcore.destinations.kinds import Published, Undo, Undone

_RULE = (
    "Deleting a request removes its file, unless that has been moved, changed or replaced since. "
    "It cannot bring back a file that the request replaced, or recall what others have read."
)


def _is_own(published: Published) -> bool:
    return published.is_latest and FileReceipt.of(published.receipt).is_untouched


def _note(published: Published, is_removed: bool) -> str:
    place = published.receipt.place
    if is_removed:
        return (
            f"{place} is removed. That cannot bring back a file it replaced, or recall what others have read."
        )
    since = f"since request {published.request}"
    return f"No file is removed, as {place} has been moved, changed or replaced {since}."


def _remove(spec: FileDestination, published: Published) -> Undone:
    place = published.receipt.place
    if not _is_own(published):
        return Undone(False, _note(published, is_removed=False))
    try:
        Path(place).unlink()
    except OSError as error:
        return Undone(False, f"{place} could not be removed: {error.strerror}. Remove it yourself.")
    return Undone(True, _note(published, is_removed=True))


REMOVAL = Undo[FileDestination](
    rule=lambda spec: _RULE,
    preview=lambda spec, published: _note(published, _is_own(published)),
    run=_remove,
    pending="{place} is about to be removed.",
)
