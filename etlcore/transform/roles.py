"""Whether a field of digits holds figures or codes, which its type does not tell."""

from functools import cached_property
from typing import Literal

from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import every_rule
from etlcore.staging.hints import hint_of
from etlcore.transform.compiled import compile_rules
from etlcore.transform.lineage import Place

Role = Literal["figure", "code"]

FIGURE_HINTS = ("amount", "price", "quantity", "count")


class Roles:
    def __init__(self, flow: Flow) -> None:
        self._flow, self._known = flow, dict[Place, Role | None]()

    def of(self, place: Place) -> Role | None:
        """By what is done with it wherever it is moved, or else by its names. None if nothing tells."""
        if place not in self._known:
            self._known[place] = self._find(place)
        return self._known[place]

    def _find(self, start: Place) -> Role | None:
        reached = [start]
        for place in reached:
            reached += [each for each in self._moves.get(place, ()) if each not in reached]
        declared = {self._declared(place) for place in reached}
        fields = [self._flow.structure(name)[field] for name, field in reached]
        hints = {hint_of(name) for field in fields for name in (field.name, field.column) if name}
        if "figure" in declared:
            return "figure"
        if "code" in declared:
            return "code"
        if not hints.isdisjoint(FIGURE_HINTS):
            return "figure"
        return None if hints.isdisjoint(("code", "label")) else "code"

    def _declared(self, place: Place) -> Role | None:
        flow, structure = self._flow, self._flow.structure(place.structure)
        field, store = structure[place.field], flow.stores.get(place.structure)
        owner = flow.find_structure(place.structure)
        said = flow.get(owner).fields[field.name].key_figure if owner else None
        is_summed = place in self._summed or (store and store.type == "cube" and field.is_key_figure)
        if is_summed or said or field.currency or field.unit:
            return "figure"
        is_code = not field.is_key_figure and field.type.kind in ("int", "numc")
        return "code" if is_code or field.name in structure.key or field.meaning or field.conversion else None

    @cached_property
    def _summed(self) -> set[Place]:
        found = set()
        for name, spec in self._flow.transformations.items():
            ways = [(str(path[-1]), rule.aggregation) for path, rule in every_rule(name, spec)]
            target = self._flow.structure(spec.target)
            ways += spec.expert_aggregation.items()
            found |= {Place(spec.target, target[field].name) for field, how in ways if how == "sum"}
        return found

    @cached_property
    def _moves(self) -> dict[Place, list[Place]]:
        moves: dict[Place, list[Place]] = {}
        for name, spec in self._flow.transformations.items():
            for rule in compile_rules(self._flow, name):
                if rule.formula and rule.formula.rule_type == "Direct":
                    for field in rule.formula.fields:
                        moves.setdefault(Place(spec.source, field), []).append(
                            Place(spec.target, rule.target.name)
                        )
        return moves
