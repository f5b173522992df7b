"""Which of a file's spare columns may be one that is gone, under another name."""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

from etlcore.fields import Field, Structure
from etlcore.messages import Header
from etlcore.sources.files.formats.headers import column_names, folded

_MOST_FIELDS = 10
_ALIKE = 0.6
_COMPARED_CHARACTERS = 100


def possible_names(
    structure: Structure,
    headers: Sequence[Header],
    is_new: Callable[[Field, str], bool],
    is_ruled_out: Callable[[Field, str], bool],
) -> dict[str, list[str]]:
    """For each field that a file has no column for, the likeliest first."""
    found: dict[str, list[str]] = {}
    for name in dict.fromkeys(name for header in headers for name in header.absent):
        field = structure[name]
        beside = {folded(other) for each in headers if name not in each.absent for other in each.others}
        spare = {folded(other): other for each in headers if name in each.absent for other in each.others}
        likeness = {other: _likeness(field, other) for other in spare.values() if other.strip()}
        names = [
            other
            for other in sorted(likeness, key=likeness.__getitem__, reverse=True)
            if (is_new(field, other) and folded(other) not in beside)
            # An export may have both names for a while. This file is refused anyway, so a guess is free.
            or (not field.optional and likeness[other] >= _ALIKE)
            or (field.optional and _is_named_alike(field, other) and not is_ruled_out(field, other))
        ]
        found |= {name: names} if names else {}
        if len(found) == _MOST_FIELDS:
            break
    return found


def _is_named_alike(field: Field, header: str) -> bool:
    """Whether one has all the words of the other, as "Fee" and "Fee EUR". Mere likeness holds nothing."""
    other = _words(header)
    return any(other and own and (own <= other or other <= own) for own in map(_words, column_names(field)))


def _words(name: str) -> set[str]:
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", parted)}


def _likeness(field: Field, header: str) -> float:
    other = folded(header)[:_COMPARED_CHARACTERS]
    names = [folded(name)[:_COMPARED_CHARACTERS] for name in column_names(field)]
    return max(SequenceMatcher(None, name, other).ratio() + _ALIKE * (name in other) for name in names)
