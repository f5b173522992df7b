"""What Excel's number formats, such as `#,##0.00` or `"CC"0000`, make of a number."""

import operator
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from etlcore.sources.files.source_file import Look

_LITERALS = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].')
_TOKENS = re.compile(rf"{_LITERALS.pattern}|.")
_NOT_FIXED = re.compile(r"(?i)general|e[+-]|/")
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=) ?(-?[0-9]+(?:\.[0-9]+)?)\]")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "<>": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_CURRENCY = re.compile(
    r"\[\$[^-\]]|(?<![A-Za-z])(?:EUR|USD|GBP|CHF|JPY|CNY|INR|Rs|Rp|kr|zł|Kč|Ft)(?![A-Za-z])"
)
_THOUSANDS = re.compile(r"[#0],|#[\\\"]?[ \xa0'.]\"?##0")  # Some write their own separator.
DEBIT, CREDIT = "Dr", "Cr"
_SIDES = {
    "dr": DEBIT,
    "db": DEBIT,
    "debit": DEBIT,
    "soll": DEBIT,
    "cr": CREDIT,
    "credit": CREDIT,
    "haben": CREDIT,
}
_SIDE_LETTERS = {"S": DEBIT, "D": DEBIT, "H": CREDIT, "C": CREDIT}
_DIGITS = ("0", "#", "?")


@dataclass(frozen=True)
class CodeFormat:
    """Shows a whole number as a code: with leading zeros, or with signs before or between its digits."""

    text: str  # As the workbook has it.
    parts: tuple[str | int, ...]  # Literal texts, and how many digits stand between them.
    least_digits: int

    def runs(self) -> Iterator[str | tuple[int, int | None]]:
        """Each literal, or how many digits lie to the right of a run and how many it takes at most."""
        total = behind = sum(part for part in self.parts if isinstance(part, int))
        for part in self.parts:
            if isinstance(part, str):
                yield part
            else:
                yield behind - part, None if behind == total else part
                behind -= part

    @property
    def pattern(self) -> str:
        """Matches what it shows, with a group for each run of digits."""
        pieces = (
            re.escape(run) if isinstance(run, str) else f"([0-9]{{0,{run[1] or 99}}})" for run in self.runs()
        )
        return "".join(pieces).removeprefix("\\ ").removesuffix("\\ ")

    def show(self, digits: str) -> str:
        digits, shown = digits.zfill(self.least_digits), ""
        for run in self.runs():
            shown += run if isinstance(run, str) else digits[: -run[0] or None][-(run[1] or 0) :]
        return shown.strip()


@lru_cache(maxsize=1024)
def decimals_of(code: str) -> int | None:
    """The most in any section: for positive numbers, negative ones and zero. None if it shows them all."""
    sections = _LITERALS.sub("", code).split(";")[:3]
    if any(map(_NOT_FIXED.search, sections)):
        return None
    counts = (
        len(re.findall("[0#?]", section.partition(".")[2])) + 2 * section.count("%")
        for section in sections
        if re.search("[0#?]", section)
    )
    return max(counts, default=None)


def words_of(code: str) -> list[str]:
    """With its currency signs. `[$€-407]` is a sign with its locale, and `[$-407]` a locale alone."""

    def shown(token: str) -> str:
        if token.startswith("[$"):
            return f" {token[2:-1].partition('-')[0]} "
        return "" if token[0] in "[_*" else token.strip('"').removeprefix("\\")

    return re.findall(r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪฿₫₴₦₱]|°?[^\W\d_]+", "".join(map(shown, _TOKENS.findall(code))))


@lru_cache(maxsize=1024)
def side_of(code: str) -> str:
    """Debit or credit, if it shows the same one for every number. With both, the number has the sign."""
    sides = [
        {_SIDES.get(word.lower()) or _SIDE_LETTERS.get(word, "") for word in words_of(section)} - {""}
        for section in _sections(code)[:2]
    ]
    return min(sides[0]) if len(sides[0]) == 1 and sides[-1] <= sides[0] else ""


def is_scientific(code: str) -> bool:
    return bool(re.search("[0#.][eE][+-]", _LITERALS.sub("", code)))


@lru_cache(maxsize=1024)
def look_of(code: str) -> Look | None:
    if any(_as_code(section) for section in _sections(code)[:1]):
        return Look("code")
    if (decimals := decimals_of(code)) is None:
        return None
    if "%" in _LITERALS.sub("", code):
        return Look("percentage", decimals)
    if decimals or _has_currency(code):
        return Look("amount", decimals)
    return Look("quantity") if _THOUSANDS.search(code) else None


@lru_cache(maxsize=4096)
def code_format(code: str, number: float) -> CodeFormat | None:
    """The section that shows this number, if it shows a code."""
    if number < 0 or number % 1 or look_of(code) != Look("code"):
        return None
    sections = _sections(code)
    if not _CONDITION.search(code):
        return _as_code(sections[2 if number == 0 and sections[2:] else 0])
    for section in sections:
        condition = _CONDITION.search(section)
        if not condition or _COMPARISONS[condition[1]](number, float(condition[2])):
            return _as_code(_CONDITION.sub("", section))
    return None


@lru_cache(maxsize=1024)
def _sections(code: str) -> list[str]:
    sections = [""]
    for token in _TOKENS.findall(code):
        if token == ";":
            sections.append("")
        else:
            sections[-1] += token
    return sections


def _has_currency(code: str) -> bool:
    signs = re.sub(r"\[[^\]]*\]|[_*].", "", code)
    return bool(_CURRENCY.search(code)) or any(unicodedata.category(sign) == "Sc" for sign in signs)


@lru_cache(maxsize=1024)
def _as_code(section: str) -> CodeFormat | None:
    if re.search(r"[A-Za-z.,%@?]", _LITERALS.sub("", section)):
        return None
    if _has_currency(section) or _THOUSANDS.search(section):
        return None
    tokens = [token for token in _TOKENS.findall(section) if token[0] not in "[_*"]
    parts = tuple(
        len(list(run)) if is_digit else "".join(re.sub(r'^\\|^"|(?<!\\)"$', "", token) for token in run)
        for is_digit, run in groupby(tokens, _DIGITS.__contains__)
    )
    places = "".join(token for token in tokens if token in _DIGITS)
    least, runs = len(places.lstrip("#")), sum(isinstance(part, int) for part in parts)
    has_prefix = runs and isinstance(parts[0], str) and re.search(r"[^\W\d]-?$", parts[0])
    return CodeFormat(section, parts, least) if least > 1 or runs > 1 or has_prefix else None
