"""Tells the values that a routine passed on from those that it calculated. Only the latter may be rounded."""

from collections.abc import Callable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import Cast, as_text, cast
from etlcore.columns import contiguous
from etlcore.fields import Field, FieldType
from etlcore.rounding import Roundings, roundings
from etlcore.stores.reader import StoreReader

_FLOAT = FieldType("float")
_WITH_DECIMALS = r"^\s*[+-]?[0-9]{0,40}\.[0-9]*[1-9][0-9]*\s*$"


def rounded_in_passing(
    returned: pa.Array | pa.ChunkedArray,
    typed: Cast,
    field: Field,
    given: list[pa.ChunkedArray],
    read: list[pa.ChunkedArray],
    may_move: Callable[[], bool],
    given_rows: Callable[[], pa.Array | None],
) -> Roundings:
    """`given_rows` tells, for each returned row, the given one that it was made of.

    A column was passed on if it has no value with decimals that the routine was not given and has not read.
    Single values count only where its code `may_move` some, as a price times a quantity of one is that price.
    """
    returned = contiguous(returned)
    if field.round or not typed.may_be_rounded or field.type.kind not in ("int", "dec"):
        return {}
    given, read = (list(_finer(each, field.type.scale, _holds_text(returned))) for each in (given, read))
    if not (given or read):
        return {}
    if pa.types.is_struct(returned.type):  # Values of mixed types.
        returned = pc.binary_join_element_wise(*map(as_text, returned.flatten()), "")
    values = _fractions(returned)
    is_moved = _is_among(values, [*given, *read])
    if is_moved.true_count == len(values) - values.null_count:
        return roundings(returned, typed, field.type)
    if not (is_moved.true_count and may_move()):
        return {}
    if (rows := given_rows()) is not None:  # Another record may have the calculated value by chance.
        is_moved = _is_among(values, read)
        for column in given:
            is_moved = pc.or_(is_moved, pc.equal(values, _fractions(column).take(rows)).fill_null(False))
    return roundings(pc.if_else(is_moved, returned, None), typed, field.type)


def _is_among(values: pa.Array, columns: list[pa.ChunkedArray]) -> pa.Array:
    known = pa.chunked_array([_fractions(column) for column in columns], pa.float64())
    return pc.is_in(values, known, skip_nulls=True)


def stored_among(returned: pa.ChunkedArray, field: Field, store: StoreReader) -> Iterator[pa.ChunkedArray]:
    """Those of a column's values that a store has with more decimals than the field, with either sign."""
    if field.round or not (pa.types.is_decimal(returned.type) or pa.types.is_floating(returned.type)):
        return
    values = pc.unique(returned.drop_null())
    for each in store.structure:
        is_finer = each.type.kind == "float" or (
            each.type.kind == "dec" and each.type.scale > field.type.scale
        )
        if is_finer and not each.round:
            wanted = pa.table({each.name: pa.concat_arrays([values, pc.negate(values)])})
            yield from (
                pa.chunked_array([pc.unique(rows[each.name])]) for rows in store.scan_matching(wanted)
            )


def _holds_text(column: pa.Array) -> bool:
    return bool(column.type == pa.string() or pa.types.is_struct(column.type))


def _finer(columns: list[pa.ChunkedArray], scale: int, takes_text: bool) -> Iterator[pa.ChunkedArray]:
    for column in columns:
        has_more_decimals = pa.types.is_decimal(column.type) and column.type.scale > scale
        if has_more_decimals or pa.types.is_floating(column.type):
            yield column
        elif takes_text and column.type == pa.string():
            is_finer = pc.match_substring_regex(column, rf"^[+-]?[0-9]*\.[0-9]{{{scale + 1},}}$")
            if pc.any(is_finer).as_py():
                yield column


def _fractions(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The values that have decimals, without their sign, in a type that all kinds compare in. Else null."""
    text = as_text(column)
    return pc.abs(cast(pc.if_else(pc.match_substring_regex(text, _WITH_DECIMALS), text, ""), _FLOAT).values)
