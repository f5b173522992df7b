"""The path that a source, a destination or a SQLite connection names, and the folders that it may lie in."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from django.conf import settings

from etlcore.definitions.database_urls import sqlite_path
from etlcore.errors import LoadlightError

# The key that holds each kind's path.
PATH_KEYS = {"sources": "path", "destinations": "path", "connections": "url"}

_PLACEHOLDER = re.compile(r"<(home|allowed\d*)>(?=/)")


def allowed_folders() -> list[Path]:
    return [Path(folder).expanduser().absolute() for folder in settings.ALLOWED_FOLDERS]


def path_in(kind: str, settings_of_object: Mapping[str, Any]) -> str:
    """Empty if the object names no file."""
    text = settings_of_object.get(PATH_KEYS.get(kind, ""), "")
    if kind != "connections":
        return text
    file = sqlite_path(text)
    return "" if file in (None, Path(), Path(":memory:")) else text.partition(":///")[2]


def setting_for(kind: str, settings_of_object: Mapping[str, Any], path: str) -> dict[str, str]:
    """The setting that gives the object this path."""
    driver = settings_of_object["url"].partition(":///")[0] + ":///" if kind == "connections" else ""
    return {PATH_KEYS[kind]: driver + path}


def moved(kind: str, path: str, moves: Mapping[Path, Path]) -> str:
    """The path once each of these folders has moved to the other. The innermost folder decides."""
    for old in sorted(moves, key=lambda folder: len(folder.parts), reverse=True):
        for start in (_spelled(kind, old), str(old)):
            if path.startswith(f"{start}/") or path == start:
                return _spelled(kind, moves[old]) + path.removeprefix(start)
    return path


def portable(kind: str, path: str) -> str:
    """With a placeholder for the allowed folder or the home that it lies in."""
    for name, folder in _named_folders().items():
        if path.startswith(f"{_spelled(kind, folder)}/"):
            return f"<{name}>{path.removeprefix(_spelled(kind, folder))}"
    return path


def local(kind: str, path: str) -> str:
    """The reverse of `portable`, in this installation."""
    if not (found := _PLACEHOLDER.match(path)):
        return path
    if found[1] not in (folders := _named_folders()):
        raise LoadlightError(
            f"{found[0]} stands for a folder that this installation lacks. Replace the path, "
            "or add the folder to LOADLIGHT_ALLOWED_FOLDERS."
        )
    return _spelled(kind, folders[found[1]]) + path[found.end() :]


def unescaped(kind: str, path: str) -> str:
    """With the name of the allowed folder or the home as it is on disk."""
    found = _PLACEHOLDER.match(short := portable(kind, path))
    return f"{_named_folders()[found[1]]}{short[found.end() :]}" if found and short != path else path


def followed(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links.


def _named_folders() -> dict[str, Path]:
    numbered = enumerate(allowed_folders(), 1)
    return {f"allowed{number if number > 1 else ''}": each for number, each in numbered} | {
        "home": settings.HOME
    }


def _spelled(kind: str, folder: Path) -> str:
    """So that no sign in the folder's name is taken for a pattern or a placeholder."""
    if kind == "sources":
        return glob.escape(str(folder))
    return str(folder).replace("{", "{{").replace("}", "}}") if kind == "destinations" else str(folder)
