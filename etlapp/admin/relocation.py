"""Keeping paths inside the home, or inside an allowed folder, with that folder when it moves.

Paths are stored whole, and the home notes where it lay. Once it lies elsewhere, they are all rewritten.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db.models import QuerySet

from etlapp.loads.jobs import workers
from etlapp.loads.locking import exclusive
from etlapp.loads.models import LoadRequest, Plan, PointerMove
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import AppliedPath, Definition, ReplacedDraft, Version
from etlapp.modeling.paths import PATH_KEYS, allowed_folders, moved, path_in, setting_for
from etlcore.stored import Stored

Moves = Mapping[Path, Path]

LOCATION = "location"
_FOLDERS_IN_HOME = ("uploads", "files", "demo")
_FILE_KEYS = ("path", "place", "draft")  # In bounds, pointers and receipts.


def follow_home() -> None:
    """Does nothing while workers run, as they may see this very home at its noted place."""
    note = settings.HOME / LOCATION
    noted = Path(note.read_text(encoding="utf-8", errors="surrogateescape")) if note.exists() else None
    if noted == settings.HOME:
        return
    if earlier := [noted] if noted else _earlier_homes():
        if workers.alive():
            return
        # In case the new home lies inside the old one, and this runs twice.
        relocate(dict.fromkeys([*earlier, settings.HOME], settings.HOME))
    with suppress(OSError):  # On a full disk, a later command notes it.
        draft = note.with_suffix(".new")
        draft.write_text(str(settings.HOME), encoding="utf-8", errors="surrogateescape")
        draft.rename(note)


def follow_allowed_folders(earlier: Sequence[Path] | None) -> Moves:
    """After a restore. `earlier` are those outside the home that was backed up, if its backup says."""
    present = allowed_folders()
    if earlier is None:
        # A page could set a path only in an allowed folder, which is a home's `files` by default.
        in_pages = _stored_paths() - set(AppliedPath.objects.values_list("path", flat=True))
        gone = (home for home, inner in _possible_homes(in_pages) if inner.parts[0] == "files")
        moves = {home / "files": settings.HOME / "files" for home in gone if not home.exists()}
    else:
        outside = [folder for folder in present if not folder.is_relative_to(settings.HOME)]
        new = [folder for folder in outside if folder not in earlier]
        moves = dict(zip((folder for folder in earlier if folder not in present), new, strict=False))
    moves = {old: new for old, new in moves.items() if old not in present}
    if moves:
        relocate(moves)
    return moves


def relocate(moves: Moves) -> None:
    with exclusive(), locked_catalog():
        for kind in PATH_KEYS:
            in_object = partial(_in_object, kind, moves)
            _rewrite(Version.objects.filter(definition__kind=kind), "content", in_object)
            _rewrite(ReplacedDraft.objects.filter(definition__kind=kind), "content", in_object)
            _rewrite(Definition.objects.filter(kind=kind), "draft", in_object)
            _rewrite(AppliedPath.objects.filter(kind=kind), "path", partial(moved, kind, moves=moves))
        _rewrite(Plan.objects.all(), "content", partial(_in_plan, moves))
        _rewrite(LoadRequest.objects.all(), "file", partial(moved, "", moves=moves))
        for field in ("bounds", "pointer_before", "pointer_after", "receipt", "left_out_files"):
            _rewrite(LoadRequest.objects.all(), field, partial(_in_json, moves))
        _rewrite(PointerMove.objects.all(), "value", partial(_in_json, moves))


def _rewrite(rows: QuerySet[Any], field: str, rewritten: Callable[[Any], Any]) -> None:
    values = rows.values_list("pk", field).iterator()
    for pk, value in [(pk, new) for pk, old in values if old and (new := rewritten(old)) != old]:
        rows.model.objects.filter(pk=pk).update(**{field: value})


def _in_object(kind: str, moves: Moves, content: dict[str, Any]) -> dict[str, Any]:
    path = path_in(kind, content)
    return content | setting_for(kind, content, moved(kind, path, moves)) if path else content


def _in_plan(moves: Moves, plan: str) -> str:
    content = json.loads(plan)
    for kind in PATH_KEYS.keys() & content.keys():
        content[kind] = {name: _in_object(kind, moves, each) for name, each in content[kind].items()}
    return json.dumps(content)


def _in_json(moves: Moves, value: Any, key: str = "") -> Any:
    """It goes by the keys' names, so that it also moves what a kind from outside has stored."""
    if isinstance(value, Stored):
        return value.of(_in_json(moves, value.content()))
    if isinstance(value, dict):
        return {name: _in_json(moves, inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_in_json(moves, inner) for inner in value]
    return moved("", value, moves) if isinstance(value, str) and key in _FILE_KEYS else value


def _earlier_homes() -> list[Path]:
    """For a home that has not noted its place: a folder with its key, or one whose upload is here now."""
    key, found = (settings.HOME / "secret_key").read_bytes(), set()
    for home, inner in _possible_homes(_stored_paths()):
        with suppress(OSError):
            is_here = inner.parts[0] == "uploads" and (settings.HOME / inner).is_file()
            if is_here or (home / "secret_key").read_bytes() == key:
                found.add(home)
    return sorted(found - {settings.HOME})


def _stored_paths() -> set[str]:
    versions = Version.objects.filter(definition__kind__in=PATH_KEYS).values_list(
        "definition__kind", "content"
    )
    files = LoadRequest.objects.values_list("file", flat=True).distinct()
    return {*(path_in(kind, content) for kind, content in versions), *files}


def _possible_homes(paths: set[str]) -> Iterator[tuple[Path, Path]]:
    """Each with the path inside it."""
    for path in map(Path, paths):
        for folder in path.parents:
            if folder.name in _FOLDERS_IN_HOME:
                yield folder.parent, path.relative_to(folder.parent)
