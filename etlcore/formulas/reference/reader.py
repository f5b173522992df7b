"""One version of the reference stores, each read when it is first needed."""

from collections.abc import Callable
from functools import cache

import pyarrow as pa

from etlcore.following.asked import Asked
from etlcore.formulas.reference.currencies import Currencies
from etlcore.formulas.reference.fiscal import FiscalVariants
from etlcore.formulas.reference.languages import Languages
from etlcore.formulas.reference.units import Units


class ReferenceData:
    def __init__(
        self, read: Callable[[str], pa.Table], note: Callable[[Asked], None] = lambda asked: None
    ) -> None:
        """`read` gives all rows of a built-in store, by its name. `note` is told the keys that were used."""
        table = cache(read)
        self.languages = Languages(table, note)
        self.currencies = Currencies(table, note)
        self.units = Units(table, note, self.languages)
        self.fiscal = FiscalVariants(table, note)
