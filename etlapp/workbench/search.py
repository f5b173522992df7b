"""Finding a text in the names, fields, settings, formulas and code of all objects."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from etlapp.modeling.catalog import active_versions
from etlapp.modeling.objects.naming import drafted_flow
from etlcore.definitions.flow import Reference

MAX_QUERY_LENGTH = 200
CHARACTERS_AROUND = 70

# Their keys are the user's own words. Any other key is the name of a setting.
_NAMED_BY_USER = ("fields", "rules", "rule_groups", "values", "filter", "steps", "expert_aggregation")


@dataclass(frozen=True)
class Hit:
    reference: Reference
    keys: tuple[str, ...]  # Below the object's own.
    line: int | None  # Only in a text of several lines.
    before: str
    match: str
    after: str
    is_draft: bool
    is_name: bool = False


def search(query: str) -> list[Hit]:
    """Ignores case. Where an object has a draft, what only the active version says is found too."""
    active = {reference: version.content for reference, version in active_versions().items()}
    drafts = drafted_flow()
    hits = []
    for reference in sorted({*active, *drafts.references()}):
        draft = drafts.get(reference)
        if parts := _cut(reference.name, query):
            hits.append(Hit(reference, (), None, *parts, is_draft=reference not in active, is_name=True))
        in_active = dict.fromkeys(_matches(active.get(reference), query))
        in_draft = _matches(draft.content(), query) if draft else ()
        hits += [Hit(reference, *found, is_draft=False) for found in in_active]
        hits += [Hit(reference, *found, is_draft=True) for found in in_draft if found not in in_active]
    return hits


def _matches(content: Any, query: str) -> Iterator[tuple[tuple[str, ...], int | None, str, str, str]]:
    for keys, text in _texts(content, ()):
        lines = text.split("\n")
        for number, line in enumerate(lines, 1):
            if parts := _cut(line.strip(), query):
                yield keys, number if len(lines) > 1 else None, *parts


def _texts(content: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(content, str):
        yield keys, content
    elif isinstance(content, list):
        for each in content:
            yield from _texts(each, keys)
    elif isinstance(content, dict):
        are_words = (len(keys) == 1 and keys[0] in _NAMED_BY_USER) or keys[:-1] == ("rule_groups",)
        for key, each in content.items():
            if are_words and isinstance(each, str) and "\n" not in each:
                yield (*keys, key), f"{key}: {each}"
                continue
            if are_words:
                yield (*keys, key), key
            yield from _texts(each, (*keys, key))


def _cut(text: str, query: str) -> tuple[str, str, str] | None:
    if not (match := re.search(re.escape(query), text, re.IGNORECASE)):
        return None
    before, after = text[: match.start()], text[match.end() :]
    return (
        before if len(before) <= CHARACTERS_AROUND else f"…{before[-CHARACTERS_AROUND:]}",
        match[0],
        after if len(after) <= CHARACTERS_AROUND else f"{after[:CHARACTERS_AROUND]}…",
    )
