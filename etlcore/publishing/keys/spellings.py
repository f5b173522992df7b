"""The ways in which a stored key may be spelled otherwise than the same key is read now, as SQL.

To add one, subclass Spelling, list it in SPELLINGS, and let reading report its `sign` for the field.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from etlcore.messages import MessageKind
from etlcore.sources.files.formats.grids.number_formats import CodeFormat, code_format
from etlcore.staging.cell_causes import FILLED_FROM_MERGE, GUARD_REMOVED, SHOWN_AS_CODE
from etlcore.staging.notation.guards import APOSTROPHE_GUARD, FORMULA_GUARD
from etlcore.storage.duckdb_connection import literal

_PLAIN_NUMBER, _LEADING_ZERO = "'0|[1-9][0-9]*'", "'0[0-9]+'"
_DIGITS = "'[0-9]+'"

# Whether some value of a field, among the "stored" or the "arriving" keys, meets a condition on `value`.
Has = Callable[[str, str], bool]


@dataclass(frozen=True)
class Spelling:
    """Of one field of a target's key."""

    name: ClassVar[str]  # Requests store it.
    sign: ClassVar[MessageKind | None] = None  # What reading reports where it gives the present spelling.
    wording: ClassVar[str]  # Follows "holds keys".
    advice: ClassVar[str] = ""
    asks_once: ClassVar[bool] = True  # After one consent, the keys that arrive later change unasked.
    fits_any: ClassVar[bool] = False  # An earlier value says nothing of the present one.

    field: str
    is_moved: bool  # The field holds a value as it was read, and not one that a formula has put together.
    detail: str = ""
    changes_all: bool = False  # Every stored value changes by `now`. Otherwise only keys that arrive do.

    def is_earlier(self, value: str) -> str:
        raise NotImplementedError

    def bare(self, value: str) -> str:
        """What both spellings have in common."""
        return value

    def becomes(self, old: str, new: str) -> str:
        """For values that are alike when bare."""
        return f"length({new}) <= length({old})"

    def now(self, value: str) -> str | None:
        """The present spelling of a moved value, if the earlier one tells it."""
        return None

    def is_likely(self, has: Has) -> bool:
        return True

    def typed(self, has: Has, width: Callable[[str], int], agreed: Collection[str]) -> "Spelling | None":
        """None if the values rule it out.

        `width` gives the length of the arriving values that meet a condition, or 0 if they have several.
        """
        return self if self.is_likely(has) else None

    def content(self) -> dict[str, Any]:
        return {"name": self.name, **vars(self)}


class Padded(Spelling):
    name = "padded"
    wording = "with trailing blanks, which are now read without them"

    def is_earlier(self, value: str) -> str:
        return f"{'suffix' if self.is_moved else 'contains'}({value}, ' ')"

    def bare(self, value: str) -> str:
        return self.now(value) if self.is_moved else f"replace({value}, ' ', '')"

    def now(self, value: str) -> str:
        return f"rtrim({value}, ' ')"


class Unformatted(Spelling):
    """42 for 00042. The detail is the number format."""

    name = "unformatted"
    sign: ClassVar[MessageKind] = SHOWN_AS_CODE
    wording = "as plain numbers, which are now read as the workbook shows them"

    @property
    def _code(self) -> CodeFormat:
        code = code_format(self.detail, 1)
        assert code
        return code

    def is_earlier(self, value: str) -> str:
        pattern = _PLAIN_NUMBER if self.is_moved else "'.*[0-9].*'"
        return f"regexp_full_match({value}, {pattern})"

    def bare(self, value: str) -> str:
        runs = sum(isinstance(part, int) for part in self._code.parts)
        digits = "".join(f"\\{number}" for number in range(1, min(runs, 9) + 1))
        joined = f"regexp_replace({value}, {literal(self._code.pattern)}, '{digits}', 'g')"
        return _without_zeros(joined)

    def becomes(self, old: str, new: str) -> str:
        if self.is_moved:
            return f"{new} = {self.now(old)}"
        return f"length({new}) > length({old}) AND regexp_matches({new}, {literal(self._code.pattern)})"

    def now(self, value: str) -> str:
        digits = f"lpad({value}, greatest(length({value}), {self._code.least_digits})::INTEGER, '0')"

        def piece(behind: int, most: int | None) -> str:
            before = f"left({digits}, -{behind})" if behind else digits
            return f"right({before}, {most})" if most else before

        shown = " || ".join(
            literal(run) if isinstance(run, str) else piece(*run) for run in self._code.runs()
        )
        return f"if(regexp_full_match({value}, {_PLAIN_NUMBER}), trim({shown}), {value})"


class Guarded(Spelling):
    """`="0001"` for 0001, and `'-x` for -x. With a detail, the blanks inside the guard go too."""

    name = "guarded"
    sign = GUARD_REMOVED
    wording = "with the signs that guard them from a spreadsheet, which are now read without them"

    def is_earlier(self, value: str) -> str:
        return f"({self.bare(value)} <> {value})"

    def bare(self, value: str) -> str:
        if self.is_moved:
            return self.now(value)
        without_formulas = rf"""regexp_replace({value}, '="([^"]*)"', '\1', 'g')"""
        return rf"regexp_replace({without_formulas}, {literal(APOSTROPHE_GUARD.lstrip('^'))}, '\1', 'g')"

    def now(self, value: str) -> str:
        inside = f"""replace({value}[3:-2], '""', '"')"""
        inside = f"rtrim({inside}, ' ')" if self.detail else inside
        otherwise = rf"regexp_replace({value}, {literal(APOSTROPHE_GUARD)}, '\1')"
        return f"if(regexp_matches({value}, {literal(FORMULA_GUARD)}), {inside}, {otherwise})"


