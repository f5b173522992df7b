"""Lists every problem of a flow. Each fault is reported once, in the object that has it."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from etlcore.checks.chains import check_chain
from etlcore.checks.databases import check_connection, check_own_connection
from etlcore.checks.deltas import check_delta, check_delta_load
from etlcore.checks.guarded import BrokenNeed, GuardedFlow, until_broken
from etlcore.checks.loads import check_load
from etlcore.checks.names import check_object_name
from etlcore.checks.results import check_deletion_flags
from etlcore.checks.review.load import review_load
from etlcore.checks.structures import (
    check_infoobject,
    check_resolved_fields,
    check_shape,
    check_written_fields,
)
from etlcore.checks.transformations import check_transformation
from etlcore.definitions.flow import Flow, Reference
from etlcore.destinations.checks import check_destination
from etlcore.errors import Problem
from etlcore.formulas.checks import check_conversion, check_meaning
from etlcore.formulas.compiler import FormulaError
from etlcore.routines.checks.code import check_code, check_library
from etlcore.sources.checks import check_source
from etlcore.stores.checks import check_store


def check_flow(flow: Flow, only: Iterable[Reference] | None = None) -> list[Problem]:
    """The problems of these objects, or of all, and the errors that keep them from being checked."""
    checker = _Checker(flow)
    references = [
        each for each in (flow.references() if only is None else only) if flow.get(each) is not None
    ]
    problems = [problem for reference in references for problem in checker.problems(reference)]
    named = set(references)
    for name, load in flow.loads.items():
        parts = {
            Reference("loads", name),
            *(Reference("transformations", each) for each in load.transformation),
        }
        if load.mode == "delta" and parts & named and checker.are_sound(parts):
            problems += checker.review(name)
        if (
            (load.mode == "snapshot" or load.transformation[1:])
            and parts & named
            and checker.are_sound(parts)
        ):
            problems += checker.flag_problems(name)
    return list(dict.fromkeys([*problems, *checker.errors_met()]))


class _Checker:
    def __init__(self, flow: Flow) -> None:
        self._flow = GuardedFlow.around(flow)
        self._found: dict[Reference, list[Problem]] = {}

    def problems(self, reference: Reference) -> list[Problem]:
        if reference not in self._found:
            own = until_broken(self._check(reference))
            self._found[reference] = [*check_object_name(self._flow, reference), *own]
        return self._found[reference]

    def are_sound(self, references: Iterable[Reference]) -> bool:
        return all(self._flow.get(each) is not None and not self._errors(each) for each in references)

    def review(self, load: str) -> list[Problem]:
        try:
            return [*check_delta_load(self._flow, load), *review_load(self._flow, load)]
        except (BrokenNeed, FormulaError):  # The fault lies in something that a transformation needs.
            return []

    def flag_problems(self, load: str) -> list[Problem]:
        try:
            return list(check_deletion_flags(self._flow, load))
        except (BrokenNeed, FormulaError):
            return []

    def errors_met(self) -> list[Problem]:
        found = [problem for reference in list(self._found) for problem in self._errors(reference)]
        return found + self._flow.shape_problems_met

    def _errors(self, reference: Reference) -> list[Problem]:
        return [problem for problem in self.problems(reference) if not problem.is_warning]

    def _check(self, reference: Reference) -> Iterator[Problem]:
        flow, name = self._flow, reference.name
        match reference.kind:
            case "connections":
                yield from check_connection(flow, name)
            case "meanings":
                yield from _check_meaning(flow, name)
            case "conversions":
                yield from _check_conversion(flow, name)
            case "infoobjects":
                yield from check_infoobject(flow, name)
            case "libraries":
                yield from check_library(flow, name)
            case "transformations":
                yield from check_transformation(flow, name, self._broken_names(name))
            case "chains":
                yield from check_chain(flow, name)
            case "loads":
                yield from check_load(flow, name)
            case _:
                yield from _check_structure(flow, reference)

    @cached_property
    def _broken_traits(self) -> set[Reference]:
        kinds = ("meanings", "conversions", "infoobjects")
        return {each for each in self._flow.references() if each.kind in kinds and self._errors(each)}

    def _broken_names(self, transformation: str) -> set[str]:
        """The broken meanings and conversions, and the source's fields that are broken or lead to one."""
        flow, broken = self._flow, self._broken_traits
        names = {name for kind, name in broken if kind != "infoobjects"}
        source = flow.find_structure(flow.transformations[transformation].source)
        if source is None:
            return names
        names |= {
            str(each.path[3])
            for each in self._errors(source)
            if each.path[2:3] == ("fields",) and each.path[3:]
        }
        for name, field in flow.get(source).fields.items():
            traits = (field, flow.infoobjects.get(field.infoobject, field))
            leads_to = {("infoobjects", field.infoobject)}
            leads_to |= {("meanings", each.meaning) for each in traits}
            leads_to |= {("conversions", each.conversion) for each in traits}
            if not broken.isdisjoint(leads_to):
                names.add(name)
        return names


def _check_meaning(flow: Flow, name: str) -> Iterator[Problem]:
    if code := flow.meanings[name].routine:
        yield from check_code(("meanings", name, "routine"), code, "meaning", flow)
    yield from check_meaning(flow, name)


def _check_conversion(flow: Flow, name: str) -> Iterator[Problem]:
    for direction in ("input", "output"):
        if (code := getattr(flow.conversions[name], direction).routine) is not None:
            yield from check_code(("conversions", name, direction, "routine"), code, "convert", flow)
    yield from check_conversion(flow, name)


def _check_structure(flow: Flow, reference: Reference) -> Iterator[Problem]:
    shape = list(check_shape(flow, reference))
    yield from shape
    yield from check_written_fields(flow, reference)
    if reference.kind == "sources":
        yield from check_source(flow, reference.name)
        if (code := flow.sources[reference.name].extractor_code) is not None:
            yield from check_code((*reference, "extractor"), code, "extract", flow)
    if shape or flow.find_structure(reference.name) != reference:
        return
    yield from check_resolved_fields(flow, reference)
    if reference.kind == "sources":
        yield from check_own_connection(flow, reference)
        yield from check_delta(flow, reference.name)
    if reference.kind == "stores":
        yield from check_store(flow, reference.name)
    elif reference.kind == "destinations":
        yield from check_own_connection(flow, reference)
        yield from check_destination(flow, reference.name)
