"""Notices a currency or a debit/credit column that no field reads, and that ceases to say the same."""

import re

import pyarrow.compute as pc

from etlcore.casting import quoted
from etlcore.sources.files import causes
from etlcore.sources.files.formats.headers import column_name, folded
from etlcore.sources.files.source_file import Rows, SourceFile

SIDE_NAME = re.compile(r"debit|credit|soll|haben|sign|vorzeichen|side|indicator|shkzg|dr/?cr|^(d/?c|s/?h)")
CURRENCY_NAME = re.compile(r"currency|^curr?$|^ccy|währung|waehrung|waers|whrg|devise|moneda|valuta")
SIDE_WORDS = ({"dr", "cr"}, {"debit", "credit"}, {"soll", "haben"})
SIDE_MARKS = ({"s", "h"}, {"d", "c"}, {"+", "-"}, {"1", "-1"})
_MARK = re.compile(r"[a-z]{1,3}|[$€£¥+-]|-?1|debit|credit|soll|haben")
_LOOKED_AT = 20  # Of a batch's distinct values.


class UnreadColumns:
    """While it had one value, leaving it out was right. If it always varied, that was someone's choice."""

    def __init__(self, file: SourceFile) -> None:
        self._file = file
        habits = (file.log.habits, *file.log.earlier_habits)
        self._known = next((each.unread for each in habits if each.unread), {})
        self._values = {name: set(values) for name, values in self._known.items()}
        self._headers: dict[str, str] = {}  # By folded name.
        self._unmarked: set[str] = set()  # Such as "Credit limit".
        self._is_signed = False

    def look(self, rows: Rows) -> None:
        file = self._file
        header, figures = file.log.headers.get((file.path, file.name)), file.structure.key_figures
        if not (header and figures and any(map(self._is_watched, header.others))):
            return
        for written, cells in zip(header.others, rows.others(), strict=False):
            if self._is_watched(written):
                self._headers[name := folded(written)] = written
                found = {cell.casefold() for cell in cells.unique()[:_LOOKED_AT].to_pylist() if cell}
                if marks := set(filter(_MARK.fullmatch, found)):
                    self._values.setdefault(name, set()).update(marks)
                elif found:
                    self._unmarked.add(name)
        for name in figures:
            self._is_signed |= bool(pc.any(pc.match_substring_regex(rows.table[name], "[-−(]")).as_py())

    def report(self) -> None:
        for name, values in self._values.items():
            if len(known := self._known.get(name, [])) == 1 < len(values) and self._matters(name, values):
                others = " and ".join(quoted(each.upper()) for each in sorted(values - set(known)))
                text = (
                    f"No field reads the column {quoted(self._headers[name])}. It was always "
                    f"{quoted(known[0].upper())}, and now has {others}, but the amounts would be added up as "
                    "before. Give it a field, and use that in a rule or a key. "
                    "If the amounts are right as they are, set the request green."
                )
                self._file.say(causes.UNREAD_COLUMN_VARIES, text)
        self._file.log.habits.unread = {name: sorted(values) for name, values in self._values.items()}

    def _is_watched(self, header: str) -> bool:
        name = folded(header)
        is_open = name not in self._unmarked and len(self._values.get(name, ())) < 2
        return is_open and bool(SIDE_NAME.search(name) or CURRENCY_NAME.search(name))

    def _matters(self, name: str, values: set[str]) -> bool:
        if values in (*SIDE_WORDS, *SIDE_MARKS):
            return not self._is_signed
        is_told = any(CURRENCY_NAME.search(folded(column_name(field))) for field in self._file.structure)
        return bool(CURRENCY_NAME.search(name)) and not is_told
