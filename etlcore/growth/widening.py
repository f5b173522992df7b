"""Carries a field's wider type to every field that its values reach."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from etlcore.definitions.flow import STRUCTURE_KINDS, Flow, Reference
from etlcore.definitions.transformations import Transformation
from etlcore.fields import Field, FieldType
from etlcore.formulas.compiler import Formula, FormulaError, compile_formula
from etlcore.formulas.language.terms import width
from etlcore.formulas.reference.tables import REFERENCE_FLOW
from etlcore.growth.step import FieldChange, Step
from etlcore.stores.checks import loss_in_retyping
from etlcore.transform.lineage import Link, Place, downstream, links_of, upstream
from etlcore.wider_types import MOST_DECIMALS, Need, grown

_MOVING = ("Direct", "Attribute")
_TEXTS = ("char", "text")
_DIGITS = ("int", "numc", "dec")

Growth = tuple[FieldType, FieldType]  # Before and after.


class _Join(NamedTuple):
    """A lookup compares these two, so neither can become a text alone."""

    given: Place
    key: Place
    link: Link


def widening(
    flow: Flow, needs: Iterable[Need], filled: Collection[str], source: str, padded: Collection[Place] = ()
) -> Step:
    """`filled` names the targets that hold rows, and `source` the one whose values have outgrown a field.

    The `padded` fields have dropped leading zeros.
    """
    return _Widening(flow, filled, source, padded).run(needs)


class _Widening:
    def __init__(self, flow: Flow, filled: Collection[str], source: str, padded: Collection[Place]) -> None:
        self._before, self._filled, self._source, self._padded = flow, filled, source, padded
        self._respelled: set[Place] = set()
        self._step, self._links = Step(flow), links_of(flow)
        self._changed: list[Place] = []
        self._leaving: dict[Place | None, list[Link]] = defaultdict(list)
        for link in self._links:
            self._leaving[link.origin].append(link)
        self._joins = list(self._find_joins())

    def run(self, needs: Iterable[Need]) -> Step:
        for need in needs:
            place = Place(need.structure, self._before.structure(need.structure)[need.field].name)
            if self._widen(place, need.type) and need.respells:
                self._respell(place, "The files write its values in another way than they were stored")
        for place in self._changed:  # It grows meanwhile.
            self._follow_joins(place)
            for link in self._leaving[place]:
                (self._follow_code if link.is_code else self._follow_formula)(link, place)
        for place in dict.fromkeys(self._changed):
            self._check(place)
        for join in self._joins:
            self._check_join(join)
        return self._step

    def _find_joins(self) -> Iterator[_Join]:
        for link in {link.path: link for link in self._links if link.origin and not link.is_code}.values():
            formula, source = self._compiled(self._before, link), _spec_of(self._before, link).source
            for each in formula.lookup_keys if formula else ():
                if each.store not in REFERENCE_FLOW.stores:
                    yield _Join(Place(source, each.given), Place(each.store, each.field), link)

    def _becomes_text(self, place: Place) -> bool:
        before, after = self._growth(place)
        return before.kind not in _TEXTS and after.kind in _TEXTS

    def _follow_joins(self, place: Place) -> None:
        for given, key, _ in self._joins:
            if place in (given, key) and self._becomes_text(place):
                self._make_text(key if place == given else given, self._growth(place)[1])

    def _make_text(self, place: Place, wanted: FieldType) -> None:
        """With the fields that are moved into it, or they would drop the zeros that it now keeps."""
        delta = self._before.delta_of(place.structure)
        is_delta_field = _same(getattr(delta, "field", ""), place.field)
        if is_delta_field or not self._growth(place)[1].is_number or not self._widen(place, wanted):
            return
        if place in self._padded:
            self._respell(place, "Its files have leading zeros, which were not stored")
        for link in (link for link in self._links if link.target == place and not link.is_code):
            formula = self._compiled(self._before, link)
            if link.origin and formula and formula.rule_type == "Direct":
                self._make_text(link.origin, wanted)

    def _check_join(self, join: _Join) -> None:
        """As numbers 0400 finds 400, and as texts it does not."""
        given, key, link = join
        if self._growth(key)[1].kind not in _TEXTS or not any(map(self._becomes_text, (given, key))):
            return
        text = f"{_rule_title(link)} would compare {_title(given)} with {_title(key)} as texts"
        reaching = {given, key, *(each.origin for end in (given, key) for each in upstream(self._links, end))}
        is_padded = self._growth(given)[0].kind == "numc" and self._growth(key)[0].is_number
        is_padded |= not self._respelled.isdisjoint((given, key)) or not reaching.isdisjoint(self._padded)
        if is_padded and key.structure in self._filled:
            self._step.refuse(
                f"{text}, and a code with leading zeros would no longer find its row. Delete the requests of "
                f"{key.structure}, take this step, and load it again with the codes spelled as in "
                f"{given.structure}."
            )
        else:
            self._step.note(f"{text}, so 0400 does not find 400.")

    def _growth(self, place: Place) -> Growth:
        before, after = (flow.structure(place.structure) for flow in (self._before, self._step.after))
        return before[place.field].type, after[place.field].type

    def _widen(self, place: Place, wanted: FieldType) -> bool:
        step = self._step
        field, owner = step.after.structure(place.structure)[place.field], _owner(step.after, place)
        if (wider := grown(field.type, wanted)) == field.type:
            return False
        if place.structure in REFERENCE_FLOW.stores:
            step.note(f"{_title(place)} is built in and stays {field.type}. It takes only values that fit.")
            return False
        places = [place]
        if step.after.get(owner).fields[field.name].type:
            step.set((*owner, "fields", field.name, "type"), str(wider))
        else:
            step.set(("infoobjects", field.infoobject, "type"), str(wider))
            step.show(
                FieldChange(Reference("infoobjects", field.infoobject), "", str(field.type), str(wider))
            )
            places += _typed_by(step.after, field.infoobject)
        for each in dict.fromkeys(places):
            step.show(FieldChange(_owner(step.after, each), each.field, str(field.type), str(wider)))
            self._changed.append(each)
            if (
                field.type.kind == "dec"
                and each.structure in self._filled
                and loss_in_retyping(field.type, wider)
            ):
                step.refuse(_needs_emptying(step.after, each, field.type, wider))
        return True

    def _follow_formula(self, link: Link, origin: Place) -> None:
        old, new = self._compiled(self._before, link), self._compiled(self._step.after, link)
        if old is None or new is None:  # The checks will say why.
            return
        before, after = self._growth(origin)
        target, result = (
            self._step.after.structure(link.target.structure)[link.target.field],
            new.natural_type,
        )
        is_move = new.rule_type in _MOVING
        if not is_move and (_family(before) != _family(after) or after.kind == "numc"):
            self._step.note(
                f"{_rule_title(link)} reads {origin.field}, which becomes {after}. "
                f"Check that it still gives what you mean: {link.how}"
            )
        if target.type.is_number and result.is_number:
            may_round = is_move and self._before.structure(origin.structure)[origin.field].round
            self._widen_number(link.target, target, (before, after), result, may_round)
        elif result != old.natural_type:
            self._follow_value(link.target, target, (old.natural_type, result))

    def _follow_code(self, link: Link, origin: Place) -> None:
        """What the code does is not known, so a figure that it sets gets the decimals of what it reads."""
        growth = self._growth(origin)
        target = self._step.after.structure(link.target.structure)[link.target.field]
        self._step.note(
            f"{_rule_title(link)} may read {origin.field}, which becomes {growth[1]}. "
            "Check that its code still gives what you mean."
        )
        is_namesake = origin.field.casefold() == target.name.casefold()
        if growth[1].is_number and target.type.is_number and (is_namesake or target.is_key_figure):
            self._widen_number(link.target, target, growth, growth[1], may_round=False)
        elif is_namesake:
            self._follow_value(link.target, target, growth)

    def _widen_number(
        self, place: Place, target: Field, read: Growth, result: FieldType, may_round: bool
    ) -> None:
        """It gets the digits that the field which it reads has gained, as far as its result has them."""
        before, after = read
        if "float" in (target.type.kind, after.kind) or not (before.is_number and after.is_number):
            return
        whole, scale, is_float = target.type.whole_digits, target.type.scale, result.kind == "float"
        if after.whole_digits > before.whole_digits:
            whole = max(
                whole, after.whole_digits if is_float else min(after.whole_digits, result.whole_digits)
            )
        if after.scale > before.scale and (may_round or target.round):
            self._step.note(f'{_title(place)} keeps its decimals, as "round: true" allows rounding.')
        elif after.scale > before.scale:
            scale = max(scale, min(after.scale, MOST_DECIMALS if is_float else result.scale))
        if (whole, scale) != (target.type.whole_digits, target.type.scale):
            wanted = FieldType("dec", whole + scale, scale)
            if not self._widen(place, wanted) and place.structure not in REFERENCE_FLOW.stores:
                self._step.refuse(f"{_title(place)} would need {wanted}, and no field has so many digits.")

    def _follow_value(self, place: Place, target: Field, result: Growth) -> None:
        """For all but a number that goes into a number."""
        (old, new), kind = result, target.type.kind
        if kind in _TEXTS:
            if new.is_text or (width(old) or 0) <= target.type.length:
                needed = width(new)
                self._widen(place, FieldType("char", needed) if needed else FieldType("text"))
            if _is_written_otherwise(old, new):
                self._respell(place, f"It gets the text of a {new} in place of a {old}")
        elif (
            (kind in _DIGITS and old.kind in _DIGITS and new.kind in _TEXTS)
            or kind == new.kind == "numc"
            or (kind, new.kind) == ("date", "timestamp")
        ):
            self._widen(place, new)
            if new.kind in _TEXTS and old != target.type:
                self._respell(place, f"It gets the text of a {old} in place of a {target.type}")
        else:
            self._step.note(f"{_title(place)} stays {target.type}. It takes only values that fit.")

    def _check(self, place: Place) -> None:
        old, new = self._growth(place)
        owner, is_key = (
            _owner(self._before, place),
            place.field in self._before.structure(place.structure).key,
        )
        spec = self._before.get(owner)
        if is_key and owner.kind == "destinations" and old.kind != "int" and _is_written_otherwise(old, new):
            self._respell(place, f"A {new} is written in another way than a {old}")
        if is_key and new.kind == "timestamp":
            self._step.note(f"{_title(place)} is in the key, so each time of a day gets a row of its own.")
        if getattr(spec, "type", "") == "cube" and old.kind == "date":
            self._step.note(f"The earlier rows of {place.structure} stand at midnight.")
        for link in (link for link in self._links if link.target == place and not link.is_code):
            self._check_inbound(link, old, new)
        if _family(old) != _family(new):
            self._check_filters(place, new)
        for link in (link for link in self._leaving[place] if not link.is_code):
            self._check_valid(link, place)

    def _check_valid(self, link: Link, origin: Place) -> None:
        after = self._step.after
        source, target = after.structure(_spec_of(after, link).source), after.structure(link.target.structure)
        try:
            compile_formula(link.how, after, source, target[link.target.field])
        except FormulaError as error:
            self._step.refuse(
                f"{_rule_title(link)}, {link.how}, would not work once {origin.field} is "
                f"{self._growth(origin)[1]}. {error.text} Change the rule and the types together, by hand."
            )

    def _check_inbound(self, link: Link, old: FieldType, new: FieldType) -> None:
        """The field's type is no longer what gives the values of its other rules their form."""
        before, after = self._compiled(self._before, link), self._compiled(self._step.after, link)
        if before is None or after is None:
            return
        if before.tree.value == "ALPHA_IN" and before.natural_type != after.natural_type:
            advice = f"Give ALPHA_IN its length, {old.length}, to keep them"
            self._respell(
                link.target, f"{_rule_title(link)} would pad its values to another length. {advice}"
            )
        if old.kind == "dec" and new.kind in _TEXTS and after.natural_type.scale:
            self._step.refuse(
                f"{_rule_title(link)} would write its codes with decimals. Change the types by hand."
            )
        given = before.natural_type
        is_own = given != after.natural_type or (link.origin and link.origin.structure == self._source)
        if old.kind in ("int", "numc") and new.kind in _TEXTS and given != old and not is_own:
            cause = f"{_rule_title(link)} gives it a {given}, which a text keeps as it is"
            self._respell(link.target, cause)

    def _check_filters(self, place: Place, new: FieldType) -> None:
        for name, load in self._before.loads.items():
            lines = [
                line for field in load.filter if _same(field, place.field) for line in load.filter[field]
            ]
            is_exact = new.kind in _TEXTS and all(line.option in ("EQ", "NE") for line in lines)
            if lines and self._before.ends_of(name)[0] == place.structure:
                text = f'The load "{name}" filters by {place.field}, and a {new} compares in another way.'
                if is_exact:
                    self._step.note(f"{text} Check that the filter spells its values as the source does.")
                else:
                    self._step.refuse(f"{text} Change the field and the filter by hand.")

    def _respell(self, start: Place, cause: str) -> None:
        """A value that is stored as 400 and comes again as 0400 is another key."""
        for place in dict.fromkeys([start, *(link.target for link in downstream(self._links, start))]):
            self._respelled.add(place)
            if place.structure not in self._filled:
                continue
            spec, text = self._before.get(_owner(self._before, place)), f"{_title(start)}: {cause}."
            if spec.type != "append" and place.field in self._before.structure(place.structure).key:
                self._step.refuse(
                    f"{text} The rows of {place.structure} have {place.field} in their key, and would "
                    "get second rows beside them. Delete their requests first, and load that data again."
                )
            else:
                self._step.note(f"{text} The earlier rows of {place.structure} keep their spelling.")

    def _compiled(self, flow: Flow, link: Link) -> Formula | None:
        spec = _spec_of(flow, link)
        rules = spec.rules if link.path[2] == "rules" else spec.rule_groups[str(link.path[3])]
        formula, target = rules[str(link.path[-1])].formula, flow.structure(spec.target)[link.target.field]
        # A target that has yet to be widened may refuse the result, and a text takes any.
        for field in (target, replace(target, type=FieldType("text"))) if formula else ():
            with suppress(FormulaError):
                return compile_formula(formula or "", flow, flow.structure(spec.source), field)
        return None


