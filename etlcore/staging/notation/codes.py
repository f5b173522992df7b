"""Codes that a spreadsheet took for numbers, and saved without their last digits: 4.00638E+12."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import LOST_DIGITS, Failure, quoted
from etlcore.columns import bytes_of
from etlcore.fields import Field
from etlcore.staging.cells import first_bytes

# Spreadsheets show up to 11 digits. With neither a mark nor a plus sign, 1E12 may be a code as it is.
_SHORTENED = r"^[1-9](?:[.,]([0-9]+)[eE]\+?|[eE]\+)0?(1[1-9]|[23][0-9])$"


def damaged_codes(column: pa.Array, field: Field) -> dict[int, Failure]:
    """By row. An amount is none, even if it is whole."""
    kind = field.type.kind
    is_code = kind in ("int", "char", "numc", "text") or (kind == "dec" and not field.is_key_figure)
    if not is_code or field.currency or field.unit:
        return {}
    if bytes_of(column).max(initial=0) < ord("E") or not _may_have_exponent(column):
        return {}
    rows = pc.indices_nonzero(pc.match_substring_regex(column, _SHORTENED))
    cells = zip(rows.to_pylist(), column.take(rows).to_pylist(), strict=True)
    return {row: failure for row, cell in cells if (failure := _failure(cell))}


def is_damaged(text: str) -> bool:
    return _failure(text) is not None


def _may_have_exponent(column: pa.Array) -> bool:
    first = first_bytes(column)
    starts_with_digit = (first > ord("0")) & (first <= ord("9"))
    if not starts_with_digit.any():
        return False
    second = first_bytes(column, 1)[starts_with_digit]
    return any(sign in second for sign in b".,Ee")


def _failure(cell: str) -> Failure | None:
    if not (match := re.match(_SHORTENED, cell)):
        return None
    kept, whole = 1 + len(match[1] or ""), 1 + int(match[2])
    if kept >= whole:
        return None
    text = (
        f"{quoted(cell)} has only {kept} of its {whole} digits, as a spreadsheet took the code for a number. "
        "Export the file again, and do not save it from a spreadsheet, or import the column there as text. "
        "If it is an amount, make the field a float, or a dec that is a key figure and fills no key."
    )
    return Failure(LOST_DIGITS, cell, text)
