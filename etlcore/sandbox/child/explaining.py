"""Turns an exception into words for the routine's author: their own lines, the cause and a hint."""

import re
import traceback

from pandas.errors import ChainedAssignmentError

from etlcore.errors import LoadlightError, suggestion
from etlcore.routines.faults import Cause, RoutineFault
from etlcore.routines.places import Place, place_of
from etlcore.routines.runtime.records import Record, unknown_field
from etlcore.routines.runtime.signals import Abort, SkipRecord, SkipValue

_MAX_CAUSE = 2000
_HINTS = {
    r"'float' and 'decimal\.Decimal'|'decimal\.Decimal' and 'float'": (
        'Amounts are exact, and floats are not: write Decimal("1.19") in place of 1.19.'
    ),
    r"(?i)divide by zero|division by zero|DivisionByZero|DivisionUndefined": (
        "divide(a, b, places, if_zero=0) guards against a zero."
    ),
    r"Decimal precision|Rescal\w+ Decimal|fit in precision": (
        "The result has too many digits. Shorten a step with round_commercial(value, places)."
    ),
    r"(?i)(kernel|not support|not implemented).*decimal|decimal.*(not support|kernel)": (
        "pandas lacks this for decimal columns. Try .astype(object) first, or .astype(float) for 15 digits."
    ),
    r"Not an executable object": "Wrap SQL in sqlalchemy.text(...), or use ctx.connection.exec_driver_sql.",
    r"No matching signature found": "On a decimal column, use sort_values and head in place of nlargest.",
    r"boolean value of NA is ambiguous": "An empty number or date is pd.NA. Use pd.isna or fillna.",
    r"truth value of a (Series|DataFrame)": "Combine conditions with &, | and ~, each in brackets.",
    r"(operand|not supported between).*'NoneType'": (
        "An empty number or date is None. For a number, write (value or 0)."
    ),
    r"Invalid comparison between dtype=date32": "Compare a date field with date(2024, 12, 31).",
    r"Invalid comparison between dtype=string|not supported between instances of 'str' and 'int'": (
        'Text fields, numc too, compare with text such as "010".'
    ),
    r"^PermissionError.*: '": (
        "Keep a routine's files in an allowed folder (LOADLIGHT_ALLOWED_FOLDERS), or use tempfile."
    ),
}


def explain(error: BaseException, columns: list[str]) -> RoutineFault:
    if isinstance(error, RoutineFault):
        return error
    places = _places(error)
    place = places[-1] if places else None
    if isinstance(error, Abort):
        default = f"{place}: The routine aborted the request." if place else "A routine aborted the request."
        return RoutineFault(Cause.ABORT, str(error) or default, place)
    cause, text = _cause(error, columns)
    callers = [each for each in dict.fromkeys(reversed(places)) if each != place][:3]
    if callers:
        text += f" Called from: {'; '.join(map(str, callers))}."
    return RoutineFault(cause, text, place)


def _places(error: BaseException) -> list[Place]:
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        frames.append((error.filename or "", error.lineno or 1))
    return [place for name, line in frames if (place := place_of(name, line))]


def _cause(error: BaseException, columns: list[str]) -> tuple[Cause, str]:
    match error:
        case SystemExit():
            return Cause.EXIT, "It called exit(). A routine must return; to stop the request, raise Abort."
        case MemoryError():
            return Cause.MEMORY, "It asked for more memory than there is. Read or build less at a time."
        case SkipRecord() | SkipValue():
            text = "works only in a field routine. To drop records from a package, return it without them."
            return Cause.EXCEPTION, f"{type(error).__name__} {text}"
        case ChainedAssignmentError():
            return Cause.EXCEPTION, 'This changes only a copy. Write package.loc[mask, "FIELD"] = value.'
        case LoadlightError():
            return Cause.EXCEPTION, str(error)
        case AttributeError(obj=Record() as record, name=str(name)):
            return Cause.EXCEPTION, unknown_field(record, name)
    said = error.msg if isinstance(error, SyntaxError) else str(error)[:_MAX_CAUSE].strip()
    said = said.partition("\n(Background on this error at:")[0]  # SQLAlchemy's link.
    if isinstance(error, ArithmeticError) and said.startswith("[<class 'decimal."):
        said = ""  # It only repeats the name, as a list of classes.
    text = f"{type(error).__name__}: {said}" if said else type(error).__name__
    hint = next((f" {hint}" for pattern, hint in _HINTS.items() if re.search(pattern, text)), "")
    return Cause.EXCEPTION, text + ("" if text.endswith((".", "?")) else ".") + hint + _nearest(
        error, columns
    )


def _nearest(error: BaseException, columns: list[str]) -> str:
    missing = re.search(r"'DataFrame' object has no attribute '(.+)'", str(error))
    if missing:
        return suggestion(missing[1], columns)
    if isinstance(error, KeyError) and error.args and isinstance(error.args[0], str):
        return "" if error.args[0] in columns else suggestion(error.args[0], columns)
    return ""
