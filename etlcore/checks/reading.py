"""What a load reads beside its source, as far as its definitions tell: stores, and the time of its run."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from etlcore.checks.needs import named_by_formulas, named_by_rules, needs
from etlcore.definitions.flow import Flow, Reference
from etlcore.definitions.parts import Code, Path, every_code, every_rule
from etlcore.formulas.checks import conversion_needs
from etlcore.formulas.language.syntax import Node, parse
from etlcore.routines.checks.reading_code import formula_words, named_texts, parse_or_empty
from etlcore.routines.checks.sql import sql_needs
from etlcore.routines.checks.store_reads import store_reads

_SHARED_KINDS = ("meanings", "conversions", "libraries")
_FISCAL = ("DATE_FISCPER", "DATE_FISCPER3", "DATE_FISCYEAR", "FISCPER_CALMONTH", "CALMONTH_FISCPER")
# By the name of a function, of a conversion, or of a member of ctx.
_BUILT_IN_STORES = {
    "CURRENCY_SHIFT": ("TCURX",),
    "CURRENCY_TRANSLATE": ("TCURX", "TCURR", "TCURF"),
    "UNIT_CONVERT": ("T006",),
    **dict.fromkeys(("CUNIT", "CUNIT_IN", "CUNIT_OUT"), ("T006A", "T002")),
    **dict.fromkeys(("ISOLA", "ISOLA_IN", "ISOLA_OUT"), ("T002",)),
    **dict.fromkeys((*_FISCAL, "FISCAL_PERIOD"), ("T009", "T009B")),
}
_TIME_IN_PYTHON = {"REQUEST", "DATAPAKID", "FORMULA", "TODAY", "NOW", "GETATTR", "VARS", "EVAL", "EXEC"}
_TIME_IN_SQL = re.compile(r"\b(today|now|current_date|\w*current_\w*time\w*|localtime\w*)\b", re.IGNORECASE)


class Read(NamedTuple):
    path: Path
    line: int | None
    stores: set[str]
    is_by_key: bool = True


def reads_of(flow: Flow, load: str) -> Iterator[Read]:
    """The places where its rules and its code name a store to read."""
    named = _named(flow, load)
    for name in flow.loads[load].transformation:
        for path, own in named_by_formulas(flow, name):
            yield Read((*path, "formula"), None, {store for kind, store in own if kind == "stores"})
    for kind, name in sorted(named):
        if kind == "meanings" and flow.meanings[name].store:
            yield Read((kind, name, "store"), None, {flow.meanings[name].store})
        elif kind == "conversions":
            own = conversion_needs(flow, name)
            yield Read((kind, name), None, {store for kind, store in own if kind == "stores"})
    codes = list(_code_of(flow, load, named))
    trees = {code.path: parse_or_empty(code.text) for code in codes if not code.is_sql}
    for code in codes:
        if code.is_sql:
            yield Read(code.path, None, {name for _, name in sql_needs(code.text, flow)}, is_by_key=False)
        else:
            found = store_reads(trees[code.path], trees.values(), flow.stores)
            yield from (Read(code.path, *each) for each in sorted(found, key=lambda each: each.line))


def stores_read(flow: Flow, load: str) -> set[str]:
    """Those that its rules and its code read, and the built-in ones that their functions use."""
    named = _named(flow, load)
    words = {
        node.value for tree in _formulas(flow, load, named) for node in tree.walk() if node.kind == "call"
    }
    for code in _code_of(flow, load, named):
        words |= set() if code.is_sql else _names(code.text) | _texts(code.text)
    meanings = (flow.meanings[name] for kind, name in named if kind == "meanings")
    if any(not isinstance(entry, str) for meaning in meanings for entry in meaning.values.values()):
        words.add("ISOLA")
    built_in = {store for word in words for store in _BUILT_IN_STORES.get(word, ())}
    return built_in.union(*(read.stores for read in reads_of(flow, load)))


def fed_stores(flow: Flow, load: str) -> set[str]:
    """Its target, and what any chain of the flow's loads fills from there."""
    # The review also sees loads that have not passed their checks.
    sound = (
        name for name, each in flow.loads.items() if flow.transformations.keys() >= set(each.transformation)
    )
    ends = list(map(flow.ends_of, sound))
    fed = {flow.ends_of(load)[1]}
    while further := {target for source, target in ends if source in fed} - fed:
        fed |= further
    return fed & flow.stores.keys()


