"""Numbers as people and programs write them."""

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import bytes_of
from etlcore.sources.cells import unlike

UNREADABLE = "?"  # Stands in for a cell that the notation cannot read, so that it fits no type.

_SPACE = "[ \t\xa0\u202f\u2009]"
_MINUS = "[-−–]"
_SYMBOL = f"{_SPACE}*[$€£¥₹]?{_SPACE}*"
_EXPONENT = "[eE][+-]?[0-9]+"


def _pattern(decimal: str) -> str:
    other = "," if decimal == "." else r"\."
    groups = "|".join(f"(?:{mark}[0-9]{{3}})+" for mark in (other, _SPACE, "['’]"))
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if decimal == "." else ""
    grouped = f"(?:[1-9][0-9]{{0,2}}(?:{groups}){lakhs})(?:[{decimal}][0-9]*)?"
    ungrouped = f"(?:[0-9]+(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:{_EXPONENT})?"
    amount = f"{_SYMBOL}(?:{grouped}|{ungrouped}){_SYMBOL}"
    return rf"^{_SYMBOL}(?:(?:\+|{_MINUS})?{amount}|{amount}(?:\+|{_MINUS})|\({amount}\)){_SYMBOL}$"


_PATTERNS = {decimal: _pattern(decimal) for decimal in ".,"}


def canonical_numbers(column: pa.Array, decimal: str) -> pa.Array:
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
    bare = pc.utf8_trim(column, " \t\xa0\u202f\u2009$€£¥₹()+-−–")
    for mark in ("," if decimal == "." else ".", *" \t\xa0\u202f\u2009'’"):
        if mark.encode()[-1] in bytes_of(bare):
            bare = pc.replace_substring(bare, mark, "")
    is_negative = pc.match_substring_regex(column, rf"^[^0-9]*(?:{_MINUS}|\()|{_MINUS}[^0-9]*$")
    signed = pc.binary_join_element_wise(pc.if_else(is_negative, "-", ""), bare, "")
    numbers = signed if decimal == "." else pc.replace_substring(signed, ",", ".")
    is_number = pc.match_substring_regex(column, _PATTERNS[decimal])
    return pc.if_else(is_number, numbers, pc.if_else(pc.utf8_is_space(column), "", UNREADABLE))


def decimal_evidence(column: pa.Array) -> tuple[dict[str, pa.Array], pa.Array] | None:
    """The cells that only one decimal mark explains, and those whose value depends on it."""
    data = bytes_of(column)
    if ord(".") not in data and ord(",") not in data:
        return None
    point, comma = (pc.match_substring_regex(column, _PATTERNS[decimal]) for decimal in ".,")
    has_mark = pc.match_substring_regex(column, "[.,]")
    votes = {".": pc.and_not(point, comma), ",": pc.and_not(comma, point)}
    return votes, pc.and_(pc.and_(point, comma), has_mark)
