"""Whether a load's routines may relate records to each other, and by which fields.

A guess from their words, and a generous one: it only says where a trial is worth its time.
"""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from etlcore.checks.review.sql_code import PACKAGES
from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import PACKAGE_ROUTINES, every_code
from etlcore.fields import Structure
from etlcore.routines.checks.reading_code import parse_or_empty
from etlcore.stores.sql_syntax import Node, Sql, column_names, locations, parsed
from etlcore.transform.compiled import compile_load
from etlcore.transform.keys import fields_behind

_GROUPING = {"groupby", "drop_duplicates", "duplicated", "pivot", "pivot_table", "merge", "allocate"}
_CALLS = _GROUPING | {
    *("head", "tail", "nlargest", "nsmallest", "sample", "rank", "shift", "diff", "ffill", "bfill"),
    *("cumsum", "cumprod", "cummin", "cummax", "rolling", "expanding", "resample", "agg", "transform"),
    *("sum", "mean", "median", "quantile", "std", "min", "max", "idxmin", "idxmax", "count", "nunique"),
    *("value_counts", "unique", "itertuples", "iterrows", "to_dict", "zip", "range", "arange", "set", "add"),
}
_SQL_CHOOSING = {"min", "max", "first", "last", "any_value"}
_SQL_SUMMING = {"sum", "count", "count_star", "avg"}
_SQL_GROUPS = ("partitions", "group_expressions", "distinct_on_targets")
_SUMMING = {"", "groupby", "sum", "reset_index", "rename", "assign", "merge"}
_MEMORY = re.compile(r"\{\}|(set|dict)\(\)|(collections\.)?(defaultdict|Counter)\(")
_WORD = re.compile(r""""([^"\n]*)"|'([^'\n]*)'|(\w+)""")


class _Relation(NamedTuple):
    fields: tuple[str, ...]
    may_be_rare: bool  # It may change just one of many groups, as dropping duplicates does.


def related_by(flow: Flow, load: str) -> list[tuple[str, ...]]:
    """Sets of source fields, the likeliest first. The last is empty, and stands for all records."""
    keys = [each.fields for each in _relations(flow, load)]
    return list(dict.fromkeys([*filter(None, keys), ()])) if keys else []


def rarely_related_by(flow: Flow, load: str) -> list[tuple[str, ...]]:
    """Those of them where a sample of the groups proves nothing."""
    return list(dict.fromkeys(each.fields for each in _relations(flow, load) if all(each)))


def _relations(flow: Flow, load: str) -> Iterator[_Relation]:
    chain = compile_load(flow, load)
    for index, rules in enumerate(chain):
        shared = [rules.spec.global_part, *(library.code for library in flow.libraries.values())]
        for code in every_code(rules.name, rules.spec):
            if code.function not in PACKAGE_ROUTINES:
                continue
            is_end, whole = code.function == "end_routine", "\n".join([code.text, *shared])
            fields = rules.target if is_end else rules.source
            groups = _in_sql(code.text) if code.is_sql else _in_python(whole)
            # A set of the values seen so far may hold any field that the code names.
            if not code.is_sql and _remembers(parse_or_empty(whole)):
                named = _named(whole, fields)
                groups = [*((f'"{name}"', True) for name in fields.names if name in named), *groups]
            for text, may_be_rare in groups:
                behind = fields_behind(chain[: index + is_end], _named(text, fields) or fields.names).names
                yield _Relation(tuple(name for name in chain[0].source.names if name in behind), may_be_rare)


def _named(text: str, fields: Structure) -> set[str]:
    return {field.name for word in _WORD.findall(text) if (field := fields.find("".join(word)))}


def _in_sql(text: str) -> list[tuple[str, bool]]:
    sql = parsed(text)
    groups = [node[key] for node in sql for key in _SQL_GROUPS if key in node]
    names = [column_names(each) for each in sorted(groups, key=lambda each: min(locations(each), default=0))]
    names += (node["groups"] for node in sql if "groups" in node)
    names += (set() for node in sql if node.get("aggregate_handling") == "FORCE_AGGREGATES")
    chooses = any(map(_chooses, sql))
    if not (names or chooses or any(map(_takes_several, sql)) or _reads_twice(sql)):
        return []
    return [(" ".join(f'"{name}"' for name in each), chooses) for each in names or [sql.columns]]


def _chooses(node: Node) -> bool:
    name = node.get("function_name", "")
    is_distinct = node.get("type") == "DISTINCT_MODIFIER" or node.get("distinct", False)
    is_window = node.get("class") == "WINDOW"
    return is_distinct or is_window or "having" in node or name in _SQL_CHOOSING or name.startswith("arg_")


def _takes_several(node: Node) -> bool:
    return node.get("function_name") in _SQL_SUMMING or "limit" in node or "aggregates" in node


def _reads_twice(sql: Sql) -> bool:
    """The package, or a query of a WITH clause, which may stand for it."""
    read = [id(query) for node in sql if (query := sql.definition(node))]
    return len(set(read)) < len(read) or sum(table.name in PACKAGES for table in sql.tables) > 1


def _in_python(code: str) -> list[tuple[str, bool]]:
    tree = parse_or_empty(code)
    calls = list(_relating_calls(tree))
    called = {getattr(node.func, "attr", "") for node in ast.walk(tree) if isinstance(node, ast.Call)}
    only_sums = "sum" in called and called <= _SUMMING
    groups = [
        (" ".join(map(ast.unparse, _grouped_by(call))), name != "merge" and not only_sums)
        for name, call in calls
        if name in _GROUPING
    ]
    return groups or ([(code, False)] if calls or _remembers(tree) else [])


def _remembers(tree: ast.Module) -> bool:
    """Whether it begins an empty collection in which values can be looked up."""
    texts = {ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Call | ast.Dict | ast.List)}
    has_test = any(isinstance(node, ast.In | ast.NotIn) for node in ast.walk(tree))
    return any(map(_MEMORY.match, texts)) or (has_test and "[]" in texts)


def _grouped_by(call: ast.Call) -> list[ast.expr]:
    named = [each.value for each in call.keywords if each.arg in ("by", "subset", "on", "index")]
    return named or call.args[:1]


def _relating_calls(tree: ast.Module) -> Iterator[tuple[str, ast.Call]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
            is_listed = all(isinstance(each, ast.List | ast.Tuple | ast.Set) for each in node.args)
            if name in _CALLS or (name == "isin" and not is_listed):
                yield name, node
