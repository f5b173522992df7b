"""Follows the target's key back to the source. A deletion may carry nothing else."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous
from etlcore.definitions.flow import Flow
from etlcore.fields import RECORDMODE, Field, Structure
from etlcore.transform.compiled import CompiledRules, compile_load


@dataclass(frozen=True)
class KeyFields:
    names: frozenset[str]
    is_complete: bool  # False where code may make the key from other fields too, or there is no key.

    def met_by(self, rows: pa.Table, name: str, reads: Collection[Field]) -> pa.Array | None:
        """The rows that meet the filter or rule of a field, or None for all of them."""
        if name in self.names or not (self.is_complete or reads):
            return None
        others = pc.not_equal(contiguous(rows[RECORDMODE]), "D")
        if self.is_complete:
            return others
        # The key is unknown, so it is taken to be whatever the deletion carries.
        return reduce(pc.or_, (is_filled(contiguous(rows[field.name]), field) for field in reads), others)


def key_source_fields(plan: Flow, load: str) -> tuple[str, ...]:
    """The source's fields behind the target's key: a load's default semantic key."""
    chain = compile_load(plan, load)
    names = fields_behind_key(chain).names
    return tuple(name for name in chain[0].source.names if name in names)


def source_with_codes(chain: Sequence[CompiledRules]) -> Structure:
    """The source as its cells are cast: a number that fills the target's key is no amount."""
    source, codes = chain[0].source, fields_behind_key(chain).names
    fields = (replace(field, is_key_figure=False) if field.name in codes else field for field in source)
    return replace(source, fields=tuple(fields))


def fields_behind_key(chain: Sequence[CompiledRules]) -> KeyFields:
    return reduce(_behind, reversed(chain), _key_of(chain[-1].target))


def fields_behind(chain: Sequence[CompiledRules], names: Collection[str]) -> KeyFields:
    """The source's fields from which these fields of the target are made."""
    return reduce(_behind, reversed(chain), KeyFields(frozenset(names), is_complete=True))


def copied_fields(chain: Sequence[CompiledRules], names: Collection[str]) -> dict[str, str]:
    """Those of these target fields that are a plain copy of a source's field, with that field."""
    found = {name: name for name in names}
    for rules in reversed(chain):
        copies = {name: _copied(rules, field) for name, field in found.items()}
        found = {name: field for name, field in copies.items() if field}
    return found


def _copied(rules: CompiledRules, name: str) -> str:
    own = [rule for rule in rules if rule.target.name == name]
    if len(own) != 1 or own[0].formula is None or len(own[0].reads or ()) != 1:
        return ""
    nodes = own[0].formula.tree.walk()
    is_plain = all(not n.attribute and (n.kind == "name" or n.value.startswith("ALPHA_")) for n in nodes)
    return min(own[0].reads or ()) if is_plain else ""


def filtered_on_deletion(chain: Sequence[CompiledRules]) -> KeyFields:
    """The source fields whose filters a deletion meets."""
    return _key_of(chain[0].source) if chain[0].source.key else fields_behind_key(chain)


def ruled_on_deletion(chain: Sequence[CompiledRules]) -> KeyFields:
    """The target fields of the chain's first transformation whose rules a deletion meets."""
    first, *later = chain
    if later:
        needed = _behind(ruled_on_deletion(later), later[0])
        needed = KeyFields(needed.names, needed.is_complete and not later[0].spec.start_routine)
    else:
        needed = _key_of(first.target)
    return KeyFields(needed.names | first.flags, needed.is_complete)


def _key_of(structure: Structure) -> KeyFields:
    return KeyFields(frozenset(structure.key), is_complete=bool(structure.key))


def _behind(wanted: KeyFields, rules: CompiledRules) -> KeyFields:
    if rules.spec.expert_routine:
        namesakes = (rules.source.find(name) for name in wanted.names)
        return KeyFields(frozenset(field.name for field in namesakes if field), is_complete=False)
    making = [rule for rule in rules if rule.target.name in wanted.names]
    by_end_routine = {rules.target[name].name for name in rules.spec.end_routine_fields} & wanted.names
    by_code = bool(by_end_routine) or any(rule.reads is None for rule in making)
    names = frozenset(name for rule in making for name in rule.reads or ())
    return KeyFields(names, wanted.is_complete and not by_code)


def is_filled(values: pa.Array, field: Field) -> pa.Array:
    return pc.not_equal(values, field.type.empty) if field.type.is_text else pc.is_valid(values)
