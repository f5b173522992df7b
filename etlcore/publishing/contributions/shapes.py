"""How a load's contributions are told apart and taken back, going by its source, its rules and its target."""

from dataclasses import dataclass
from functools import cached_property

from etlcore.definitions.flow import Flow
from etlcore.publishing.contributions.files import Layout
from etlcore.transform.compiled import CompiledRules, compile_load
from etlcore.transform.keys import copied_fields
from etlcore.transform.reversals import appends, names_record_mode, reversed_amounts
from etlcore.transform.writes import written_fields


def keeps_contributions(flow: Flow, load: str) -> bool:
    return flow.loads[load].mode == "delta" and flow.ends_of(load)[0] in flow.stores


@dataclass(frozen=True)
class Shape:
    flow: Flow
    load: str

    @cached_property
    def chain(self) -> list[CompiledRules]:
        return compile_load(self.flow, self.load)

    @property
    def source_type(self) -> str:
        return self.flow.stores[self.chain[0].source.name].type

    @property
    def is_keyed(self) -> bool:
        return self.flow.target(self.chain[-1].target.name).is_keyed

    @property
    def appends(self) -> bool:
        return appends(self.flow, self.chain[-1].target.name)

    @property
    def only_passes_on(self) -> bool:
        """A file or a table without a key, where nothing is reworked."""
        return self.appends and self.chain[-1].target.name in self.flow.destinations

    @property
    def has_states(self) -> bool:
        """Whether a key's record replaces its earlier ones. A cube's total does, unless appended."""
        return self.source_type == "standard" or (self.source_type == "cube" and not self.appends)

    @property
    def has_package_routines(self) -> bool:
        specs = (rules.spec for rules in self.chain)
        return any(spec.start_routine or spec.end_routine or spec.expert_routine for spec in specs)

    @cached_property
    def layout(self) -> Layout:
        """An append store has no unique key. All its records for one row of the target count as one."""
        source, target = self.chain[0].source, self.chain[-1].target
        by = source.key
        if self.source_type == "append" and self.is_keyed:
            by = tuple(sorted(self._copied_into_key))
        elif self.source_type == "append" and not by:
            by = tuple(name for name in source.names if name not in source.key_figures)
        return Layout(source, target, by, self.source_type == "append")

    @property
    def owns_rows(self) -> bool:
        """Whether it is certain that no two records go into one row."""
        is_whole = set(self.layout.by) <= self._copied_into_key and not self.has_package_routines
        return self.source_type == "append" or is_whole

    @cached_property
    def copied_key(self) -> dict[str, str]:
        """If the target's key is the source's as it is, each of its fields with the source's."""
        rules, (source, target) = self.chain[0], (self.layout.source, self.layout.target)
        copies = copied_fields(self.chain, target.key)
        is_plain = (
            len(self.chain) == 1 and self.has_states and self.is_keyed and not self.has_package_routines
        )
        is_plain &= all(
            rule.formula and rule.formula.tree.kind == "name" for rule in rules if rule.target.name in copies
        )
        is_same = all(target[name].type == source[copy].type for name, copy in copies.items())
        is_whole = copies.keys() == set(target.key) and sorted(copies.values()) == sorted(source.key)
        return copies if is_plain and is_same and is_whole else {}

    @property
    def only_overwrites_row(self) -> bool:
        every = written_fields(self.flow, self.load)
        is_single = len(every) == 1 and len(self.chain[-1].groups) == 1 and not self.may_delete
        return is_single and set(every[0].values()) <= {"overwrite"}

    @cached_property
    def amounts(self) -> list[str] | None:
        """What a target that appends gets negated in a reversal. None if the rules have to make that."""
        return reversed_amounts(self.chain)

    @cached_property
    def may_delete(self) -> bool:
        """Whether a record of the source may come out as a deletion."""
        return self.source_type == "append" or names_record_mode(self.flow, self.chain)

    @cached_property
    def runs_deletions(self) -> bool:
        """Whether a reverse image goes through the rules, which may write a flag in place of deleting."""
        return self.is_keyed and bool(self.chain[-1].flags or names_record_mode(self.flow, self.chain))

    @cached_property
    def runs_images(self) -> bool:
        """Code may drop or recode the images that it passes on. An append store's amounts need them all."""
        if not self.appends:
            return False
        is_free = self.only_passes_on or not self.amounts
        return self.amounts is None or (is_free and names_record_mode(self.flow, self.chain))

    @cached_property
    def _copied_into_key(self) -> set[str]:
        return set(copied_fields(self.chain, self.chain[-1].target.key).values())
