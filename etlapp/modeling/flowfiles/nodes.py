"""YAML as a tree of texts, lists and mappings that remember their lines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

MAX_DEPTH = 32
# Both count what aliases repeat, as that is what must be checked and stored.
MAX_VALUES = 1_000_000
MAX_CHARACTERS = 50_000_000

_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_HARMLESS_TAGS = (None, "tag:yaml.org,2002:str")
_TOO_DEEP = f"This is nested more than {MAX_DEPTH} levels deep. Check the brackets."
_QUOTING_HINT = (
    'Text that starts with a quote or a sign, or holds ": ", goes in double quotes as a whole, '
    'or on the lines after a "|".'
)

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Finding:
    """A problem at a line of the file."""

    line: int | None
    text: str
    is_warning: bool = False


class UnreadableError(Exception):
    def __init__(self, line: int | None, text: str) -> None:
        self.finding = Finding(line, text)


@dataclass(frozen=True, slots=True)
class Node:
    value: "str | list[Node] | dict[str, Node]"
    line: int
    last_line: int = 0
    style: str = ""  # Of a text: empty if plain, else its quote or block sign.
    key_lines: dict[str, int] | None = None
    size: int = 1
    characters: int = 0
    depth: int = 0

    @property
    def is_blank(self) -> bool:
        """Nothing stands after its key."""
        return self.value == "" and not self.style


def parse(text: str) -> tuple[Node, list[Finding]]:
    """The tree, and the problems that did not stop the reading."""
    builder = _Builder(yaml.parse(text, Loader=_PARSER))
    try:
        return builder.document(), builder.findings
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text.split("\n")) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise UnreadableError(
            line, f"The control character U+{error.character:04X} cannot stand in a flow file. Remove it."
        ) from error


def _syntax_error(error: yaml.MarkedYAMLError, lines: Sequence[str]) -> UnreadableError:
    mark = error.problem_mark
    # What was never closed is better found where it starts than where the parser gave up.
    if error.context_mark and not any(word in (error.context or "") for word in ("block", "plain scalar")):
        mark = error.context_mark
    index = min(mark.line if mark else 0, len(lines) - 1)
    indentation = lines[index][: -len(lines[index].lstrip()) or None]
    if "\t" in indentation:
        return UnreadableError(index + 1, "This line is indented with a tab. Indent with spaces.")
    if lines[index].startswith("```"):
        return UnreadableError(index + 1, "This is a Markdown fence. Remove it, and the one that closes it.")
    # The parser notices a key that lacks its plain blank only in the line after it.
    for near in range(max(index - 2, 0), index + 1):
        if re.search(r"^ *\xa0|:\xa0", lines[near]):
            return UnreadableError(near + 1, "This line has a no-break space. Type a plain one in its place.")
    if "nesting depth" in (error.problem or ""):  # The parser looks ahead, and may meet its own limit first.
        return UnreadableError(index + 1, _TOO_DEEP)
    cause = " ".join(filter(None, (error.problem, error.context)))
    return UnreadableError(index + 1, f"This is not YAML: {cause}. Check the indentation. {_QUOTING_HINT}")


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self.findings: list[Finding] = []
        self._events = events
        self._anchors: dict[str, Node] = {}
        self._values = self._characters = 0

    def document(self) -> Node:
        next(self._events)
        if isinstance(next(self._events), yaml.StreamEndEvent):
            return Node("", 1)
        root = self._node(next(self._events), 0)
        for event in self._events:
            if getattr(event, "value", "") or isinstance(event, yaml.CollectionStartEvent):
                raise UnreadableError(
                    event.start_mark.line + 1,
                    'A flow file is one YAML document. Remove the "---" before this.',
                )
        return root

    def _node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line, depth)
        if event.tag not in _HARMLESS_TAGS:
            raise UnreadableError(line, f'Flow files have no tags, and "{event.tag}" is one. {_QUOTING_HINT}')
        self._count(1, len(getattr(event, "value", "")), depth, line)
        if isinstance(event, yaml.ScalarEvent):
            if "\0" in event.value:
                raise UnreadableError(line, "The character U+0000 cannot stand in a flow file. Remove it.")
            last_line = getattr(event.end_mark, "line", 0) + 1
            node = Node(event.value, line, last_line, event.style or "", characters=len(event.value))
        else:
            node = self._collection(event, line, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, start: Any, line: int, depth: int) -> Node:
        values, characters = self._values, self._characters
        children = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            children.append(self._node(event, depth + 1))
        is_list = isinstance(start, yaml.SequenceStartEvent)
        value, key_lines = (children, None) if is_list else self._mapping(children, start.flow_style)
        return Node(
            value,
            line,
            key_lines=key_lines,
            size=self._values - values + 1,
            characters=self._characters - characters,
            depth=max((child.depth + 1 for child in children), default=0),
        )

    def _mapping(self, children: list[Node], in_braces: bool) -> tuple[dict[str, Node], dict[str, int]]:
        entries: dict[str, Node] = {}
        lines: dict[str, int] = {}
        merged: dict[str, Node] = {}
        pairs = list(zip(children[::2], children[1::2], strict=True))
        for key, node in self._rejoined(pairs) if in_braces else pairs:
            if not isinstance(key.value, str):
                raise UnreadableError(key.line, f"A key must be text. {_QUOTING_HINT}")
            if key.value == "<<" and not key.style:
                merged = self._merged(node, key.line) | merged
            elif key.value in entries:
                text = f'"{key.value}" is given twice, here and in line {lines[key.value]}. Keep one of them.'
                self.findings.append(Finding(key.line, text))
            else:
                entries[key.value], lines[key.value] = node, key.line
        return merged | entries, lines

    def _rejoined(self, pairs: list[tuple[Node, Node]]) -> list[tuple[Node, Node]]:
        """Between braces a comma cuts `dec(15,2)` in two. Report that once, and read on with the whole."""
        whole: list[tuple[Node, Node]] = []
        for key, node in pairs:
            name, last = whole[-1] if whole else (key, node)
            if whole and node.is_blank and not last.style and _has_open_bracket(last.value):
                text = f"{last.value},{key.value}"
                whole[-1] = name, Node(text, last.line, last.line)
                if not _has_open_bracket(text):
                    remedy = f'Between braces a comma ends a value. Write it in quotes: "{text}".'
                    self.findings.append(Finding(last.line, remedy))
            else:
                whole.append((key, node))
        return whole

    def _merged(self, node: Node, line: int) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        for part in node.value if isinstance(node.value, list) else [node]:
            if not isinstance(part.value, dict):
                raise UnreadableError(line, '"<<" takes the alias of a mapping, or a list of such aliases.')
            merged |= {key: child for key, child in part.value.items() if key not in merged}
        return merged

    def _alias(self, anchor: str, line: int, depth: int) -> Node:
        if anchor not in self._anchors:
            raise UnreadableError(
                line, f'The alias "*{anchor}" has no complete "&{anchor}" before it. {_QUOTING_HINT}'
            )
        node = self._anchors[anchor]
        self._count(node.size, node.characters, depth + node.depth, line)
        return node

    def _count(self, values: int, characters: int, depth: int, line: int) -> None:
        self._values += values
        self._characters += characters
        if depth > MAX_DEPTH:
            raise UnreadableError(line, _TOO_DEEP)
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise UnreadableError(
                line,
                f"With all that its aliases repeat, the file has more than {MAX_VALUES:,} keys and values or "
                f"{MAX_CHARACTERS:,} characters. Split it, and load large tables into a store.",
            )


def _has_open_bracket(value: object) -> bool:
    return isinstance(value, str) and value.count("(") > value.count(")")
