"""Paths that are set in the browser stay inside the folders that the administrator allows."""

import os
from pathlib import Path

from django.conf import settings

from etlcore.errors import LoadlightError

MAX_PATH_BYTES = 4000


def allowed_folders() -> list[Path]:
    return [Path(folder).expanduser().absolute() for folder in settings.ALLOWED_FOLDERS]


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
        from etlcore.definitions.sources import FileSource
        from etlcore.sources.files import matching_files

        for found in matching_files(FileSource(type="file", path=str(path), fields={})):
            _require_inside(found)
    return str(path)


def _require_inside(path: Path) -> None:
    real, home = _followed(path), _followed(settings.HOME)
    folders = [_followed(folder) for folder in allowed_folders()]
    if real.is_relative_to(home):
        # A folder above the home does not open up its keys, its database and the stores' data.
        folders = [folder for folder in folders if folder.is_relative_to(home) and folder != home]
    if not any(real.is_relative_to(folder) for folder in folders):
        raise LoadlightError(
            f"{path} is outside the folders that pages may use, or is a link that leads out of them. "
            f"Use {allowed_folders_in_words()}, or ask the administrator to add its folder "
            "to LOADLIGHT_ALLOWED_FOLDERS."
        )


def _followed(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links.
