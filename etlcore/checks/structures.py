"""Checks the fields and keys of sources, InfoSources and stores, and the InfoObjects that they share."""

from collections.abc import Iterator

from etlcore.checks.names import check_field_name, keyed, listed, repeated, unknown, unknown_field
from etlcore.definitions.fields import FILE_TRAITS, FieldSpec, FieldTraits
from etlcore.definitions.flow import Flow, Reference
from etlcore.definitions.parts import Path
from etlcore.errors import Problem
from etlcore.fields import MAX_FIELDS, Field, FieldType, Structure
from etlcore.formulas.checks import conversion_names
from etlcore.staging.notation.dates import date_patterns


def check_shape(flow: Flow, reference: Reference) -> Iterator[Problem]:
    """What has to hold before `flow.structure` can be called."""
    spec = flow.get(reference)
    path = (*reference, "fields")
    if not 1 <= len(spec.fields) <= MAX_FIELDS:
        yield Problem(path, f"Give 1 to {MAX_FIELDS:,} fields; there are {len(spec.fields):,}.")
        return
    yield from repeated(keyed(path, spec.fields))
    for name, field in spec.fields.items():
        if field.infoobject and field.infoobject not in flow.infoobjects:
            yield unknown((*path, name, "infoobject"), "InfoObject", field.infoobject, flow.infoobjects)
        elif not field.infoobject and field.type is None:
            yield Problem((*path, name), 'The field has no type. Give it a "type" or an "infoobject".')
    key = listed((*reference, "key"), spec.key)
    yield from repeated(key)
    folded = {name.casefold() for name in spec.fields}
    for key_path, name in key:
        if name.casefold() not in folded:
            yield unknown_field(key_path, name, reference.name, spec.fields)


def check_written_fields(flow: Flow, reference: Reference) -> Iterator[Problem]:
    """What can be said of each field as it is written, whatever the shape."""
    spec = flow.get(reference)
    record_mode = getattr(spec, "record_mode", "").casefold()
    has_mode_field = record_mode in map(str.casefold, spec.fields)
    if record_mode and not has_mode_field:
        yield unknown_field((*reference, "record_mode"), spec.record_mode, reference.name, spec.fields)
    conversions = list(conversion_names(flow))
    for name, field in list(spec.fields.items())[:MAX_FIELDS]:
        path = (*reference, "fields", name)
        # Where record_mode is misspelt, it is not known which field was meant.
        is_mode = bool(record_mode) and (name.casefold() == record_mode or not has_mode_field)
        yield from check_field_name(path, name, is_mode)
        yield from _check_traits(flow, path, field, conversions)
        if reference.kind != "sources" or not spec.kind.reads_files:
            for trait in (trait for trait in FILE_TRAITS if getattr(field, trait)):
                text = (
                    f'"{trait}" says how a file is read, so only a file source\'s fields have it. Remove it.'
                )
                yield Problem((*path, trait), text)


def check_resolved_fields(flow: Flow, reference: Reference) -> Iterator[Problem]:
    spec, structure = flow.get(reference), flow.structure(reference.name)
    for field in structure:
        path, written = (*reference, "fields", field.name), spec.fields[field.name]
        for trait in ("currency", "unit"):
            yield from _check_companion(path, trait, field, written, structure)
        if reference.kind == "sources" and spec.kind.reads_files:
            yield from _check_notation(path, field)
        if written.key_figure and not field.is_key_figure:
            yield Problem(
                (*path, "key_figure"), "Only an int, dec or float field outside the key can be a key figure."
            )
    mode_field = structure.find(getattr(spec, "record_mode", ""))
    if mode_field and mode_field.type.kind not in ("char", "text"):
        yield Problem(
            (*reference, "record_mode"),
            f'Record modes are letters, but "{mode_field.name}" is {mode_field.type}. Make it char(1).',
        )


