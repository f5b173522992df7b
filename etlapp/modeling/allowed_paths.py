"""Paths that are set in the browser stay inside the folders that the administrator allows.

They are checked when they are saved, and again whenever a file is opened by them.
"""

import os
from collections.abc import Callable
from pathlib import Path

from django.conf import settings

from etlapp.modeling.models import AppliedPath
from etlapp.modeling.paths import PATH_KEYS, allowed_folders, followed, path_in, unescaped
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError
from etlcore.messages import Message, MessageError, MessageKind

OUTSIDE_ALLOWED_FOLDERS = MessageKind("E", "RESOURCES", 3)
MAX_PATH_BYTES = 4000


def allowed_folders_in_words() -> str:
    return " or ".join(map(str, allowed_folders()))


def allowed_path(text: str, unchanged: str = "", is_pattern: bool = False) -> str:
    """The path to store. A relative one starts in the first allowed folder.

    `unchanged` is what the object has now: a flow file or an upload may have set it, so it can stay.
    """
    if not text or text == unchanged:
        return text
    if not text.isprintable() or len(os.fsencode(text)) > MAX_PATH_BYTES:
        raise LoadlightError(f"A path has up to {MAX_PATH_BYTES:,} printable characters.")
    if ".." in Path(text).parts:
        raise LoadlightError('A path cannot hold "..". Write it from the top.')
    path = allowed_folders()[0] / os.path.expanduser(text)  # noqa: PTH111
    _require_inside(path)
    if is_pattern:
        from etlcore.sources.files.records import matching_files
        from etlcore.sources.files.spec import FileSource

        for found in matching_files(FileSource(type="file", path=str(path), fields={})):
            _require_inside(found)
    return str(path)


def note_applied_paths(flow: Flow) -> None:
    """Call it for what is activated from a shell."""
    for kind in PATH_KEYS:
        for spec in getattr(flow, kind).values():
            if path := path_in(kind, vars(spec)):
                AppliedPath.objects.get_or_create(kind=kind, path=path)


def pass_on_applied_path(kind: str, before: object, after: object) -> None:
    """For a path that Loadlight derives from another, which may lead wherever that one could."""
    old, new = (path_in(kind, vars(spec)) if kind in PATH_KEYS else "" for spec in (before, after))
    if old != new and AppliedPath.objects.filter(kind=kind, path=old).exists():
        AppliedPath.objects.get_or_create(kind=kind, path=new)


def check_for(kind: str, spec: object) -> Callable[[Path], None]:
    """What to call with each file that this object's path leads to, just before it is opened."""
    path = path_in(kind, vars(spec))
    is_free = not path or AppliedPath.objects.filter(kind=kind, path=path).exists()
    uploads = settings.HOME / "uploads"
    is_upload = Path(unescaped(kind, path)).is_relative_to(uploads)

    def check(file: Path) -> None:
        if is_free or (is_upload and followed(file).is_relative_to(followed(uploads))):
            return
        if not _is_inside(file):
            raise MessageError(Message(OUTSIDE_ALLOWED_FOLDERS, _refusal(file)))

    return check


def _require_inside(path: Path) -> None:
    if not _is_inside(path):
        raise LoadlightError(_refusal(path))


def _is_inside(path: Path) -> bool:
    real, home = followed(path), followed(settings.HOME)
    folders = [followed(folder) for folder in allowed_folders()]
    if real.is_relative_to(home):
        # A folder above the home does not open up its keys, its database and the stores' data.
        folders = [folder for folder in folders if folder.is_relative_to(home) and folder != home]
    return any(real.is_relative_to(folder) for folder in folders)


def _refusal(path: Path) -> str:
    return (
        f"{path} is outside the folders that pages may use, or is a link that leads out of them. "
        f"Use {allowed_folders_in_words()}, or ask the administrator to add its folder "
        "to LOADLIGHT_ALLOWED_FOLDERS."
    )
