"""Comparing staged records by some of their fields."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text
from etlcore.columns import contiguous, counting
from etlcore.fields import DEFECT, NOTATION, RECORD, Field, Structure
from etlcore.messages import MessageLog
from etlcore.staging.typing import cast_staged

_SEPARATOR = "\x1f"


def columns_behind(fields: Sequence[Field]) -> list[str]:
    """Those of a staged package that `key_texts` may read."""
    return [*(field.name for field in fields), DEFECT, NOTATION]


def key_texts(staged: pa.Table, fields: Sequence[Field]) -> pa.Array:
    """A text for each record that is equal where the values are, as for `7` and `007` in a number."""
    if DEFECT in staged.column_names:
        staged = staged.drop_columns(DEFECT).append_column(DEFECT, pa.nulls(staged.num_rows, pa.string()))
    return pc.binary_join_element_wise(*(_values(staged, field) for field in fields), _SEPARATOR)


def _values(staged: pa.Table, field: Field) -> pa.Array:
    """A value that cannot be cast stands for itself."""
    written = as_text(staged[field.name])
    if DEFECT not in staged.column_names:
        return written
    typed = cast_staged(staged, Structure("", (field,)), MessageLog())
    if typed.num_rows == staged.num_rows:
        return as_text(typed[field.name])
    is_cast = pc.is_in(counting(staged.num_rows, 1), contiguous(typed[RECORD]))
    return pc.replace_with_mask(written, is_cast, as_text(typed[field.name]))
