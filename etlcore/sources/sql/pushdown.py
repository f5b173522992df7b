"""A load's filter as SQL with bound values.

The engine filters again, so the database must only never drop a row that the engine would pass. Each
comparison therefore comes with the values of which the database cannot be sure, and those pass.
"""

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from etlcore.columns import empty_column
from etlcore.databases.reading.base import Column, Dialect, Expression, sql
from etlcore.databases.reading.relations import Relation
from etlcore.definitions.loads import Selection
from etlcore.fields import Field, FieldType, Structure
from etlcore.staging.padding import is_padded
from etlcore.transform.filters import PATTERNS, FieldFilter, bound, pattern_of

# SQLite takes 32,766 parameters, and expressions that are 1,000 deep.
MAX_LINES = 15_000
MAX_LINES_BESIDES_EQ = 200

_COMPARISONS = {
    "NE": operator.ne,
    "GT": operator.gt,
    "GE": operator.ge,
    "LT": operator.lt,
    "LE": operator.le,
}


@dataclass(frozen=True)
class _Comparable:
    value: Expression
    is_unsure: Expression
    parameter: Callable[[Any], Any] = lambda value: value


class _CannotBindError(Exception):
    pass


def conditions(
    relation: Relation, structure: Structure, selections: Mapping[str, Sequence[Selection]], mode_field: str
) -> list[Expression]:
    found = list(_conditions(relation, structure, selections))
    if not (found and mode_field):
        return found
    # A deletion carries only its key, and need not meet the other fields' filters.
    mode, dialect = relation.column_of(structure[mode_field]), relation.dialect
    may_delete = sa.or_(dialect.matches(mode, ["#D", "*"]), dialect.is_no_plain_text(mode))
    return [sa.or_(sa.and_(*found), may_delete)]


def _conditions(
    relation: Relation, structure: Structure, selections: Mapping[str, Sequence[Selection]]
) -> Iterator[Expression]:
    room = MAX_LINES
    for name, lines in selections.items():
        if 0 < len(lines) <= room and sum(line.option != "EQ" for line in lines) <= MAX_LINES_BESIDES_EQ:
            field = structure[name]
            if field.type.kind == "text" and is_padded(field, structure):
                continue  # Its values lose their padding, and its bounds do not.
            try:
                yield _condition(relation.dialect, relation.column_of(field), field, lines)
            except _CannotBindError:
                continue
            room -= len(lines)


def _condition(dialect: Dialect, column: Column, field: Field, lines: Sequence[Selection]) -> Expression:
    stored = column
    if field.type.kind == "char" and column.kind in ("text", "other", "any"):
        column = replace(column, sql=dialect.unpadded(column.sql))
        lines = [line.model_copy(update={"low": pattern_of(line, field.type)}) for line in lines]
    compared = _comparable(dialect, column, field.type)

    def parameter(text: str) -> Any:
        return compared.parameter(bound(text, field.type).as_py())

    def any_of(some: list[Selection]) -> Expression:
        equal = [parameter(line.low) for line in some if line.option == "EQ"]
        tests = [_test(dialect, column, compared, line, parameter) for line in some if line.option != "EQ"]
        return sa.or_(sa.false(), *tests, *([compared.value.in_(equal)] if equal else []))

    including, excluding = ([line for line in lines if line.sign == sign] for sign in "IE")
    passes = sa.and_(any_of(including) if including else sa.true(), sa.not_(any_of(excluding)))
    if _can_use_index(column, field.type, including):
        passes = sa.and_(_by_index(stored, field.type, [line.low for line in including]), passes)
    is_no_text = sa.false() if column is stored else dialect.is_no_plain_text(stored)
    takes_empty = FieldFilter(field.type, lines).passes(empty_column(field.type, 1))[0].as_py()
    return sa.or_(
        passes, compared.is_unsure, is_no_text, column.plain.is_(None) if takes_empty else sa.false()
    )


def _test(
    dialect: Dialect, column: Column, compared: _Comparable, line: Selection, parameter: Callable[[str], Any]
) -> Expression:
    if line.option in _COMPARISONS:
        return _COMPARISONS[line.option](compared.value, parameter(line.low))
    if line.option in PATTERNS:
        pieces = re.findall(r"#.|.", compared.parameter(line.low), flags=re.DOTALL)
        test = dialect.matches(column, [piece if piece in "*+" else f"#{piece[-1]}" for piece in pieces])
    else:
        test = compared.value.between(parameter(line.low), parameter(line.high))
    return sa.not_(test) if line.option in ("NP", "NB") else test


def _can_use_index(column: Column, field_type: FieldType, including: list[Selection]) -> bool:
    """The exact comparison ignores the column's collation, and so its index. A looser one goes with it."""
    is_list = all(line.option == "EQ" and line.low.isascii() and line.low.isalnum() for line in including)
    return bool(including) and is_list and column.kind == "text" and field_type.kind in ("char", "text")


def _by_index(column: Column, field_type: FieldType, values: list[str]) -> Expression:
    if field_type.kind == "text":
        return column.plain.in_(values)
    # Under any collation, the value with any number of blanks lies between these two.
    if len(values) > MAX_LINES_BESIDES_EQ:
        return sa.true()
    return sa.or_(*(column.plain.between(value, f"{value} z") for value in values))


def _comparable(dialect: Dialect, column: Column, field_type: FieldType) -> _Comparable:
    kind = field_type.kind
    if (kind, column.kind) in (("date", "date"), ("timestamp", "timestamp"), ("timestamp", "zoned")):
        moment = dialect.comparable(column)
        return _Comparable(moment, column.plain < date.min, lambda value: moment_for(column, value))
    if kind == column.kind == "bool":
        return _Comparable(column.plain, sa.false(), sa.literal)
    if kind in ("int", "dec") and column.kind == "decimal":
        # The engine rounds before it compares.
        is_rounded = sql(f"{column.sql} <> round({column.sql}, {field_type.scale})")
        return _Comparable(column.plain, is_rounded, Decimal)
    if kind in ("int", "dec") and (is_unsure := dialect.is_no_plain_integer(column)) is not None:
        return _Comparable(column.plain, is_unsure, whole_number)
    if not dialect.is_utf8 or column.kind not in ("text", "other", "any"):
        raise _CannotBindError
    text, is_unsure = sql(dialect.exact_text(column.sql)), dialect.is_no_plain_text(column)
    if kind in ("char", "text"):
        return _Comparable(text, is_unsure, _without_nul)
    if kind in ("numc", "time"):
        is_other_length = sa.func.length(text) != len(field_type.empty or "")
        return _Comparable(
            text, sa.or_(is_unsure, is_other_length, dialect.has_non_digit(column)), _without_nul
        )
    if kind == "date":
        is_iso = dialect.matches(column, [*"++++", "#-", *"++", "#-", *"++"])
        is_odd = sa.or_(sa.not_(is_iso), text < "0001")
        return _Comparable(text, sa.or_(is_unsure, is_odd), date.isoformat)
    raise _CannotBindError


def moment_for(column: Column, value: Any) -> Any:
    """A column without a time zone is read as UTC."""
    return value.replace(tzinfo=None) if column.kind == "timestamp" else value


def whole_number(value: int | Decimal) -> Expression:
    if value != int(value) or abs(int(value)) >= 2**63:
        raise _CannotBindError
    return sa.literal(int(value), sa.BigInteger)


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise _CannotBindError
    return text
