"""Where a formula names a store, a meaning or a conversion routine, and giving that another name."""

import re
from collections.abc import Iterator

from etlcore.definitions.flow import Reference
from etlcore.formulas.language.syntax import FormulaError, Node, parse, written_name, written_text

LOOKUPS = ("LOOKUP", "LOOKUP_AT")

_TOKEN = re.compile(r""""(?:[^"]|"")+"|'(?:[^']|'')*'|\w+""")


def with_renamed(formula: str, reference: Reference, name: str) -> str:
    """All else stays as it was typed, and so does a formula that cannot be read."""
    try:
        tree = parse(formula)
    except FormulaError:
        return formula
    lines = formula.split("\n")
    places = [
        (sum(len(line) + 1 for line in lines[: node.line - 1]) + node.column - 1, text)
        for node, text in _replacements(tree, reference, name)
    ]
    for start, text in sorted(places, reverse=True):
        formula = formula[:start] + text + _TOKEN.sub("", formula[start:], count=1)
    return formula


def _replacements(tree: Node, reference: Reference, name: str) -> Iterator[tuple[Node, str]]:
    def names_it(node: Node) -> bool:
        return node.kind in ("name", "text") and node.value.casefold() == reference.name.casefold()

    for call in (node for node in tree.walk() if node.kind == "call"):
        stem, _, direction = call.value.rpartition("_")
        match reference.kind, call.arguments:
            case "stores", (store, *_) if call.value in LOOKUPS and names_it(store):
                yield store, written_name(name)
            case "meanings", (_, meaning, *_) if call.value == "MEANING" and names_it(meaning):
                yield meaning, written_text(name) if meaning.kind == "text" else written_name(name)
            case "conversions", _ if direction in ("IN", "OUT") and stem == reference.name.upper():
                yield call, f"{name.upper()}_{direction}"
