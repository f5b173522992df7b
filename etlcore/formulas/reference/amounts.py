"""Amounts as people read them: with the decimals of their currency."""

import pyarrow as pa

from etlcore.formulas.reference.currencies import STORED_DECIMALS


class AmountWriter:
    def __init__(self, tcurx: pa.Table) -> None:
        self._decimals = dict(zip(tcurx["CURRKEY"].to_pylist(), tcurx["CURRDEC"].to_pylist(), strict=True))

    def trimmed(self, number: str, currency: str | None) -> str:
        """Drops the zeros beyond the currency's decimals. Any other digit stays, so nothing is rounded."""
        whole, _, fraction = number.partition(".")
        if not currency or not fraction.isdecimal():
            return number
        decimals = self._decimals.get(currency)
        kept = max(STORED_DECIMALS if decimals is None else decimals, len(fraction.rstrip("0")))
        return f"{whole}.{fraction[:kept]}" if kept else whole
