"""Dates, times and timestamps as people and programs write them."""

import re
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import as_grid, bytes_of
from etlcore.staging.cells import rewritten, unlike
from etlcore.staging.notation.numbers import UNREADABLE

DAY_FIRST, MONTH_FIRST = "DD/MM/YYYY", "MM/DD/YYYY"
CENTURY_START = 1950

_ASSUMED = "~"  # Precedes a date whose century no setting gave.

_MONTH_NAMES = (
    "january januar jänner",
    "february februar",
    "march märz mrz",
    "april",
    "may mai",
    "june juni",
    "july juli",
    "august",
    "september sept",
    "october oktober",
    "november",
    "december dezember",
)
_MONTHS = {
    spelling: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for spelling in (name, name[:3])
}
_DAY, _MONTH, _NAME = "(?P<day>[0-9]{1,2})", "(?P<month>[0-9]{1,2})", r"(?P<month>[^\W\d_]{3,9})\.?"
_YEAR, _ANY_YEAR = "(?P<year>[0-9]{4})", "(?P<year>[0-9]{4}|[0-9]{2})"
_YEAR_FIRST = f"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}"
_SELF_EVIDENT = (
    _YEAR_FIRST,
    rf"{_DAY}\. ?{_MONTH}\. ?{_ANY_YEAR}",
    rf"{_DAY}(?:\.|st|nd|rd|th)?[-/ ]?{_NAME}[-/, ]*{_ANY_YEAR}",
    f"{_NAME}[- ]{_DAY}(?:st|nd|rd|th)?(?:, ?|[- ]){_ANY_YEAR}",
    f"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}",
    f"{_YEAR}年{_MONTH}月{_DAY}日",
    f"0?(?P<day>[0-9]{{1,2}})[-/]0?(?P<month>(?P=day))[-/]{_YEAR}",
    f"{_YEAR}(?P<month>[0-9]{{2}})(?P<day>[0-9]{{2}})(?:[.]0)?",  # pandas adds the .0 if a cell is empty.
)
_SLASHED = r"^\s*(?P<first>[0-9]{1,2})[-/](?P<second>[0-9]{1,2})[-/](?P<year>[0-9]{4}|[0-9]{2})(?:[^0-9]|$)"
_WEEKDAY = re.compile(
    r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
    r"|mo(?:ntag)?|di(?:enstag)?|mi(?:ttwoch)?|do(?:nnerstag)?|fr(?:eitag)?|sa(?:mstag)?|so(?:nntag)?)\.?,? ",
    re.IGNORECASE,
)
_TOKEN = re.compile("YYYY|YY|MMMM?|MM?|DD?")
_DAY_AND_CLOCK = r"(?s)^(?P<day>.*?)(?:[ T,]+(?P<clock>[0-9]{1,2}:[0-9]{2}.*))?$"
_DOTTED_CLOCK = r"([0-9])[- ]([0-9]{2})\.([0-9]{2})\.([0-9]{2})"  # As Oracle and Db2 write it.
_TIME_OF_DAY = re.compile(
    r"([0-9]{1,2})(:[0-9:.,]+?) ?(?:([ap])\.?m\.?)?(?: ?(Z|UTC|GMT|[+-][0-9:]+))?", re.I
)


class Calendar(NamedTuple):
    date_format: str = ""
    century_start: int | None = None


@lru_cache(maxsize=64)
def date_patterns(date_format: str) -> list[re.Pattern[str]]:
    """What a date may look like, the file's own format first. Raises ValueError for a wrong format."""
    own = [_format_pattern(date_format)] if date_format else []
    return [re.compile(pattern) for pattern in (*own, *_SELF_EVIDENT)]


def _format_pattern(date_format: str) -> str:
    layout = re.sub(r"[ T]+HH?:.*", "", date_format.strip().upper())
    tokens, gaps = _TOKEN.findall(layout), _TOKEN.split(layout)
    order = "".join(token[0] for token in tokens)
    if order not in ("DMY", "MDY", "YMD") or re.search(r"[^-/., ]", "".join(gaps)):
        raise ValueError(
            f'"{date_format}" is no date format. Write one such as DD/MM/YYYY, MM/DD/YY or YYYYMMDD.'
        )
    is_packed = "" in gaps[1:3]
    parts = {"D": _DAY, "M": _MONTH, "Y": _ANY_YEAR}
    if is_packed or order == "YMD":
        parts["Y"] = f"(?P<year>[0-9]{{{layout.count('Y')}}})"
    pattern = ""
    for token, gap in zip(tokens, gaps[1:], strict=True):
        part = _NAME if token.startswith("MMM") else parts[token[0]]
        pattern += part.replace("{1,2}", "{2}") if is_packed else part
        pattern += re.sub("[-/]", "[-/]", gap.replace(".", r"\."))
    return pattern


def _date(text: str, calendar: Calendar) -> str:
    text = text.strip().removeprefix("'")
    if re.fullmatch(r"0*|0+[.,]0+|0+[-/.]0+[-/.]0+|\. +\.", text):
        return ""
    if weekday := _WEEKDAY.match(text):
        text = text[weekday.end() :]
    for pattern in date_patterns(calendar.date_format):
        match = pattern.fullmatch(text)
        month = _MONTHS.get(match["month"].lower(), match["month"]) if match else ""
        if match and str(month).isdecimal():
            year, mark = int(match["year"]), ""
            if len(match["year"]) < 4:
                start = calendar.century_start or CENTURY_START
                year, mark = start + (year - start) % 100, "" if calendar.century_start else _ASSUMED
            try:
                return f"{mark}{date(year, int(month), int(match['day']))}"
            except ValueError:
                break
    return UNREADABLE


