from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import Failure, quoted
from etlcore.definitions.flow import Flow
from etlcore.fields import MAX_LENGTH, Field, Structure
from etlcore.formulas import conversions
from etlcore.formulas.language import terms
from etlcore.formulas.language.entries import Call, Function, Group
from etlcore.formulas.language.failures import NOT_CONVERTIBLE, failing
from etlcore.formulas.language.frame import Frame
from etlcore.formulas.language.scope import Scope
from etlcore.formulas.language.syntax import FormulaError, parse
from etlcore.formulas.language.terms import DATE, TEXT, Term, char, numc, width
from etlcore.formulas.lookups.meanings import by_routine

GROUP = Group("Conversion routines", "Conversion")

_VALUE = Field("VALUE", TEXT)


def _code(call: Call, value: Term) -> Term:
    return terms.to_code(value, call.node.value)


def _fixed_length(length: Term) -> int:
    if length.constant is None or not 1 <= int(length.constant) <= MAX_LENGTH:
        raise length.refuse(f"The length must be a fixed number from 1 to {MAX_LENGTH:,}.")
    return int(length.constant)


def _length_of_target(call: Call) -> int:
    target = call.scope.target
    if call.node is not call.scope.root or call.scope.is_conversion:
        reason = "Inside another expression ALPHA_IN does not take the target field's length."
    elif target.type.kind not in ("char", "numc"):
        reason = f"The target field {target.name} is {target.type}, which has no length to pad to."
    else:
        return target.type.length
    raise FormulaError.at(call.node, f"{reason} Give one: ALPHA_IN(x, 10).")


@GROUP.define(
    "ALPHA_IN(x: any, length: whole?)",
    "Pads digits with leading zeros, and leaves other text alone. The length is the target field's; inside "
    "another expression it must be given.",
    "ALPHA_IN('1234', 8)",
    "00001234",
)
def alpha_in(call: Call, value: Term, length: Term | None = None) -> Term:
    digits = _fixed_length(length) if length else _length_of_target(call)
    return call.giving(char(digits), lambda texts: conversions.alpha_in(texts, digits), _code(call, value))


@GROUP.define(
    "ALPHA_OUT(x: any)",
    "Drops the leading zeros of digits, and leaves other text alone.",
    "ALPHA_OUT('00001200')",
    "1200",
)
@GROUP.define(
    "MATN1_OUT(x: any)", "A material number without leading zeros.", "MATN1_OUT('000000000000000123')", "123"
)
def alpha_out(call: Call, value: Term) -> Term:
    code = _code(call, value)
    return call.giving(char(width(code.type)), conversions.alpha_out, code)


@GROUP.define(
    "MATN1_IN(x: any, length: whole?)",
    "Pads a material number of digits to 18, or to the length given. Others stay, up to 40 characters.",
    "MATN1_IN('123')",
    "000000000000000123",
)
def matn1_in(call: Call, value: Term, length: Term | None = None) -> Term:
    code, digits = _code(call, value), _fixed_length(length) if length else conversions.MATERIAL_DIGITS
    longest = min(width(code.type) or MAX_LENGTH, conversions.MATERIAL_CHARACTERS)
    return call.giving(char(max(digits, longest)), lambda texts: conversions.matn1_in(texts, digits), code)


@GROUP.define(
    "CUNIT_IN(x: text, language: text?)",
    "The stored unit from its commercial name in a language, English unless given.",
    "CUNIT_IN('PC')",
    "ST",
)
def cunit_in(call: Call, unit: Term, language: Term | None = None) -> Term:
    return call.reading(
        char(3), lambda data, *columns: data.units.stored(*columns), unit, call.or_default(language, "EN")
    )


@GROUP.define(
    "CUNIT_OUT(x: text, language: text?)",
    "A stored unit's commercial name in a language, English unless given.",
    "CUNIT_OUT('ST')",
    "PC",
)
def cunit_out(call: Call, unit: Term, language: Term | None = None) -> Term:
    return call.reading(
        char(3), lambda data, *columns: data.units.commercial(*columns), unit, call.or_default(language, "EN")
    )


@GROUP.define(
    "ISOLA_IN(x: text)", "SAP's one-character language key from the ISO code.", "ISOLA_IN('DE')", "D"
)
def isola_in(call: Call, language: Term) -> Term:
    return call.reading(char(1), lambda data, codes: data.languages.keys(codes), language)


@GROUP.define(
    "ISOLA_OUT(x: text)", "The ISO code of a language key, in which case counts.", "ISOLA_OUT('c')", "CA"
)
def isola_out(call: Call, language: Term) -> Term:
    return call.reading(char(2), lambda data, keys: data.languages.iso_codes(keys), language)


