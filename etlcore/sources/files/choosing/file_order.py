"""Keeping a delta of files in name order, where the target only overwrites and so the last file wins."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from etlcore.remedies import Setting
from etlcore.sources.files.choosing.known_files import File, is_still_there
from etlcore.sources.files.choosing.name_order import Turn, name_order


def by_arrival(load: str) -> tuple[Setting, ...]:
    """The remedy for names that have no order, or that come round."""
    label = "The names tell no order: always let the file win that arrives last"
    return (Setting(label, ("loads", load, "file_order"), "arrival"),) if load else ()


def is_new_delivery(file: File, read: Sequence[File], place: Callable[[File], str]) -> bool:
    """For a new file with the content of one that was `read`: whether its name lets its values return."""
    twins = [each for each in read if each.sha256 == file.sha256]
    if not any(map(is_still_there, twins)):
        # A copy that was put aside before its original was replaced or removed.
        paths = [Path(twin.path) for twin in twins]
        if any(path.exists() or path.name == Path(file.path).name for path in paths):
            return False
    last = max(number for number, each in enumerate(read) if each.sha256 == file.sha256)
    # With nothing in between it changes nothing. Left unread, it would seem new after the next file.
    return any(
        name_order(place(each)) <= name_order(place(file)) for each in read[last + 1 :] or [read[last]]
    )


def with_later_files(
    chosen: Sequence[File], loaded: Sequence[File], present: Sequence[File]
) -> tuple[list[File], list[str]]:
    """Adds the files that have overwritten a corrected one, and gives the paths of those that are gone."""
    last = {file.path: file for file in loaded}
    numbers = {file.path: number for number, file in enumerate(loaded)}
    corrected = [(numbers[file.path], _turn(file)) for file in _corrected(chosen, last, present)]
    if not corrected:
        return list(chosen), []
    by_path, by_content = {f.path: f for f in present}, {f.sha256: f for f in present}
    files, gone = [_in_turn_of(last.get(file.path, file), file) for file in chosen], []
    for path in sorted(last.keys() - {file.path for file in chosen}, key=name_order):
        own_turn = _turn(last[path])
        if not any(numbers[path] > number and own_turn > turn for number, turn in corrected):
            continue
        if file := by_path.get(path) or by_content.get(last[path].sha256):
            files.append(_in_turn_of(last[path], file))
        else:
            gone.append(path)
    return [file for file, _ in groupby(sorted(files, key=_turn))], gone


def _corrected(chosen: Sequence[File], last: dict[str, File], present: Sequence[File]) -> list[File]:
    """As they were loaded. A file whose earlier content has replaced that of another was only rotated."""
    rotated = {f.sha256 for f in present if f.path in last and last[f.path].sha256 != f.sha256}
    changed = (last[file.path] for file in chosen if file.path in last)
    return [file for file in changed if file.sha256 not in rotated]


def _turn(file: File) -> Turn:
    return name_order(file.turn)


def _in_turn_of(before: File, file: File) -> File:
    return replace(file, place=before.turn)
