"""What the formula editor lists and completes."""

from collections import defaultdict

from etlapp.ui.editing.choices import attributes_of
from etlapp.ui.editing.editor_help import Word
from etlcore.definitions.flow import Flow
from etlcore.fields import Field, FieldType, Structure
from etlcore.formulas.catalog import FUNCTIONS, functions_of
from etlcore.formulas.checks import conversion_names
from etlcore.formulas.language.entries import Function
from etlcore.formulas.language.syntax import written_name


def builtin_conversions() -> dict[str, list[Function]]:
    return {name: [FUNCTIONS[f"{name}_IN"], FUNCTIONS[f"{name}_OUT"]] for name in conversion_names(Flow())}


def function_groups(flow: Flow) -> dict[str, list[Function]]:
    groups = defaultdict(list)
    for function in functions_of(flow).values():
        groups[function.group].append(function)
    return dict(groups)


def formula_words(flow: Flow, source: Structure | None) -> list[Word]:
    """With no source, those of a conversion routine's formula."""
    functions = FUNCTIONS if source is None else functions_of(flow)
    fields = [Field("VALUE", FieldType("text"))] if source is None else source.fields
    words = [_field_word(field) for field in fields]
    words += [
        _field_word(attribute, field.name) for field in fields for attribute in attributes_of(flow, field)
    ]
    words += [
        Word(
            value=name,
            meta="function",
            help=f"{function.signature}\n{function.help}".replace("`", ""),
            after="",
        )
        for name, function in functions.items()
    ]
    words += [Word(value=written_name(name), meta="meaning", help="", after="") for name in flow.meanings]
    for store in flow.stores:
        words.append(Word(value=written_name(store), meta="store", help="", after=""))
        words += [_field_word(field, store) for field in flow.structure(store)]
    return words


def _field_word(field: Field, after: str = "") -> Word:
    return Word(value=written_name(field.name), meta=str(field.type), help=field.label, after=after)
