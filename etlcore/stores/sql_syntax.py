"""What users' SQL says, as DuckDB's own parser reads it. Nothing is bound or run.

DuckDB's `get_table_names` does not serve: it binds, so it refuses an UNPIVOT of a table that it does
not have, and it does not say where a name stands.
"""

import json
from bisect import bisect
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import duckdb

from etlcore.storage.duckdb_connection import Database

Node = dict[str, Any]  # As `json_serialize_sql` gives it.

MAX_PARSED_CHARACTERS = 100_000  # A tree can be sixty times as long as its text.

_NOWHERE = 2**64 - 1
_TREE = "json_serialize_sql(?::VARCHAR, skip_null := true, skip_empty := true)"
_CATALOG = {"information_schema", "pg_catalog", "duckdb_views", "duckdb_columns"}
_NAMING_NO_TABLE = {"unnest", "range", "generate_series"}


class Token(NamedTuple):
    at: int  # In bytes of UTF-8, like the locations in a tree.
    kind: str  # Such as "keyword", "identifier" or "string_const".
    text: str  # Folded, and without its quotes.


class Table(NamedTuple):
    name: str  # Folded.
    at: int


class Sql:
    """A text with a syntax error has no tree. Then any of its names may be a table or a column."""

    def __init__(self, text: str) -> None:
        self._bytes = text.encode(errors="replace")

    @cached_property
    def tree(self) -> Node:
        text = self._bytes.decode()
        tree = _tree_of(text) if len(text) <= MAX_PARSED_CHARACTERS else {}
        return tree if "statements" in tree else {}

    @cached_property
    def tokens(self) -> list[Token]:
        """Without the comments."""
        starts = duckdb.tokenize(self._bytes.decode())
        ends = [*(at for at, _ in starts[1:]), len(self._bytes)]
        return [
            Token(at, kind.name, _unquoted(self._bytes[at:end].decode(errors="replace")).casefold())
            for (at, kind), end in zip(starts, ends, strict=False)
            if kind.name != "comment"
        ]

    def line(self, at: int) -> int:
        return bisect(self._line_ends, at) + 1

    @cached_property
    def _line_ends(self) -> list[int]:
        return [at for at, byte in enumerate(self._bytes) if byte == ord("\n")]

    @cached_property
    def tables(self) -> list[Table]:
        """Each place that reads a table. A name that a WITH clause defines there is none."""
        if not self.tree:
            return list(self._possible_tables())
        return [table for node in walk(self.tree) for table in self.tables_of(node)]

    def tables_of(self, node: Node) -> Iterator[Table]:
        """Those that the node itself names."""
        if node.get("type") in ("BASE_TABLE", "SHOW_REF") and "table_name" in node:
            if not self.definition(node):
                name = node["table_name"].casefold()
                named = (token.at for token in self.tokens if token.text == name)
                yield Table(name, location(node) or next(named, 0))  # TABLE and SHOW have no location.
        elif node.get("type") == "TABLE_FUNCTION":
            yield from _tables_in_arguments(node["function"])

    def definition(self, table: Node) -> Node | None:
        """The query of the WITH clause that this name of a table stands for."""
        return self._definitions.get(id(table))

    @cached_property
    def lists_tables(self) -> bool:
        """Whether it asks which tables there are."""
        names = (token.text for token in self.tokens if token.kind != "string_const")
        shows_all = any(node.get("show_type", "SHOW") not in ("SHOW", "DESCRIBE", "SUMMARY") for node in self)
        return shows_all or not _CATALOG.isdisjoint(names)

    def reads(self, table: str) -> bool:
        return table.casefold() in self._table_names

    @cached_property
    def columns(self) -> set[str]:
        """The folded names of the columns that it reads by name."""
        return column_names(self.tree) if self.tree else {token.text for token in self._names()}

    @cached_property
    def aliases(self) -> set[str]:
        """The folded names that it gives to columns, at any depth."""
        if not self.tree:
            pairs = zip(self.tokens, self.tokens[1:], strict=False)
            return {token.text for before, token in pairs if before[1:] == ("keyword", "as")}
        renamed = (each["value"] for node in self for each in node.get("rename_list", ()))
        return {name.casefold() for name in (*renamed, *(name for name, _ in self.named_expressions()))}

    def named_expressions(self) -> Iterator[tuple[str, Node]]:
        for node in self:
            listed = (*node.get("select_list", ()), *node.get("aggregates", ()), *node.get("entries", ()))
            yield from ((each["alias"], each) for each in listed if "alias" in each)
            yield from ((each["key"], each["value"]) for each in node.get("replace_list", ()))

    def __iter__(self) -> Iterator[Node]:
        return walk(self.tree)

    @cached_property
    def _table_names(self) -> set[str]:
        return {table.name for table in self.tables}

    @cached_property
    def _definitions(self) -> dict[int, Node]:
        found = {}
        waiting: list[tuple[Node, Mapping[bytes, Node]]] = [(self.tree, {})]
        while waiting:
            node, defined = waiting.pop()
            for entry in node.get("cte_map", {}).get("map", ()):  # Each sees only those before it.
                query = entry["value"]["query_node"]
                waiting.append((query, defined))
                defined = {**defined, _key(entry["key"]): query}
            is_plain_name = node.get("type") == "BASE_TABLE" and "schema_name" not in node
            if is_plain_name and (query := defined.get(_key(node.get("table_name", "")))):
                found[id(node)] = query
            for key, value in node.items():
                is_recursion = key == "right" and "cte_name" in node
                seen = {**defined, _key(node["cte_name"]): node} if is_recursion else defined
                waiting += ((each, seen) for each in _nodes_in(value) if key != "cte_map")
        return found

    def _names(self) -> Iterator[Token]:
        return (token for token in self.tokens if token.kind in ("identifier", "keyword"))

    def _possible_tables(self) -> Iterator[Table]:
        yield from (Table(token.text, token.at) for token in self._names())
        for before, token in zip(self.tokens, self.tokens[1:], strict=False):
            if token.kind == "string_const" and before.text in ("from", "join", "("):
                yield Table(token.text, token.at)


