"""Whether one rule would now give other values."""

from collections.abc import Iterator
from datetime import date

import pyarrow as pa

from etlcore.casting import cast
from etlcore.checks.changes.shapes import formula_shape, is_same_code
from etlcore.checks.changes.source_fields import SourceFields, is_respelled, is_widening, respelled_fields
from etlcore.columns import empty_column
from etlcore.definitions.flow import Flow
from etlcore.fields import RECORDMODE, Field, FieldType
from etlcore.formulas.compiler import Context, Formula
from etlcore.formulas.functions import text as text_functions
from etlcore.formulas.language.naming import LOOKUPS
from etlcore.formulas.language.syntax import Node
from etlcore.transform.compiled import CompiledRule

_TEXTS = ("char", "text")
_SPELLING = {"MEANING", *(function.name for function in text_functions.GROUP.functions)}
_MOVING = ("Direct", "Attribute", "Lookup", "Constant")


def rule_change(old: CompiledRule, new: CompiledRule, source: SourceFields) -> str:
    """What follows "The rule for …" in a sentence. Empty if it gives the same."""
    if not _says_the_same(old, new, source):
        return "has changed"
    if not (old.formula and new.formula):
        return ""
    if _implied(old.formula, source, is_old=True) != _implied(new.formula, source, is_old=False):
        return "now takes other master data, another meaning or another currency field"
    if _looks_up(old.formula) and (old.spec.on_miss == "reject") != (new.spec.on_miss == "reject"):
        return (
            f"{'now' if new.spec.on_miss == 'reject' else 'no longer'} rejects a record whose lookup misses"
        )
    for was, field in _made_text(new.formula, source):
        if is_respelled(was.type, field.type):
            return f"makes a text of {field.name}, which has changed from {was.type} to {field.type}"
    is_padded_here = old.formula.tree.value == "ALPHA_IN" and len(old.formula.tree.arguments) == 1
    if is_padded_here and old.target.type.length != new.target.type.length:
        return f"now pads to {new.target.type.length} characters"
    return ""


def retyping_shows(
    old: Field, new: Field, rule: CompiledRule | None, source: SourceFields, is_store: bool
) -> bool:
    """Whether the target field's new type alters its values. `rule` is the earlier one, or None for code."""
    if old.type == new.type:
        return False
    if not is_widening(old.type, new.type):
        return True
    formula = rule and rule.formula
    if old.type.kind == new.type.kind == "numc":
        return not is_store and bool(rule is None or not rule.spec.initial)  # A store pads as it is read.
    if rule and rule.spec.routine is None and not formula:
        return False  # Constants are compared by their values.
    if old.type.kind in ("int", "numc") and new.type.kind in _TEXTS:
        return bool(formula and not _is_spelled_as(formula.natural_type, old.type))
    if old.type.scale == new.type.scale:
        return False
    return not formula or _was_rounded(formula, source)


def writes_nothing_new(rule: CompiledRule, now: Flow, source: SourceFields) -> bool:
    """Whether a new rule gives every earlier record the empty value."""
    formula = rule.formula
    if formula is None:
        return rule.spec.routine is None and not _constant(rule, rule.target)[0]
    if not formula.fields <= source.never_had:
        return False
    if any(kind == "stores" or _has_routine(now, kind, name) for kind, name in formula.needs):
        is_only_lookup = formula.rule_type in _MOVING and bool(formula.fields)
        return is_only_lookup and rule.spec.on_miss != "reject"
    record = {field.name: empty_column(field.type, 1) for field in source.new} | {RECORDMODE: pa.array([""])}
    result = formula.evaluate(pa.table(record), Context(now, {}, lambda *call: call[-1], date.today()))
    is_stopped = result.errors or result.abort or result.skipped is not None or rule.is_delete_flag
    value = result.values[0].as_py()
    return not is_stopped and (not value or value == rule.target.type.empty)


def _has_routine(flow: Flow, kind: str, name: str) -> bool:
    if kind == "conversions":
        return bool(flow.conversions[name].input.routine or flow.conversions[name].output.routine)
    return kind == "meanings" and bool(flow.meanings[name].routine)


