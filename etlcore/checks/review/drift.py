"""The filters and rules that let a delta's target drift."""

from collections.abc import Collection, Iterator, Sequence

from etlcore.checks.review.signs import Sign, either, sign_of
from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import Path
from etlcore.formulas.functions.dates import DATE_PARTS
from etlcore.formulas.language.naming import LOOKUPS
from etlcore.formulas.language.syntax import Node
from etlcore.transform.compiled import CompiledRule, CompiledRules
from etlcore.transform.keys import fields_behind_key, filtered_on_deletion
from etlcore.transform.writes import group_writes

Drift = tuple[Path, str]

# These give one value for many, so a key that is made by them has only a part of their argument.
_COARSENING = {
    *("LEFT", "RIGHT", "SUBSTRING", "STR_LEN", *LOOKUPS),
    *("DIV", "MOD", "SIGN", "ROUND", "TRUNC", "FRAC", "FLOOR", "CEIL"),
    *("DATE_FISCPER", "DATE_FISCPER3", "DATE_FISCYEAR", "FISCPER_CALMONTH"),
    *DATE_PARTS,
}


def drift_in_overwriting(flow: Flow, load: str, chain: Sequence[CompiledRules]) -> Iterator[Drift]:
    """A delta from a store takes back what it has booked, so this is for other sources."""
    source, last = chain[0].source, chain[-1]
    overwrites = _aggregated(flow, last, "overwrite") or not _aggregated(flow, last, "sum")
    is_keyed = bool(last.target.key) and flow.target(last.target.name).is_keyed
    if source.name in flow.stores or not is_keyed or not overwrites:
        return
    key = filtered_on_deletion(chain)
    is_settled = flow.loads[load].dropped_keys != "hold"
    for name, lines in flow.loads[load].filter.items():
        if lines and source[name].name not in key.names and not is_settled:
            yield (
                ("loads", load, "filter", name),
                f"{source[name].name} is outside the key. When a record changes so that it no longer passes, "
                "the target keeps its old values. Filter on key fields only, or set the load's dropped_keys.",
            )
    if source.key:
        yield from _drift_in_key(chain)


def unsigned_sums(
    chain: Sequence[CompiledRules], summed: set[str], negated: Collection[str] | None = None
) -> set[str]:
    """Those of the summed fields whose formula does not change its sign for a reversal."""
    figures = chain[0].source.key_figures if negated is None else negated
    signs = {name.casefold(): Sign.FOLLOWS for name in figures}
    for rules in chain:
        own = {rule: _sign_of_rule(rule, signs) for rule in rules}
        signs = {
            name.casefold(): either(sign for rule, sign in own.items() if rule.target.name == name)
            for name in rules.target.names
        }
    return summed & {rule.target.name for rule, sign in own.items() if sign in (Sign.STAYS, Sign.NEITHER)}


def is_row_for_row(chain: Sequence[CompiledRules]) -> bool:
    """Whether each key of the source has its own rows in the target, as far as the rules tell."""
    return not any(_drift_in_key(chain))


def whole_in_key(chain: Sequence[CompiledRules]) -> set[str]:
    """The source's fields of which no part is lost on their way into the target's key."""
    whole = set(chain[-1].target.key)
    for rules in reversed(chain):
        keeping = (rule for rule in rules if rule.target.name in whole and not _calls(rule, _COARSENING))
        whole = {name for rule in keeping for name in rule.reads or ()}
    return whole


def _drift_in_key(chain: Sequence[CompiledRules]) -> Iterator[Drift]:
    source, last = chain[0].source, chain[-1]
    behind, whole = fields_behind_key(chain), whole_in_key(chain)
    path = ("transformations", last.name, "target")
    if behind.is_complete and (missing := [name for name in source.key if name not in whole]):
        yield (
            path,
            f'The key of "{last.target.name}" is not made from the whole key of "{source.name}": '
            f"it lacks all or part of {', '.join(missing)}. Several records then overwrite one row, and "
            "deleting one removes it. Extend the target's key, or sum the key figures.",
        )
    if surplus := [name for name in source.names if name in behind.names and name not in source.key]:
        yield (
            path,
            f'The key of "{last.target.name}" is made from {", ".join(surplus)}, outside the key of '
            f'"{source.name}". When that changes, the row with the old value stays behind. Make the key from '
            "the source's key alone, or sum the key figures.",
        )


def _aggregated(flow: Flow, rules: CompiledRules, aggregation: str) -> set[str]:
    every = (entry for group in rules.groups for entry in group_writes(flow, rules, group).items())
    return {name for name, how in every if how == aggregation and name not in rules.target.key}


def _sign_of_rule(rule: CompiledRule, signs: dict[str, Sign]) -> Sign:
    """What code does cannot be told, so it is taken to be right."""
    if rule.formula:
        return sign_of(rule.formula.tree, signs)
    return Sign.STAYS if (rule.spec.constant or "").strip("0.- ") else Sign.ZERO


def _calls(rule: CompiledRule, functions: set[str]) -> bool:
    """A navigation attribute counts as a call of LOOKUP."""
    return rule.formula is not None and any(_function(node) in functions for node in rule.formula.tree.walk())


def _function(node: Node) -> str:
    return "LOOKUP" if node.attribute else node.value if node.kind == "call" else ""
