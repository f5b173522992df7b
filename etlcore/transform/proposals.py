"""What the buttons of the transformation page do to its rules and to the target's fields."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.flow import Flow
from etlcore.definitions.transformations import Rule, Transformation
from etlcore.errors import LoadlightError, suggestion
from etlcore.fields import RECORDMODE, Field, FieldType
from etlcore.formulas.compiler import Formula, FormulaError, compile_formula
from etlcore.formulas.language.syntax import written_name, written_text
from etlcore.formulas.patterns import Pattern
from etlcore.formulas.shifts import shifted_by
from etlcore.transform.widening import widened
from etlcore.transform.writes import never_written

# Why a target field must keep its type rather than take this one, and what to do. Empty if it may change.
Objection = Callable[[str, FieldType], str]

Button = Literal["rules", "currency", "conversion", "meaning", "date_format", "time_format"]

DEFAULT_FORMATS = {"date_format": "DD.MM.YYYY", "time_format": "HH:MM:SS"}


@dataclass
class Proposal:
    transformation: Transformation
    target_fields: dict[str, FieldSpec] = field(default_factory=dict)  # Only those that change.
    changes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Wrapping:
    """A button that puts a function around a source field."""

    function: Callable[[Field], str | None]  # None for a field that it does not fit.
    misfit: str  # What is then said of the field.


_WRAPPINGS = {
    "currency": _Wrapping(lambda each: "CURRENCY_SHIFT" if each.currency else None, "has no currency field"),
    "conversion": _Wrapping(
        lambda each: f"{each.conversion.upper()}_OUT" if each.conversion else None,
        "has no conversion routine",
    ),
    "meaning": _Wrapping(lambda each: "MEANING" if each.meaning else None, "has no meaning"),
    "date_format": _Wrapping(lambda each: "DATE_FORMAT" if each.type.kind == "date" else None, "is no date"),
    "time_format": _Wrapping(lambda each: "TIME_FORMAT" if each.type.kind == "time" else None, "is no time"),
}
# What shows that a source field and a target field are the same, from the surest down.
_LIKENESSES: tuple[Callable[[Field], set[str]], ...] = (
    lambda each: {each.name.casefold()},
    lambda each: {each.infoobject},
    lambda each: {_letters(each.name)},
    lambda each: {_letters(text) for text in (each.name, each.label, each.column)},
)


class _Skip(Exception):
    def __init__(self, reason: str, is_notable: bool = True) -> None:
        self.reason = reason
        self.is_notable = is_notable  # Worth saying even if the field was not ticked.


def propose(
    flow: Flow,
    transformation: Transformation,
    button: Button,
    ticked: Collection[str] | None = None,
    pattern: str = "",
    objection: Objection = lambda field, wanted: "",
    stored_keys: Mapping[str, str] | None = None,
) -> Proposal:
    """Acts on the ticked target fields, or on all that it fits. `pattern` is a date or time format.

    `stored_keys` has the fields whose values find rows that are stored already, each with where those are.
    """
    if transformation.expert_routine:
        raise LoadlightError(
            "A transformation with an expert routine has no rules. Delete that routine first."
        )
    if button in DEFAULT_FORMATS:
        pattern = pattern or DEFAULT_FORMATS[button]
        try:
            (Pattern.for_dates if button == "date_format" else Pattern.for_times)(pattern)
        except ValueError as error:
            raise LoadlightError(str(error)) from None
    proposing = _NewRules if button == "rules" else _WrappedRules
    return proposing(flow, transformation, button, ticked or (), pattern, objection, stored_keys or {}).run()


def matched_without_rule(flow: Flow, name: str) -> list[str]:
    """The target's fields that nothing writes, though the source has one that is like them."""
    spec = flow.transformations[name]
    source, target = flow.structure(spec.source), flow.structure(spec.target)
    marks = [(like, set().union(*map(like, source)) - {""}) for like in _LIKENESSES]
    return [
        each for each in never_written(flow, name) if any(like(target[each]) & held for like, held in marks)
    ]


