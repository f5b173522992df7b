"""Which objects an object needs. A request pins them, and an export takes them along."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from etlcore.checks.guarded import BrokenNeed, GuardedFlow
from etlcore.definitions.fields import FieldTraits
from etlcore.definitions.flow import Flow, Reference
from etlcore.definitions.kinds import OfAKind
from etlcore.definitions.parts import Path, every_code, every_rule
from etlcore.definitions.sources import Source
from etlcore.fields import Field, Structure
from etlcore.formulas.checks import conversion_needs
from etlcore.formulas.compiler import FormulaError, compile_formula
from etlcore.routines.checks.code import code_needs
from etlcore.routines.checks.sql import sql_needs


def needs(flow: Flow, reference: Reference) -> set[Reference]:
    """The objects of the flow that this one names itself. Of a broken object, those that can be told."""
    named = _named(GuardedFlow.around(flow), reference) if flow.get(reference) is not None else ()
    return {each for each in named if each != reference and flow.get(each) is not None}


def looks_up_target(plan: Flow, load: str) -> bool:
    """`plan` holds no library that the load does not use."""
    read = [each for name in plan.loads[load].transformation for each in named_by_rules(plan, name)]
    read += (each for library in plan.libraries.values() for each in code_needs(library.code, plan))
    return Reference("stores", plan.ends_of(load)[1]) in read


def _named(flow: Flow, reference: Reference) -> Iterator[Reference]:
    spec = flow.get(reference)
    match reference.kind:
        case "meanings":
            yield Reference("stores", spec.store)
            yield from code_needs(spec.routine, flow)
        case "conversions":
            for step in (spec.input, spec.output):
                yield from code_needs(step.routine or "", flow)
            with suppress(BrokenNeed):
                yield from conversion_needs(flow, reference.name)
        case "infoobjects":
            yield from _named_by_traits(flow, spec)
            yield Reference("stores", spec.master_data)
            yield from (Reference("infoobjects", name) for name in spec.compound)
        case "libraries":
            yield from code_needs(spec.code, flow)
        case "transformations":
            yield from _named_by_transformation(flow, reference.name)
        case "chains":
            yield from (Reference("loads", step.load) for step in spec.steps.values())
            yield from (Reference("stores", step.activate) for step in spec.steps.values())
        case "loads":
            yield from (Reference("transformations", name) for name in spec.transformation)
        case "connections":
            return
        case _:
            yield from _named_by_structure(flow, spec)


def _named_by_structure(flow: Flow, spec: Any) -> Iterator[Reference]:
    if isinstance(spec, OfAKind):
        yield Reference("connections", spec.connection)
    if isinstance(spec, Source):
        yield from code_needs(spec.extractor_code or "", flow)
    for field in spec.fields.values():
        yield Reference("infoobjects", field.infoobject)
        yield from _named_by_traits(flow, field)


def _named_by_traits(flow: Flow, traits: FieldTraits) -> Iterator[Reference]:
    yield Reference("meanings", traits.meaning)
    for name in flow.conversions:
        if name.casefold() == traits.conversion.casefold():
            yield Reference("conversions", name)


def _named_by_transformation(flow: Flow, name: str) -> Iterator[Reference]:
    spec = flow.transformations[name]
    yield from filter(None, map(flow.find_structure, (spec.source, spec.target)))
    yield from named_by_rules(flow, name)


def named_by_rules(flow: Flow, name: str) -> Iterator[Reference]:
    """What a transformation's code and formulas name."""
    spec = flow.transformations[name]
    for code in every_code(name, spec):
        yield from (sql_needs if code.is_sql else code_needs)(code.text, flow)
    yield from (each for _, named in named_by_formulas(flow, name) for each in named)


def named_by_formulas(flow: Flow, name: str) -> Iterator[tuple[Path, set[Reference]]]:
    """For each rule of a transformation."""
    spec = flow.transformations[name]
    with suppress(BrokenNeed):
        source, target = flow.structure(spec.source), flow.structure(spec.target)
        for path, rule in every_rule(name, spec):
            if field := target.find(str(path[-1])):
                yield path, set(_named_by_formula(flow, rule.formula, source, field))


def _named_by_formula(flow: Flow, text: str | None, source: Structure, target: Field) -> Iterator[Reference]:
    if text is not None:
        with suppress(FormulaError, BrokenNeed):
            yield from compile_formula(text, flow, source, target).needs
