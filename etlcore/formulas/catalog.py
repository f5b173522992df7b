"""Every function that a formula may call."""

from etlcore.definitions.flow import Flow
from etlcore.formulas.functions import amounts, conversions, dates, fiscal, logic, lookups, numbers, text
from etlcore.formulas.language.entries import Function

GROUPS = tuple(
    module.GROUP for module in (logic, text, numbers, dates, fiscal, amounts, conversions, lookups)
)
FUNCTIONS: dict[str, Function] = {function.name: function for group in GROUPS for function in group.functions}


def functions_of(flow: Flow) -> dict[str, Function]:
    """The built-in functions, and NAME_IN and NAME_OUT for each of the flow's own conversion routines."""
    own = {function.name: function for function in conversions.own_functions(flow)}
    return FUNCTIONS | {name: function for name, function in own.items() if name not in FUNCTIONS}
