"""Why a cell of a file is no value of its field, and what helps."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from etlcore import casting
from etlcore.casting import Failure, quoted
from etlcore.fields import Field
from etlcore.remedies import Setting
from etlcore.staging.notation import sides
from etlcore.staging.notation.canonical import Notation
from etlcore.staging.notation.dates import DAY_FIRST, MONTH_FIRST, is_date, split_clock
from etlcore.staging.notation.numbers import is_number

_NOUNS = {
    casting.NO_NUMBER: "is not a number",
    casting.NO_DATE: "is not a date",
    casting.NO_TIME: "is not a time",
    casting.NO_TIMESTAMP: "is not a timestamp",
    casting.NO_BOOL: "is neither true nor false",
    casting.NO_DIGITS: "is not all digits",
}
_PLACEHOLDER = re.compile(
    r"[-–—_.,:/?#*$€£ ]+|[(<\[]?(?:n[./ ]*[abdv]\.?|k\.? ?a\.?|na[nt]|nil|none|null|tb[acd]|blank|empty|leer"
    r"|missing|unknown|unbekannt|entfällt|not (?:available|assigned|applicable))[)>\]]?|#n/?[av]",
    re.IGNORECASE,
)
_IN_A_RULE = "or read the column as text and convert it in a rule."
_HAS_SIDE = "it is marked as debit or credit, and which of them is negative depends on the account."
_ANY_TYPE = (
    ("#{3,}", "a spreadsheet shows that in a column that is too narrow. Widen it, and save the file again."),
    (
        r"#[^\W\d][\w/]*[!?]|Err:5[0-9]{2}",
        "it is a spreadsheet's error. Correct the formula, and save again.",
    ),
    ("[-+]?(?:(?i:inf|infinity)|∞)", "no field holds infinity. It often comes from a division by zero."),
    ("=.+", "it is a formula. Export the file with the formulas' results."),
)
# Each stands around a number.
_AROUND_A_NUMBER = (
    (
        "{} ?[%‰]|% ?{}",
        f"it is a percentage, and 5% may be meant as 5 or as 0.05. Export it without the sign, {_IN_A_RULE}",
    ),
    (
        r"{} ?(?:(?i:cr|dr|db)\.?|[SHCD])|(?i:cr|dr)\.? ?{}",
        f"{_HAS_SIDE} Export amounts with signs, {_IN_A_RULE}",
    ),
    (
        r"{} ?(?:[kKM]|(?i:mio|mrd|tsd|bn|mn|million|billion)\.?)",
        "it is abbreviated. Export the amount with all of its digits.",
    ),
    ("(?:[<>≤≥~]=?|ca[.]) ?{}", "it is a limit or an estimate. Correct it, or make the field a text."),
    (
        r"{} ?[^\W\d_][^\s0-9]{{0,11}}|(?:[A-Z]{{3}}|[A-Z]{{1,2}}[$]|Fr\.|kr\.?) ?{}",
        "the cell also holds a unit or a currency code. Export that in a column of its own, " + _IN_A_RULE,
    ),
)
_NAME = r"[^\W\d_]{3,9}"
_NO_DAY = rf"(?:\d{{1,3}}|{_NAME}\.?)[-/. ]\d{{4}}|(?:19|20)\d\d[-/.]?[01]\d|{_NAME}[- ]\d\d"


def explained(failure: Failure, cell: str, field: Field, notation: Notation, source: str) -> Failure:
    """`failure` is that of the cell's canonical form. The result speaks of the cell as it is written."""
    failure = replace(failure, value=cell, text=failure.text.replace(quoted(failure.value), quoted(cell), 1))
    is_worth_a_look = failure.number in _NOUNS and len(cell) <= casting.SHOWN_CHARACTERS
    return _with_cause(failure, field, notation, source) if is_worth_a_look else failure


@lru_cache(maxsize=1024)
def _with_cause(failure: Failure, field: Field, notation: Notation, source: str) -> Failure:
    cell = failure.value
    start, text = f"{quoted(cell)} {_NOUNS[failure.number]}", cell.strip()
    if cause := next((cause for pattern, cause in _ANY_TYPE if re.fullmatch(pattern, text)), ""):
        return replace(failure, text=f"{start}: {cause}")
    advice = 'If it stands for no value, add it to the source\'s "empty_values".'
    if _PLACEHOLDER.fullmatch(text):
        spellings = [*field.empty_values, text]
        remedy = Setting(f"Read {quoted(text)} as empty", ("sources", source, "empty_values"), spellings)
        return replace(failure, text=f"{start}. {advice}", remedies=(remedy,))
    if not re.search(r"\d", text):
        return replace(failure, text=f"{failure.text} {advice}")
    marked = re.match(sides.marked(), text) if failure.number == casting.NO_NUMBER else None
    if marked and any(is_number(marked[1], mark) for mark in ".,"):
        text = f"{start}: {_HAS_SIDE} {sides.ADVICE}"
        return replace(failure, text=text, remedies=tuple(sides.choices(source)))
    find_cause = _CAUSES.get(failure.number)
    cause = find_cause(text, field, notation) if find_cause else ""
    return replace(failure, text=f"{start}: {cause}") if cause else failure


