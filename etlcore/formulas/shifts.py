"""Amounts that an earlier layer has shifted already. A second shift makes a hundred yen of one."""

from collections.abc import Collection, Iterator

from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import every_rule
from etlcore.errors import Problem
from etlcore.formulas.language.syntax import FormulaError, Node, parse

_SHIFT = "CURRENCY_SHIFT"


def second_shifts(tree: Node, flow: Flow, source: str) -> Iterator[FormulaError]:
    for amount in _shifted_fields(tree):
        if earlier := shifted_by(flow, source, amount.value):
            text = f'{amount.value} holds true amounts, as "{earlier}" has shifted them.'
            yield FormulaError.at(amount, f"{text} Leave out {_SHIFT} here.")


def check_later_shifts(before: Flow, after: Flow, checked: Collection[str]) -> Iterator[Problem]:
    """The second shifts that a change brings about in transformations other than the `checked` ones."""
    for name, spec in after.transformations.items():
        for _, rule in every_rule(name, spec) if name not in checked else ():
            if not rule.formula or _SHIFT not in rule.formula.upper():
                continue
            for amount in (node.value for node in _shifted_fields(parse(rule.formula))):
                earlier = shifted_by(after, spec.source, amount)
                if earlier and not shifted_by(before, spec.source, amount):
                    text = (
                        f'"{name}" shifts {amount}, which "{earlier}" would now have shifted already. '
                        f"Leave out {_SHIFT} in one of them."
                    )
                    yield Problem(("transformations", earlier if earlier in checked else name), text)


def _shifted_fields(tree: Node) -> Iterator[Node]:
    shifted = (node.arguments[0] for node in tree.walk() if (node.kind, node.value) == ("call", _SHIFT))
    return filter(_is_field, shifted)


def shifted_by(flow: Flow, structure: str, field: str) -> str:
    """The transformation whose shifted amounts reach this field, also through direct rules. Else blank."""
    places = [(structure, field.casefold())]
    for target, wanted in places:
        for name, tree in _formulas(flow, target, wanted):
            origin = (flow.transformations[name].source, tree.value.casefold())
            if _is_field(tree) and origin not in places:
                places.append(origin)
            elif _gives_true_amounts(tree):
                return name
    return ""


def _formulas(flow: Flow, target: str, field: str) -> Iterator[tuple[str, Node]]:
    for name, spec in flow.transformations.items():
        for path, rule in every_rule(name, spec) if spec.target == target else ():
            if rule.formula and str(path[-1]).casefold() == field:
                try:
                    yield name, parse(rule.formula)
                except FormulaError:  # It is reported in its own place.
                    continue


def _gives_true_amounts(tree: Node) -> bool:
    """A rule that divides may be turning them back into stored ones."""
    nodes = list(tree.walk())
    shifts = any((node.kind, node.value) == ("call", _SHIFT) for node in nodes)
    return shifts and not any("/" in node.operators for node in nodes)


def _is_field(node: Node) -> bool:
    return node.kind == "name" and not node.attribute
