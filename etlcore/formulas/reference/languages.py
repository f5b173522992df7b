"""SAP's one-character language keys and their ISO codes (T002)."""

from collections.abc import Callable, Mapping
from functools import cached_property

import pyarrow as pa

from etlcore.casting import Cast, quoted
from etlcore.formulas.language.failures import NOT_CONVERTIBLE, RowError, map_distinct


class Languages:
    def __init__(self, table: Callable[[str], pa.Table]) -> None:
        self._table = table

    def iso(self, language: str) -> str:
        """One spelling for D, DE and de."""
        return self._codes.get(language, language.upper())

    def iso_codes(self, keys: pa.Array) -> Cast:
        return map_distinct(lambda key: _entry(key.strip(), self._codes, key), pa.string(), keys)

    def keys(self, codes: pa.Array) -> Cast:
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
