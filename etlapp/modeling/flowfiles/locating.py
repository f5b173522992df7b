"""From a problem's keys, and its line within a formula or routine, to its line in the file."""

from collections.abc import Sequence

from etlapp.modeling.flowfiles.nodes import Node
from etlcore.errors import Problem

_CODE_KEYS = ("formula", "routine", "python", "sql", "code")


def line_of(problem: Problem, root: Node, lines: Sequence[str]) -> int | None:
    """None if the problem lies in an object that the file does not hold."""
    node, line = root, root.line
    for depth, key in enumerate(problem.path):
        if found := _child(node, key, exact=depth < 2):
            node, line = found
        elif depth < 2:
            return None
        else:
            break
    if not (problem.line or problem.column):
        return line
    node, line = next(filter(None, (_child(node, key, exact=True) for key in _CODE_KEYS)), (node, line))
    return _line_in_text(node, problem, lines) if isinstance(node.value, str) else line


def _child(node: Node, key: str | int, exact: bool) -> tuple[Node, int] | None:
    if isinstance(node.value, list) and isinstance(key, int) and key < len(node.value):
        return node.value[key], node.value[key].line
    if not isinstance(node.value, dict):
        return None
    name = str(key)
    if name not in node.value and not exact:
        name = next((written for written in node.value if written.casefold() == name.casefold()), name)
    child = node.value.get(name)
    return (child, (node.key_lines or {}).get(name, child.line)) if child else None


def _line_in_text(node: Node, problem: Problem, lines: Sequence[str]) -> int:
    inner_lines = str(node.value).rstrip("\n").split("\n")
    index = min(problem.line or 1, len(inner_lines)) - 1
    if node.style == "|":
        return node.line + 1 + index
    # The other styles fold their lines, but keep all that is not blank. So count that back from the end.
    rest = inner_lines[index][(problem.column or 1) - 1 :] + "".join(inner_lines[index + 1 :])
    remaining = max(_visible(rest), 1) + (node.style in ("'", '"'))
    first, last = (node.line + 1, node.last_line - 1) if node.style == ">" else (node.line, node.last_line)
    for line in range(min(last, len(lines)), first, -1):
        remaining -= _visible(lines[line - 1])
        if remaining <= 0:
            return line
    return first


def _visible(text: str) -> int:
    return len("".join(text.split()))
