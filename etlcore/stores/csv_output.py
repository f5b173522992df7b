"""A query's result as CSV: dates as ISO, decimals with their scale, null as an empty cell."""

import json
from collections.abc import Callable
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text
from etlcore.errors import LoadlightError


class TextStream(Protocol):
    def write(self, text: str, /) -> object: ...


def write_csv(reader: pa.RecordBatchReader, output: TextStream, delimiter: str = ",") -> None:
    output.write(_lines([pa.array([name]) for name in reader.schema.names], delimiter))
    for batch in reader:
        if batch.num_rows:
            output.write(_lines([_cells(column) for column in batch.columns], delimiter))


def _lines(columns: list[pa.Array], delimiter: str) -> str:
    # Arrow's own writer quotes either every text or none. A line of one empty cell must not look blank,
    # and a last tab must not be trimmed from behind the apostrophe that guards it.
    needs_quotes = f'["\\x{{{ord(delimiter):x}}}\r\n]|\t$' + ("" if len(columns) > 1 else "|^$")
    cells = [pc.if_else(pc.match_substring_regex(c, needs_quotes), _in_quotes(c), c) for c in columns]
    return "\n".join(pc.binary_join_element_wise(*cells, delimiter).to_pylist()) + "\n"


def _in_quotes(cells: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_time(column.type):
        return pc.replace_substring_regex(as_text(column), r"\.0+$", "")
    if pa.types.is_nested(column.type):
        convert: Callable[[Any], str] = _json
    elif pa.types.is_interval(column.type):
        convert = _duration
    elif pa.types.is_binary(column.type):
        convert = bytes.hex
    else:
        return as_text(column)
    try:
        values = column.to_pylist()
    except (ValueError, OverflowError) as error:
        text = "A list or struct holds a time with nanoseconds, or past the year 9999. Cast it to text."
        raise LoadlightError(text) from error
    return pa.array(["" if value is None else convert(value) for value in values], pa.string())


def _json(value: object) -> str:
    return json.dumps(value, default=str, ensure_ascii=False)


def _duration(value: pa.MonthDayNano) -> str:
    seconds = f"{value.nanoseconds / 10**9:.6f}".rstrip("0").rstrip(".")
    return f"P{value.months}M{value.days}DT{seconds}S"