def check_infoobject(flow: Flow, name: str) -> Iterator[Problem]:
    spec, path = flow.infoobjects[name], ("infoobjects", name)
    yield from _check_traits(flow, path, spec, list(conversion_names(flow)))
    if spec.key_figure and not FieldType.parse(spec.type).is_number:
        yield Problem((*path, "key_figure"), "Only an int, dec or float can be a key figure.")
    compound = listed((*path, "compound"), spec.compound)
    yield from repeated(compound)
    for entry_path, entry in compound:
        if entry not in flow.infoobjects:
            yield unknown(entry_path, "InfoObject", entry, flow.infoobjects)
        elif entry == name:
            yield Problem(entry_path, "An InfoObject cannot be compounded to itself. List only the others.")
    if spec.master_data and spec.master_data not in flow.stores:
        yield unknown((*path, "master_data"), "store", spec.master_data, flow.stores)
    elif spec.master_data and all(entry in flow.infoobjects for entry in spec.compound):
        yield from _check_master_data(flow, name)


def _check_master_data(flow: Flow, name: str) -> Iterator[Problem]:
    spec, path = flow.infoobjects[name], ("infoobjects", name, "master_data")
    store = flow.stores[spec.master_data]
    dates = {store.valid_from.casefold(), store.valid_to.casefold()}
    key = [field for field in flow.structure(spec.master_data).key if field.casefold() not in dates]
    if store.type != "standard":
        yield Problem(
            path, f'Master data is a standard store, and "{spec.master_data}" is of type {store.type}.'
        )
    elif key and len(key) != len(spec.compound) + 1:
        yield Problem(
            path,
            f'The key of "{spec.master_data}" is {", ".join(key)}, but this InfoObject and its "compound" '
            f'give {", ".join([*spec.compound, name])}. Under "compound", list an InfoObject for each '
            "key field before the last.",
        )


def _check_traits(flow: Flow, path: Path, traits: FieldTraits, conversions: list[str]) -> Iterator[Problem]:
    if traits.meaning and traits.meaning not in flow.meanings:
        yield unknown((*path, "meaning"), "meaning", traits.meaning, flow.meanings)
    if traits.conversion and traits.conversion.casefold() not in map(str.casefold, conversions):
        yield unknown((*path, "conversion"), "conversion routine", traits.conversion, conversions)


def _check_notation(path: Path, field: Field) -> Iterator[Problem]:
    fault = f'"{field.name}" is {field.type}. Remove it, or change the type.'
    if field.decimal and not field.type.is_number:
        yield Problem((*path, "decimal"), f'Only a number has a "decimal", and {fault}')
    if field.date_format and field.type.kind not in ("date", "timestamp"):
        yield Problem((*path, "date_format"), f'Only a date or a timestamp has a "date_format", and {fault}')
    elif field.date_format:
        try:
            date_patterns(field.date_format)
        except ValueError as error:
            yield Problem((*path, "date_format"), str(error))


def _check_companion(
    path: Path, trait: str, field: Field, written: FieldSpec, structure: Structure
) -> Iterator[Problem]:
    """Checks the field that holds an amount's currency or a quantity's unit."""
    name = getattr(field, trait)
    if not name:
        return
    is_inherited = not getattr(written, trait)
    path = (*path, "infoobject" if is_inherited else trait)
    holder = structure.find(name)
    if not field.type.is_number:
        yield Problem(path, f'Only a number has a {trait}, and "{field.name}" is {field.type}.')
    elif holder is None and is_inherited:
        yield Problem(
            path,
            f'The InfoObject "{field.infoobject}" has its {trait} in a field "{name}", which '
            f'"{structure.name}" lacks. Add that field, or name another as this field\'s "{trait}".',
        )
    elif holder is None:
        yield unknown_field(path, name, structure.name, structure.names)
    elif holder.type.kind not in ("char", "text"):
        yield Problem(path, f'A {trait} is held in a char field, and "{holder.name}" is {holder.type}.')
