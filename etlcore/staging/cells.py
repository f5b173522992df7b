"""Quick looks at columns of text, which spare most columns a pass over each cell."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import bytes_of, cell_starts

# Old exports pad with NUL and end with Ctrl+Z; joined files have byte order marks in their middle.
BLANKS = " \t\f\0\x1a\xa0\ufeff"


def trimmed(column: pa.Array) -> pa.Array:
    # As signed bytes, those outside ASCII are below the space too.
    may_have_blanks = bytes_of(column).view(np.int8).min(initial=127) <= ord(" ")
    return pc.utf8_trim(column, BLANKS) if may_have_blanks else column


def first_bytes(column: pa.Array, skipped: int = 0) -> np.ndarray:
    """One for each cell. For a cell that is too short it is any, so this only tells what no cell has."""
    data = bytes_of(column)[skipped:]
    return data.take(cell_starts(column), mode="clip") if len(data) else np.zeros(len(column), np.uint8)


def rewritten(column: pa.Array, chosen: pa.Array, rewrite: Callable[[str], str]) -> pa.Array:
    """Rewrites the chosen cells, each distinct one once."""
    if not chosen.true_count:
        return column
    distinct = column.filter(chosen).dictionary_encode()
    texts = pa.array([rewrite(text) for text in distinct.dictionary.to_pylist()], pa.string())
    return pc.replace_with_mask(column, chosen, texts.take(distinct.indices))


def unlike(column: pa.Array, pattern: str) -> pa.Array:
    return pc.invert(pc.match_substring_regex(column, f"^(?:{pattern})$"))
