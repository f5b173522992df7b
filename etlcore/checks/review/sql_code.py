"""Finds the clauses of an SQL routine that act on the rows of its package."""

import re
from bisect import bisect
from dataclasses import dataclass, field

from etlcore.checks.review.effects import Effect, Finding
from etlcore.definitions.parts import Path

_TOKEN = re.compile(r"""--[^\n]*|/\*.*?(?:\*/|\Z)|'[^']*'|("[^"]*"|\w+|[(),.])""", re.DOTALL)
_PACKAGES = {"source_package", "result_package"}
# A bracket after one of these holds a table. Any other holds a value, a window or a condition.
_BEFORE_A_TABLE = {"", "from", "join", "as", "materialized", "union", "all", "name", "except", "intersect"}
_EFFECTS = {
    "order": Effect.SORTS,
    "group": Effect.CONDENSES,
    "join": Effect.JOINS,
    **dict.fromkeys(("where", "qualify", "limit", "offset", "except", "intersect", "sample"), Effect.DELETES),
    **dict.fromkeys(("union", "unnest", "unpivot"), Effect.COPIES),
}


@dataclass
class _Query:
    is_table: bool
    name: str = ""  # If a WITH clause gives it one.
    reads_package: bool = False
    found: list[Finding] = field(default_factory=list)


def sql_findings(path: Path, sql: str) -> set[Finding]:
    line_ends = [match.start() for match in re.finditer("\n", sql)]
    packages, found = set(_PACKAGES), set()
    open_queries, before, previous = [_Query(is_table=True)], "", ""
    for match in (each for each in _TOKEN.finditer(sql) if each[1]):
        word, query = match[1].casefold(), open_queries[-1]
        if word == "(":
            name = before.strip('"') if previous == "as" else ""
            open_queries.append(_Query(query.is_table and previous in _BEFORE_A_TABLE, name))
        elif word == ")" and len(open_queries) > 1:
            open_queries.pop()
            if query.is_table and query.reads_package:
                found.update(query.found)
                packages.add(query.name)
                open_queries[-1].reads_package = True
        elif word.strip('"') in packages:
            query.reads_package = True
        elif effect := _effect(previous, word):
            query.found.append(Finding(path, bisect(line_ends, match.start()) + 1, effect))
        before, previous = previous, word
    return found.union(open_queries[0].found)


def _effect(previous: str, word: str) -> Effect | None:
    if (previous, word) == ("select", "distinct"):
        return Effect.DELETES
    return None if previous in (".", "as", "within") else _EFFECTS.get(word)
