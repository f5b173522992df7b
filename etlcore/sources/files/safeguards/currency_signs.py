"""Notices a column with amounts in several currencies, whose signs are lost as the numbers are read."""

import re
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import quoted
from etlcore.columns import bytes_of, contiguous
from etlcore.fields import LINE
from etlcore.messages import Finding
from etlcore.sources.files import causes
from etlcore.sources.files.formats.grids.number_formats import words_of
from etlcore.sources.files.formats.headers import column_name, folded
from etlcore.sources.files.source_file import Rows, SourceFile
from etlcore.sources.files.totals.words import MEASURES

_OF_FORMAT = "¤"  # Tells a format's currency from the text of a cell.
_SIGN = f"(?P<sign>^{_OF_FORMAT}.+|[$€£¥₹])"
_SPELLINGS = {
    **{"EUR": "€", "Euro": "€", "USD": "$", "US$": "$", "GBP": "£", "JPY": "¥", "CNY": "¥", "INR": "₹"},
    **{"Rs": "₹", "Fr": "CHF", "SFr": "CHF", "zł": "PLN", "Kč": "CZK", "Ft": "HUF", "R$": "BRL", "kr": "kr"},
}
_CODES = {each for each in MEASURES if len(each) == 3} - {"PCE", "STK"}
_MOST_GROUPS = 300  # There are fewer currencies.
_FIRST_BYTE = 0xC2  # Of those that are not ASCII.
_CURRENCY = re.compile(r"(?i)currenc|w(?:ä|ae)hr|waer|devise|valuta|moneda|(?:^|_)(?:curr?|ccy|whg)(?:$|_)")


@lru_cache(maxsize=1024)
def sign_of_format(code: str) -> str:
    for word in words_of(code):
        if word in _SPELLINGS or word in _CODES or not word[-1].isalpha() or f"[${word}" in code:
            return _OF_FORMAT + _SPELLINGS.get(word, word)
    return ""


class CurrencySigns:
    """Signs may differ between records that differ in their currency fields."""

    def __init__(self, file: SourceFile) -> None:
        self._file = file
        texts = [field for field in file.structure if field.type.kind in ("text", "char")]
        named = [
            field.name for field in texts if _CURRENCY.search(field.name) or _CURRENCY.search(field.column)
        ]
        kept = {folded(column_name(field)) for field in texts}
        self._telling = {  # By figure, the fields that may tell its currency.
            field: [name for name in (field.currency, field.unit) if name in file.structure.names] or named
            for field in file.structure
            if field.type.is_number and folded(column_name(field)) not in kept
        }
        # By figure and what those fields say, the first line of each sign.
        self._lines: dict[tuple[str, str], dict[str, int]] = {}

    def look(self, rows: Rows) -> None:
        for field, names in self._telling.items():
            cells = contiguous(rows.table[field.name])
            shown = rows.currency_signs.get(field.name, cells)
            data = bytes_of(shown)
            if data.max(initial=0) < _FIRST_BYTE and ord("$") not in data:
                continue
            signs = pc.struct_field(pc.extract_regex(shown, _SIGN), "sign")
            # A figure, such as a rate, names no currency.
            told = [pc.replace_substring_regex(rows.table[name], r"^.*\d[.,]\d.*$", "") for name in names]
            keys = ["sign", *map(str, range(len(names)))]
            amounts = pa.table([signs, *told, rows.table[LINE]], [*keys, "line"]).filter(
                pc.and_(pc.is_valid(signs), pc.match_substring_regex(cells, "[1-9]"))
            )
            for each in amounts.group_by(keys, use_threads=False).aggregate([("line", "min")]).to_pylist():
                values = {name: (each[key] or "").strip() for name, key in zip(names, keys[1:], strict=True)}
                said = " and ".join(f"{name} is {quoted(value)}" for name, value in values.items() if value)
                if (group := (field.name, said and f" where {said}")) in self._lines or len(
                    self._lines
                ) < _MOST_GROUPS:
                    lines = self._lines.setdefault(group, {})
                    lines.setdefault(each["sign"].removeprefix(_OF_FORMAT), each["line_min"])

    def report(self) -> None:
        for (name, where), lines in self._lines.items():
            if len(lines) > 1:
                signs = sorted(lines, key=lines.__getitem__)
                places = ", ".join(f"{sign} on line {lines[sign]}" for sign in signs)
                text = (
                    f"{name} has several currencies{where}, which would be added up as one: {places}. "
                    f'Export the currency in a column of its own, and name its field as the "currency" '
                    f"of {name}. If the amounts are all in one currency, set the request green."
                )
                self._file.say(causes.MIXED_CURRENCIES, text, lines[signs[1]])
            else:  # The request compares it with those of the source's other files.
                (sign,) = lines
                cause, need = f"{name} is read without its sign {sign}{where}", {"figure": name, "sign": sign}
                need |= {"where": where} if where else {}
                self._file.log.report(
                    Finding(causes.CURRENCY_SIGN, cause, 1, "file", (self._file.name,), need=need)
                )
