"""Where Python code reads stores, and which."""

import ast
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from etlcore.routines.checks.reading_code import named_texts, text_of

_STORE_ARGUMENTS = {"read": "store", "lookup": "store", "formula": ""}


class StoreRead(NamedTuple):
    line: int
    stores: set[str]  # Any of them.
    is_by_key: bool


def store_reads(
    tree: ast.Module, others: Collection[ast.Module], stores: Collection[str]
) -> Iterator[StoreRead]:
    """Where a call does not spell its store out, it may be any that this or the other code has in quotes."""
    calls = {node.func: node for node in ast.walk(tree) if isinstance(node, ast.Call)}
    for node in ast.walk(tree):
        if not isinstance(node, ast.Attribute) or node.attr not in _STORE_ARGUMENTS:
            continue
        call = calls.get(node) or ast.Call(node, [], [])
        keywords = {each.arg: each.value for each in call.keywords}
        first = call.args[0] if call.args else keywords.get(_STORE_ARGUMENTS[node.attr])
        if text := first and text_of(first):
            texts = {text}
        elif first or getattr(node.value, "id", "") == "ctx":
            texts = {text for each in (tree, *others) for text in named_texts(each)}
        else:
            continue
        if node.attr == "formula":
            texts = {word for text in texts for word in re.findall(r'([^\s"(),]+)"?\s*\.', text)}
        folded = set(map(str.casefold, texts))
        is_by_key = node.attr != "read" or len(call.args) > 1 or "matching" in keywords
        if named := {name for name in stores if name.casefold() in folded}:
            yield StoreRead(node.lineno, named, is_by_key)