@GROUP.define(
    "GJAHR_IN(x: any)", "A year of four digits. Two digits mean 1950 to 2049.", "GJAHR_IN('49')", "2049"
)
def gjahr_in(call: Call, year: Term) -> Term:
    return call.giving(numc(4), conversions.gjahr_in, _code(call, year))


@GROUP.define("GJAHR_OUT(x: any)", "The year, or blank for 0000.", "GJAHR_OUT('2024')", "2024")
def gjahr_out(call: Call, year: Term) -> Term:
    return call.giving(char(4), conversions.gjahr_out, _code(call, year))


@GROUP.define("PERI6_IN(x: any)", "A calendar month as YYYYMM.", "PERI6_IN('12.1999')", "199912")
def peri6_in(call: Call, month: Term) -> Term:
    return call.giving(numc(6), partial(conversions.period_in, digits=2), _code(call, month))


@GROUP.define("PERI6_OUT(x: any)", "A calendar month as MM.YYYY.", "PERI6_OUT('199912')", "12.1999")
def peri6_out(call: Call, month: Term) -> Term:
    return call.giving(char(7), partial(conversions.period_out, digits=2), _code(call, month))


@GROUP.define("PERI7_IN(x: any)", "A fiscal period as YYYYPPP.", "PERI7_IN('1.99')", "1999001")
def peri7_in(call: Call, period: Term) -> Term:
    return call.giving(numc(7), partial(conversions.period_in, digits=3), _code(call, period))


@GROUP.define("PERI7_OUT(x: any)", "A fiscal period as PPP.YYYY.", "PERI7_OUT('1999001')", "001.1999")
def peri7_out(call: Call, period: Term) -> Term:
    return call.giving(char(8), partial(conversions.period_out, digits=3), _code(call, period))


@GROUP.define(
    "INVDT_IN(x: any)",
    "99999999 minus YYYYMMDD, from a date or from text such as 2024-01-01 or 01.01.2024.",
    "INVDT_IN('2024-01-01')",
    "79759898",
)
def invdt_in(call: Call, day: Term) -> Term:
    return call.giving(numc(8), conversions.invdt_in, _code(call, day))


@GROUP.define(
    "INVDT_OUT(x: any)", "The date that an inverted date stands for.", "INVDT_OUT('79759898')", "2024-01-01"
)
def invdt_out(call: Call, inverted: Term) -> Term:
    return call.giving(DATE, conversions.invdt_out, _code(call, inverted))


def own_functions(flow: Flow) -> Iterator[Function]:
    group = Group("Your conversion routines", GROUP.rule_type)
    for name, conversion in flow.conversions.items():
        for suffix, direction in (("IN", "input"), ("OUT", "output")):
            help_text = f"{conversion.label or name}: {direction} conversion."
            group.define("OWN(x: any)", help_text, "", "")(partial(_own, name=name, direction=direction))
            yield replace(group.functions[-1], name=f"{name.upper()}_{suffix}")


def conversion_scope(flow: Flow, formula: str) -> Scope:
    source = Structure("A conversion routine", (_VALUE,))
    return Scope(flow, source, _VALUE, parse(formula), is_conversion=True)


def _own(call: Call, value: Term, name: str, direction: str) -> Term:
    if call.scope.is_conversion:
        raise FormulaError.at(
            call.node, "A conversion routine can call the built-in ones, but none of your own."
        )
    step = getattr(call.scope.flow.conversions[call.scope.named("conversions", name, call.node)], direction)
    text = terms.written(value)
    if step.formula is None:
        return _own_routine(call, text, ("conversions", name, direction, "routine"), step.routine or "")
    try:
        scope = conversion_scope(call.scope.flow, step.formula)
        scope.on_miss = call.scope.on_miss
        inner = call.build(scope.root, scope)
    except FormulaError as error:
        raise FormulaError.at(call.node, f"The conversion routine {name} has a fault: {error.text}") from None
    call.scope.needs |= scope.needs

    def run(frame: Frame) -> object:
        return inner.run(frame.showing(pa.table({_VALUE.name: text.run(frame)})))

    return Term(inner.type, run, call.node, inner.is_fraction)


def _own_routine(call: Call, text: Term, path: tuple[str, ...], code: str) -> Term:
    def run(frame: Frame) -> pa.Array:
        values = text.run(frame)
        values = pc.if_else(frame.is_live, values, "")
        results = by_routine(frame.context, path, code, "convert", values)
        frame.note_lookups()

        def explain(row: int) -> Failure:
            value = values[row].as_py()
            return Failure(NOT_CONVERTIBLE, value, f"{call.node.value} cannot convert {quoted(value)}.")

        frame.reject(failing(terms.mask_of(results.is_null()), explain))
        return results.fill_null("")

    return Term(TEXT, run, call.node)
