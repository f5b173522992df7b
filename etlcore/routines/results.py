"""Checks what a routine returned, and gives each value its field's type."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import WRONG_KIND, Cast, Failure, cast
from etlcore.columns import contiguous, empty_column
from etlcore.fields import CONTROL_COLUMNS, RECORD, RECORDMODE, RULE_GROUP, Field, FieldType, Structure
from etlcore.messages import Message, MessageKind
from etlcore.rounding import Roundings, cast_rounding, roundings
from etlcore.routines.faults import Cause, RoutineFault
from etlcore.routines.places import Place
from etlcore.routines.shapes import shape_fault

# Python values that travel as text, with the kinds of field that round them but would refuse that text.
ROUNDED_FROM_TEXT = {("decimal", "int"), ("time", "time")}


@dataclass(frozen=True)
class Returned:
    rows: pa.Table
    failures: dict[int, Message]  # By row index. Such a row holds the empty value.
    keep_order: bool = False


class RuleValues(NamedTuple):
    values: pa.Array
    failures: dict[int, Message]  # By row index.
    skipped: pa.Array  # True where the routine raised SkipRecord.
    rounded: Roundings  # Of values that it only passed on.


def cast_returned(column: pa.Array | pa.ChunkedArray, field_type: FieldType) -> Cast:
    """Python values of mixed types arrive as a struct with a member for each type, one of them set."""
    column = contiguous(column)
    if not pa.types.is_struct(column.type):
        return _cast_plain(column, field_type)
    values, failures, may_be_rounded = empty_column(field_type, len(column)), {}, False
    for member, part in zip(column.type.names, column.flatten(), strict=True):
        if member == "unusable":
            for row in pc.indices_nonzero(part.is_valid()).to_pylist():
                shown = str(part[row].as_py())
                failures[row] = Failure(
                    WRONG_KIND, shown, f"{shown} is no text, number, date or truth value."
                )
        else:
            typed = _cast_member(member, part, field_type)
            may_be_rounded |= typed.may_be_rounded
            values = pc.if_else(part.is_valid(), typed.values, values)
            failures |= typed.failures
    return Cast(values, failures, may_be_rounded)


def parts_of(column: pa.Array, typed: Cast, field_type: FieldType) -> Iterator[tuple[pa.Array, Cast]]:
    """The values of each type in a returned column, with what `cast_returned` has made of them."""
    if not pa.types.is_struct(column.type):
        yield column, typed
        return
    for member, part in zip(column.type.names, column.flatten(), strict=True):
        if member != "unusable":
            yield part, _cast_member(member, part, field_type)


def cast_key(column: pa.Array | pa.ChunkedArray, field_type: FieldType) -> tuple[pa.Array, list[int]]:
    """For values to search by. Also gives the rows that no stored value can equal."""
    typed = cast_returned(column, field_type)
    parts = parts_of(contiguous(column), typed, field_type)
    return typed.values, [*typed.failures, *(row for part in parts for row in roundings(*part, field_type))]


def _cast_member(member: str, part: pa.Array, field_type: FieldType) -> Cast:
    if (member, field_type.kind) in ROUNDED_FROM_TEXT:
        return replace(cast_rounding(part, field_type), may_be_rounded=True)
    return _cast_plain(part, field_type)


def _cast_plain(column: pa.Array, field_type: FieldType) -> Cast:
    """pandas makes floats of integers beside a null, and above 2^53 that changes them without a word."""
    typed = cast(column, field_type)
    if not pa.types.is_float64(column.type) or field_type.kind not in ("int", "dec", "numc"):
        return typed
    is_blurred = pc.greater_equal(pc.abs(column), 2.0**53).fill_null(False)
    failures = {}
    for row in pc.indices_nonzero(is_blurred).to_pylist():
        shown = f"{column[row].as_py():.17g}"
        text = f'"{shown}" is a float, too large to be exact. Keep it an int, as dtype=object does.'
        failures[row] = Failure(WRONG_KIND, shown, text)
    if not failures:
        return typed
    return Cast(
        pc.if_else(is_blurred, empty_column(field_type, len(column)), typed.values),
        failures | typed.failures,
        typed.may_be_rounded,
    )


def failure_messages(typed: Cast, field: Field, records: pa.Array | None, by: Place) -> dict[int, Message]:
    return {
        row: Message(
            MessageKind("E", "VALUE", failure.number),
            f"Field {field.name}: {failure.text}",
            record=None if records is None else records[row].as_py(),
            field=field.name,
            value=failure.value,
            routine="/".join(by.path),
        )
        for row, failure in typed.failures.items()
    }


def cast_package(
    returned: pa.Table,
    given: pa.Table,
    output: Structure,
    trusted: Sequence[str],
    by: Place,
    on_cast: Callable[[pa.ChunkedArray, Cast, Field], None],
) -> tuple[pa.Table, dict[int, Message]]:
    """`trusted` names the columns that have their field's type already."""
    if fault := shape_fault(returned.column_names, output):
        raise RoutineFault(Cause.SHAPE, fault)
    control = _control_columns(returned, given)
    columns, failures = {}, dict[int, Message]()
    for field in output:
        if field.name in trusted:
            columns[field.name] = returned[field.name]
        elif field.name not in CONTROL_COLUMNS:
            typed = cast_returned(returned[field.name], field.type)
            on_cast(returned[field.name], typed, field)
            columns[field.name] = typed.values
            failures = failure_messages(typed, field, control.get(RECORD), by) | failures
    return pa.table(columns | control), failures


def _control_columns(returned: pa.Table, given: pa.Table) -> dict[str, pa.Array]:
    control = {}
    if RECORD in returned.column_names:
        control[RECORD] = _record_numbers(returned[RECORD])
        check_records(control[RECORD], given)
    for name in (RECORDMODE, RULE_GROUP):
        if name in returned.column_names:
            control[name] = text_or_null(returned[name])
    return control


def text_or_null(column: pa.ChunkedArray) -> pa.Array:
    typed = cast_returned(column, FieldType("text"))
    for failure in typed.failures.values():
        raise RoutineFault(Cause.SHAPE, f"{failure.text} Return text.")
    return (
        pc.if_else(contiguous(column).is_valid(), typed.values, None) if column.null_count else typed.values
    )


def _record_numbers(column: pa.ChunkedArray) -> pa.Array:
    if column.type == pa.int64():
        return contiguous(column)
    typed = cast_returned(column, FieldType("dec", 27, 9))
    for failure in typed.failures.values():
        raise _invented(failure.value)
    fractions = typed.values.filter(pc.not_equal(typed.values, pc.trunc(typed.values)))
    if len(fractions):
        raise _invented(fractions[0].as_py().normalize())
    return typed.values.cast(pa.int64())


def check_records(numbers: pa.Array, given: pa.Table) -> None:
    known = contiguous(given[RECORD]) if RECORD in given.column_names else pa.array([], pa.int64())
    numbers = numbers.drop_null()
    if not len(numbers) or numbers.equals(known):
        return
    invented = numbers.filter(pc.invert(pc.is_in(numbers, value_set=known)))
    if len(invented):
        raise _invented(invented[0].as_py())


def _invented(number: object) -> RoutineFault:
    return RoutineFault(
        Cause.INVENTED_RECORD,
        f"It used RECORD {number}, which is not in its package. Leave RECORD as it is: "
        "a copy keeps the number of its origin, and a new row has none.",
    )