def _says_the_same(old: CompiledRule, new: CompiledRule, source: SourceFields) -> bool:
    if old.spec.routine is not None or new.spec.routine is not None:
        return is_same_code(old.spec.routine or "", new.spec.routine or "", renamed=source.renamed)
    if _is_constant(old) and _is_constant(new):
        return _constant(old, new.target) == _constant(new, new.target)
    if not (old.formula and new.formula):
        return False
    return formula_shape(old.formula.tree, source.names) == formula_shape(new.formula.tree, {})


def _is_constant(rule: CompiledRule) -> bool:
    return rule.formula is None or rule.formula.tree.kind in ("text", "number")


def _constant(rule: CompiledRule, present: Field) -> tuple[bool, object]:
    """Whether it is filled, and the value that it has stored, as the present field shows that."""
    text = rule.formula.tree.value if rule.formula else rule.spec.constant
    own = rule.target.type
    values = empty_column(own, 1) if text is None else cast(pa.array([text]), own).values
    value = (values if own == present.type else cast(values, present.type).values)[0].as_py()
    return value != present.type.empty, value


def _implied(formula: Formula, source: SourceFields, is_old: bool) -> object:
    """What a formula reads through the traits of fields, without naming it."""
    structure, names = (source.old, source.names) if is_old else (source.new, {})

    def present(name: str) -> str:
        return names.get(name.casefold(), name.casefold())

    traits = []
    for call in formula.tree.walk():
        if len(call.arguments) == 1 and (field := structure.find(call.arguments[0].value)):
            traits += [field.meaning] if call.value == "MEANING" else []
            traits += [present(field.currency)] if call.value == "CURRENCY_SHIFT" else []
    has_attributes = any(node.attribute and structure.find(node.value) for node in formula.tree.walk())
    keys = [(present(key.given), key.store) for key in formula.lookup_keys] if has_attributes else []
    return traits, keys, {need for need in formula.needs if need.kind != "infoobjects"}


def _looks_up(formula: Formula) -> bool:
    has_call = any(node.attribute or node.value in LOOKUPS for node in formula.tree.walk())
    return has_call or any(need.kind == "stores" for need in formula.needs)


def _made_text(formula: Formula, source: SourceFields) -> Iterator[tuple[Field, Field]]:
    """Then and now, the source's and the looked-up fields whose spelling reaches the result or a lookup."""
    nodes = list(_read_as_text(formula))
    names = [node.value for node in nodes if not node.attribute]
    names += (
        key.given
        for key in formula.lookup_keys
        if source.now.structure(key.store)[key.field].type.kind in _TEXTS
    )
    yield from filter(None, (source.pair(field.name) for field in filter(None, map(source.new.find, names))))
    looked_up = {node.attribute.casefold() for node in nodes if node.attribute}
    for store in (name for kind, name in formula.needs if kind == "stores"):
        pairs = respelled_fields(source.then, source.now, store)
        yield from (pair for pair in pairs if pair[1].name.casefold() in looked_up)


def _read_as_text(formula: Formula) -> Iterator[Node]:
    def within(node: Node, is_text: bool) -> Iterator[Node]:
        if node.kind == "name":
            yield from [node] if is_text else []
            return
        is_call = node.kind == "call"
        if is_call and node.value in LOOKUPS:
            yield from within(node.arguments[0], is_text)
        spells = "&" in node.operators or (is_call and node.value in _SPELLING)
        passes_on = node.kind == "prefix" or (is_call and node.value in ("IF", "MIN", "MAX", "ABS"))
        passes_on |= not {"+", "-", "*"}.isdisjoint(node.operators)
        for argument in node.arguments:
            yield from within(argument, spells or (passes_on and is_text))

    return within(formula.tree, formula.target.type.kind in _TEXTS)


def _is_spelled_as(result: FieldType, field: FieldType) -> bool:
    if field.kind == "numc":
        return result == field  # A shorter text was padded.
    return result.kind != "numc" and not result.scale


def _was_rounded(formula: Formula, source: SourceFields) -> bool:
    """A value that is only moved is not rounded, unless a field allows that."""
    result, target = formula.natural_type, formula.target
    if result.kind in ("int", "numc") or (result.kind == "dec" and result.scale <= target.type.scale):
        return False
    if formula.tree.value == "CURRENCY_SHIFT":  # It rejects what would lose digits.
        return False
    may_round = target.round or any(source.old[name].round for name in formula.fields)
    return may_round or formula.rule_type not in _MOVING
