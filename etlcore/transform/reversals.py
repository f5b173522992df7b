"""Lets the rules take back from a sum what they gave it, whatever they do with a sign."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous
from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import every_code
from etlcore.fields import RECORDMODE
from etlcore.formulas.language.syntax import Node
from etlcore.stores.activation.fold import replaced
from etlcore.transform.compiled import CompiledRule, CompiledRules
from etlcore.transform.keys import copied_fields, fields_behind
from etlcore.transform.writes import group_writes


class Turn(NamedTuple):
    """For a reversal, the rules get `figures` with their original signs, and their `results` are negated."""

    figures: frozenset[str] = frozenset()
    results: frozenset[str] = frozenset()


def turn_of(plan: Flow, chain: Sequence[CompiledRules], negated: Collection[str] | None = None) -> Turn:
    """`negated` are the numbers that an append store's reversals have with the other sign, if that is known.

    Empty where code may see to the sign itself, or would meet a figure with a sign that it does not expect.
    """
    source, target = chain[0].source, chain[-1].target
    if not brings_reversals(plan, source.name) or _leaves_signs_to_code(plan, chain):
        return Turn()
    if source.name in plan.stores and plan.stores[source.name].type == "standard":
        negated = source.key_figures
    is_appended = appends(plan, target.name)
    if is_appended and _writes_amounts_as_text(chain):
        return Turn()
    results = set(_appended_amounts(chain, negated)) if is_appended else summed_fields(plan, chain[-1])
    if negated is None:
        return _guessed_turn(plan, chain, results)
    if results or (is_appended and fields_behind(chain, target.key_figures).is_complete):
        return Turn(frozenset(negated), frozenset(results))
    # Where nothing adds, a reverse image must still find its row, as under a year.
    return Turn() if is_appended else Turn(fields_behind(chain, target.key).names.intersection(negated))


def brings_reversals(plan: Flow, source: str) -> bool:
    spec = plan.sources.get(source)
    return bool(spec.record_mode) if spec else getattr(plan.stores.get(source), "type", "cube") != "cube"


def appends(plan: Flow, target: str) -> bool:
    kind = plan.target(target).type
    return kind == "append" or (kind != "cube" and not plan.structure(target).key)


def summed_fields(plan: Flow, rules: CompiledRules) -> set[str]:
    ways = (entry for group in rules.groups for entry in group_writes(plan, rules, group).items())
    return {name for name, how in ways if how == "sum" and name not in rules.target.key}


def _leaves_signs_to_code(plan: Flow, chain: Sequence[CompiledRules]) -> bool:
    first, last = chain[0], chain[-1]
    has_code_between = first is not last and (first.spec.end_routine or last.spec.start_routine)
    if has_code_between or any(rules.spec.expert_routine for rules in chain):
        return True
    ways = [entry for group in last.groups for entry in group_writes(plan, last, group).items()]
    if last.spec.end_routine and any(how != "sum" for name, how in ways if name in last.target.key_figures):
        return True
    return names_record_mode(plan, chain)


def names_record_mode(plan: Flow, chain: Sequence[CompiledRules]) -> bool:
    texts = [code.text for rules in chain for code in every_code(rules.name, rules.spec)]
    texts += [library.code for library in plan.libraries.values() if texts]
    return any(RECORDMODE in text.upper() for text in texts)


def reversed_amounts(chain: Sequence[CompiledRules]) -> list[str] | None:
    """What an appended row of a store's record has negated in its reversal. None if that includes a text."""
    source, target = chain[0].source, chain[-1].target
    if _writes_amounts_as_text(chain):
        return None
    if (
        not any(rules.spec.expert_routine for rules in chain)
        and fields_behind(chain, target.key_figures).is_complete
    ):
        return list(_appended_amounts(chain, source.key_figures))
    behind = {name: fields_behind(chain, [name]) for name in target.key_figures}
    return [
        name
        for name, fields in behind.items()
        if fields.names.intersection(source.key_figures)
        or (
            name in _appended_amounts(chain, source.key_figures, [name])
            if fields.is_complete
            else not fields.names
        )
    ]


def perhaps_unsigned(chain: Sequence[CompiledRules], amounts: Collection[str]) -> set[str]:
    """The copies of whole numbers. A source's own reversal may leave one as it is, such as a year."""
    return {
        name for name, own in copied_fields(chain, amounts).items() if chain[0].source[own].type.kind == "int"
    }


