"""What exports put around a cell so that a spreadsheet leaves it alone. It is no part of the value."""

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.staging.cells import first_bytes

# Which guards a file may have. Any table that a spreadsheet opens may have a formula such as ="0001".
FORMULAS, NONE = "", "none"
APOSTROPHES = "apostrophes"  # Also '=text, as a destination for spreadsheets writes it.

FORMULA_GUARD = r'^="((?:[^"]|"")*)"$'
APOSTROPHE_GUARD = "^'('*[-=+@\t\r])"


def unguarded(column: pa.Array, guards: str = FORMULAS) -> pa.Array:
    if guards == NONE:
        return column
    first, bare = first_bytes(column), column
    if guards == APOSTROPHES and ord("'") in first:
        bare = pc.replace_substring_regex(column, APOSTROPHE_GUARD, r"\1", max_replacements=1)
    if ord("=") not in first:
        return bare
    texts = pc.replace_substring(pc.utf8_slice_codeunits(column, 2, -1), '""', '"')
    return pc.if_else(pc.match_substring_regex(column, FORMULA_GUARD), texts, bare)


def guarded(text: str) -> str:
    """A cell that is read as exactly this text."""
    return '="' + text.replace('"', '""') + '"'
