"""The numbers and dates that markup keeps beside, or in place of, what a cell shows."""

import math
import re
from datetime import date, datetime, time, timedelta
from functools import lru_cache

Value = str | float | date | time | timedelta

EPOCH_1900, EPOCH_1904 = datetime(1899, 12, 30), datetime(1904, 1, 1)

_LONGEST_FORMAT = 255  # As in Excel.
_NAMED_FORMATS = {
    "general": "",
    "general number": "",
    "fixed": "0.00",
    "standard": "#,##0.00",
    "currency": "$#,##0.00",
    "euro currency": "€#,##0.00",
    "percent": "0.00%",
    "scientific": "0.00E+00",
    **dict.fromkeys(["yes/no", "true/false", "on/off"], ""),
    **dict.fromkeys(["general date", "short date", "medium date", "long date"], "yyyy-mm-dd"),
    **dict.fromkeys(["short time", "medium time", "long time"], "hh:mm:ss"),
}
_LITERALS = re.compile(r'"[^"]*"|\[(?![hHmMsS]+\])[^\]]*\]|[\\_*].|(?<=[sS])[.,]0+')
# LibreOffice writes a format in its language: TT.MM.JJJJ, JJ/MM/AAAA, GG/MM/AA.
_DATE_LETTERS = re.compile(r"(?i)[dmyhstjagqnwpkv\W]+")
_SHOWN_DATE = re.compile(r"\d{1,4}([./-])(\d{1,2}|[^\W\d]{3,9})\1\d{2,4}( .*)?|\d\d?:\d\d.*")
_NUMBER = re.compile(r"[-+]?([0-9]*)(?:\.([0-9]*))?([eE][-+]?[0-9]+)?")
_KEPT_DIGITS = 15


def format_code(written: str) -> str:
    return _NAMED_FORMATS.get(written.lower(), written[:_LONGEST_FORMAT])


def number_value(written: str, code: str, shown: str, epoch: datetime) -> Value | None:
    """None if it is no number."""
    written = written.strip()
    if written.endswith("-"):  # As SAP writes it.
        written = f"-{written[:-1].rstrip()}"
    if not (parts := _NUMBER.fullmatch(written)) or not (parts[1] or parts[2]):
        return None
    whole, decimals = parts[1], (parts[2] or "").rstrip("0")
    # A float would lose these digits. A spreadsheet's own noise lies further behind the point.
    is_long = len(whole.lstrip("0") + decimals) > _KEPT_DIGITS and len(decimals) < 3 and not parts[3]
    if is_long or (written[:1] == "0" and written[1:].isdigit()):
        return written
    if not math.isfinite(number := float(written)):
        return None
    if is_date_format(code) or (not code and _SHOWN_DATE.fullmatch(shown)):
        return _moment(number, code, epoch)
    return number


def plain_moment(moment: datetime) -> date:
    return moment if moment.time() != time() else moment.date()


@lru_cache(maxsize=1024)
def is_date_format(code: str) -> bool:
    signs = _LITERALS.sub("", code).partition(";")[0]
    return bool(_DATE_LETTERS.fullmatch(signs)) and "#" not in signs and any(map(str.isalpha, signs))


def _moment(days: float, code: str, epoch: datetime) -> Value | None:
    try:
        span = timedelta(milliseconds=round(days * 86_400_000))
        if "[h" in code.lower() or days < 0:
            return span
        return (epoch + span).time() if days < 1 else plain_moment(epoch + span)
    except OverflowError:
        return None
