"""The spellings of a missing value, in fields that hold no text."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import byte_lengths, bytes_of
from etlcore.staging.cells import trimmed

_NULLS = ("null", r"\n")  # As databases export them, in lower case.


def spelled_empty(column: pa.Array, spellings: Sequence[str]) -> pa.Array | None:
    """Which cells spell an empty value, in any letter case. None if it is plain that none does."""
    if not spellings and (bytes_of(column).max(initial=0) < ord("N") or not _has_short_cell(column)):
        return None
    known = pc.utf8_lower(pa.array([*_NULLS, *(spelling.strip() for spelling in spellings)]))
    return pc.is_in(pc.utf8_lower(trimmed(column)), known)


def emptied(column: pa.Array, spellings: Sequence[str]) -> pa.Array:
    is_empty = spelled_empty(column, spellings)
    return pc.if_else(is_empty, "", column) if is_empty is not None and is_empty.true_count else column


def _has_short_cell(column: pa.Array) -> bool:
    lengths = byte_lengths(column)
    return bool(((lengths == len("NULL")) | (lengths == len(r"\N"))).any())