class _Proposing(ABC):
    def __init__(
        self,
        flow: Flow,
        spec: Transformation,
        button: Button,
        ticked: Collection[str],
        pattern: str,
        objection: Objection,
        stored_keys: Mapping[str, str],
    ) -> None:
        target = flow.find_structure(spec.target)
        if target is None or not flow.find_structure(spec.source):
            raise LoadlightError("Choose the transformation's source and target first.")
        self._flow, self._button, self._pattern, self._objection = flow, button, pattern, objection
        self._source, self._target = flow.structure(spec.source), flow.structure(spec.target)
        self._target_spec, self._stored_keys = flow.get(target), stored_keys
        for name in (name for name in ticked if not self._target.find(name)):
            raise LoadlightError(
                f'"{spec.target}" has no field "{name}".{suggestion(name, self._target.names)}'
            )
        self._ticked = {self._target[name].name for name in ticked}
        self._proposal = Proposal(spec.model_copy(deep=True))

    def run(self) -> Proposal:
        for target in self._target:
            if self._ticked and target.name not in self._ticked:
                continue
            try:
                results = list(self._results(target))
            except _Skip as skip:
                self._note(target.name, skip)
            else:
                self._make_room(target, results)
        return self._proposal

    @abstractmethod
    def _results(self, target: Field) -> Iterator[FieldType]:
        """Changes the field's rules, and gives the types that it must then hold."""

    def _note(self, place: str, skip: _Skip) -> None:
        if skip.is_notable or self._ticked:
            self._proposal.skipped.append(f"{place}: {skip.reason}.")

    def _rules_of(self, target: Field) -> list[tuple[str, dict[str, Rule], str]]:
        """Each rule of the field: what to call its place, the rules that hold it, and its key there."""
        spec = self._proposal.transformation
        places = [(target.name, spec.rules)]
        places += [(f"{target.name} in group {group}", rules) for group, rules in spec.rule_groups.items()]
        folded = target.name.casefold()
        return [
            (place, rules, name) for place, rules in places for name in rules if name.casefold() == folded
        ]

    def _objection_to(self, target: Field, result: FieldType) -> str:
        needed = widened(target.type, result) or result
        return "" if needed == target.type else self._objection(target.name, needed)

    def _require_room(self, target: Field, result: FieldType) -> None:
        if objection := self._objection_to(target, result):
            needed = widened(target.type, result) or result
            raise _Skip(f"it would have to change from {target.type} to {needed}, but {objection}")

    def _make_room(self, target: Field, results: list[FieldType]) -> None:
        needed = target.type
        for result in results:
            needed = widened(needed, result) or result
        if needed == target.type:
            return
        written = self._target_spec.fields[target.name]
        key_figure = written.key_figure if needed.is_number else None
        self._proposal.target_fields[target.name] = written.model_copy(
            update={"type": str(needed), "key_figure": key_figure}
        )
        verb = "widened" if widened(target.type, needed) else "retyped"
        self._proposal.changes.append(f"{target.name} is {verb} from {target.type} to {needed}.")


class _NewRules(_Proposing):
    """Gives a field that has no rule its counterpart in the source."""

    def _results(self, target: Field) -> Iterator[FieldType]:
        spec = self._proposal.transformation
        if self._rules_of(target):
            raise _Skip("it has a rule already", is_notable=False)
        if target.name.casefold() in map(str.casefold, spec.end_routine_fields):
            raise _Skip("the end routine fills it", is_notable=False)
        source = self._counterpart(target)
        can_take = self._can_take(target, written_name(source.name))
        if not can_take:
            self._require_room(target, source.type)
        spec.rules[target.name] = Rule(formula=written_name(source.name))
        self._proposal.changes.append(f"{target.name} now comes from {source.name}.")
        # A field of another kind that can take the values, as an int can take digits, was chosen on purpose.
        if can_take and not widened(target.type, source.type):
            return
        if objection := self._objection_to(target, source.type):
            self._note(
                target.name, _Skip(f"it stays {target.type}, and rejects what does not fit: {objection}")
            )
        else:
            yield source.type

    def _counterpart(self, target: Field) -> Field:
        fields = [each for each in self._source if each.name != RECORDMODE]
        for likeness in _LIKENESSES:
            wanted = likeness(target) - {""}
            alike = [each for each in fields if likeness(each) & wanted]
            if len(alike) > 1:
                raise _Skip(f"{' and '.join(each.name for each in alike)} fit equally well, so choose one")
            if alike:
                return alike[0]
        raise _Skip("no source field has its name, InfoObject or label")

    def _can_take(self, target: Field, formula: str) -> bool:
        try:
            compile_formula(formula, self._flow, self._source, target)
        except FormulaError:
            return False
        return True


