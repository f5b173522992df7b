"""Decimals of currencies (TCURX), exchange rates (TCURR) and their factors (TCURF)."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.fields import MAX_PRECISION
from etlcore.fitting import Failure, quoted
from etlcore.formulas.conversions import INVERTED
from etlcore.formulas.exact import Exact, powers_of_ten
from etlcore.formulas.failures import NO_RATE, NOT_CONVERTIBLE, failing
from etlcore.formulas.matching import MISS, find_rows, find_rows_at, groups, take_found

STORED_DECIMALS = 2
_MOST_REDIRECTIONS = 5

_Result = tuple[Exact, dict[int, Failure]]


class Currencies:
    def __init__(self, table: Callable[[str], pa.Table]) -> None:
        self._table = table

    def decimals(self, currencies: pa.Array) -> tuple[np.ndarray, dict[int, Failure]]:
        table = self._table("TCURX")
        found = take_found(table["CURRDEC"], find_rows([currencies], [table["CURRKEY"]]))
        decimals = np.asarray(found.fill_null(STORED_DECIMALS))
        is_odd = (decimals < 0) | (decimals > MAX_PRECISION)

        def explain(row: int) -> Failure:
            text = f"The store TCURX gives {currencies[row]} {decimals[row]} decimals. Correct it there."
            return Failure(NOT_CONVERTIBLE, str(currencies[row]), text)

        return np.where(is_odd, STORED_DECIMALS, decimals), failing(is_odd, explain)

    def shift(self, amounts: Exact, currencies: pa.Array) -> _Result:
        decimals, failures = self.decimals(currencies)
        return replace(amounts * powers_of_ten(STORED_DECIMALS - decimals), is_null=amounts.is_null), failures

    def translate(
        self, amounts: Exact, sources: pa.Array, targets: pa.Array, dates: pa.Array, rate_types: pa.Array
    ) -> _Result:
        """An empty amount, or zero with no currency, needs no rate."""
        wanted = [rate_types, sources, targets, dates]
        group_of_row, examples = groups(wanted)
        rates, missing = self._rates(*(column.take(examples) for column in wanted))
        is_same = np.asarray(pc.equal(sources, targets))
        is_void = amounts.nulls | (amounts.is_zero & np.asarray(pc.equal(sources, "")))
        has_no_rate = np.isin(group_of_row, list(missing)) & ~is_same & ~is_void
        factors = Exact.concatenate(rates, Exact.repeat(1, 1)).take(
            np.where(is_same, len(rates), group_of_row)
        )
        decimals, failures = self.decimals(targets)
        failures |= failing(has_no_rate, lambda row: missing[group_of_row[row]])
        return replace((amounts * factors).rounded(decimals), is_null=amounts.is_null), failures

    def _rates(self, rate_types: pa.Array, sources: pa.Array, targets: pa.Array, dates: pa.Array) -> _Result:
        days = pc.add(
            pc.add(pc.multiply(pc.year(dates), 10_000), pc.multiply(pc.month(dates), 100)), pc.day(dates)
        )
        factors = self._table("TCURF")
        used_types = rate_types
        for _ in range(_MOST_REDIRECTIONS + 1):
            rows = self._valid_rows("TCURF", [used_types, sources, targets], days)
            others = pc.ascii_trim(take_found(factors["ABWCT"], rows).fill_null(""), " ")
            has_begun = pc.less_equal(take_found(factors["ABWGA"], rows), dates).fill_null(True)
            redirects = pc.and_(
                has_begun, pc.and_(pc.not_equal(others, ""), pc.not_equal(others, used_types))
            )
            if not redirects.true_count:
                break
            used_types = pc.if_else(redirects, others, used_types)
        from_factors, to_factors = (
            Exact.of(take_found(factors[name], rows).fill_null(1)) for name in ("FFACT", "TFACT")
        )
        rate_rows = self._valid_rows("TCURR", [used_types, sources, targets], days)
        quoted_rates = Exact.of(take_found(self._table("TCURR")["UKURS"], rate_rows))
        inverses = Exact.repeat(-1, len(days)) / quoted_rates
        rates = Exact.concatenate(quoted_rates, inverses).take(
            np.arange(len(days)) + (quoted_rates.signs < 0) * len(days)
        )
        reasons = {
            "The date is empty.": np.asarray(dates.is_null()),
            "The rate types in the store TCURF lead in a circle. Correct them.": np.asarray(redirects),
            "Add one to the store TCURR.": rate_rows == MISS,
            "The store TCURR gives it as zero. Correct it there.": quoted_rates.is_zero,
            "Its factors must be above zero. Correct them in the store TCURF.": (from_factors.signs < 1)
            | (to_factors.signs < 1),
        }

        def explain(row: int) -> Failure:
            rate_type, used, source, target = (
                column[row].as_py() for column in (rate_types, used_types, sources, targets)
            )
            kind = rate_type if used == rate_type else f"{used} (which TCURF names for {rate_type})"
            when = f" on {dates[row]}" if dates[row].is_valid else ""
            reason = next(text for text, holds in reasons.items() if holds[row])
            text = (
                f"There is no rate of type {kind} from {quoted(source)} to {quoted(target)}{when}. {reason}"
            )
            return Failure(NO_RATE, source, text)

        return rates * to_factors / from_factors, failing(np.any(list(reasons.values()), axis=0), explain)

    def _valid_rows(self, name: str, keys: list[pa.Array], days: pa.Array) -> np.ndarray:
        """A row holds from its date until that of the next."""
        table = self._table(name)
        starts = pc.subtract(INVERTED, table["GDATU"].cast(pa.int64()))
        return find_rows_at(keys, days, [table["KURST"], table["FCURR"], table["TCURR"]], starts)
