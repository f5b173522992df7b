"""What the words of a transformation's code say about how it treats records. They decide how hard to look."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import Code, all_code
from etlcore.routines.checks.reading_code import parse_or_empty
from etlcore.routines.checks.state import keeps_state, passes_on
from etlcore.stores.sql_syntax import Sql, column_names, parsed

# These may change the records of just one group among many.
_COMPARING = {"groupby", "duplicated", "isin", "value_counts", "pivot", "pivot_table", "allocate", "Counter"}
_GROUPING = _COMPARING | {"drop_duplicates", "merge", "join"}
_PICKING = _GROUPING - {"merge", "join"} | {
    *("unique", "set", "fromkeys", "factorize", "head", "tail", "iloc", "iat", "at", "first", "last", "nth"),
    *("sample", "nlargest", "nsmallest", "idxmin", "idxmax", "difference", "categories"),
}
_ACROSS_ROWS = (
    _GROUPING
    | _PICKING
    | {
        *(
            "shift",
            "diff",
            "ffill",
            "bfill",
            "interpolate",
            "rank",
            "rolling",
            "expanding",
            "cumsum",
            "cummax",
        ),
        *("cummin", "cumprod", "max", "min", "merge_asof", "set_index", "to_dict", "zip", "apply", "agg"),
    }
)
_MAKING_LABELS = {
    *("reset_index", "ignore_index", "set_index", "set_axis", "reindex", "index", "merge", "merge_asof"),
    *("join", "concat", "melt", "groupby", "read", "Series", "DataFrame", "tolist", "to_list", "list"),
    *("values", "array", "to_numpy", "unique", "mode", "numpy", "split"),
    *("spread_over_days", "spread_over_months", "spread_over_periods"),
}
_BY_CHANCE = re.compile(r"now|today|time|rand|uuid|secrets|current_date", re.IGNORECASE)
_SQL_GROUPS = ("partitions", "group_expressions", "distinct_on_targets")
_SQL_ACROSS_ROWS = {"SUBQUERY", "WINDOW", "DISTINCT_MODIFIER", "LIMIT_MODIFIER", "SET_OPERATION_NODE"}
_LONGEST_KEY = 100


@dataclass(frozen=True)
class Habits:
    """Words are folded."""

    words: frozenset[str]  # All that may name a column.
    constants: frozenset[str]  # Texts and whole numbers, as they are written.
    keeps_state: bool  # From one call of a field or value routine to the next.
    saves_lookups: bool  # One record's lookup may serve others.
    makes_labels: bool  # A row's index label may be another than in the package.
    looks_across: bool  # It may look at several records at once.
    groupings: tuple[frozenset[str], ...]  # The words by which it may group records.
    comparisons: tuple[frozenset[str], ...]  # Those of them where a sample of the groups proves little.
    may_vary: bool  # Two equal runs may give other values.


def habits_of(flow: Flow, transformation: str) -> Habits:
    """With the plan's libraries, meanings and conversions."""
    others = ("sources", "transformations")
    codes = (each for each in all_code(flow) if each.path[0] not in others or each.path[1] == transformation)
    return _habits(tuple(each for each in codes if each.text), frozenset(flow.libraries))


