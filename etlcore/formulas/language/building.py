"""From a formula's tree to its terms: resolves names and checks arguments."""

from dataclasses import replace
from fractions import Fraction

from etlcore.errors import suggestion
from etlcore.formulas.catalog import FUNCTIONS, functions_of
from etlcore.formulas.language import operators, terms
from etlcore.formulas.language.entries import COERCIONS, Call, Function, Parameter
from etlcore.formulas.language.exact import Exact
from etlcore.formulas.language.frame import Frame
from etlcore.formulas.language.scope import Scope
from etlcore.formulas.language.syntax import FormulaError, Node
from etlcore.formulas.language.terms import Term
from etlcore.formulas.lookups.joins import navigation

MAX_LITERAL_DIGITS = 100


def build(node: Node, scope: Scope) -> Term:
    if node.kind == "number":
        return _number(node)
    if node.kind == "text":
        return terms.literal(node, node.value, terms.char(len(node.value)))
    if node.kind == "name":
        return _name(node, scope)
    if node.kind == "call":
        return _call(node, scope)
    operands = [build(operand, scope) for operand in node.arguments]
    return operators.prefix(node, *operands) if node.kind == "prefix" else operators.operation(node, operands)


def _number(node: Node) -> Term:
    whole, _, decimals = node.value.partition(".")
    if len(whole + decimals) > MAX_LITERAL_DIGITS:
        raise FormulaError.at(node, f"A number may have {MAX_LITERAL_DIGITS} digits.")
    number, number_type = Fraction(node.value), terms.dec(len(whole), len(decimals))

    def run(frame: Frame) -> Exact:
        return replace(Exact.repeat(number, len(frame)), is_moved=True)

    return Term(number_type, run, node, constant=node.value)


def _name(node: Node, scope: Scope) -> Term:
    if node.attribute:
        return navigation(node, scope)
    if node.value.upper() in ("TRUE", "FALSE") and not scope.source.find(node.value):
        return terms.literal(node, node.value.lower(), terms.BOOL)
    return scope.source_field(node.value, node)


def _call(node: Node, scope: Scope) -> Term:
    function = FUNCTIONS.get(node.value) or _own_function(node, scope)
    arguments: list[Term | Node] = []
    for parameter, argument in zip(_parameters(function, node), node.arguments, strict=True):
        if parameter.kind == "name":
            arguments.append(argument)
        else:
            wanted_by = f'"{parameter.name}" in {function.signature}'
            arguments.append(COERCIONS[parameter.kind](build(argument, scope), wanted_by))
    return function.build(Call(node, scope, build), *arguments)


def _own_function(node: Node, scope: Scope) -> Function:
    known = functions_of(scope.flow)
    if node.value not in known:
        raise FormulaError.at(node, f'There is no function "{node.value}".{suggestion(node.value, known)}')
    return known[node.value]


def _parameters(function: Function, node: Node) -> list[Parameter]:
    """One for each argument."""
    parameters, given = list(function.parameters), len(node.arguments)
    least = sum(not parameter.is_optional for parameter in parameters)
    repeats = any(parameter.repeats for parameter in parameters)
    if given < least or (given > len(parameters) and not repeats):
        wanted = f"{least} to {len(parameters)}" if least < len(parameters) else str(least)
        wanted = f"at least {least}" if repeats else wanted
        noun = "argument" if wanted.split()[-1] == "1" else "arguments"
        raise FormulaError.at(node, f"{function.signature} takes {wanted} {noun}, not {given}.")
    return (parameters + parameters[-1:] * given)[:given]
