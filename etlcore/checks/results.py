"""Finds what a formula gives that its target field can never hold, before a record comes to show it."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import pyarrow as pa

from etlcore.casting import cast
from etlcore.definitions.conversions import Meaning
from etlcore.definitions.flow import Flow
from etlcore.errors import Problem
from etlcore.fields import RECORDMODE, Field, Structure
from etlcore.formulas.context import Context
from etlcore.formulas.language.building import build
from etlcore.formulas.language.failures import SKIPPED_AS_ERROR
from etlcore.formulas.language.frame import Frame
from etlcore.formulas.language.result import in_field_type
from etlcore.formulas.language.scope import Scope
from etlcore.formulas.language.syntax import FormulaError, Node, parse
from etlcore.formulas.language.terms import NOTHING
from etlcore.formulas.reference.reader import ReferenceData
from etlcore.formulas.reference.tables import shipped_rows
from etlcore.formulas.shifts import second_shifts
from etlcore.messages import MessageError
from etlcore.rounding import Roundings
from etlcore.transform.flags import deletion_flags

# Values whose text is as short as any of their type, in any pattern.
_SHORTEST = {"date": "2001-05-01", "time": "010101", "timestamp": "2001-05-01T01:01:01Z", "numc": "1"}
_FORMATTED = {"DATE_FORMAT": "date", "TIME_FORMAT": "time"}
# What these give depends on the day, or on built-in stores that may be filled later.
_CHANGING = (
    "TODAY",
    "CURRENCY_",
    "UNIT_",
    "CUNIT_",
    "ISOLA_",
    "DATE_FISC",
    "FISCPER_",
    "CALMONTH_",
    "LOOKUP",
)


def certain_faults(text: str, flow: Flow, source: Structure, target: Field) -> Iterator[FormulaError]:
    """For a formula that compiles. Each result of an IF is looked at alone."""
    tree = parse(text)
    for node in tree.walk():
        for symbol, operand in zip(node.operators, node.arguments[1:], strict=False):
            if symbol == "/" and operand.kind == "number" and not operand.value.strip("0."):
                yield FormulaError.at(operand, "Nothing can be divided by zero.")
                return
    yield from second_shifts(tree, flow, source.name)
    scope = Scope(flow, source, target, tree)
    for node, beside in _results(tree, None):
        if fault := next(_faults(node, beside, replace(scope, fields=set(), needs=set())), None):
            yield FormulaError.at(node, f"The target field {target.name} cannot take this: {fault}")


def check_deletion_flags(flow: Flow, load: str) -> Iterator[Problem]:
    """For a load whose transformations are sound. Follows a deletion's flags to its target."""
    try:
        deletion_flags(flow, load, {}, date.today())
    except KeyError:  # A flag depends on a store's rows.
        return
    except MessageError as error:
        if error.message.kind.id == "VALUE" or flow.loads[load].mode == "snapshot":
            yield Problem(("loads", load, "transformation"), f"No deletion could be flagged. {error}")


def rounding_faults(rounded: Roundings) -> Iterator[str]:
    for each in rounded.values():
        yield f"{each.before} would be rounded to {each.after}. Write that, or give the field more digits."


def _results(node: Node, beside: Node | None) -> Iterator[tuple[Node, Node | None]]:
    """Each with the other result of its IF, from which a literal takes its type."""
    if node.kind == "call" and node.value == "IF":
        _, then, otherwise = node.arguments
        yield from _results(then, otherwise)
        yield from _results(otherwise, then)
    else:
        yield node, beside


def _faults(node: Node, beside: Node | None, scope: Scope) -> Iterator[str]:
    function, target = node.value if node.kind == "call" else "", scope.target.type
    if function in _FORMATTED and target.kind == "char":
        sample = replace(node, kind="text", value=_SHORTEST[_FORMATTED[function]], arguments=())
        node = replace(node, arguments=(sample, *node.arguments[1:]))
    term = build(node, scope)
    is_changing = any(each.kind == "call" and each.value.startswith(_CHANGING) for each in node.walk())
    if term.type == NOTHING:
        return
    if function == "MEANING":
        code, *named = node.arguments
        field = build(code, scope).field
        name = scope.named("meanings", named[0].value if named else field.meaning if field else "", node)
        texts = pa.array(_texts(scope.flow.meanings[name], node.arguments[2:]), pa.string())
        yield from (f'in the meaning "{name}", {each.text}' for each in cast(texts, target).failures.values())
    elif not (scope.fields or scope.needs or is_changing):
        yield from _trial(node, beside, scope)
    elif term.type.kind in _SHORTEST and (
        target.kind == "char" or (target.kind, term.type.kind) == ("numc", "date")
    ):
        shortest = cast(pa.array([_SHORTEST[term.type.kind]]), term.type).values
        yield from (f"even {each.text}" for each in cast(shortest, target).failures.values())


def _trial(node: Node, beside: Node | None, scope: Scope) -> Iterator[str]:
    """What reads no field gives one value for a deletion and one for any other record."""
    if beside is not None:
        node = replace(node, kind="call", value="IF", arguments=(parse("1 = 1"), node, beside))
    context = Context(scope.flow, {}, lambda path, code, function, values: (values, ()), date.today())
    frame = Frame.of(pa.table({RECORDMODE: ["", "D"]}), context)
    in_field_type(build(node, scope), scope.target).run(frame)
    yield from (each.text for each in frame.outcome.errors.values() if each.number != SKIPPED_AS_ERROR)
    yield from rounding_faults(frame.outcome.rounded)


def _texts(meaning: Meaning, language: tuple[Node, ...]) -> list[str]:
    """Those in the languages that the rule can ask for."""
    iso = ReferenceData(shipped_rows).languages.iso
    is_open = any(node.kind != "text" for node in language)
    wanted = {iso(each) for each in (meaning.language, *(node.value for node in language if not is_open))}
    entries = (
        {meaning.language: entry} if isinstance(entry, str) else entry for entry in meaning.values.values()
    )
    return [text for entry in entries for each, text in entry.items() if is_open or iso(each) in wanted]