def uses_time(flow: Flow, load: str) -> bool:
    """Whether its result may depend on the day or the number of its request."""
    # Compiling the formulas tells which shared objects they use. Most plans have none.
    named = _named(flow, load) if any(getattr(flow, kind) for kind in _SHARED_KINDS) else set()
    for code in _code_of(flow, load, named):
        if _TIME_IN_SQL.search(code.text) if code.is_sql else _names(code.text) & _TIME_IN_PYTHON:
            return True
    sources = [flow.transformations[name].source for name in flow.loads[load].transformation]
    return any(_reads_today(flow, sources, tree) for tree in _formulas(flow, load, named))


def runs_code(flow: Flow, load: str) -> bool:
    return any(_code_of(flow, load, _named(flow, load)))


def _code_of(flow: Flow, load: str, named: set[Reference]) -> Iterator[Code]:
    """That of its transformations, and of the libraries, meanings and conversions that they use."""
    for name in flow.loads[load].transformation:
        yield from every_code(name, flow.transformations[name])
    for kind, name in sorted(named):
        spec = flow.get(Reference(kind, name))
        if kind == "libraries":
            yield Code((kind, name), spec.code, None)
        elif kind == "meanings":
            yield Code((kind, name, "routine"), spec.routine, None)
        elif kind == "conversions":
            for direction in ("input", "output"):
                yield Code((kind, name, direction, "routine"), getattr(spec, direction).routine or "", None)


def _named(flow: Flow, load: str) -> set[Reference]:
    waiting = [each for name in flow.loads[load].transformation for each in named_by_rules(flow, name)]
    named = set[Reference]()
    while waiting:
        if (reference := waiting.pop()) not in named:
            named.add(reference)
            waiting += needs(flow, reference) if reference.kind in _SHARED_KINDS else ()
    return named


def _formulas(flow: Flow, load: str, named: set[Reference]) -> Iterator[Node]:
    names = flow.loads[load].transformation
    texts = [rule.formula for name in names for _, rule in every_rule(name, flow.transformations[name])]
    conversions = (flow.conversions[name] for kind, name in named if kind == "conversions")
    texts += (step.formula for each in conversions for step in (each.input, each.output))
    return map(parse, filter(None, texts))


def _reads_today(flow: Flow, sources: list[str], node: Node) -> bool:
    """A time-dependent store is read as of today, unless the formula gives a date."""
    arguments = node.arguments
    if node.kind == "call" and node.value in ("LOOKUP", "LOOKUP_AT"):
        place, *keys = arguments
        stores = (store for name, store in flow.stores.items() if name.casefold() == place.value.casefold())
        if node.value == "LOOKUP" and any(each.valid_from and len(keys) < len(each.key) for each in stores):
            return True
        arguments = tuple(keys)
    elif node.attribute:
        fields = filter(None, (flow.structure(source).find(node.value) for source in sources))
        names = (flow.infoobjects[field.infoobject].master_data for field in fields if field.infoobject)
        return any(flow.stores[name].valid_from for name in names if name in flow.stores)
    is_today = (node.kind, node.value) == ("call", "TODAY")
    return is_today or any(_reads_today(flow, sources, argument) for argument in arguments)


@lru_cache(maxsize=256)
def _names(code: str) -> frozenset[str]:
    """Its attributes, and the names that it calls, in capitals."""
    nodes = list(ast.walk(parse_or_empty(code)))
    called = (node.func for node in nodes if isinstance(node, ast.Call))
    names = [each.id for each in called if isinstance(each, ast.Name)]
    return frozenset(
        map(str.upper, [*names, *(each.attr for each in nodes if isinstance(each, ast.Attribute))])
    )


def _texts(code: str) -> set[str]:
    tree = parse_or_empty(code)
    texts = named_texts(tree) | formula_words(tree)
    return {word.upper() for text in texts for word in re.findall(r"\w+", text)}
