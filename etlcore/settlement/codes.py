"""Whether a file writes its codes with other leading zeros than earlier files did, by a few of them."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

_SAMPLED = 50

Sample = Sequence[str]  # Of one field in one file.


def smallest_codes(cells: pa.Array) -> list[str]:
    """The smallest numbers are those that get zeros, and two files are likely to share them."""
    codes = cells.filter(pc.ascii_is_decimal(cells)).unique()
    bare = pc.ascii_ltrim(codes, "0")
    keys = pa.table({"length": pc.binary_length(bare), "bare": bare})
    smallest = pc.bottom_k_unstable(keys, _SAMPLED, keys.column_names) if len(codes) else pa.array([], "int8")
    return sorted(code for code in codes.take(smallest).to_pylist() if _bare(code))


def earlier_spellings(earlier: Sequence[Sample], now: Sample) -> dict[str, str]:
    """The codes that were last written otherwise, each with that spelling. `earlier` has the latest last.

    None are if zeros belong to single codes: if a file has both 42 and 042, or only some codes differ.
    """
    if any(len(set(map(_bare, each))) < len(each) for each in (*earlier, now)):
        return {}
    alike = (each for each in earlier if _is_regular(each) or _is_regular(now))
    known = {_bare(code): code for each in alike for code in each}
    met = {code: known[_bare(code)] for code in now if _bare(code) in known}
    changed = {code: old for code, old in met.items() if code != old}
    width = max(map(len, (*changed, *changed.values())), default=0)
    return {} if any(len(_bare(code)) < width for code in met if code not in changed) else changed


def may_differ(one: Sample, other: Sample) -> bool:
    """Also where they share no code: one fills its codes to a length that the other does not."""

    def is_unfilled(filled: Sample, codes: Sample) -> bool:
        width, lengths = max(_widths(filled), default=0), set(map(len, filled))
        return any(len(code) not in lengths and len(_bare(code)) < width for code in codes)

    return is_unfilled(one, other) or is_unfilled(other, one) or bool(earlier_spellings([one], other))


def filled_length(codes: Sample) -> int | None:
    """0 if none has a leading zero. None if they are not filled to one length."""
    if not (widths := _widths(codes)):
        return 0
    return max(widths) if set(map(len, codes)) == {max(widths)} else None


def _is_regular(codes: Sample) -> bool:
    """Unlike the numbers that many suppliers give their invoices."""
    return filled_length(codes) is not None


def _widths(codes: Sample) -> set[int]:
    return {len(code) for code in codes if code.startswith("0")}


def _bare(code: str) -> str:
    return code.lstrip("0")
