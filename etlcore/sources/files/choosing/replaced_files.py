"""Files whose place a file of another name has taken, such as a correction or the year to date."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from etlcore.sources.files.choosing.known_files import File


@dataclass(frozen=True)
class Replacement:
    old: File
    new: File

    @classmethod
    def parse(cls, content: dict[str, Any]) -> Self:
        return cls(File(**content["old"]), File(**content["new"]))

    def covers(self, file: File) -> bool:
        """The old content, written later under yet another name, may be meant to undo the correction."""
        is_old = file.path == self.old.path or file.written_ns <= self.new.changed_ns
        return file.sha256 == self.old.sha256 and is_old


def replaced_among(
    files: Iterable[File], replacements: Sequence[Replacement], at_hand: Iterable[File]
) -> dict[File, File]:
    """Each with its successor, as long as that is at hand, or has been replaced by one that is."""
    standing = {trait for file in at_hand for trait in (file.path, file.sha256)}
    by_content: dict[str, list[File]] = {}
    for file in files:
        by_content.setdefault(file.sha256, []).append(file)
    found, successors = dict[File, File](), set[str]()
    for each in reversed(replacements):
        if standing.isdisjoint((each.new.path, each.new.sha256)):
            continue
        standing |= {each.old.path, each.old.sha256}
        successors.add(each.new.path)  # It may have gone back to a content that was replaced earlier.
        for file in by_content.get(each.old.sha256, ()):
            if each.covers(file) and file.path not in successors:
                found.setdefault(file, each.new)
    return found
