"""Telling a period from other texts and numbers, as no type declares one."""

import re
from collections.abc import Mapping, Sequence

_YEAR = r"(19[89]\d|20[0-4]\d)"
_NUMBER = r"(0?0?[1-9]|0?1[0-6])"  # A fiscal year has up to four special periods.
_NAME = r"(jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}"
_PART = rf"([mp]?{_NUMBER}|q[1-4]|k?w[0-5]?\d|{_NAME})"
_PERIOD = re.compile(
    rf"{_YEAR}(0?0[1-9]|0?1[0-6]|[-/._ ]{_PART}|(?=[a-z]){_PART})|{_PART}[-/._ ]{_YEAR}"
    rf"|{_NAME}[-. ]?\d\d(\d\d)?"
)
_YEAR_FIELD = re.compile("year|jahr|yr|^fy")
_MONTH_FIELD = re.compile("mon|mth|per|quart|week|woche")
_DAY_FIELD = re.compile("day|date|datum|tag$")


def has_period(columns: Mapping[str, Sequence[str | None]]) -> bool:
    """`columns` has some records' texts by field name. A year and a month alone look like any code."""

    def mostly(pattern: str | re.Pattern[str], name: str) -> bool:
        texts = columns[name]
        return 2 * sum(bool(re.fullmatch(pattern, (text or "").casefold())) for text in texts) > len(texts)

    def named(field: re.Pattern[str], pattern: str) -> bool:
        return any(field.search(name.casefold()) and mostly(pattern, name) for name in columns)

    is_split = named(_YEAR_FIELD, _YEAR) and named(_MONTH_FIELD, _PART)
    return is_split or any(mostly(_PERIOD, name) for name in columns)


def is_named_as_time(name: str) -> bool:
    return any(each.search(name.casefold()) for each in (_YEAR_FIELD, _MONTH_FIELD, _DAY_FIELD))