def is_date(text: str, date_format: str) -> bool:
    return _date(text, Calendar(date_format)) not in ("", UNREADABLE)


def split_clock(text: str) -> tuple[str, str]:
    """A cell's date and its time of day."""
    match = re.fullmatch(_DAY_AND_CLOCK, text)
    return (match["day"], match["clock"] or "") if match else (text, "")


def without_century_marks(dates: pa.Array) -> tuple[pa.Array, pa.Array | None]:
    """Finishes canonical dates or timestamps. Also gives the cells whose century was assumed, if any."""
    if bytes_of(dates).max(initial=0) < ord(_ASSUMED):
        return dates, None
    return pc.ascii_ltrim(dates, _ASSUMED), pc.starts_with(dates, _ASSUMED)


def _clock(text: str) -> str:
    match = _TIME_OF_DAY.fullmatch(text.strip().replace("\u202f", " "))
    if not match or (match[3] and int(match[1]) > 12):
        return text
    hour = int(match[1]) % 12 + (12 if match[3] in "pP" else 0) if match[3] else int(match[1])
    return f"{hour:02}{match[2]}{'Z' if (match[4] or '').isalpha() else match[4] or ''}"


def canonical_dates(column: pa.Array, calendar: Calendar) -> pa.Array:
    """A date may come with the time of midnight, as spreadsheets and databases add it."""
    distinct = column.dictionary_encode()
    midnight = (
        r"(?i)[ T,]+(?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?AM)(?:Z| ?UTC| ?[+-][0-9]{2}(?::?[0-9]{2})?)?$"
    )
    days = pc.replace_substring_regex(distinct.dictionary, midnight, "")
    return _days(days, calendar).take(distinct.indices)


def _days(column: pa.Array, calendar: Calendar) -> pa.Array:
    is_odd = unlike(column, "[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}" + ("" if calendar.date_format else "|[0-9]{8}"))
    return rewritten(column, is_odd, lambda text: _date(text, calendar))


def canonical_times(column: pa.Array) -> pa.Array:
    if bytes_of(column).max(initial=0) <= ord(":"):
        return column
    return rewritten(column, pc.match_substring_regex(column, "[mM]"), _clock)


def canonical_timestamps(column: pa.Array, calendar: Calendar) -> pa.Array:
    is_odd = unlike(
        column, r"[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9:.]+(Z|[+-][0-9:]+)?|[0-9.]{14,}"
    )
    if not is_odd.true_count:
        return column
    odd = pc.replace_substring_regex(column.filter(is_odd), _DOTTED_CLOCK, r"\1 \2:\3:\4")
    parts = pc.extract_regex(odd, _DAY_AND_CLOCK)
    days, clocks = _days(parts.field("day"), calendar), parts.field("clock")
    clocks = rewritten(clocks, unlike(clocks, "(?:[0-9]{2}:[0-9:.]+)?"), _clock)
    clocks = pc.if_else(pc.and_(pc.equal(days, ""), pc.equal(clocks, "00:00:00")), "", clocks)
    moments = pc.ascii_rtrim(pc.binary_join_element_wise(days, clocks, " "), " ")
    return pc.replace_with_mask(column, is_odd, moments)


def order_evidence(column: pa.Array) -> tuple[dict[str, pa.Array], pa.Array] | None:
    """The cells that only one order of day and month explains, and those whose value depends on it."""
    data = bytes_of(column)
    has_marks = ord("/") in data or ord("-") in data
    grid = as_grid(column, len("2024-03-02")) if has_marks else None
    has_year_first = grid is not None and bool((grid[:, :3] >= ord("0")).all())  # Spares each batch a search.
    if not has_marks or has_year_first or not pc.match_substring_regex(column, _SLASHED).true_count:
        return None
    parts = pc.extract_regex(column, _SLASHED)
    first, second = (
        pc.struct_field(parts, name).cast(pa.int8()).fill_null(0) for name in ("first", "second")
    )
    day_first = pc.and_(_within(first, 31), _within(second, 12))
    month_first = pc.and_(_within(first, 12), _within(second, 31))
    # 24/03/02 may also start with its year, so it shows nothing.
    may_be_year_first = pc.and_(day_first, pc.match_substring_regex(column, r"^\s*\d\d.\d\d.\d\d(\D|$)"))
    has_short_year = pc.equal(pc.binary_length(pc.struct_field(parts, "year")), 2).fill_null(False)
    reads_two_ways = pc.and_(
        pc.and_(day_first, month_first), pc.or_(pc.not_equal(first, second), has_short_year)
    )
    votes = {
        DAY_FIRST: pc.and_not(pc.and_not(day_first, month_first), may_be_year_first),
        MONTH_FIRST: pc.and_not(month_first, day_first),
    }
    return votes, pc.or_(reads_two_ways, may_be_year_first)


def _within(numbers: pa.Array, highest: int) -> pa.Array:
    return pc.and_(pc.greater(numbers, 0), pc.less_equal(numbers, highest))
