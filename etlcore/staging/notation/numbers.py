"""Numbers as people and programs write them."""

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import bytes_of
from etlcore.staging.cells import rewritten, unlike

UNREADABLE = "?"  # Stands in for a cell that the notation cannot read, so that it fits no type.

_SPACE = "[ \t\xa0\u202f\u2009]"
_MINUS = "[-−–]"
_SYMBOL = f"{_SPACE}*[$€£¥₹]?{_SPACE}*"
_NO_CENTS = "[-–—]{1,2}"  # Prices are written as 5.- or 5,-- in Switzerland and Germany.
# The accounting format shows zero as a dash beside the currency sign.
_ZERO = f"^'?{_SPACE}*(?:[$€£¥₹]{_SPACE}*{_MINUS}|{_MINUS}{_SPACE}*[$€£¥₹]){_SPACE}*$"
_WIDE = str.maketrans("０１２３４５６７８９．，－＋（）￥", "0123456789.,-+()¥")
_FIRST_WIDE_BYTE = 0xEF
_EXPONENT = "[eE][+-]?[0-9]+"


def _pattern(decimal: str) -> str:
    other = "," if decimal == "." else r"\."
    groups = "|".join(f"(?:{mark}[0-9]{{3}})+" for mark in (other, _SPACE, "['’]"))
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if decimal == "." else ""
    fraction = f"(?:[{decimal}](?:[0-9]*|{_NO_CENTS}))?"
    grouped = f"(?:[1-9][0-9]{{0,2}}(?:{groups}){lakhs}){fraction}"
    ungrouped = f"(?:[0-9]+{fraction}|[{decimal}][0-9]+)(?:{_EXPONENT})?"
    amount = f"{_SYMBOL}(?:{grouped}|{ungrouped}){_SYMBOL}"
    return rf"^'?{_SYMBOL}(?:(?:\+|{_MINUS})?{amount}|{amount}(?:\+|{_MINUS})|\({amount}\)){_SYMBOL}$|{_ZERO}"


_PATTERNS = {decimal: _pattern(decimal) for decimal in ".,"}


def canonical_numbers(column: pa.Array, decimal: str) -> pa.Array:
    data = bytes_of(column)
    if ord("0") <= data.min(initial=ord("0")) and data.max(initial=0) <= ord("9"):
        return column  # Digits read the same in any notation, and a search of each cell is slow.
    group = "," if decimal == "." else "."
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})+"
    is_odd = unlike(column, f"(?:-?(?:{whole})(?:[{decimal}][0-9]+)?)?")
    numbers = pc.replace_substring(column, group, "") if ord(group) in bytes_of(column) else column
    numbers = numbers if decimal == "." else pc.replace_substring(numbers, ",", ".")
    if not is_odd.true_count:
        return numbers
    odd = column.filter(is_odd)
    return pc.replace_with_mask(numbers, is_odd, _canonical(odd, decimal))


def _canonical(column: pa.Array, decimal: str) -> pa.Array:
    column = pc.replace_substring_regex(_narrow(column), _ZERO, "0")
    is_number = pc.match_substring_regex(column, _PATTERNS[decimal])
    column = pc.replace_substring_regex(column, f"([0-9])[{decimal}]{_NO_CENTS}", r"\1")
    bare = pc.utf8_trim(column, " \t\xa0\u202f\u2009$€£¥₹()+-−–'")
    for mark in ("," if decimal == "." else ".", *" \t\xa0\u202f\u2009'’"):
        if mark.encode()[-1] in bytes_of(bare):
            bare = pc.replace_substring(bare, mark, "")
    is_negative = pc.match_substring_regex(column, rf"^[^0-9]*(?:{_MINUS}|\()|{_MINUS}[^0-9]*$")
    signed = pc.binary_join_element_wise(pc.if_else(is_negative, "-", ""), bare, "")
    numbers = signed if decimal == "." else pc.replace_substring(signed, ",", ".")
    return pc.if_else(is_number, numbers, pc.if_else(pc.utf8_is_space(column), "", UNREADABLE))


def _narrow(column: pa.Array) -> pa.Array:
    """East Asian keyboards type full-width digits and signs."""
    if bytes_of(column).max(initial=0) < _FIRST_WIDE_BYTE:
        return column
    return rewritten(column, pc.match_substring_regex(column, "[０-９]"), lambda text: text.translate(_WIDE))


def is_number(text: str, decimal: str) -> bool:
    return pc.match_substring_regex(text, _PATTERNS[decimal]).as_py() is True


def numbers_among(column: pa.Array) -> pa.Array:
    """The cells that are numbers with either decimal mark."""
    return pc.match_substring_regex(column, "|".join(_PATTERNS.values()))


def decimal_evidence(column: pa.Array) -> tuple[dict[str, pa.Array], pa.Array] | None:
    """The cells that only one decimal mark explains, and those whose value depends on it."""
    column = _narrow(column)
    data = bytes_of(column)
    if ord(".") not in data and ord(",") not in data:
        return None
    point, comma = (pc.match_substring_regex(column, _PATTERNS[decimal]) for decimal in ".,")
    has_mark = pc.match_substring_regex(column, "[.,]")
    votes = {".": pc.and_not(point, comma), ",": pc.and_not(comma, point)}
    return votes, pc.and_(pc.and_(point, comma), has_mark)
