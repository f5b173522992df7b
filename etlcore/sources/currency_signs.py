"""Notices a column with amounts in several currencies, whose signs are lost as the numbers are read."""

import re
from functools import lru_cache

import pyarrow.compute as pc

from etlcore.columns import bytes_of, contiguous
from etlcore.fields import LINE, Field
from etlcore.messages import Finding
from etlcore.sources import causes
from etlcore.sources.formats.headers import column_name, folded
from etlcore.sources.source_file import Rows, SourceFile

_SIGNS = "$€£¥₹"
_FIRST_BYTE = 0xC2  # Of those that are not ASCII.
_CURRENCY = re.compile(r"(?i)currenc|w(?:ä|ae)hr|waer|devise|valuta|moneda|(?:^|_)(?:curr?|ccy|whg)(?:$|_)")


@lru_cache(maxsize=1024)
def sign_of_format(code: str) -> str:
    """In a number format, `[$€-407]` is a sign with its locale, and `[$-407]` a locale alone."""
    shown = re.sub(r"\[\$([^\]-]*)[^\]]*\]|[_*].", lambda match: match[1] or "", code)
    return next((sign for sign in shown if sign in _SIGNS), "")


class CurrencySigns:
    def __init__(self, file: SourceFile) -> None:
        self._file = file
        texts = [field for field in file.structure if field.type.kind in ("text", "char")]
        is_told = any(_CURRENCY.search(name) for field in texts for name in (field.name, field.column))
        kept = {folded(column_name(field)) for field in texts}
        self._lines: dict[Field, dict[str, int]] = {  # The first for each sign.
            field: {}
            for field in file.structure
            if field.type.is_number
            and not (is_told or field.currency or field.unit or folded(column_name(field)) in kept)
        }

    def look(self, rows: Rows) -> None:
        for field, lines in self._lines.items():
            cells = contiguous(rows.table[field.name])
            shown = rows.currency_signs.get(field.name, cells)
            data = bytes_of(shown)
            if data.max(initial=0) < _FIRST_BYTE and ord("$") not in data:
                continue
            is_amount = pc.match_substring_regex(cells, "[1-9]")
            for sign in (each for each in _SIGNS if each not in lines):
                if (row := pc.index(pc.and_(pc.match_substring(shown, sign), is_amount), True).as_py()) >= 0:
                    lines[sign] = rows.table[LINE][row].as_py()

    def report(self) -> None:
        for field, lines in self._lines.items():
            if len(lines) > 1:
                signs = sorted(lines, key=lines.__getitem__)
                places = ", ".join(f"{sign} on line {lines[sign]}" for sign in signs)
                text = (
                    f"{field.name} has several currencies, which would be added up as one: {places}. "
                    f'Export the currency in a column of its own, and name its field as the "currency" of '
                    f"{field.name}. If the amounts are all in one currency, set the request green."
                )
                self._file.say(causes.MIXED_CURRENCIES, text, lines[signs[1]])
            elif lines:  # The request compares it with those of the source's other files.
                (sign,) = lines
                cause, need = (
                    f"{field.name} is read without its sign {sign}",
                    {"figure": field.name, "sign": sign},
                )
                self._file.log.report(
                    Finding(causes.CURRENCY_SIGN, cause, 1, "file", (self._file.name,), need=need)
                )
