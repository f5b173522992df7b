"""Finding the present fields of a source in records that were read under earlier definitions."""

from collections.abc import Mapping
from dataclasses import dataclass

from etlcore.definitions.flow import Flow
from etlcore.definitions.identity import earlier_names
from etlcore.fields import RECORDMODE, Structure
from etlcore.formulas.language.syntax import written_name
from etlcore.transform.compiled import compile_load
from etlcore.transform.keys import fields_behind


@dataclass(frozen=True)
class FieldMap:
    stored: Mapping[str, str]  # For each present field, the name under which an entry keeps its value.
    needed: tuple[str, ...] = ()  # The fields gained since, where an empty value may be a wrong one.
    lost: tuple[str, ...] = ()  # The fields that it was read with, and that the source no longer has.

    def values(self, kept: Mapping[str, str]) -> dict[str, str]:
        """Under the present names, without the fields that have no value."""
        folded = {name.casefold(): text for name, text in kept.items()}
        names = {name: stored.casefold() for name, stored in self.stored.items()}
        return {name: folded[stored] for name, stored in names.items() if stored in folded}

    def with_values(self, kept: Mapping[str, str], values: Mapping[str, str]) -> dict[str, str]:
        new = {self.stored[name].casefold(): (self.stored[name], text) for name, text in values.items()}
        pairs = [new.get(name.casefold(), (name, text)) for name, text in kept.items()]
        return dict([*pairs, *new.values()])


def field_map(then: Flow, then_load: str, now: Flow, load: str) -> FieldMap:
    old, new = then.structure(then.ends_of(then_load)[0]), now.structure(now.ends_of(load)[0])
    names = earlier_names(old, new)
    if len(names) < min(len(old.fields), len(new.fields)):
        names |= _in_the_same_role(_roles(then, then_load, old), _roles(now, load, new), names)
    lost = tuple(name for name in old.names if name not in names.values())
    gained = [name for name in new.names if name not in names]
    # The name may have passed to another field.
    stored = {name: f"{name} (new)" if old.find(name) else name for name in gained} | names
    needed = _needed(then, then_load, now, load, gained, bool(lost)) if gained else ()
    return FieldMap({RECORDMODE: RECORDMODE} | stored, needed, lost)


def _roles(flow: Flow, load: str, source: Structure) -> dict[str, str]:
    """The source's fields that are moved as they are, by where they go."""
    spec = flow.transformations[flow.loads[load].transformation[0]]
    if spec.start_routine or spec.expert_routine:
        return {}
    fields = {written_name(name).casefold(): name for name in source.names}
    moved = {to.casefold(): (rule.formula or "").strip().casefold() for to, rule in spec.rules.items()}
    roles = {to: fields[formula] for to, formula in moved.items() if formula in fields}
    mode = flow.record_mode_of(source.name)
    return roles | ({RECORDMODE: source[mode].name} if mode else {})


def _in_the_same_role(
    old: Mapping[str, str], new: Mapping[str, str], known: Mapping[str, str]
) -> dict[str, str]:
    """A field that has come in for one that is gone, in the same direct rules, is that field renamed."""
    pairs = {(new[role], old[role]) for role in new.keys() & old.keys()}
    pairs = {(name, before) for name, before in pairs if name not in known and before not in known.values()}
    names, befores = [name for name, _ in pairs], [before for _, before in pairs]
    return {name: before for name, before in pairs if names.count(name) == befores.count(before) == 1}


def _needed(
    then: Flow, then_load: str, now: Flow, load: str, gained: list[str], has_lost: bool
) -> tuple[str, ...]:
    """A new field may stay empty where it only fills new fields, as it does in the rows loaded before it."""
    chain, before = compile_load(now, load), then.structure(then.ends_of(then_load)[1])
    source, target = chain[0].source, chain[-1].target
    filled = [name for name in target.names if has_lost or name in target.key or before.find(name)]
    behind = fields_behind(chain, filled)
    if not behind.is_complete or any(rules.spec.start_routine or rules.spec.end_routine for rules in chain):
        return tuple(gained)
    mode = now.record_mode_of(source.name)
    others = {name.casefold() for name in (mode, *now.loads[load].filter)}
    return tuple(name for name in gained if name in behind.names or name.casefold() in others)
