"""Where a piece of code stands in a flow file, and how tracebacks and messages name it."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote, unquote

CodePath = Sequence[str | int]

_PREFIX = "<routine "
_DUMPED_FRAME = re.compile(r'File "(<routine [^"]*>)", line (\d+)')


class Place(NamedTuple):
    path: tuple[str, ...]
    line: int | None = None

    def __str__(self) -> str:
        return f"{title(self.path)}, line {self.line}" if self.line else title(self.path)


def file_name(path: CodePath) -> str:
    """The name under which the code is compiled."""
    return _PREFIX + "/".join(quote(str(key), safe="") for key in path) + ">"


def place_of(name: str, line: int | None) -> Place | None:
    """None for code that is not the user's."""
    if not name.startswith(_PREFIX):
        return None
    return Place(tuple(map(unquote, name.removeprefix(_PREFIX)[:-1].split("/"))), line)


def innermost_place(dump: str) -> Place | None:
    """Reads a stack as `faulthandler` writes it."""
    frame = _DUMPED_FRAME.search(dump)
    return place_of(frame[1], int(frame[2])) if frame else None


def title(path: CodePath) -> str:
    match path:
        case ["libraries", name, *_]:
            return f"Library {name}"
        case ["sources", name, *_]:
            return f"Extractor of {name}"
        case ["meanings", name, *_]:
            return f"Routine of meaning {name}"
        case ["conversions", name, *_]:
            return f"Routine of conversion {name}"
        case [_, _, "rules", field, *_] | [_, _, "rule_groups", _, field, *_]:
            return f"Routine for field {field}"
        case [_, _, part, *_]:
            return str(part).replace("_", " ").capitalize()
    return "Routine"