class _WrappedRules(_Proposing):
    """Puts the button's function around the source field of a rule."""

    def _results(self, target: Field) -> Iterator[FieldType]:
        if not (found := self._rules_of(target)):
            raise _Skip("it has no rule yet", is_notable=False)
        for place, rules, name in found:
            try:
                text = self._wrapped_formula(target, rules[name])
                result = self._compiled(text, target).natural_type
                if text != rules[name].formula and (filled := self._stored_keys.get(target.name)):
                    raise _Skip(
                        f"it makes the key of {filled}, which holds data, so each record would get a second "
                        f"row. Delete the requests of {filled} first"
                    )
                self._guard(target, rules[name], result)
                self._require_room(target, result)
            except _Skip as skip:
                self._note(place, skip)
                continue
            if text == rules[name].formula:
                self._note(place, _Skip(f"it is {text} already"))
            else:
                rules[name] = rules[name].model_copy(update={"formula": text})
                self._proposal.changes.append(f"{place} is now {text}.")
            yield result

    def _wrapped_formula(self, target: Field, rule: Rule) -> str:
        wrapping = _WRAPPINGS[self._button]
        if rule.formula is None:
            raise _Skip("its rule is no formula over a source field", is_notable=False)
        formula = self._compiled(rule.formula, target)
        tree = formula.tree
        inner = tree.arguments[0] if tree.kind == "call" and tree.arguments else tree
        source = self._source.find(inner.value) if inner.kind == "name" and not inner.attribute else None
        function = wrapping.function(source) if source else None
        if source and inner is tree and not function:
            raise _Skip(f"its source field {source.name} {wrapping.misfit}", is_notable=False)
        shifts = self._button == "currency" and inner is tree
        if source and shifts and (earlier := shifted_by(self._flow, self._source.name, source.name)):
            raise _Skip(f'"{earlier}" has shifted {source.name} already')
        if source and function and (inner is tree or tree.value == function):
            return (
                rule.formula
                if inner is not tree and not self._pattern_applies
                else self._call(function, source)
            )
        functions = {wrapping.function(self._source[name]) for name in formula.fields} - {None}
        if used := functions & formula.functions:
            raise _Skip(f"its formula uses {min(filter(None, used))} already")
        raise _Skip("it has a formula of its own, which was left alone", is_notable=bool(functions))

    @property
    def _pattern_applies(self) -> bool:
        return self._button in DEFAULT_FORMATS

    def _call(self, function: str, source: Field) -> str:
        arguments = [written_name(source.name)]
        if self._button == "currency":
            arguments.append(written_name(self._source[source.currency].name))
        elif self._pattern_applies:
            arguments.append(written_text(self._pattern))
        return f"{function}({', '.join(arguments)})"

    def _compiled(self, text: str, target: Field) -> Formula:
        """Failing the target, against a field that takes any result, as the target may yet be retyped."""
        for each in (target, replace(target, type=FieldType("text"))):
            try:
                return compile_formula(text, self._flow, self._source, each)
            except FormulaError as error:
                fault = error.text
        raise _Skip(f"{text} has a fault: {fault.rstrip('.')}")

    def _guard(self, target: Field, rule: Rule, result: FieldType) -> None:
        if self._button == "meaning" and target.name in self._target.key and not self._ticked:
            raise _Skip(
                "it is in the key, where codes with one text would merge. Tick it to apply it all the same"
            )
        if widened(target.type, result) or not result.is_text:
            return
        dates = (getattr(self._target_spec, setting, "").casefold() for setting in ("valid_from", "valid_to"))
        if target.name.casefold() in dates:
            raise _Skip("it says when a row is valid, so it must stay a date")
        is_in_cube = getattr(self._target_spec, "type", "") == "cube" and target.is_key_figure
        if is_in_cube or rule.aggregation not in (None, "overwrite") or target.currency or target.unit:
            raise _Skip(f"it is aggregated or has a currency or unit, so it must stay {target.type}")


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())
