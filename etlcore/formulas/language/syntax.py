"""The grammar of expressions, and the tree that parsing gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken

from etlcore.errors import LoadlightError

MAX_CHARACTERS = 20_000
MAX_DEPTH = 100

_GRAMMAR = r"""
    ?start: either
    ?either: both (OR both)*
    ?both: negation (AND negation)*
    ?negation: NOT negation -> prefix
        | comparison
    ?comparison: joining (COMPARE joining)?
    ?joining: sum (JOIN sum)*
    ?sum: product (SIGN product)*
    ?product: signed (TIMES signed)*
    ?signed: SIGN signed -> prefix
        | atom
    ?atom: NUMBER -> number
        | TEXT -> text
        | (NAME | QUOTED) ("." (NAME | QUOTED))? -> name
        | NAME "(" (either ("," either)*)? ")" -> call
        | "(" either ")" -> brackets

    OR.2: /or\b/i
    AND.2: /and\b/i
    NOT.2: /not\b/i
    COMPARE: /<>|<=|>=|[=<>]/
    JOIN: "&"
    SIGN: /[+-]/
    TIMES: /[*\/]/
    NUMBER: /[0-9]+(\.[0-9]+)?|\.[0-9]+/
    NAME: /[^\W\d]\w*/
    QUOTED: /"([^"]|"")+"/
    TEXT: /'([^']|'')*'/
    %ignore /\s+/
"""

_HINTS = {
    "'": "This text has no closing quote. A quote inside a text is written twice: 'it''s'.",
    '"': "This name in double quotes is empty or not closed. Text goes in single quotes.",
    "!": 'Write "not equal" as <>.',
    "|": "Join texts with &, and tests with OR.",
    ";": "Separate arguments with commas.",
    **dict.fromkeys("‘’“”„`´", "Use straight quotes: 'text', or \"name\"."),
}


@dataclass(frozen=True)
class Node:
    """`value` is the literal, the name, the function's name in capitals or the prefix operator."""

    kind: str  # number, text, name, call, prefix or operation.
    value: str
    line: int
    column: int
    arguments: tuple["Node", ...] = ()  # Of a call; the operands of a prefix or an operation.
    operators: tuple[str, ...] = ()  # Between the operands of an operation; all of one precedence.
    attribute: str = ""  # What follows the dot in a name.
    depth: int = 0

    def walk(self) -> Iterator["Node"]:
        yield self
        for argument in self.arguments:
            yield from argument.walk()


class FormulaError(LoadlightError):
    def __init__(self, text: str, line: int = 1, column: int = 1) -> None:
        super().__init__(text)
        self.text, self.line, self.column = text, line, column

    @classmethod
    def at(cls, node: Node, text: str) -> "FormulaError":
        return cls(text, node.line, node.column)


@lru_cache(maxsize=1000)
def parse(text: str) -> Node:
    if len(text) > MAX_CHARACTERS:
        raise FormulaError(
            f"A formula may have {MAX_CHARACTERS:,} characters, and this one has {len(text):,}. "
            "Move long lists of values into a meaning or a store."
        )
    if not text.strip():
        raise FormulaError("The formula is empty. Write a source field's name or an expression.")
    try:
        tree: Any = _parser().parse(text)
    except UnexpectedCharacters as error:
        hint = _HINTS.get(error.char, "A name that holds it goes in double quotes.")
        raise FormulaError(f"Unexpected character {error.char}. {hint}", error.line, error.column) from None
    except UnexpectedToken as error:
        raise _unexpected(error, text) from None
    return tree


def written_name(name: str) -> str:
    """A name as a formula must spell it."""
    is_bare = name.isascii() and name.isidentifier() and name.upper() not in ("AND", "OR", "NOT")
    return name if is_bare else '"' + name.replace('"', '""') + '"'


def written_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _unexpected(error: UnexpectedToken, text: str) -> FormulaError:
    token, wants_value = error.token, "NUMBER" in error.accepts
    if token.type == "$END":
        missing = "a value" if wants_value else "a closing bracket" if "RPAR" in error.accepts else "a name"
        lines = text.rstrip().split("\n")
        return FormulaError(f"The formula ends where {missing} must follow.", len(lines), len(lines[-1]) + 1)
    if wants_value:
        hint = "A field, a number, a 'text' or a function must stand here."
    elif token.type == "RPAR":
        hint = "No bracket is open here."
    elif token.type == "COMPARE":
        hint = "Join two comparisons with AND."
    else:
        hint = "An operator or a comma may be missing. A name that is no plain word goes in double quotes."
    return FormulaError(f'Unexpected "{token[:40]}". {hint}', error.line, error.column)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=_Builder())


def _unquoted(token: Token) -> str:
    return token[1:-1].replace(token[0] * 2, token[0]) if token.type in ("TEXT", "QUOTED") else str(token)


def _node(kind: str, value: str, start: Token | Node, depth: int = 0, **parts: Any) -> Node:
    line, column = start.line or 1, start.column or 1
    depth = max([depth, *(argument.depth + 1 for argument in parts.get("arguments", ()))])
    if depth > MAX_DEPTH:
        raise FormulaError(
            f"A formula may nest {MAX_DEPTH} levels of functions, operators and brackets, and this one is "
            "deeper. Use a meaning, a lookup or a routine.",
            line,
            column,
        )
    return Node(kind, value, line, column, depth=depth, **parts)


class _Builder(Transformer):
    def number(self, parts: list[Token]) -> Node:
        return _node("number", str(parts[0]), parts[0])

    def text(self, parts: list[Token]) -> Node:
        return _node("text", _unquoted(parts[0]), parts[0])

    def name(self, parts: list[Token]) -> Node:
        return _node("name", _unquoted(parts[0]), parts[0], attribute="".join(map(_unquoted, parts[1:])))

    def call(self, parts: list[Any]) -> Node:
        return _node("call", parts[0].upper(), parts[0], arguments=tuple(parts[1:]))

    def prefix(self, parts: list[Any]) -> Node:
        return _node("prefix", parts[0].upper(), parts[0], arguments=(parts[1],))

    def brackets(self, parts: list[Node]) -> Node:
        inner = parts[0]
        kept = {name: getattr(inner, name) for name in ("arguments", "operators", "attribute")}
        return _node(inner.kind, inner.value, inner, inner.depth + 1, **kept)

    def operation(self, parts: list[Any]) -> Node:
        operators = tuple(operator.upper() for operator in parts[1::2])
        return _node("operation", "", parts[0], arguments=tuple(parts[::2]), operators=operators)

    either = both = comparison = joining = sum = product = operation
