"""Samples as plain JSON: columns of canonical text, which are cast back to the same values."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text
from etlcore.columns import counting
from etlcore.fields import DEFECT, LINE, POSITION, RECORD, RECORDMODE, Structure
from etlcore.messages import MessageLog
from etlcore.staging.typing import cast_staged

RECORDS = 100
MAX_BYTES = 2_000_000

Columns = dict[str, list[Any]]


def as_staged_text(staged: pa.Table, structure: Structure) -> pa.Table:
    """A package that was staged for another version of the source, in a form that can be cast to this one."""
    columns = {name: staged[name] for name in staged.column_names}
    blank = pa.repeat("", staged.num_rows)
    columns |= {name: as_text(columns[name]) if name in columns else blank for name in structure.names}
    return pa.table({DEFECT: pa.nulls(staged.num_rows, pa.string())} | columns)


def sample_of(
    packages: Iterable[pa.Table], structure: Structure, mode_field: str, log: MessageLog
) -> Columns:
    """The first records that can be cast. The log gets the errors of those that were passed over."""
    parts: list[pa.Table] = []
    for staged in packages:
        rows = cast_staged(as_staged_text(staged, structure), structure, log)
        read = staged.take(pc.subtract(rows[RECORD], 1))
        if mode_field:
            modes = rows[structure[mode_field].name]
        else:
            modes = read[RECORDMODE] if RECORDMODE in read.column_names else pa.repeat("", rows.num_rows)
        lines = read[LINE].cast(pa.int64()) if LINE in read.column_names else pa.nulls(len(rows), pa.int64())
        parts.append(
            pa.table({name: rows[name] for name in structure.names} | {RECORDMODE: modes, LINE: lines})
        )
        if sum(map(len, parts)) >= RECORDS:
            break
    return columns_of(pa.concat_tables(parts).slice(0, RECORDS), structure) if parts else {RECORDMODE: []}


def columns_of(rows: pa.Table, structure: Structure) -> Columns:
    while rows.nbytes > MAX_BYTES and rows.num_rows > 1:
        rows = rows.slice(0, rows.num_rows // 2)
    lines = rows[LINE].to_pylist() if LINE in rows.column_names else [None] * rows.num_rows
    return {name: as_text(rows[name]).to_pylist() for name in (*structure.names, RECORDMODE)} | {LINE: lines}


def staged_of(columns: Columns) -> pa.Table:
    count = len(columns[RECORDMODE])
    arrays = {
        name: pa.array(values, pa.int64() if name == LINE else pa.string())
        for name, values in columns.items()
    }
    return pa.table(arrays | {DEFECT: pa.nulls(count, pa.string()), POSITION: counting(count, 1)})


def rows_of(columns: Columns, structure: Structure) -> pa.Table:
    """As they meet the rules."""
    staged = staged_of(columns)
    rows = cast_staged(staged, structure, MessageLog())
    return rows if RECORDMODE in rows.column_names else rows.append_column(RECORDMODE, staged[RECORDMODE])
