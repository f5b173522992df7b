"""Errors that are meant for the user. Any other exception is a fault of Loadlight."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


class LoadlightError(Exception):
    """Its text says where, what and what to do."""


@dataclass(frozen=True)
class Problem:
    """A fault in a definition, or a warning about one."""

    path: tuple[str | int, ...]  # The keys that lead to it in a flow file.
    text: str
    line: int | None = None  # From 1, within the formula or code at that path.
    column: int | None = None
    is_warning: bool = False

    def __str__(self) -> str:
        place = ".".join(map(str, self.path))
        if self.line:
            place += f", line {self.line}"
        if self.column:
            place += f", position {self.column}"
        return f"{place}: {self.text}"


class DefinitionError(LoadlightError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(map(str, self.problems)))


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, to append to an error. Empty if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold()[:100], by_folded, n=1, cutoff=0.5)
    return f' Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""
