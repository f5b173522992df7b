"""Units of measure: their factors (T006) and their names by language (T006A)."""

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import Cast, Failure, quoted
from etlcore.following.asked import Asked
from etlcore.formulas.language.exact import Exact
from etlcore.formulas.language.failures import (
    NO_UNIT_FACTOR,
    NOT_CONVERTIBLE,
    RowError,
    each_distinct,
    map_distinct,
)
from etlcore.formulas.reference.languages import Languages

# Pieces, boxes and the like have no fixed ratio to each other.
NO_DIMENSION = "AAAADL"
_LARGEST_EXPONENT = 100
_UNCHANGED = (Fraction(1), Fraction(0))
_FACTOR_FIELDS = ("DIMID", "ZAEHL", "NENNR", "EXP10", "ADDKO")


class Units:
    def __init__(
        self, table: Callable[[str], pa.Table], note: Callable[[Asked], None], languages: Languages
    ) -> None:
        self._table, self._note, self._languages = table, note, languages

    def convert(
        self, quantities: Exact, sources: pa.Array, targets: pa.Array
    ) -> tuple[Exact, dict[int, Failure]]:
        """An empty quantity, or zero with no unit, needs no factor."""
        lines, indices, failures = each_distinct(self._line, sources, targets, empty=_UNCHANGED)
        factors, offsets = (Exact.pick([line[part] for line in lines], indices) for part in (0, 1))
        is_void = quantities.nulls | (
            quantities.is_zero & pc.equal(sources, "").to_numpy(zero_copy_only=False)
        )
        differs = np.asarray(pc.not_equal(sources, targets))
        for units in (sources, targets):
            self._note(Asked.by_rows("T006", _FACTOR_FIELDS, {"MSEHI": units}).only(differs))
        converted = (quantities * factors + offsets).empty_like(quantities)
        return converted, {row: failure for row, failure in failures.items() if not is_void[row]}

    def commercial(self, units: pa.Array, languages: pa.Array) -> Cast:
        return self._renamed(units, languages, "MSEHI", "MSEH3")

    def stored(self, names: pa.Array, languages: pa.Array) -> Cast:
        return self._renamed(names, languages, "MSEH3", "MSEHI")

    @cached_property
    def _rows(self) -> dict[str, dict[str, Any]]:
        return {row["MSEHI"]: row for row in self._table("T006").to_pylist()}

    def _line(self, source: str, target: str) -> tuple[Fraction, Fraction]:
        """The factor and the offset that lead from one unit to the other."""
        if source == target:
            return _UNCHANGED
        (dimension, factor, offset), (other, other_factor, other_offset) = (
            self._unit(source),
            self._unit(target),
        )
        if dimension != other or dimension in (NO_DIMENSION, ""):
            reason = (
                f"their dimensions are {dimension} and {other}"
                if dimension != other
                else "they have no dimension"
            )
            raise RowError(
                NO_UNIT_FACTOR, source, f"{source} cannot be converted to {target}: in T006 {reason}."
            )
        return factor / other_factor, (offset - other_offset) / other_factor

    def _unit(self, unit: str) -> tuple[str, Fraction, Fraction]:
        if unit not in self._rows:
            remedy = "Add it there, or use CUNIT_IN if this is its commercial name."
            raise RowError(
                NO_UNIT_FACTOR, unit, f"The unit {quoted(unit)} is not in the store T006. {remedy}"
            )
        row = self._rows[unit]
        exponent = row["EXP10"] or 0
        if not row["ZAEHL"] or not row["NENNR"] or abs(exponent) > _LARGEST_EXPONENT:
            raise RowError(
                NO_UNIT_FACTOR, unit, f"The unit {unit} has no usable factor. Correct it in the store T006."
            )
        factor = Fraction(row["ZAEHL"], row["NENNR"]) * Fraction(10) ** exponent
        return row["DIMID"], factor, Fraction(row["ADDKO"] or 0)

    @cached_property
    def _names(self) -> list[dict[str, str]]:
        return list(self._table("T006A").select(["SPRAS", "MSEHI", "MSEH3"]).to_pylist())

    def _renamed(self, units: pa.Array, languages: pa.Array, known: str, wanted: str) -> Cast:
        self._languages.note(languages.unique().to_pylist())
        encoded = units.dictionary_encode()
        bare = [unit.strip() for unit in encoded.dictionary.to_pylist()]
        for spellings in (bare, [unit.upper() for unit in bare]):
            asked = Asked.by_rows("T006A", ["SPRAS", wanted], {known: pa.array(spellings, pa.string())})
            self._note(asked.shared(np.asarray(encoded.indices, np.int64)))
        iso = self._languages.iso
        names = {(iso(row["SPRAS"]), row[known]): row[wanted] for row in self._names}

        def rename(unit: str, language: str) -> str:
            if not unit.strip():
                return ""
            for spelling in (unit.strip(), unit.strip().upper()):
                if (iso(language), spelling) in names:
                    return names[iso(language), spelling]
            text = f"The store T006A has no unit {quoted(unit)} in the language {quoted(language)}. Add it."
            raise RowError(NOT_CONVERTIBLE, unit, text)

        return map_distinct(rename, pa.string(), units, languages)
