"""Warnings about what a change of definitions does to the rules that fill a target."""

import re
from collections.abc import Collection, Iterator

from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import every_rule
from etlcore.definitions.transformations import Transformation
from etlcore.errors import Problem
from etlcore.transform.writes import never_written


def stored_keys(flow: Flow, target: str, filled: Collection[str]) -> dict[str, str]:
    """The target's fields by which rows that are stored already are found, each with where those rows are."""
    if target not in flow.infosources:
        has_row_for_key = target in filled and getattr(flow.stores.get(target), "type", "") != "append"
        return dict.fromkeys(flow.structure(target).key, target) if has_row_for_key else {}
    found: dict[str, str] = {}
    for name, onward in flow.transformations.items():
        if onward.source != target or onward.target in flow.infosources:
            continue
        for key in stored_keys(flow, onward.target, filled):
            words = set(re.findall(r"\w+", " ".join(_makings(name, onward, key)).casefold()))
            read = (each for each in flow.infosources[target].fields if each.casefold() in words)
            found |= dict.fromkeys(read, onward.target)
    return found


def check_key_rules(before: Flow, after: Flow, name: str, filled: Collection[str]) -> Iterator[Problem]:
    old, new = before.transformations.get(name), after.transformations[name]
    if old is None or old == new or (old.source, old.target) != (new.source, new.target):
        return
    for field, place in stored_keys(after, new.target, filled).items():
        if (made := _makings(name, old, field)) and not made <= _makings(name, new, field):
            yield Problem(
                ("transformations", name),
                f"This changes the rule for {field}, which has made the key of the rows in {place}. If the "
                "new rule gives other values, each record gets a second row. In that case, delete the "
                f"requests of {place} first, and load it again.",
                is_warning=True,
            )


def check_gained_fields(before: Flow, after: Flow, name: str) -> Iterator[Problem]:
    spec = after.transformations[name]
    if not before.find_structure(spec.target):
        return
    known = before.structure(spec.target)
    if gained := [field for field in never_written(after, name) if not known.find(field)]:
        yield Problem(
            ("transformations", name),
            f"There is no rule for {', '.join(gained)}, which {spec.target} gains. Until there is one, "
            "this transformation leaves that empty.",
            is_warning=True,
        )


def _makings(name: str, spec: Transformation, field: str) -> set[str]:
    """The formulas, constants and code of the field's rules."""
    rules = (rule for path, rule in every_rule(name, spec) if str(path[-1]).casefold() == field.casefold())
    return {(rule.formula or rule.routine or repr(rule.constant)).strip() for rule in rules}