def _of_number(text: str, field: Field, notation: Notation) -> str:
    decimal = notation.decimal_of(field)
    other, name, own = (",", "comma", "point") if decimal == "." else (".", "point", "comma")
    if is_number(text, other):
        if notation.own_setting("decimal", field):
            return f'it needs a decimal {name}, but the field\'s "decimal" is a {own}. Correct one of them.'
        return (
            f"it needs a decimal {name}, but the file is read with a decimal {own}. If the whole column is "
            "written so, set the field's own \"decimal\", and if the whole file is, the source's."
        )
    if _is_any_date(text) or is_date(f"{text} 2000", "") or is_date(f"1 {text}", ""):
        return "it looks like a date. If a spreadsheet made one of it, export the file again."
    for pattern, cause in _AROUND_A_NUMBER:
        match = re.fullmatch(pattern.format(*[r"([-−+($€£]*[0-9][-0-9.,'’\s)]*?)"] * 2), text)
        if match and any(is_number(match[match.lastindex or 0], mark) for mark in ".,"):
            return cause
    if re.fullmatch(r"-?[0-9.,'’\s]+", text):
        return "its digits are not in groups of three. If it is a code, make the field a text."
    return "it holds more than a number. Correct it, or make the field a text."


def _of_date(text: str, field: Field, notation: Notation) -> str:
    date_format = notation.date_format_of(field)
    day, clock = split_clock(text)
    if is_date(day, date_format):
        if field.type.kind == "date":
            return "it has a time of day. Make the field a timestamp." if clock else ""
        if re.search(r" (?![AP]M$)[A-Z]{2,5}$", clock):
            return "the name of its time zone may mean several. Export it with an offset, such as +01:00."
        return ""
    if re.fullmatch(r"[0-9]{5}([.,][0-9]+)?", text):
        return "it may be a spreadsheet's day number. Format the column as a date, and save the file again."
    if re.fullmatch(r"[0-9]{2}([.,'’\s][0-9]{3}){2}", text):
        return "it is formatted as a number. Format the column as a date or as text, and save the file again."
    if re.fullmatch(_NO_DAY, text):
        return "it has no day. If it is a period, make the field a text."
    if (word := re.search(r"[^\W\d_]{3,}", day)) and not is_date(f"1 {word[0]} 2000", ""):
        return f"{quoted(word[0])} is no English or German month. Export the dates with months as numbers."
    read_as = f"dates are read as {date_format or 'YYYY-MM-DD or DD.MM.YYYY'}"
    setting = "field's own" if notation.own_setting("date_format", field) else "field's or the source's"
    advice = f'set the {setting} "date_format".'
    if _is_any_date(day):
        return f"{read_as}, and it has another order. If the whole column has, {advice}"
    if re.fullmatch(r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}", day) or re.fullmatch("(19|20)[0-9]{6}", day):
        return "the calendar has no such day."
    return f"{read_as}. If the whole column is written so, {advice}"


def _of_time(text: str, field: Field, notation: Notation) -> str:
    if re.fullmatch(r"0[.,][0-9]+", text):
        return "it may be a spreadsheet's fraction of a day. Format the column as a time, and save again."
    if re.fullmatch(r"[0-9:]+:[0-9]{2}[.,][0-9]+", text):
        return "it has fractions of a second, which a time does not hold. Make the field a text."
    if re.fullmatch(r"(?:-[0-9]+|2[4-9]|[3-9][0-9]|[0-9]{3,})(?::[0-5][0-9]){1,2}", text):
        return "it is a duration, and no time of day. Make the field a text."
    return "it has a date too. Make the field a timestamp." if _is_any_date(split_clock(text)[0]) else ""


def _is_any_date(text: str) -> bool:
    return any(is_date(text, order) for order in (DAY_FIRST, MONTH_FIRST, "MM.DD.YYYY"))


_CAUSES: dict[int, Callable[[str, Field, Notation], str]] = {
    casting.NO_NUMBER: _of_number,
    casting.NO_DATE: _of_date,
    casting.NO_TIMESTAMP: _of_date,
    casting.NO_TIME: _of_time,
}
