from typing import Any, NamedTuple


class Hints(NamedTuple):
    """Those of the code's `Habits` that the child needs to tie lookups to records."""

    words: frozenset[str]
    constants: frozenset[str]
    keeps_state: bool
    saves_lookups: bool
    makes_labels: bool

    @classmethod
    def of(cls, content: list[Any]) -> "Hints":
        words, constants, *others = content
        return cls(frozenset(words), frozenset(constants), *others)
