"""Whether the libraries, meanings, conversions and stores that rules use would now answer otherwise."""

from collections.abc import Iterator, Sequence

from etlcore.checks.changes.shapes import formula_shape, is_same_code
from etlcore.checks.changes.source_fields import respelled_fields
from etlcore.checks.needs import needs
from etlcore.definitions.conversions import ConversionStep, Meaning
from etlcore.definitions.flow import Flow, Reference
from etlcore.definitions.parts import every_code
from etlcore.definitions.targets import Store
from etlcore.formulas.language.syntax import parse
from etlcore.routines.checks.code import code_needs
from etlcore.routines.checks.sql import sql_needs
from etlcore.transform.compiled import CompiledRules

_DIRECTIONS = {"input": "IN", "output": "OUT"}


def changes_of_used(
    then: Flow, old: Sequence[CompiledRules], now: Flow, new: Sequence[CompiledRules]
) -> Iterator[str]:
    """Of those that both use. One that has come or gone is named by a rule or routine that has changed."""
    in_code = _in_code(now, new)
    called = {name for rules in new for rule in rules if rule.formula for name in rule.formula.functions}
    for used in sorted(_used(then, old) & _used(now, new)):
        (kind, name), was, spec = used, then.get(used), now.get(used)
        for old_field, field in (
            respelled_fields(then, now, name) if kind == "stores" and used in in_code else ()
        ):
            if field.type.kind == "numc":
                yield f'The field {field.name} of "{name}" has changed from {old_field.type} to {field.type}'
        if was == spec:
            continue
        if kind == "libraries" and not is_same_code(was.code, spec.code):
            yield f'The library "{name}" has changed'
        elif kind == "meanings" and not _is_same_meaning(was, spec):
            yield f'The meaning "{name}" has changed'
        elif kind == "conversions":
            ways = [
                way
                for way, end in _DIRECTIONS.items()
                if used in in_code or f"{name.upper()}_{end}" in called
            ]
            if not all(_is_same_step(getattr(was, way), getattr(spec, way)) for way in ways):
                yield f'The conversion routine "{name}" has changed'
        elif kind == "stores":
            yield from _of_store(name, was, spec)


def _used(flow: Flow, chain: Sequence[CompiledRules]) -> set[Reference]:
    in_formulas = {need for rules in chain for rule in rules if rule.formula for need in rule.formula.needs}
    return _with_their_needs(flow, in_formulas) | _in_code(flow, chain)


def _in_code(flow: Flow, chain: Sequence[CompiledRules]) -> set[Reference]:
    codes = (code for rules in chain for code in every_code(rules.name, rules.spec))
    named = {need for code in codes for need in (sql_needs if code.is_sql else code_needs)(code.text, flow)}
    return _with_their_needs(flow, named)


def _with_their_needs(flow: Flow, named: set[Reference]) -> set[Reference]:
    reached = list(named)
    for each in reached:
        if each.kind in ("libraries", "meanings", "conversions"):
            reached += needs(flow, each).difference(reached)
    return set(reached)


def _is_same_meaning(old: Meaning, new: Meaning) -> bool:
    traits = [
        (each.type, each.values, each.store, each.sid_field.casefold(), each.value_field.casefold())
        for each in (old, new)
    ]
    has_languages = any(isinstance(texts, dict) for texts in new.values.values())
    is_same_language = not has_languages or old.language.upper() == new.language.upper()
    return traits[0] == traits[1] and is_same_language and is_same_code(old.routine, new.routine)


def _is_same_step(old: ConversionStep, new: ConversionStep) -> bool:
    if old.formula and new.formula:
        return formula_shape(parse(old.formula), {}) == formula_shape(parse(new.formula), {})
    return is_same_code(old.routine or "", new.routine or "")


def _of_store(name: str, old: Store, new: Store) -> Iterator[str]:
    if len({(each.valid_from.casefold(), each.valid_to.casefold()) for each in (old, new)}) > 1:
        yield f'The looked-up store "{name}" has other validity fields'
    elif len({tuple(map(str.casefold, each.key)) for each in (old, new)}) > 1:
        yield f'The looked-up store "{name}" has another key'