def _spec_of(flow: Flow, link: Link) -> Transformation:
    return flow.transformations[str(link.path[1])]


def _needs_emptying(flow: Flow, place: Place, old: FieldType, new: FieldType) -> str:
    why = f"has the codes as {old} numbers"
    if new.is_number:
        why = f"would give up digits before the point, as no field has more than {new.length} in all"
    if place.structure in flow.destinations:
        return f"{_title(place)} {why}. Change the types by hand, also where that destination writes."
    advice = f"Delete the requests of {place.structure}, take this step, and load that data again."
    return f"{_title(place)} {why}. {advice}"


def _owner(flow: Flow, place: Place) -> Reference:
    owner = flow.find_structure(place.structure)
    assert owner is not None
    return owner


def _typed_by(flow: Flow, infoobject: str) -> Iterator[Place]:
    for name, spec in (each for kind in STRUCTURE_KINDS for each in getattr(flow, kind).items()):
        for field, written in spec.fields.items():
            if written.infoobject == infoobject and not written.type:
                yield Place(name, field)


def _family(field_type: FieldType) -> str:
    return "number" if field_type.is_number else "text" if field_type.kind in _TEXTS else field_type.kind


def _is_written_otherwise(old: FieldType, new: FieldType) -> bool:
    is_padded = old.kind == new.kind == "numc" and old != new
    return is_padded or old.scale != new.scale or (old.kind, new.kind) == ("date", "timestamp")


def _same(one: str, other: str) -> bool:
    return one.casefold() == other.casefold()


def _title(place: Place) -> str:
    return f"{place.field} of {place.structure}"


def _rule_title(link: Link) -> str:
    is_rule = link.path[2] in ("rules", "rule_groups")
    what = f"{'routine' if link.is_code else 'rule'} for {link.target.field}" if is_rule else link.how.lower()
    return f'The {what} in "{link.path[1]}"'
