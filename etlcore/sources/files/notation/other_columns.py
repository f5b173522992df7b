"""What a column that is no declared number or date shows of the notation.

Nobody has said what such a column holds, so it counts only if nothing else explains its cells as well.
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.staging.notation.dates import order_evidence
from etlcore.staging.notation.numbers import decimal_evidence, numbers_among

_EXAMINED = 1000  # Distinct cells of a column.
_LONGEST = 60
_MOST = 0.9
_PERIOD = re.compile(r"0*([0-9]|[1-4][0-9]|5[0-3])[.,](19|20)[0-9]{2}|(19|20)[0-9]{2}[.,]0?[0-5]?[0-9]")
_DATE = r"^(?:[0-9]{1,2}[-/][0-9]{1,2}[-/](?:19|20|99)[0-9]{2}|[0-9]{1,2}/[0-9]{1,2}/[0-9]{2})(?:[ T,]|$)"


def decimal_witnesses(column: pa.Array, has_typed_numbers: bool) -> dict[str, pa.Array]:
    """By decimal mark, the cells that show it. Numbers that a file holds as such always have a point."""
    if not (evidence := decimal_evidence(column)) or not _is_mostly(numbers_among(column), column):
        return {}
    votes = {mark: cells for mark, cells in evidence[0].items() if cells.true_count}
    if len(votes) != 1:
        return {}
    ((mark, cells),) = votes.items()
    distinct = column.filter(cells).unique()[:_EXAMINED].to_pylist()
    texts = [text.strip(" +") for text in distinct if len(text) <= _LONGEST]
    if has_typed_numbers and mark == ".":
        texts = [text for text in texts if not re.fullmatch(r"-?[0-9]+\.[0-9]+([eE].*)?", text)]
    return votes if _are_amounts(texts, mark, evidence[1].true_count > 0) else {}


def order_witnesses(column: pa.Array, has_typed_numbers: bool) -> dict[str, pa.Array]:
    """By order, the cells that show it. A code such as 20-12-45 is no date."""
    if not (evidence := order_evidence(column)):
        return {}
    is_date = pc.match_substring_regex(column, _DATE)
    votes = {order: pc.and_(cells, is_date) for order, cells in evidence[0].items()}
    votes = {order: cells for order, cells in votes.items() if cells.true_count}
    is_possible = pc.or_(
        evidence[1], pc.match_substring_regex(column, r"^(?:0?[1-9]|1[0-2])\D(?:0?[1-9]|1[0-2])\D")
    )
    for cells in votes.values():
        is_possible = pc.or_(is_possible, cells)
    return votes if len(votes) == 1 and _is_mostly(pc.and_(is_date, is_possible), column) else {}


def _is_mostly(cells: pa.Array, column: pa.Array) -> bool:
    """Cells without a digit, such as n/a, say nothing against it."""
    return bool(cells.true_count >= _MOST * pc.match_substring_regex(column, "[0-9]").true_count)


def _are_amounts(texts: list[str], mark: str, has_single_groups: bool) -> bool:
    if any(re.search(r"[^0-9.,+eE]|\..*,|,.*\.", text) for text in texts):
        return True  # No code has a minus, a currency or both marks.
    if any(re.match("0[0-9]", text) for text in texts):
        return False
    if not all(re.fullmatch("[0-9]+(?:[.,][0-9]+)+", text) for text in texts):
        return any(re.search("^[.,]|[eE]", text) for text in texts)  # And not just ordinals, such as 1.
    if pairs := [(whole, rest) for whole, _, rest in (text.partition(mark) for text in texts) if rest]:
        if all(_PERIOD.fullmatch(mark.join(pair)) for pair in pairs):
            return False
        return _have_decimal_commas(pairs) if mark == "," else _have_decimal_points(pairs)
    # Only groups are left. Account numbers have one length, and addresses and lists start with a full group.
    has_lengths = has_single_groups or len(set(map(len, texts))) > 1
    return has_lengths and any(re.fullmatch(r"[0-9]{1,2}(\D[0-9]{3}){2}", text) for text in texts)


def _have_decimal_commas(pairs: list[tuple[str, str]]) -> bool:
    """Or else they are lists of two, such as 1,2 or 4711,4712."""
    if all(len(rest) == 2 and len(whole) != 2 for whole, rest in pairs):
        return True
    if all(rest in ("5", "25", "75") for _, rest in pairs):
        return True
    if all(len(rest) == 2 for _, rest in pairs):
        return not all(int(rest) - int(whole) in (1, 10) for whole, rest in pairs)
    return not all(_may_be_list(*pair) for pair in pairs)


def _may_be_list(first: str, second: str) -> bool:
    if "0" in (first[0], second[0]):
        return False
    return len(first) == len(second) > 2 or (len(second) - len(first) <= 1 and int(first) < int(second))


def _have_decimal_points(pairs: list[tuple[str, str]]) -> bool:
    """Or else they are versions, days, times or coordinates, which have a point in any language."""
    if all(len(rest) > 3 for _, rest in pairs):
        return False
    if any(int(whole) > 31 for whole, _ in pairs):
        return True
    if not all(len(rest) == 2 for _, rest in pairs):
        return False
    are_days = all(1 <= int(rest) <= 12 for _, rest in pairs)
    are_times = all(int(whole) <= 24 and int(rest) in range(0, 60, 5) for whole, rest in pairs)
    return not (are_days or are_times)