@lru_cache(maxsize=64)
def parsed(text: str) -> Sql:
    return Sql(text)


def walk(value: Any) -> Iterator[Node]:
    """Every node in a tree or in a list of trees. A long sum is too deep for recursion."""
    waiting = list(_nodes_in(value))[::-1]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed([each for held in node.values() for each in _nodes_in(held)])


def location(node: Node) -> int | None:
    at = node.get("query_location", _NOWHERE)
    return None if at == _NOWHERE else at


def locations(value: Any) -> list[int]:
    return [at for node in walk(value) if (at := location(node)) is not None]


def arguments(call: Node) -> list[Node]:
    """Of a function or an operator."""
    return [*(each["expression"] for each in call.get("arguments", ())), *call.get("children", ())]


def column_names(value: Any) -> set[str]:
    """Folded, and with what stands before a dot, which may be a column too: amount.abs()."""
    names: list[str] = []
    for node in walk(value):
        names += (*node.get("column_names", ()), *node.get("using_columns", ()), *node.get("groups", ()))
        names += (each["key"]["column"] for each in node.get("rename_list", ()))
        if node.get("class") == "FUNCTION" and "schema" in node:
            names.append(node["schema"])
    return {name.casefold() for name in names}


def _tables_in_arguments(call: Node) -> Iterator[Table]:
    """As in query_table('rates'), query('FROM rates') and histogram(rates, rate)."""
    if call.get("function_name") in _NAMING_NO_TABLE:
        return
    for node in walk(arguments(call)):
        at, literal = location(node) or 0, node.get("literal", {})
        yield from (Table(name.casefold(), at) for name in node.get("column_names", ()))
        if literal.get("kind") == "STRING" and (text := literal.get("text")):
            yield from (Table(name, at) for name in {text.casefold(), *Sql(text)._table_names})


def _nodes_in(value: Any) -> Iterator[Node]:
    if isinstance(value, dict):
        yield value
    elif isinstance(value, list):
        for each in value:
            yield from _nodes_in(each)


def _key(name: str) -> bytes:
    """DuckDB ignores the case of ASCII letters only."""
    return name.encode().lower()


def _unquoted(token: str) -> str:
    token = token.strip()
    quote = token[:1]
    return token[1:].removesuffix(quote).replace(quote * 2, quote) if quote in ("'", '"') else token


def _tree_of(text: str) -> Node:
    with duckdb.connect(config={"enable_external_access": False, "threads": 1}) as database:
        [(tree,)] = database.execute(f"SELECT {_TREE}", [text]).fetchall()
        try:
            return json.loads(tree)
        except RecursionError:
            return _deep_json(database, tree)


def _deep_json(database: Database, text: str) -> Node:
    """DuckDB takes expressions that are nested more deeply than Python's JSON reader does."""
    made: dict[int, Any] = {}
    parts = database.execute("SELECT id, parent, key, type, atom FROM json_tree(?::JSON) ORDER BY id", [text])
    for number, parent, key, kind, atom in parts.fetchall():
        made[number] = value = (
            {} if kind == "OBJECT" else [] if kind == "ARRAY" else json.loads(atom or "null")
        )
        if isinstance(holder := made.get(parent), list):
            holder.append(value)
        elif holder is not None:
            holder[key] = value
    return made[min(made)]
