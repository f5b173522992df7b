"""Finds the clauses of an SQL routine that act on the rows of its package."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from etlcore.checks.review.effects import Effect, Finding
from etlcore.definitions.parts import Path
from etlcore.stores.sql_syntax import Node, Sql, location, locations, parsed, walk

PACKAGES = {"source_package", "result_package"}

# Where a query or a table takes its rows from. A query anywhere else gives a value or a condition.
_INPUTS = ("from_table", "left", "right", "source", "subquery", "node")


def sql_findings(path: Path, text: str) -> set[Finding]:
    sql = parsed(text)
    results = [statement["node"] for statement in sql.tree.get("statements", ())]
    return {
        Finding(path, sql.line(at), effect)
        for node in _behind(sql, results)
        if any(node is result for result in results) or _has_package_rows(sql, node)
        for at, effect in _effects(sql, node)
    }


def _behind(sql: Sql, start: list[Node], with_all_definitions: bool = True) -> Iterator[Node]:
    """These, and the queries, joins and tables whose rows they take."""
    waiting, seen = list(start), set()
    while waiting:
        node = waiting.pop()
        if id(node) not in seen:
            seen.add(id(node))
            yield node
            waiting += filter(
                None, (*map(node.get, _INPUTS), *node.get("children", ()), sql.definition(node))
            )
            if with_all_definitions:
                waiting += (each["value"]["query_node"] for each in node.get("cte_map", {}).get("map", ()))


def _has_package_rows(sql: Sql, node: Node) -> bool:
    inputs = _behind(sql, [node], with_all_definitions=False)
    return any(table.name in PACKAGES for each in inputs for table in sql.tables_of(each))


def _effects(sql: Sql, node: Node) -> Iterator[tuple[int, Effect]]:
    """Each with the place of its keyword."""
    rows = node.get("from_table") or node.get("children") or node.get("source")

    def clause(content: Any, *words: str) -> int:
        return _keyword(sql, words, before=content, after=rows)

    for key, word in (("where_clause", "where"), ("qualify", "qualify")):
        if key in node:
            yield clause(node[key], word), Effect.DELETES
    if "sample" in node:
        yield _keyword(sql, ("sample", "tablesample"), after=rows or node), Effect.DELETES
    if "group_sets" in node or node.get("aggregate_handling") == "FORCE_AGGREGATES":
        yield clause(node.get("group_expressions"), "group"), Effect.CONDENSES
    for modifier in node.get("modifiers", ()):
        if modifier["type"] == "ORDER_MODIFIER":
            yield clause(modifier, "order"), Effect.SORTS
        elif modifier["type"] == "DISTINCT_MODIFIER":
            yield clause([modifier, node.get("select_list")], "distinct"), Effect.DELETES
        else:
            yield clause(modifier, "limit", "offset", "fetch"), Effect.DELETES
    yield from ((at, Effect.COPIES) for at in _unnesting(node.get("select_list")))
    yield from _combining(sql, node)


def _combining(sql: Sql, node: Node) -> Iterator[tuple[int, Effect]]:
    match node.get("type"):
        case "JOIN":
            is_comma, right = node.get("is_implicit"), node["right"]
            at = min(locations(right), default=0) if is_comma else _keyword(sql, ("join",), before=right)
            yield at, Effect.JOINS
            yield from ((location(right) or at, Effect.COPIES) for _ in _unnesting(right.get("function")))
        case "SET_OPERATION_NODE" | "RECURSIVE_CTE_NODE":
            word = node.get("setop_type", "UNION").partition("_")[0].lower()
            for first, second in pairwise(node.get("children") or (node["left"], node["right"])):
                at = _keyword(sql, (word,), before=second, after=first)
                yield at, Effect.COPIES if word == "union" else Effect.DELETES
        case "PIVOT":
            is_unpivot = "unpivot_names" in node
            words = ("unpivot", "pivot_longer") if is_unpivot else ("pivot", "pivot_wider")
            yield (
                _keyword(sql, words, before=node["pivots"]),
                Effect.COPIES if is_unpivot else Effect.CONDENSES,
            )


def _unnesting(expressions: Any) -> list[int]:
    """Not within subqueries, which give one value whatever they do."""
    inner = {id(each) for node in walk(expressions) for each in walk(node.get("subquery"))}
    calls = (node for node in walk(expressions) if node.get("function_name") in ("unnest", "unlist"))
    return [location(call) or 0 for call in calls if id(call) not in inner]


def _keyword(sql: Sql, words: tuple[str, ...], before: Any = None, after: Any = None) -> int:
    """The tree has places for expressions and tables only, so a keyword is found by what stands beside it."""
    places = [token.at for token in sql.tokens if token.kind == "keyword" and token.text in words]
    start, end = min(locations(before), default=0), max(locations(after), default=0)
    earlier, later = [at for at in places if at < start], [at for at in places if at > end]
    return next(iter(earlier[-1:] or later or places), start)
