"""Decimals of currencies (TCURX), exchange rates (TCURR) and their factors (TCURF)."""

import json
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import Failure, quoted
from etlcore.fields import MAX_PRECISION
from etlcore.following.asked import ANYONE, HIGH, LOW, Asked
from etlcore.formulas.conversions import INVERTED
from etlcore.formulas.language.exact import Exact, powers_of_ten
from etlcore.formulas.language.failures import NO_FACTORS, NO_RATE, NOT_CONVERTIBLE, failing
from etlcore.formulas.lookups.matching import MISS, find_rows, find_rows_at, groups, take_found
from etlcore.remedies import Action

STORED_DECIMALS = 2
_MOST_REDIRECTIONS = 5
_FACTORS = ("FFACT", "TFACT")
_PAIR = ("KURST", "FCURR", "TCURR")

_Result = tuple[Exact, dict[int, Failure]]


def no_factors(rate_type: str, source: str, target: str, may_be_one_to_one: bool) -> Failure:
    """SAP has no default either: 0.62 may be the price of one yen or of a hundred."""
    text = (
        f"The rate of type {rate_type} from {quoted(source)} to {quoted(target)} has no factors, so it is "
        "not known for how many units it is quoted. Load or add them in the store TCURF."
    )
    pair = {"rate_type": rate_type, "source": source, "target": target}
    remedy = Action(
        f"Add the factors 1:1 for {source} to {target}, rate type {rate_type}", "add_factors", pair
    )
    # As a cause's value, the arguments can cross from a routine's process to the worker.
    return Failure(
        NO_FACTORS,
        json.dumps([*pair.values(), may_be_one_to_one]),
        text,
        (remedy,) if may_be_one_to_one else (),
    )


class Currencies:
    def __init__(self, table: Callable[[str], pa.Table], note: Callable[[Asked], None]) -> None:
        self._table, self._note = table, note

    def decimals(self, currencies: pa.Array) -> tuple[np.ndarray, dict[int, Failure]]:
        table = self._table("TCURX")
        self._note(Asked.by_rows("TCURX", ["CURRDEC"], {"CURRKEY": currencies}))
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
        asked: list[Asked] = []
        rates, missing = self._rates(asked, *(column.take(examples) for column in wanted))
        is_same = np.asarray(pc.equal(sources, targets))
        for each in asked:
            self._note(each.shared(np.where(is_same, ANYONE, group_of_row)))
        is_void = amounts.nulls | (amounts.is_zero & np.asarray(pc.equal(sources, "")))
        has_no_rate = np.isin(group_of_row, list(missing)) & ~is_same & ~is_void
        factors = Exact.concatenate(rates, Exact.repeat(1, 1)).take(
            np.where(is_same, len(rates), group_of_row)
        )
        decimals, failures = self.decimals(targets)
        failures |= failing(has_no_rate, lambda row: missing[group_of_row[row]])
        return replace((amounts * factors).rounded(decimals), is_null=amounts.is_null), failures

    def _rates(
        self, asked: list[Asked], rate_types: pa.Array, sources: pa.Array, targets: pa.Array, dates: pa.Array
    ) -> _Result:
        days = pc.add(
            pc.add(pc.multiply(pc.year(dates), 10_000), pc.multiply(pc.month(dates), 100)), pc.day(dates)
        )
        factors = self._table("TCURF")
        used_types = rate_types
        for _ in range(_MOST_REDIRECTIONS + 1):
            rows = self._valid_rows(asked, "TCURF", [used_types, sources, targets], days)
            others = pc.ascii_trim(take_found(factors["ABWCT"], rows).fill_null(""), " ")
            has_begun = pc.less_equal(take_found(factors["ABWGA"], rows), dates).fill_null(True)
            redirects = pc.and_(
                has_begun, pc.and_(pc.not_equal(others, ""), pc.not_equal(others, used_types))
            )
            if not redirects.true_count:
                break
            used_types = pc.if_else(redirects, others, used_types)
        rate_rows = self._valid_rows(asked, "TCURR", [used_types, sources, targets], days)
        from_factors, to_factors = self._factors(rows, rate_rows)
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
            "Its factors must be above zero. Correct them in the store TCURF.": ~from_factors.nulls
            & ((from_factors.signs < 1) | (to_factors.signs < 1)),
        }
        has_no_rate = np.any(list(reasons.values()), axis=0)

        def explain(row: int) -> Failure:
            rate_type, used, source, target = (
                column[row].as_py() for column in (rate_types, used_types, sources, targets)
            )
            if not has_no_rate[row]:
                return no_factors(used, source, target, self._knows_only_one_to_one(used, source, target))
            kind = rate_type if used == rate_type else f"{used} (which TCURF names for {rate_type})"
            when = f" on {dates[row]}" if dates[row].is_valid else ""
            reason = next(text for text, holds in reasons.items() if holds[row])
            text = (
                f"There is no rate of type {kind} from {quoted(source)} to {quoted(target)}{when}. {reason}"
            )
            return Failure(NO_RATE, source, text)

        return rates * to_factors / from_factors, failing(has_no_rate | from_factors.nulls, explain)

    def _factors(self, factor_rows: np.ndarray, rate_rows: np.ndarray) -> tuple[Exact, Exact]:
        """Those of TCURF, or else the rate's own. Null where neither has any."""
        listed = [take_found(self._table("TCURF")[name], factor_rows) for name in _FACTORS]
        own = [take_found(self._table("TCURR")[name], rate_rows) for name in _FACTORS]
        is_listed = pc.and_(listed[0].is_valid(), listed[1].is_valid())
        has_own = pc.and_(pc.greater(own[0], 0), pc.greater(own[1], 0)).fill_null(False)
        from_factors, to_factors = (
            Exact.of(pc.if_else(is_listed, first, pc.if_else(has_own, second, None)))
            for first, second in zip(listed, own, strict=True)
        )
        return from_factors, to_factors

    def _knows_only_one_to_one(self, rate_type: str, source: str, target: str) -> bool:
        """Whether no other day of this rate speaks against the factors 1:1."""
        for name in ("TCURF", "TCURR"):
            rows = self._table(name)
            for field, value in {"KURST": rate_type, "FCURR": source, "TCURR": target}.items():
                rows = rows.filter(pc.equal(rows[field], value))
            if pc.any(pc.not_equal(rows["FFACT"], rows["TFACT"])).as_py():
                return False
        return True

    def _valid_rows(self, asked: list[Asked], name: str, keys: list[pa.Array], days: pa.Array) -> np.ndarray:
        """A row holds from its date until that of the next."""
        table = self._table(name)
        starts = pc.subtract(INVERTED, table["GDATU"].cast(pa.int64()))
        rows = find_rows_at(keys, days, [table[field] for field in _PAIR], starts)
        # Only a row from the day of the one that was found up to the key date can take its place.
        found = take_found(table["GDATU"], rows).cast(pa.int64()).fill_null(INVERTED)
        wanted = dict(zip(_PAIR, keys, strict=True)) | {LOW: pc.subtract(INVERTED, days), HIGH: found}
        asked.append(Asked.by_rows(name, table.column_names, wanted, "GDATU"))
        return rows
