"""SAP's one-character language keys and their ISO codes (T002)."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import product

import pyarrow as pa

from etlcore.casting import Cast, quoted
from etlcore.following.asked import Asked
from etlcore.formulas.language.failures import NOT_CONVERTIBLE, RowError, map_distinct

_LONGEST_CODE = 2


class Languages:
    def __init__(self, table: Callable[[str], pa.Table], note: Callable[[Asked], None]) -> None:
        self._table, self._note = table, note

    def iso(self, language: str) -> str:
        """One spelling for D, DE and de."""
        return self._codes.get(language, language.upper())

    def note(self, languages: Iterable[str]) -> None:
        """The rows that decide which language each of these is. They count for all records."""
        given = {spelling for language in languages for spelling in (language, language.strip())}
        codes = {self.iso(language) for language in given}
        spellings = {
            "".join(letters)
            for code in codes
            if len(code) <= _LONGEST_CODE
            for letters in product(*({letter, letter.lower()} for letter in code))
        }
        for name, values in (("SPRAS", given | spellings), ("LAISO", spellings)):
            keys = pa.table({name: pa.array(sorted(values), pa.string())})
            self._note(Asked("T002", frozenset({"SPRAS", "LAISO"}), keys))

    def iso_codes(self, keys: pa.Array) -> Cast:
        self.note(keys.unique().to_pylist())
        return map_distinct(lambda key: _entry(key.strip(), self._codes, key), pa.string(), keys)

    def keys(self, codes: pa.Array) -> Cast:
        self.note(codes.unique().to_pylist())
        keys = {code: key for key, code in self._codes.items()}
        return map_distinct(lambda code: _entry(self.iso(code.strip()), keys, code), pa.string(), codes)

    @cached_property
    def _codes(self) -> dict[str, str]:
        return {row["SPRAS"]: row["LAISO"].upper() for row in self._table("T002").to_pylist()}


def _entry(name: str, entries: Mapping[str, str], written: str) -> str:
    if name and name not in entries:
        raise RowError(
            NOT_CONVERTIBLE, written, f"{quoted(written)} is no known language. Add it to the store T002."
        )
    return entries[name] if name else ""
