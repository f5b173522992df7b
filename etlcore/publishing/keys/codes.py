"""Whether a file spells its codes otherwise than earlier files did, by a few of them."""

from collections import Counter
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

_SAMPLED = 50
_POINT = ".0"  # As pandas writes a column of whole numbers that has a gap.
_MOST_LISTED = 5

Sample = Sequence[str]  # Of one field in one file.


def smallest_codes(cells: pa.Array) -> list[str]:
    """The smallest numbers are those that get zeros, and two files are likely to share them."""
    codes = cells.filter(pc.ascii_is_decimal(cells)).unique()
    if not len(codes) and pc.ends_with(cells, _POINT).true_count:
        codes = cells.filter(pc.not_equal(cells, "")).unique()
        if pc.match_substring_regex(codes, r"^[0-9]+\.0$").false_count:
            return []
    bare = pc.ascii_ltrim(codes, "0")
    keys = pa.table({"length": pc.binary_length(bare), "bare": bare})
    smallest = pc.bottom_k_unstable(keys, _SAMPLED, keys.column_names) if len(codes) else pa.array([], "int8")
    return sorted(code for code in codes.take(smallest).to_pylist() if _bare(code))


def earlier_spellings(earlier: Sequence[Sample], now: Sample) -> dict[str, str]:
    """The codes that were last written otherwise, each with that spelling. `earlier` has the latest last.

    None are if zeros belong to single codes, which shows in files that have no one way to write them.
    """
    clear = [each for each in earlier if each and not _twins(each)]
    if not clear or (any(map(_twins, earlier)) and not all(map(filled_length, clear))):
        return {}
    accepted = {bare for each in earlier for bare in _twins(each)}
    known = _last_spelled([each for each in clear if _is_regular(each) or _is_regular(now)])
    met = {code: known[bare] for code in now if (bare := _bare(code)) in known and bare not in accepted}
    changed = {code: old for code, old in met.items() if code != old}
    lengths = set(map(filled_length, clear))
    if len(lengths) == 1 and (length := lengths.pop()) and met and not accepted:
        # A code that is new has lost its zeros if its file has no others, or has it with them too.
        short = (code for code in now if len(_digits(code)) < length)
        lost = (code for code in short if not _widths(now) or _bare(code) in _twins(now))
        return changed | {code: _bare(code).zfill(length) for code in lost}
    if sum(code.startswith("0") for code in now) > 1 and (
        _is_regular(now) or (len(changed) > 1 and len(_widths(now)) == 1 and not any(map(_widths, clear)))
    ):
        return changed
    width = max(map(len, (*changed, *changed.values())), default=0)
    is_partial = _twins(now) or any(len(_bare(code)) < width for code in met if code not in changed)
    return {} if is_partial else changed


def as_before(
    value: str, earlier: Sequence[Sample], now: Sample, changed: Mapping[str, str]
) -> tuple[str, str]:
    """A formula that spells a value as the earlier files did, and how in words. Empty if there is none."""
    known = _last_spelled([each for each in earlier if not _twins(each)]).values()
    length, point = min(_widths(list(known)), default=0), _POINT * any(map(_has_point, known))
    if any(code != _bare(code).zfill(length) + point for code in known):
        if len(now) >= _SAMPLED or len(changed) > _MOST_LISTED:
            return "", ""
        tests = "".join(f"IF({value} = '{code}', '{old}', " for code, old in changed.items())
        return f"{tests}{value}{')' * len(changed)}", "code by code"
    how = []
    if not point and any(map(_has_point, now)):
        value = f"IF(RIGHT(2, {value}) = '{_POINT}', LEFT(STR_LEN({value}) - 2, {value}), {value})"
        how.append(f'without "{_POINT}"')
    if length:
        filled, bare = f"ALPHA_IN({value}, {length})", f"ALPHA_OUT({value})"
        has_longer = any(len(_bare(code)) > length for code in (*known, *now))
        value = f"IF(STR_LEN({bare}) < {length}, {filled}, {bare})" if has_longer else filled
        how.append(f"filled with zeros to {length} digits")
    elif _widths(now):
        value = f"ALPHA_OUT({value})"
        how.append("without leading zeros")
    if point:
        value = f"IF(IS_INTEGER({value}), {value} & '{_POINT}', {value})"
        how.append(f'with "{_POINT}"')
    return value, " and ".join(how)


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


def _last_spelled(samples: Sequence[Sample]) -> dict[str, str]:
    return {_bare(code): code for each in samples for code in each}


def _twins(codes: Sample) -> set[str]:
    return {bare for bare, count in Counter(map(_bare, codes)).items() if count > 1}


def _widths(codes: Sample) -> set[int]:
    return {len(_digits(code)) for code in codes if code.startswith("0")}


def _has_point(code: str) -> bool:
    return code.endswith(_POINT)


def _digits(code: str) -> str:
    return code.removesuffix(_POINT)


def _bare(code: str) -> str:
    return _digits(code).lstrip("0")
