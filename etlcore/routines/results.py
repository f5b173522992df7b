"""Checks what a routine returned, and gives each value its field's type."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import WRONG_KIND, Failure, Fitted, fit
from etlcore.columns import contiguous, empty_column
from etlcore.fields import CONTROL_COLUMNS, RECORD, RECORDMODE, RULE_GROUP, Field, FieldType, Structure
from etlcore.messages import Message, MessageKind
from etlcore.rounding import Roundings, fit_rounding, roundings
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


def fit_returned(column: pa.Array | pa.ChunkedArray, field_type: FieldType) -> Fitted:
    """Python values of mixed types arrive as a struct with a member for each type, one of them set."""
    column = contiguous(column)
    if not pa.types.is_struct(column.type):
        return _fit_plain(column, field_type)
    values, failures, may_be_rounded = empty_column(field_type, len(column)), {}, False
    for member, part in zip(column.type.names, column.flatten(), strict=True):
        if member == "unusable":
            for row in pc.indices_nonzero(part.is_valid()).to_pylist():
                shown = str(part[row].as_py())
                failures[row] = Failure(
                    WRONG_KIND, shown, f"{shown} is no text, number, date or truth value."
                )
        else:
            fitted = _fit_member(member, part, field_type)
            may_be_rounded |= fitted.may_be_rounded
            values = pc.if_else(part.is_valid(), fitted.values, values)
            failures |= fitted.failures
    return Fitted(values, failures, may_be_rounded)


def parts_of(column: pa.Array, fitted: Fitted, field_type: FieldType) -> Iterator[tuple[pa.Array, Fitted]]:
    """The values of each type in a returned column, with what `fit_returned` has made of them."""
    if not pa.types.is_struct(column.type):
        yield column, fitted
        return
    for member, part in zip(column.type.names, column.flatten(), strict=True):
        if member != "unusable":
            yield part, _fit_member(member, part, field_type)


def fit_key(column: pa.Array | pa.ChunkedArray, field_type: FieldType) -> tuple[pa.Array, list[int]]:
    """For values to search by. Also gives the rows that no stored value can equal."""
    fitted = fit_returned(column, field_type)
    parts = parts_of(contiguous(column), fitted, field_type)
    return fitted.values, [*fitted.failures, *(row for part in parts for row in roundings(*part, field_type))]


def _fit_member(member: str, part: pa.Array, field_type: FieldType) -> Fitted:
    if (member, field_type.kind) in ROUNDED_FROM_TEXT:
        return replace(fit_rounding(part, field_type), may_be_rounded=True)
    return _fit_plain(part, field_type)


def _fit_plain(column: pa.Array, field_type: FieldType) -> Fitted:
    """pandas makes floats of integers beside a null, and above 2^53 that changes them without a word."""
    fitted = fit(column, field_type)
    if not pa.types.is_float64(column.type) or field_type.kind not in ("int", "dec", "numc"):
        return fitted
    is_blurred = pc.greater_equal(pc.abs(column), 2.0**53).fill_null(False)
    failures = {}
    for row in pc.indices_nonzero(is_blurred).to_pylist():
        shown = f"{column[row].as_py():.17g}"
        text = f'"{shown}" is a float, too large to be exact. Keep it an int, as dtype=object does.'
        failures[row] = Failure(WRONG_KIND, shown, text)
    if not failures:
        return fitted
    return Fitted(
        pc.if_else(is_blurred, empty_column(field_type, len(column)), fitted.values),
        failures | fitted.failures,
        fitted.may_be_rounded,
    )


def failure_messages(fitted: Fitted, field: Field, records: pa.Array | None, by: Place) -> dict[int, Message]:
    return {
        row: Message(
            MessageKind("E", "VALUE", failure.number),
            f"Field {field.name}: {failure.text}",
            record=None if records is None else records[row].as_py(),
            field=field.name,
            value=failure.value,
            routine="/".join(by.path),
        )
        for row, failure in fitted.failures.items()
    }


def fit_package(
    returned: pa.Table,
    given: pa.Table,
    output: Structure,
    trusted: Sequence[str],
    by: Place,
    on_fitted: Callable[[pa.ChunkedArray, Fitted, Field], None],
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
            fitted = fit_returned(returned[field.name], field.type)
            on_fitted(returned[field.name], fitted, field)
            columns[field.name] = fitted.values
            failures = failure_messages(fitted, field, control.get(RECORD), by) | failures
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
    fitted = fit_returned(column, FieldType("text"))
    for failure in fitted.failures.values():
        raise RoutineFault(Cause.SHAPE, f"{failure.text} Return text.")
    return (
        pc.if_else(contiguous(column).is_valid(), fitted.values, None) if column.null_count else fitted.values
    )


def _record_numbers(column: pa.ChunkedArray) -> pa.Array:
    if column.type == pa.int64():
        return contiguous(column)
    fitted = fit_returned(column, FieldType("dec", 27, 9))
    for failure in fitted.failures.values():
        raise _invented(failure.value)
    fractions = fitted.values.filter(pc.not_equal(fitted.values, pc.trunc(fitted.values)))
    if len(fractions):
        raise _invented(fractions[0].as_py().normalize())
    return fitted.values.cast(pa.int64())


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
