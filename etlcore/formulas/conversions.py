"""SAP's conversion routines on columns of text. IN gives the stored form, OUT the one that people read."""

import re
from collections.abc import Callable
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import TOO_LONG, Cast, Failure, cast, quoted
from etlcore.fields import FieldType
from etlcore.formulas.language.failures import NOT_CONVERTIBLE, RowError, map_distinct
from etlcore.formulas.patterns import full_year

MATERIAL_DIGITS, MATERIAL_CHARACTERS = 18, 40
INVERTED = 99_999_999  # SAP inverts a date by taking YYYYMMDD from this.


def alpha_in(values: pa.Array, length: int, other_length: int | None = None) -> Cast:
    """Pads what is all digits. Other values may have `other_length` characters, if that is given."""
    is_number, digits = _significant_digits(values)
    results = pc.if_else(is_number, pc.ascii_lpad(digits, length, "0"), values)
    limits = pc.if_else(is_number, length, other_length or length)
    too_long = pc.indices_nonzero(pc.greater(pc.utf8_length(results), limits))
    failures = {
        row: Failure(TOO_LONG, value, f"{quoted(value)} is longer than {limit} characters. Raise the length.")
        for row, value, limit in zip(
            *(column.to_pylist() for column in (too_long, values.take(too_long), limits.take(too_long))),
            strict=True,
        )
    }
    return Cast(results, failures)


def alpha_out(values: pa.Array) -> Cast:
    is_number, digits = _significant_digits(values)
    digits = pc.ascii_lpad(digits, 1, "0")
    return Cast(pc.if_else(is_number, digits, values) if is_number.false_count else digits, {})


def _significant_digits(values: pa.Array) -> tuple[pa.Array, pa.Array]:
    bare = pc.ascii_trim(values, " ")
    return pc.ascii_is_decimal(bare), pc.ascii_ltrim(bare, "0")


def matn1_in(values: pa.Array, length: int = MATERIAL_DIGITS) -> Cast:
    return alpha_in(values, length, max(length, MATERIAL_CHARACTERS))


def gjahr_in(values: pa.Array) -> Cast:
    return _each(values, lambda text: f"{_year(text):04}", "a year of two or four digits", empty="0000")


def gjahr_out(values: pa.Array) -> Cast:
    return _each(values, lambda text: f"{_year(text):04}", "a year of two or four digits")


def period_in(values: pa.Array, digits: int) -> Cast:
    """With 2 digits for the period this is PERI6, and with 3 PERI7."""

    def convert(text: str) -> str:
        year, period = _year_and_period(text, digits)
        return f"{year:04}{period:0{digits}}"

    return _each(values, convert, _period_form(digits), empty="0" * (4 + digits))


def period_out(values: pa.Array, digits: int) -> Cast:
    def convert(text: str) -> str:
        if not re.fullmatch(f"[0-9]{{{4 + digits}}}", text):
            raise ValueError(text)
        return f"{_period(text[4:], digits):0{digits}}.{text[:4]}"

    return _each(values, convert, "a stored period of the form YYYY" + ("MM" if digits == 2 else "PPP"))


def invdt_in(values: pa.Array) -> Cast:
    """From dates, or from text such as 2024-01-01, 20240101 or 01.01.2024."""
    if values.type == pa.string():
        values = pc.replace_substring_regex(values, r"^ *([0-9]{2})\.([0-9]{2})\.([0-9]{4}) *$", r"\3\2\1")
    dates = cast(values, FieldType("date"))

    def invert(day: date | None) -> str:
        return f"{INVERTED - int(day.isoformat().replace('-', '')) if day else 0:08}"

    return Cast(map_distinct(invert, pa.string(), dates.values).values, dates.failures)


def invdt_out(values: pa.Array) -> Cast:
    """Gives dates."""

    def convert(text: str) -> str:
        digits = f"{INVERTED - int(text):08}" if re.fullmatch("[0-9]{8}", text) else "?"
        return "" if digits == "00000000" else date.fromisoformat(digits).isoformat()

    texts = _each(values, convert, "an inverted date, which is 99999999 minus YYYYMMDD")
    return Cast(cast(texts.values, FieldType("date")).values, texts.failures)


def _each(values: pa.Array, convert: Callable[[str], str], expected: str, empty: str = "") -> Cast:
    def checked(text: str) -> str:
        bare = text.strip()
        if not bare or (len(bare) > 2 and not bare.strip("0.")):
            return empty
        try:
            return convert(bare)
        except ValueError:
            raise RowError(NOT_CONVERTIBLE, text, f"{quoted(text)} is not {expected}.") from None

    return map_distinct(checked, pa.string(), values)


def _year(text: str) -> int:
    if not re.fullmatch("[0-9]{1,2}|[0-9]{4}", text):
        raise ValueError(text)
    return full_year(text)


def _period(text: str, digits: int) -> int:
    if not (1 <= int(text) <= 12 if digits == 2 else int(text) <= 366):
        raise ValueError(text)
    return int(text)


def _period_form(digits: int) -> str:
    return "a month such as 12.1999" if digits == 2 else "a fiscal period such as 001.1999"


def _year_and_period(text: str, digits: int) -> tuple[int, int]:
    period = f"(?P<period>[0-9]{{1,{digits}}})"
    for form in (
        rf"{period}[./-](?P<year>[0-9]{{2}}|[0-9]{{4}})",
        rf"(?P<year>[0-9]{{4}})[./-]{period}",
        rf"(?P<year>(19|[2-9][0-9])[0-9]{{2}})(?P<period>[0-9]{{{digits}}})",
        rf"{period}(?P<year>[0-9]{{4}})",
    ):
        if match := re.fullmatch(form, text):
            return _year(match["year"]), _period(match["period"], digits)
    raise ValueError(text)
