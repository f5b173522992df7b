"""Checks of meanings and of users' conversion routines. Their Python is checked with the other routines."""

import re
from collections.abc import Iterator

from etlcore.definitions.conversions import Meaning
from etlcore.definitions.flow import Flow, Reference
from etlcore.errors import Problem, suggestion
from etlcore.formulas.catalog import FUNCTIONS, functions_of
from etlcore.formulas.functions.conversions import conversion_scope
from etlcore.formulas.language.building import build
from etlcore.formulas.language.syntax import FormulaError
from etlcore.formulas.reference.reader import ReferenceData
from etlcore.formulas.reference.tables import shipped_rows

_SETTINGS = {
    "domain": ("values",),
    "mapping": ("values",),
    "sid": ("store", "sid_field", "value_field"),
    "routine": ("routine",),
}


def conversion_names(flow: Flow) -> list[str]:
    """What a field's `conversion` may say: the built-in routines, then the flow's own, in capitals."""
    return [name.removesuffix("_IN") for name in functions_of(flow) if name.endswith("_IN")]


def check_meaning(flow: Flow, name: str) -> list[Problem]:
    meaning, path = flow.meanings[name], ("meanings", name)
    problems = [Problem((*path, *keys), text) for keys, text in _meaning_faults(flow, meaning)]
    if meaning.type == "domain":
        problems += [
            Problem(
                (*path, "values", code),
                f'"{code}" has no text in {meaning.language}, so it stays in brackets in that language.',
                is_warning=True,
            )
            for code, texts in meaning.values.items()
            if isinstance(texts, dict) and not _has_language(texts, meaning.language)
        ]
    return problems


def check_conversion(flow: Flow, name: str) -> list[Problem]:
    path = ("conversions", name)
    problems = [Problem(path, text) for text in _name_faults(flow, name)]
    for direction in ("input", "output"):
        step = getattr(flow.conversions[name], direction)
        if (step.formula is None) == (step.routine is None):
            problems.append(Problem((*path, direction), 'Give exactly one of "formula" and "routine".'))
        elif step.formula is not None:
            try:
                scope = conversion_scope(flow, step.formula)
                build(scope.root, scope)
            except FormulaError as error:
                problems.append(Problem((*path, direction, "formula"), error.text, error.line, error.column))
    return problems


def conversion_needs(flow: Flow, name: str) -> set[Reference]:
    """The stores and meanings that its formulas read."""
    needs = set()
    for step in (flow.conversions[name].input, flow.conversions[name].output):
        try:
            scope = conversion_scope(flow, step.formula or "VALUE")
            build(scope.root, scope)
        except FormulaError:
            continue
        needs |= scope.needs
    return needs


def _name_faults(flow: Flow, name: str) -> Iterator[str]:
    if not re.fullmatch(r"[^\W\d]\w*", name):
        yield "Formulas call it as NAME_IN, so its name is letters, digits and _, with no digit first."
    if f"{name.upper()}_IN" in FUNCTIONS:
        yield f"{name.upper()} is a built-in conversion routine. Choose another name."
    if twins := [other for other in flow.conversions if other != name and other.upper() == name.upper()]:
        yield f'Formulas ignore letter case, so they cannot tell it from "{twins[0]}". Choose another name.'


def _has_language(texts: dict[str, str], language: str) -> bool:
    iso = ReferenceData(shipped_rows).languages.iso
    return iso(language) in map(iso, texts)


def _meaning_faults(flow: Flow, meaning: Meaning) -> Iterator[tuple[tuple[str, ...], str]]:
    own = _SETTINGS[meaning.type]
    for setting in dict.fromkeys(setting for settings in _SETTINGS.values() for setting in settings):
        if setting not in own and getattr(meaning, setting):
            yield (
                (setting,),
                f'A meaning of type {meaning.type} has no "{setting}". Remove it, or change the type.',
            )
        elif setting in own and setting != "values" and not getattr(meaning, setting):
            yield (), f'A meaning of type {meaning.type} needs "{setting}".'
    if meaning.type == "mapping":
        for code in (code for code, text in meaning.values.items() if not isinstance(text, str)):
            yield ("values", code), "A mapping has one text for each value. A domain has texts by language."
    if meaning.type == "sid" and meaning.store:
        yield from _sid_faults(flow, meaning)


def _sid_faults(flow: Flow, meaning: Meaning) -> Iterator[tuple[tuple[str, ...], str]]:
    if meaning.store not in flow.stores:
        yield ("store",), f'There is no store "{meaning.store}".{suggestion(meaning.store, flow.stores)}'
        return
    fields = flow.stores[meaning.store].fields
    for setting in ("sid_field", "value_field"):
        name = getattr(meaning, setting)
        if name and name.casefold() not in map(str.casefold, fields):
            yield (setting,), f'{meaning.store} has no field "{name}".{suggestion(name, fields)}'
