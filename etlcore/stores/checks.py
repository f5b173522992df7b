"""Checks of a store's definition, and of a change to one that holds data. Importing this is quick."""

from collections.abc import Iterator

from etlcore.definitions.flow import Flow
from etlcore.definitions.targets import Store
from etlcore.errors import Problem, suggestion
from etlcore.fields import INT_DIGITS, FieldType, Structure

_RESERVED_SUFFIXES = ("__changes", "__errors")
_REMEDY = "Delete the store's requests first, or load a new store from this one."

Found = Iterator[tuple[tuple[str | int, ...], str]]  # The keys below the store's own, and a text.


def check_store(flow: Flow, name: str) -> list[Problem]:
    """For a store whose fields have passed their own checks."""
    store = flow.stores[name]
    found = list(_key_faults(store))
    if not found:
        structure = flow.structure(name)
        found += [*_cube_faults(store, structure), *_validity_faults(store, structure)]
    if store.activation == "manual" and store.type != "standard":
        found.append((("activation",), 'Only a standard store waits for activation. Remove "activation".'))
    if name.casefold().endswith(_RESERVED_SUFFIXES):
        found.append(((), 'Queries use names that end in "__changes" or "__errors". Choose another name.'))
    return [Problem(("stores", name, *path), text) for path, text in found]


def _key_faults(store: Store) -> Found:
    if not store.key and store.type == "standard":
        yield ("key",), 'A standard store needs a "key". To keep every record, use the type "append".'
    if not store.key and store.type == "cube":
        yield ("key",), 'A cube needs a "key": the characteristics by which it adds up.'
    fields = {name.casefold() for name in store.fields}
    key = [name.casefold() for name in store.key]
    for index, name in enumerate(store.key):
        if key[index] not in fields:
            yield (
                ("key", index),
                f'The key names "{name}", which is no field.{suggestion(name, store.fields)}',
            )
        elif key[index] in key[:index]:
            yield ("key", index), f'The key names "{name}" twice. Remove one.'


def _cube_faults(store: Store, structure: Structure) -> Found:
    if store.type != "cube":
        return
    if not structure.key_figures:
        yield (
            ("fields",),
            "A cube needs a key figure to add up. Add an int, dec or float field outside the key.",
        )
    for field in structure:
        if field.name not in structure.key and not field.is_key_figure:
            yield ("fields", field.name), f'A cube cannot add up {field.name}. Add it to the "key".'


def _validity_faults(store: Store, structure: Structure) -> Found:
    settings = {"valid_from": store.valid_from, "valid_to": store.valid_to}
    given = [setting for setting, name in settings.items() if name]
    if not given:
        return
    if store.type != "standard":
        yield (given[0],), f'Only a standard store can be time-dependent. Remove "{given[0]}".'
        return
    dates = []
    for setting, name in settings.items():
        field = structure.find(name)
        if not name:
            yield (given[0],), f'Time-dependent master data also needs "{setting}".'
        elif field is None:
            yield (setting,), f'There is no field "{name}".{suggestion(name, structure.names)}'
        elif field.type.kind != "date":
            yield (setting,), f"Field {field.name} is {field.type}. Make it a date."
        else:
            dates.append(field.name)
    if len(dates) == 2 and dates[0] == dates[1]:
        yield ("valid_to",), '"valid_from" and "valid_to" must be two different fields.'
    elif len(dates) == 2 and not set(dates) & set(structure.key):
        yield ("key",), f"Add {dates[1]} or {dates[0]} to the key, or each interval would overwrite the last."


def check_store_change(old_flow: Flow, new_flow: Flow, name: str) -> list[Problem]:
    """For a store that holds data, and whose new definition has passed its checks."""
    old, new = old_flow.stores[name], new_flow.stores[name]
    before, after = old_flow.structure(name), new_flow.structure(name)
    found = [*_setting_changes(old, new), *_field_changes(new, before, after)]
    return [
        Problem(("stores", name, *path), f"Store {name} holds data, so {text} {_REMEDY}")
        for path, text in found
    ]


def _setting_changes(old: Store, new: Store) -> Found:
    if old.type != new.type:
        yield ("type",), f"its type cannot change from {old.type} to {new.type}: each keeps other rows."
    dates = [(store.valid_from.casefold(), store.valid_to.casefold()) for store in (old, new)]
    if new.valid_from and dates[0] != dates[1]:
        yield ("valid_from",), "it cannot get other validity dates: its rows were not checked for overlaps."


def _field_changes(store: Store, before: Structure, after: Structure) -> Found:
    for old in before:
        new = after.find(old.name)
        if new is None:
            yield ("fields",), f"field {old.name} cannot be removed or renamed: its values would be lost."
        elif loss := loss_in_retyping(old.type, new.type):
            yield (
                ("fields", new.name),
                f"field {new.name} cannot change from {old.type} to {new.type}: {loss}.",
            )
        elif store.type == "append":
            continue
        elif old.name in before.key and new.name not in after.key:
            yield ("key",), f"field {new.name} cannot leave the key: rows that differ only in it would merge."
        elif old.is_key_figure != new.is_key_figure and (new.type.is_number or store.type == "cube"):
            change = "become" if new.is_key_figure else "stop being"
            yield ("fields", new.name), f"field {new.name} cannot {change} a key figure: sums would be wrong."


def loss_in_retyping(old: FieldType, new: FieldType) -> str:
    """Why stored values cannot be read as the new type. Empty if they can."""
    kinds = (old.kind, new.kind)
    if old == new or kinds in (("char", "text"), ("numc", "text"), ("int", "text"), ("date", "timestamp")):
        return ""
    if kinds == ("int", "char"):
        return "" if new.length > INT_DIGITS else f"values need {INT_DIGITS + len('-')} characters"
    if kinds in (("char", "char"), ("numc", "numc"), ("numc", "char"), ("text", "char")):
        return "" if 0 < old.length <= new.length else "longer values would be cut off"
    if kinds in (("int", "dec"), ("dec", "dec")):
        digits = old.whole_digits
        if new.scale < old.scale:
            return "decimals would be cut off"
        return "" if new.length - new.scale >= digits else f"values need {digits} digits before the point"
    if old.is_number and new.is_number:
        return "digits could be lost"
    return "the stored values are of another kind"
