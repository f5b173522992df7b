"""Gives a new column a field in its source, and carries that to the targets behind it."""

from collections.abc import Iterable, Sequence

from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.flow import Flow, Reference
from etlcore.definitions.parts import every_rule
from etlcore.definitions.transformations import Rule, Transformation
from etlcore.fields import CONTROL_COLUMNS, Field, FieldType
from etlcore.formulas.language.syntax import written_name
from etlcore.formulas.reference.tables import REFERENCE_FLOW
from etlcore.growth.new_columns import NewColumn
from etlcore.growth.step import FieldChange, NewRule, Step
from etlcore.sources.files.formats.headers import column_name, column_names, folded


def field_for(flow: Flow, source: str, header: str) -> Field | None:
    wanted = folded(header)
    return next(
        (field for field in flow.structure(source) if wanted in map(folded, column_names(field))), None
    )


def adding(flow: Flow, source: str, columns: Iterable[NewColumn], key: Sequence[str] = ()) -> Step:
    """With a `key` that no longer tells records apart, the new fields join it in each store that has it."""
    step = Step(flow)
    for column in columns:
        if name := _add_to_source(step, source, column):
            _carry(step, source, name, column, {each.casefold() for each in key})
        if column.meaning:
            step.note(
                f'"{column.header}" {column.meaning}. No amount changes by this step, so a total must '
                "keep the rows apart by that field, or a rule must bring their amounts to one footing."
            )
    return step


def in_source_only(flow: Flow, source: str, columns: Iterable[NewColumn]) -> Flow:
    step = Step(flow)
    for column in columns:
        _add_to_source(step, source, column)
    return step.after


def renaming(flow: Flow, source: str, field: str, header: str) -> Step:
    """The column keeps its earlier names, as an earlier file may come again. Several fields may read it."""
    step, structure = Step(flow), flow.structure(source)
    column = folded(column_name(structure[field]))
    for each in (each for each in structure if folded(column_name(each)) == column):
        if folded(header) not in map(folded, names := column_names(each)):
            step.set(("sources", source, "fields", each.name, "other_columns"), (*each.other_columns, header))
            before = "from " + " or ".join(f'"{name}"' for name in names)
            step.show(FieldChange(Reference("sources", source), each.name, before, f'{before} or "{header}"'))
            step.note("A file may have either name. One that has both is refused.")
    return step


def _add_to_source(step: Step, source: str, column: NewColumn) -> str:
    """Gives the field's name, unless the column has a field already."""
    if field_for(step.after, source, column.header):
        return ""
    name = _free_name(step.after, source, column.name)
    spec = _spec(column, optional=True, column="" if folded(name) == folded(column.header) else column.header)
    step.set(("sources", source, "fields", name), spec)
    step.show(FieldChange(Reference("sources", source), name, "", f"{column.type}, optional"))
    return name


def _spec(new: NewColumn, **traits: object) -> FieldSpec:
    is_characteristic = FieldType.parse(new.type).is_number and not new.is_figure
    return FieldSpec.model_validate(
        {"type": new.type, "key_figure": False if is_characteristic else None} | traits
    )


def _free_name(flow: Flow, source: str, name: str) -> str:
    while flow.structure(source).find(name) or name.upper() in CONTROL_COLUMNS:
        name += "_"
    return name


def _carry(step: Step, source: str, name: str, column: NewColumn, key: set[str]) -> None:
    reached = [source]
    for origin in reached:
        for title, spec in step.after.transformations.items():
            if spec.source != origin:
                continue
            if reason := _objection(step, title, spec, name, column, is_added=spec.target in reached):
                step.note(f"{name} does not go on to {spec.target}, as {reason}.")
                continue
            if spec.target not in reached:
                reached.append(spec.target)
                _add_field(step, spec.target, name, column, key)
            is_summed = column.is_figure and _sums(step.after, title, spec)
            rule = Rule(formula=written_name(name), aggregation="sum" if is_summed else None)
            step.set(("transformations", title, "rules", name), rule)
            step.rules.append(NewRule(title, name, f"{rule.formula}{', summed' * is_summed}"))
            if spec.start_routine or spec.end_routine:
                step.note(f'"{title}" has a routine. Check that it passes {name} on as you mean.')


def _objection(
    step: Step, title: str, spec: Transformation, name: str, column: NewColumn, is_added: bool
) -> str:
    if spec.target in REFERENCE_FLOW.stores:
        return "that is built in"
    if spec.expert_routine:
        return f'"{title}" has an expert routine, whose code must return it'
    if not is_added and step.after.structure(spec.target).find(name):
        return f'that has a field of this name already. Give it a rule in "{title}" if it is the same'
    if column.is_figure and len(spec.rule_groups) > 1:
        return f'each rule group of "{title}" would count it again'
    if not column.is_figure and _sums(step.after, title, spec):
        return f'"{title}" totals several records in each row'
    return ""


def _sums(flow: Flow, title: str, spec: Transformation) -> bool:
    """Into a standard store. A cube does so unasked."""
    is_standard = getattr(flow.stores.get(spec.target), "type", "") == "standard"
    return is_standard and any(rule.aggregation == "sum" for _, rule in every_rule(title, spec))


def _add_field(step: Step, target: str, name: str, column: NewColumn, key: set[str]) -> None:
    owner = step.after.find_structure(target)
    assert owner is not None
    spec = step.after.get(owner)
    kind, has_key = (
        getattr(spec, "type", ""),
        key and key <= {each.casefold() for each in spec.key},
    )
    joins_key = not column.is_figure and (kind == "cube" or (kind == "standard" and bool(has_key)))
    step.set((*owner, "fields", name), FieldSpec(type=column.type) if joins_key else _spec(column))
    if joins_key:
        step.set((*owner, "key"), (*spec.key, name))
    step.show(FieldChange(owner, name, "", f"{column.type}{', in the key' * joins_key}"))
    destination = step.after.destinations.get(target)
    if destination and destination.kind.writes_files:
        step.note(f"The files of {target} get a last column, {name}. Tell whoever reads them.")
    if destination and has_key and not column.is_figure:
        step.note(
            f"The table of {target} keeps its key, so records that differ only in {name} hold its load."
        )
