"""Dates and times written and read by a pattern such as DD.MM.YYYY."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import NO_DATE, Cast, quoted
from etlcore.columns import as_grid, from_grid
from etlcore.formulas.language.failures import RowError, map_distinct

# The calendar module would follow the machine's locale.
MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905


@dataclass(frozen=True)
class _Part:
    width: int
    write: Callable[[pa.Array], pa.Array]  # From the digits YYYYMMDD or HHMMSS.
    regex: str = ""
    start: int | None = None  # Where it stands among the digits, if it is a plain cut of them.


def _digits(start: int, width: int, regex: str = "") -> _Part:
    return _Part(width, _cut(start, start + width), regex, start)


def _cut(start: int, stop: int) -> Callable[[pa.Array], pa.Array]:
    return lambda digits: pc.binary_slice(digits.view(pa.binary()), start, stop).view(pa.string())


def _named(start: int, names: list[str]) -> Callable[[pa.Array], pa.Array]:
    """The name for the two digits that start there."""
    return lambda digits: pa.array(names).take(_cut(start, start + 2)(digits).cast(pa.int8()))


_NUMBERS = [str(number) for number in range(32)]
_DATE_PARTS = {
    "YYYY": _digits(0, 4, "(?P<year>[0-9]{4})"),
    "YY": _digits(2, 2, "(?P<year>[0-9]{2})"),
    "MMMM": _Part(9, _named(4, ["", *MONTHS]), "(?P<month>[a-z]{3,9})"),
    "MMM": _Part(3, _named(4, ["", *(name[:3] for name in MONTHS)]), "(?P<month>[a-z]{3})"),
    "MM": _digits(4, 2, "(?P<month>[0-9]{2})"),
    "M": _Part(2, _named(4, _NUMBERS), "(?P<month>[0-9]{1,2})"),
    "DD": _digits(6, 2, "(?P<day>[0-9]{2})"),
    "D": _Part(2, _named(6, _NUMBERS), "(?P<day>[0-9]{1,2})"),
}
_TIME_PARTS = {
    "HH": _digits(0, 2),
    "H": _Part(2, _named(0, _NUMBERS)),
    "MM": _digits(2, 2),
    "SS": _digits(4, 2),
}
_TWELVE_HOURS = _TIME_PARTS | {
    "HH": _Part(2, _named(0, [f"{hour % 12 or 12:02}" for hour in range(25)])),
    "H": _Part(2, _named(0, [f"{hour % 12 or 12}" for hour in range(25)])),
    "AM": _Part(2, _named(0, ["AM"] * 12 + ["PM"] * 12 + ["AM"])),
}
_MONTH_NUMBERS = {name[:length].lower(): number for number, name in enumerate(MONTHS, 1) for length in (3, 9)}


class Pattern:
    """Raises ValueError, with a text for the user, if the pattern is none."""

    def __init__(self, text: str, parts: Mapping[str, _Part]) -> None:
        self.text = text
        self.pieces: list[str | _Part] = []
        for match in re.finditer(
            r'"([^"]*)"|(AM|PM|([A-Z])\3*)|(.)', text, re.IGNORECASE | re.DOTALL | re.ASCII
        ):
            name = (match[2] or "").upper().replace("PM", "AM")
            if name and name not in parts:
                known = ", ".join(parts)
                raise ValueError(
                    f'"{match[2]}" means nothing in this pattern. Use {known}; put letters in double quotes.'
                )
            self.pieces.append(parts[name] if name else match[1] or match[4] or "")
        if all(isinstance(piece, str) for piece in self.pieces):
            raise ValueError(f"The pattern needs at least one of {', '.join(parts)}.")

    @classmethod
    def for_dates(cls, text: str) -> "Pattern":
        return cls(text, _DATE_PARTS)

    @classmethod
    def for_times(cls, text: str) -> "Pattern":
        has_half_days = re.search("[AP]M", re.sub('"[^"]*"', "", text.upper()))
        return cls(text, _TWELVE_HOURS if has_half_days else _TIME_PARTS)

    @property
    def width(self) -> int:
        return sum(len(piece) if isinstance(piece, str) else piece.width for piece in self.pieces)

    def write_times(self, times: pa.Array) -> pa.Array:
        if (written := self._rearranged(times)) is not None:
            return written
        pieces = [piece if isinstance(piece, str) else piece.write(times) for piece in self.pieces]
        return pc.binary_join_element_wise(*pieces, "")

    def _rearranged(self, times: pa.Array) -> pa.Array | None:
        """A pattern such as HH:MM:SS only moves bytes, which is far quicker than joining texts."""
        if (grid := as_grid(times, len("HHMMSS"))) is None:
            return None
        columns: list[np.ndarray] = []
        for piece in self.pieces:
            if isinstance(piece, str):
                columns += (np.full(len(grid), byte, np.uint8) for byte in piece.encode())
            elif piece.start is None:
                return None
            else:
                columns += list(grid.T[piece.start : piece.start + piece.width])
        return from_grid(np.stack(columns, axis=1))

    def write_dates(self, dates: pa.Array) -> pa.Array:
        encoded = dates.dictionary_encode()
        digits = pc.replace_substring(encoded.dictionary.cast(pa.string()), "-", "")
        return self.write_times(digits).take(encoded.indices).fill_null("")

    def date_reader(self) -> Callable[[pa.Array], Cast]:
        source = "".join(re.escape(piece) if isinstance(piece, str) else piece.regex for piece in self.pieces)
        if any(source.count(f"(?P<{name}>") != 1 for name in ("year", "month", "day")):
            raise ValueError("To read a date, the pattern needs the year, the month and the day, each once.")
        # Between separators, people leave leading zeros out.
        if any(isinstance(piece, str) for piece in self.pieces):
            source = re.sub(r"(month|day)>\[0-9\]\{2\}", r"\1>[0-9]{1,2}", source)
        regex = re.compile(source, re.IGNORECASE)
        return lambda texts: map_distinct(lambda text: self._read_date(regex, text), pa.date32(), texts)

    def _read_date(self, regex: re.Pattern[str], text: str) -> date | None:
        if not text.strip("0./- "):
            return None
        if match := regex.fullmatch(text.strip()):
            month = (
                int(match["month"])
                if match["month"].isdigit()
                else _MONTH_NUMBERS.get(match["month"].lower(), 0)
            )
            try:
                return date(full_year(match["year"]), month, int(match["day"]))
            except ValueError:
                pass
        raise RowError(NO_DATE, text, f"{quoted(text)} is not a date of the form {self.text}.")


def full_year(digits: str) -> int:
    """Two digits mean 1950 to 2049."""
    year = int(digits)
    return year if len(digits) > 2 else year + (2000 if year < 50 else 1900)


def date_digits(dates: pa.Array) -> pa.Array:
    """YYYYMMDD, or blank."""
    return Pattern.for_dates("YYYYMMDD").write_dates(dates)
