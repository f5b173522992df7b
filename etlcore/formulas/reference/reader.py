"""One version of the reference stores, each read when it is first needed."""

from collections.abc import Callable
from functools import cache

import pyarrow as pa

from etlcore.formulas.reference.currencies import Currencies
from etlcore.formulas.reference.fiscal import FiscalVariants
from etlcore.formulas.reference.languages import Languages
from etlcore.formulas.reference.units import Units


class ReferenceData:
    def __init__(self, read: Callable[[str], pa.Table]) -> None:
        """`read` gives all rows of a built-in store, by its name."""
        table = cache(read)
        self.languages = Languages(table)
        self.currencies = Currencies(table)
        self.units = Units(table, self.languages)
        self.fiscal = FiscalVariants(table)