class WithZeros(Spelling):
    """0042 for 42. No reading tells of it, so the values must: a spreadsheet leaves no leading zero."""

    name = "with_zeros"
    wording = "with leading zeros, which now arrive without them"
    advice = (
        "If a spreadsheet has dropped the zeros, export the file again or make the source's field a numc."
    )
    asks_once = False

    def is_earlier(self, value: str) -> str:
        return _has_zero(value) if self.is_moved else _holds_zero(value)

    def bare(self, value: str) -> str:
        return _without_zeros(value)

    def becomes(self, old: str, new: str) -> str:
        is_bare = f"{new} = {self.bare(old)}" if self.is_moved else f"length({new}) < length({old})"
        return f"({self.is_earlier(old)} AND {is_bare})"

    def is_likely(self, has: Has) -> bool:
        has_zero = self.is_earlier("value")
        return not self.is_moved or (
            not has("arriving", has_zero)
            and has("arriving", f"regexp_full_match(value, {_PLAIN_NUMBER})")
            and has("stored", has_zero)
            and not has("stored", f"{has_zero} AND {self.bare('value')} IN (SELECT value FROM stored)")
        )


class WithoutZeros(Spelling):
    """42 or 0042 for 000042. The detail is the length to which all arriving codes are filled, if any."""

    name = "without_zeros"
    wording = "that now arrive with leading zeros, or with another number of them"

    def is_earlier(self, value: str) -> str:
        return f"regexp_{'full_match' if self.is_moved else 'matches'}({value}, {_DIGITS})"

    def bare(self, value: str) -> str:
        return _without_zeros(value)

    def becomes(self, old: str, new: str) -> str:
        return f"({self.is_earlier(old)} AND {_has_zero(new) if self.is_moved else _holds_zero(new)})"

    def now(self, value: str) -> str | None:
        if not self.detail:
            return None
        bare = self.bare(value)
        filled = f"lpad({bare}, greatest(length({bare}), {int(self.detail)})::INTEGER, '0')"
        return f"if({self.is_earlier(value)}, {filled}, {value})"

    def typed(self, has: Has, width: Callable[[str], int], agreed: Collection[str]) -> Spelling | None:
        has_zero, bare, is_code = _has_zero("value"), self.bare("value"), self.is_earlier("value")
        if not self.is_moved:
            return replace(self, detail="")
        if not has("arriving", has_zero):
            return None
        if self.name in agreed or WithZeros.name in agreed:  # Then both spellings are left from a change.
            return replace(self, detail="")
        is_met = f"{bare} IN (SELECT {bare} FROM arriving WHERE {has_zero})"
        if not has("stored", f"value NOT IN (SELECT value FROM arriving WHERE {is_code}) AND {is_met}"):
            return None
        for side in ("arriving", "stored"):
            twins = f"SELECT {bare} FROM {side} WHERE {is_code} GROUP BY 1 HAVING min(value) <> max(value)"
            if has(side, f"EXISTS ({twins})"):
                return None
        return replace(self, detail=str(width(has_zero) or ""))


class Unfilled(Spelling):
    """Empty below the first row of a merged cell. The detail is the field's empty value, as SQL."""

    name = "unfilled"
    sign = FILLED_FROM_MERGE
    wording = "with an empty part, which a merged cell now fills"
    asks_once = False
    fits_any = True

    def is_earlier(self, value: str) -> str:
        if self.is_moved:
            return f"({value} IS NOT DISTINCT FROM {self.detail})"
        return rf"regexp_matches({value}::VARCHAR, '^$|^[^\pL\pN]|[^\pL\pN]$')"

    def becomes(self, old: str, new: str) -> str:
        if self.is_moved:
            return self.is_earlier(old)
        at_an_end = f"suffix({new}::VARCHAR, {old}::VARCHAR) OR prefix({new}::VARCHAR, {old}::VARCHAR)"
        return f"({self.is_earlier(old)} AND ({at_an_end}))"


SPELLINGS = {each.name: each for each in (Padded, Unformatted, Guarded, WithZeros, WithoutZeros, Unfilled)}


def parse_spelling(content: dict[str, Any]) -> Spelling:
    return SPELLINGS[content["name"]](**{key: value for key, value in content.items() if key != "name"})


def respelled(value: str, spellings: Iterable[Spelling]) -> str:
    """A stored value, after those of its field's spellings that change all values."""
    for each in spellings:
        value = (each.changes_all and each.now(value)) or value
    return value


def _has_zero(value: str) -> str:
    return f"(starts_with({value}, '0') AND regexp_full_match({value}, {_LEADING_ZERO}))"


def _holds_zero(value: str) -> str:
    return f"regexp_matches({value}, '(^|[^0-9])0[0-9]')"


def _without_zeros(value: str) -> str:
    return rf"regexp_replace({value}, '(^|[^0-9])0+([0-9])', '\1\2', 'g')"