def _appended_amounts(
    chain: Sequence[CompiledRules], negated: Collection[str] | None, among: Sequence[str] = ()
) -> Iterator[str]:
    """Whoever reads the rows may sum these. The other numbers, such as an id or a rate, keep their sign."""
    figures = among or chain[-1].target.key_figures
    if not fields_behind(chain, figures).is_complete:
        return
    for name in figures:
        behind, rules = fields_behind(chain, [name]).names, list(_rules_behind(chain, name))
        is_picked = bool(rules) and all(map(_only_picks, rules))
        is_count = is_picked and not all(map(_copies, rules))
        is_negated = is_picked if negated is None else not behind.isdisjoint(negated)
        if is_negated if behind.intersection(chain[0].source.key_figures) else is_count:
            yield name


def _writes_amounts_as_text(chain: Sequence[CompiledRules]) -> bool:
    """Such a text cannot be negated afterwards. A choice, as between debit and credit, need not be."""
    source, last = chain[0].source, chain[-1]
    amounts = {name for name in source.key_figures if source[name].type.kind != "int"}
    texts = (rule for rule in last if rule.target.type.is_text and not _chooses_a_text(rule))
    return not amounts.isdisjoint(fields_behind(chain, [rule.target.name for rule in texts]).names)


def _chooses_a_text(rule: CompiledRule) -> bool:
    def chooses(node: Node) -> bool:
        return node.kind == "text" or (
            node.kind == "call" and node.value == "IF" and all(map(chooses, node.arguments[1:]))
        )

    return rule.formula is not None and chooses(rule.formula.tree)


def _rules_behind(chain: Sequence[CompiledRules], name: str) -> Iterator[CompiledRule]:
    for index, rules in enumerate(chain):
        wanted = fields_behind(chain[index + 1 :], [name]).names
        yield from (rule for rule in rules if rule.target.name in wanted)


def _copies(rule: CompiledRule) -> bool:
    return rule.formula is not None and rule.formula.tree.kind == "name"


def _only_picks(rule: CompiledRule) -> bool:
    """It gives 0, 1 or a field with some sign, as a count or a split into debit and credit does."""

    def picks(node: Node) -> bool:
        match node.kind, node.value:
            case "call", "IF":
                return all(map(picks, node.arguments[1:]))
            case "call", "ABS" | "MIN" | "MAX":
                return all(map(picks, node.arguments))
            case ("prefix", _) | ("call", "NEGATIVE"):
                return node.arguments[0].kind == "name"
            case "number", value:
                return float(value) in (0, 1)
        return node.kind == "name" and not node.attribute

    return picks(rule.formula.tree) if rule.formula else rule.spec.constant == "1"


def _guessed_turn(plan: Flow, chain: Sequence[CompiledRules], results: set[str]) -> Turn:
    """The source does not say which of its numbers are negated. The only one behind a sum should be."""
    source, target = chain[0].source, chain[-1].target
    if not fields_behind(chain, target.names).is_complete:
        return Turn()
    behind = {name: fields_behind(chain, [name]).names for name in target.names}
    figures, plain = set(source.key_figures), set[str]()
    if spec := plan.sources.get(source.name):
        # A whole number that only decides what is added may be a year.
        copied = set(copied_fields(chain, summed_fields(plan, chain[-1])).values())
        figures = {name for name in figures if name in copied or source[name].type.kind != "int"}
        # Unlike an append store, it names the one field by which a rule could tell a reversal.
        plain = set(source.names) - {*source.key_figures, source[spec.record_mode or ""].name}
    numbers = {name: behind[name] - plain for name in results}
    results = {name for name in results if len(numbers[name]) < 2 and numbers[name] <= figures}
    others = {field for name in behind.keys() - results for field in behind[name]}
    results = {name for name in results if others.isdisjoint(numbers[name])}
    return Turn(frozenset(field for name in results for field in numbers[name]), frozenset(results))


def is_reversal(rows: pa.Table) -> pa.Array:
    return pc.is_in(contiguous(rows[RECORDMODE]), pa.array(["X", "R"]))


def with_reversals_negated(rows: pa.Table, names: Iterable[str]) -> pa.Table:
    chosen = is_reversal(rows)
    for name in names if chosen.true_count else ():
        values = contiguous(rows[name])
        rows = replaced(rows, name, pc.if_else(chosen, pc.negate(values), values))
    return rows
