"""Whether one transformation would now make other rows of the same records."""

from collections.abc import Collection, Iterator

from etlcore.checks.changes.rules import retyping_shows, rule_change, writes_nothing_new
from etlcore.checks.changes.shapes import is_same_code
from etlcore.checks.changes.source_fields import SourceFields, is_respelled
from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import PACKAGE_ROUTINES, every_code
from etlcore.definitions.transformations import Routine
from etlcore.fields import Structure
from etlcore.routines.checks.code import assigned_fields
from etlcore.routines.checks.sql import sql_assigned_fields
from etlcore.transform.compiled import CompiledRule, CompiledRules
from etlcore.transform.writes import group_writes


class Comparison:
    """One transformation, then and now."""

    def __init__(self, then: Flow, old: CompiledRules, now: Flow, new: CompiledRules) -> None:
        self._then, self.old, self._now, self.new = then, old, now, new
        self.source = SourceFields(then, old.source, now, new.source)
        self._title = f'"{new.name}"'

    def still_empty(self) -> set[str]:
        """The target's new fields that no earlier record would fill."""
        rules, spec = list(self.new), self.new.spec
        return {
            field.name
            for field in self.new.target
            if not self.old.target.find(field.name)
            and not spec.expert_routine
            and field.name not in _assigned(spec.end_routine, self.new.target)
            and all(self._is_idle(rule) for rule in rules if rule.target == field)
        }

    def changes(self, unread: Collection[str]) -> Iterator[str]:
        """`unread` are the folded names of an InfoSource's fields that nothing reads."""
        yield from self._of_code()
        if (self.old.spec.expert_routine is None) != (self.new.spec.expert_routine is None):
            return  # That says it all.
        for old, new in self._paired_groups():
            if old is None:
                yield f'The rule group "{new}" in {self._title} is new'
            elif new is None:
                yield f'The rule group "{old}" in {self._title} has been removed'
            else:
                yield from self._of_group(old, new, unread)

    def has_reordered_groups(self) -> bool:
        kept = [old for old, new in self._paired_groups() if old is not None and new is not None]
        return kept != [name for name in self.old.groups if name in kept]

    def _of_code(self) -> Iterator[str]:
        old, new = self.old.spec, self.new.spec
        for kind in PACKAGE_ROUTINES:
            was, routine = getattr(old, kind), getattr(new, kind)
            title = f"The {kind.replace('_', ' ')} of {self._title}"
            if (was is None) != (routine is None):
                yield f"{title} {'is new' if was is None else 'has been removed'}"
            elif was and not self._is_same(was, routine):
                yield f"{title} has changed"
        has_python = any(code.function and not code.is_sql for code in every_code(self.new.name, new))
        if has_python and not is_same_code(old.global_part, new.global_part, renamed=self.source.renamed):
            yield f"The global part of {self._title} has changed"
        if old.end_routine and new.end_routine and {*self.old.groups} != {*self.new.groups}:
            yield f"The end routine of {self._title} sees other rule groups"
        yield from self._of_fields_in_code()

    def _of_fields_in_code(self) -> Iterator[str]:
        spec = self.new.spec
        calculated = _assigned(spec.start_routine, self.new.source)
        in_rules = [rule.reads for rule in self.new if rule.spec.routine is not None]
        sees_all = spec.start_routine or spec.expert_routine or None in in_rules
        for name in self.new.source.names:
            if not (pair := self.source.pair(name)) or not is_respelled(pair[0].type, pair[1].type):
                continue
            is_seen = sees_all or any(name in reads for reads in in_rules if reads)
            if name in calculated or (is_seen and pair[0].type.kind == "numc"):
                yield f'The field {name} of "{spec.source}" has changed from {pair[0].type} to {pair[1].type}'

    def _is_same(self, old: Routine, new: Routine) -> bool:
        if (old.sql is None) != (new.sql is None):
            return False
        texts = (routine.sql or routine.python or "" for routine in (old, new))
        return is_same_code(next(texts), next(texts), old.sql is not None, self.source.renamed)

    def _paired_groups(self) -> list[tuple[str | None, str | None]]:
        """In their present order. Groups that have lost their names are taken for those that are new."""
        went = [name for name in self.old.groups if name not in self.new.groups]
        pairs: list[tuple[str | None, str | None]] = []
        for name in self.new.groups:
            pairs.append((name if name in self.old.groups else went.pop(0) if went else None, name))
        return [*pairs, *((name, None) for name in went)]

    def _of_group(self, old_group: str, group: str, unread: Collection[str]) -> Iterator[str]:
        old_rules, rules = (
            {name.casefold(): rule for name, rule in each.items()}
            for each in (self.old.groups[old_group], self.new.groups[group])
        )
        old_writes, writes = (
            {name.casefold(): how for name, how in each.items()}
            for each in (
                group_writes(self._then, self.old, old_group),
                group_writes(self._now, self.new, group),
            )
        )
        for name in {**writes, **old_writes}:
            old, new = old_rules.get(name), rules.get(name)
            if name in unread and not any(map(_may_drop_records, filter(None, (old, new)))):
                continue
            field = (self.new.target.find(name) or self.old.target[name]).name
            own = next((rule for rule in (new, old) if rule and rule.path[2] == "rule_groups"), None)
            place = f'the group "{own.path[3]}" of {self._title}' if own else self._title
            if change := self._of_rule(old, new):
                yield f"The rule for {field} in {place} {change}"
            elif name in old_writes and name in writes:
                if old_writes[name] != writes[name]:
                    yield (
                        f"The aggregation of {field} in {place} has changed from {old_writes[name]} "
                        f"to {writes[name]}"
                    )
                yield from self._of_type(field, old)
            elif not new and field not in self.still_empty():
                yield f"{self._title} {'now' if name in writes else 'no longer'} writes {field}"

    def _of_rule(self, old: CompiledRule | None, new: CompiledRule | None) -> str:
        if old and new:
            return rule_change(old, new, self.source)
        if new:
            is_constant = new.formula is None and self.old.target.find(new.target.name) is not None
            return "is new" if is_constant or not self._is_idle(new) else ""
        return "has been removed" if old else ""

    def _is_idle(self, rule: CompiledRule) -> bool:
        is_set = not (rule.reads or frozenset()).isdisjoint(
            _assigned(self.new.spec.start_routine, self.new.source)
        )
        return not is_set and writes_nothing_new(rule, self._now, self.source)

    def _of_type(self, name: str, rule: CompiledRule | None) -> Iterator[str]:
        old, new, spec = self.old.target[name], self.new.target[name], self.new.spec
        if old.type == new.type:
            return
        is_code = spec.expert_routine or name in _assigned(spec.end_routine, self.new.target)
        is_store = spec.target in self._now.stores
        # What an InfoSource pads anew shows, if at all, in the rules that read it.
        is_padded_on = spec.target in self._now.infosources and old.type.kind == "numc"
        if retyping_shows(old, new, None if is_code else rule, self.source, is_store or is_padded_on):
            yield f'The field {name} of "{spec.target}" has changed from {old.type} to {new.type}'


def _assigned(routine: Routine | None, structure: Structure) -> list[str]:
    if routine is None:
        return []
    return (
        sql_assigned_fields(routine.sql, structure)
        if routine.sql
        else assigned_fields(routine.python or "", structure)
    )


def _may_drop_records(rule: CompiledRule) -> bool:
    if rule.formula is None:
        return rule.spec.routine is not None
    return rule.spec.on_miss == "reject" or any(name.startswith("SKIP_") for name in rule.formula.functions)
