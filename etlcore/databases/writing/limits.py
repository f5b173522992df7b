"""Values that a destination would cut or round without a word. They turn the request red instead."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text, quoted
from etlcore.databases.writing.faults import VALUE_WOULD_CHANGE, fault
from etlcore.fields import Field, Structure
from etlcore.stores.activation.faults import key_text

FLOAT_DIGITS = 15  # Any decimal number of so many digits comes back from a float unchanged.


@dataclass(frozen=True)
class Limit:
    field: str
    is_exceeded: Callable[[pa.ChunkedArray], pa.Array]
    text: str  # Follows the value in a sentence.


def within(limits: Iterable[Limit], structure: Structure, rows: pa.Table) -> pa.Table:
    """The same rows, if no value exceeds a limit."""
    for limit in limits:
        if limit.field not in rows.column_names:
            continue
        if (row := pc.index(limit.is_exceeded(rows[limit.field]), True).as_py()) >= 0:
            record = rows.slice(row, 1)
            value = as_text(record[limit.field])[0].as_py()
            key = f" for the key {key_text(record, structure.key)}" if structure.key else ""
            text = f"field {limit.field}{key}: {quoted(value)} {limit.text}"
            raise fault(VALUE_WOULD_CHANGE, structure, text, limit.field, value[:1000])
    return rows


def only_within(limits: Iterable[Limit], rows: pa.Table) -> pa.Table:
    """The rows in which no value exceeds a limit."""
    for limit in limits:
        if limit.field in rows.column_names:
            rows = rows.filter(pc.invert(limit.is_exceeded(rows[limit.field]).fill_null(False)))
    return rows


def at_most_characters(field: Field, most: int, holder: str, remedy: str) -> Limit:
    text = f"is longer than the {most:,} characters that {holder} holds. {remedy}"
    return Limit(field.name, lambda values: pc.greater(pc.utf8_length(values), most), text)


def at_most_digits(field: Field, holder: str, remedy: str) -> Limit:
    """For a holder that keeps numbers as floats."""

    def is_exceeded(values: pa.ChunkedArray) -> pa.Array:
        significant = pc.utf8_trim(pc.replace_substring(as_text(values), ".", ""), "-0")
        return pc.greater(pc.binary_length(significant), FLOAT_DIGITS)

    text = f"would be rounded, as {holder} keeps {FLOAT_DIGITS} digits. {remedy}"
    return Limit(field.name, is_exceeded, text)


def at_most_decimals(field: Field, most: int, holder: str, remedy: str) -> Limit:
    """Of a number, or of a timestamp's seconds."""
    surplus = rf"\.[0-9]{{{most}}}[0-9]*[1-9]"
    text = f"would be rounded, as {holder} keeps {most} decimals. {remedy}"
    return Limit(field.name, lambda values: pc.match_substring_regex(as_text(values), surplus), text)


def whole_multiples(field: Field, zeros: int, holder: str, remedy: str) -> Limit:
    """For a holder that rounds to tens, hundreds or more."""
    surplus = rf"[1-9][0-9]{{0,{zeros - 1}}}(\.|$)|\.[0-9]*[1-9]"
    text = f"would be rounded, as {holder} keeps multiples of {10**zeros:,}. {remedy}"
    return Limit(field.name, lambda values: pc.match_substring_regex(as_text(values), surplus), text)


def only_such(field: Field, is_kept: Callable[[str], bool], text: str) -> Limit:
    """For a holder that takes few different texts."""

    def is_exceeded(values: pa.ChunkedArray) -> pa.Array:
        others = [value for value in pc.unique(values).drop_null().to_pylist() if not is_kept(value)]
        return pc.is_in(values, pa.array(others, values.type))

    return Limit(field.name, is_exceeded, text)