@lru_cache(maxsize=32)
def _habits(codes: tuple[Code, ...], libraries: frozenset[str]) -> Habits:
    trees = [parse_or_empty(code.text) for code in codes if not code.is_sql]
    queries = [parsed(code.text) for code in codes if code.is_sql]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    names = {name for node in nodes if (name := _name(node)) and not _tests_constants(node)}
    is_stateful = any(keeps_state(tree, libraries) for tree in trees)
    is_remembering = is_stateful or any(map(passes_on, trees))
    has_loop = any(isinstance(node, ast.For | ast.While | ast.comprehension) for node in nodes)
    calls = [(name, words) for tree in trees for name, words in _groupings(tree)]
    in_sql = [
        frozenset(column_names(node[key]))
        for sql in queries
        for node in sql
        for key in _SQL_GROUPS
        if key in node
    ]
    # A tuple of fields may be the key of a set of the records seen so far.
    tuples = [_words(node) for node in nodes if isinstance(node, ast.Tuple) and (is_stateful or has_loop)]
    constants = (node.value for node in nodes if isinstance(node, ast.Constant))
    words = frozenset[str]().union(*map(_words, trees), *(sql.columns for sql in queries))
    return Habits(
        words=words,
        constants=frozenset(
            str(each) for each in constants if type(each) in (str, int) and len(str(each)) <= _LONGEST_KEY
        ),
        keeps_state=is_stateful,
        saves_lookups=is_remembering or has_loop or not names.isdisjoint(_PICKING),
        makes_labels=not names.isdisjoint(_MAKING_LABELS),
        looks_across=is_remembering
        or has_loop
        or not names.isdisjoint(_ACROSS_ROWS)
        or bool(in_sql)
        or any(map(_looks_across, queries)),
        groupings=tuple(dict.fromkeys([*(each for _, each in calls), *in_sql, *tuples])),
        comparisons=tuple(dict.fromkeys([*(each for name, each in calls if name in _COMPARING), *in_sql])),
        may_vary="simulation" not in words and any(_BY_CHANCE.search(code.text) for code in codes),
    )


def _name(node: ast.AST) -> str:
    match node:
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
            return name
        case ast.Attribute(attr=name) if name != "isin":
            return name
        case ast.keyword(arg=str(name)) | ast.alias(name=name):
            return name
    return ""


def _tests_constants(node: ast.AST) -> bool:
    match node:
        case ast.Call(
            func=ast.Attribute(attr="isin"),
            args=[ast.List(elts=listed) | ast.Tuple(elts=listed) | ast.Set(elts=listed)],
        ):
            return all(isinstance(each, ast.Constant) for each in listed)
    return False


def _words(tree: ast.AST) -> frozenset[str]:
    texts = (
        getattr(node, "attr", None) or getattr(node, "arg", None) or getattr(node, "value", None)
        for node in ast.walk(tree)
    )
    return frozenset(text.casefold() for text in texts if isinstance(text, str))


def _groupings(tree: ast.Module) -> Iterator[tuple[str, frozenset[str]]]:
    """Each call that may group the package, with the words of its key."""
    stored = _read_from_stores(tree)
    for node in ast.walk(tree):
        if not isinstance(node, ast.Call) or (name := _name(node)) not in _GROUPING or _tests_constants(node):
            continue
        given = [each.value for each in node.keywords if each.arg in ("by", "subset", "on", "index")]
        if name == "isin":
            if not any(_origin(each) in stored for each in node.args):
                yield name, _words(node.func)
        elif _origin(node.func) not in stored:
            yield name, frozenset[str]().union(*map(_words, given or node.args[:1] or [node.func]))


def _read_from_stores(tree: ast.Module) -> set[str]:
    """What `_origin` gives for rows that ctx.read has returned."""
    origins: dict[str, set[str]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            origins.setdefault(node.targets[0].id, set()).add(_origin(node.value))
    parameters = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    return {"ctx.read"} | {name for name, own in origins.items() if own <= {"ctx.read", name}} - parameters


def _origin(node: ast.expr) -> str:
    """The name at which a chain of calls, attributes and subscripts begins. Empty if others join in."""
    match node:
        case ast.Attribute(value=ast.Name(id="ctx"), attr="read"):
            return "ctx.read"
        case ast.Attribute(attr="merge" | "join"):
            return ""
        case ast.Call(func=inner) | ast.Attribute(value=inner) | ast.Subscript(value=inner):
            return _origin(inner)
    return getattr(node, "id", "")


def _looks_across(sql: Sql) -> bool:
    packages = [table for table in sql.tables if table.name.endswith("_package")]
    kinds = {node.get(key) for node in sql for key in ("type", "class") if isinstance(node.get(key), str)}
    has_more = any(
        node.get("cte_map") or "sample" in node or node.get("aggregate_handling") == "FORCE_AGGREGATES"
        for node in sql
    )
    return len(packages) > 1 or has_more or not kinds.isdisjoint(_SQL_ACROSS_ROWS)
