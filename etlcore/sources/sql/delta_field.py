"""The column by which a generic delta selects."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlcore.casting import Cast, cast
from etlcore.columns import arrow_type
from etlcore.databases.reading.base import Expression, sql
from etlcore.databases.reading.relations import Relation
from etlcore.definitions.sources import Delta
from etlcore.fields import MAX_PRECISION, Field, FieldType
from etlcore.sources.generic_delta import Value, Window
from etlcore.sources.sql.pushdown import moment_for

_NATIVE_KINDS = {"date": ("date",), "timestamp": ("timestamp", "zoned"), "number": ("integer", "decimal")}
_ALL_TIME = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


def delta_field(relation: Relation, field: Field, delta: Delta) -> "NativeField | TextField":
    is_native = relation.column_of(field).kind in _NATIVE_KINDS[delta.type]
    return (NativeField if is_native else TextField)(relation, field, delta)


def numbers_in(rows: pa.Table, field: Field) -> pa.Array:
    """Null where a row has none."""
    if field.type.kind == "int":
        return cast(rows[field.name], field.type).values
    return cast(rows[field.name], FieldType("dec", MAX_PRECISION, field.type.scale)).values


class NativeField:
    """The column has the delta's type, so the database decides alone.

    A value that no field can hold, such as infinity, belongs to no delta, so each takes it and rejects it.
    """

    def __init__(self, relation: Relation, field: Field, delta: Delta) -> None:
        self._relation, self._field, self.column = relation, field, relation.column_of(field)
        self._value = self.column.plain
        self._is_empty: Expression = self._value.is_(None)
        self._is_unfit: Expression = sa.false()
        if self.column.kind == "decimal":
            most = Decimal(10**MAX_PRECISION)  # NaN sorts above all numbers.
            self._is_unfit = sa.or_(self._value >= most, self._value <= -most)
        elif delta.type != "number" and relation.dialect.has_zero_dates:
            self._is_empty = sa.or_(self._is_empty, self._value < date.min)
        elif delta.type != "number":
            first, last = (date.min, date.max) if delta.type == "date" else _ALL_TIME
            self._is_unfit = sa.or_(self._value > self._bound(last), self._value < self._bound(first))

    def highest(self, after: Value | None) -> Value | None:
        select = self._relation.select(sa.func.max(self._value)).where(~self._is_unfit)
        return self._relation.run(select).scalar()

    def numbers_after(self, after: Value | None) -> Iterator[pa.Array]:
        is_later = self._value.is_not(None) if after is None else self._value > self._bound(after)
        for rows in self._relation.read([self._field], [is_later]):
            yield numbers_in(rows, self._field).drop_null()

    def count_empty(self, conditions: Sequence[Expression], after: Value | None) -> int:
        select = self._relation.select(sa.func.count()).where(self._is_empty, *conditions)
        return int(self._relation.run(select).scalar_one())

    def condition(self, window: Window) -> Expression:
        dialect = self._relation.dialect
        value = dialect.comparable(self.column)
        inside = sa.false() if window.up_to is None else value <= self._bound(window.up_to)
        if window.after is not None:
            after = self._bound(window.after)
            inside = sa.and_(*dialect.hint_after(self.column, after), value > after, inside)
        else:
            inside = sa.or_(inside, self._is_empty) if window.is_init else sa.and_(inside, ~self._is_empty)
        return sa.or_(inside, self._is_unfit)

    def within(self, rows: pa.Table, window: Window) -> pa.Table:
        return rows

    def _bound(self, value: Value) -> Value:
        is_huge = isinstance(value, int) and abs(value) >= 2**63
        return Decimal(value) if is_huge else moment_for(self.column, value)


class TextField:
    """The column holds text or digits. The database leaves out what is surely old, and the engine decides.

    A value that is no date or number belongs to no delta, so each takes it, and rejects it in plain view.
    """

    def __init__(self, relation: Relation, field: Field, delta: Delta) -> None:
        self._relation, self._field, self.column = relation, field, relation.column_of(field)
        is_number = delta.type == "number"
        self._type = FieldType("dec", MAX_PRECISION, field.type.scale) if is_number else FieldType(delta.type)

    def highest(self, after: Value | None) -> Value | None:
        tops = (pc.max(typed.values).as_py() for typed in self._scan([self._may_be_after(after)]))
        return max((top for top in tops if top is not None), default=None)

    def numbers_after(self, after: Value | None) -> Iterator[pa.Array]:
        """Some earlier ones may be among them."""
        for rows in self._relation.read([self._field], [self._may_be_after(after)]):
            yield numbers_in(rows, self._field).drop_null()

    def count_empty(self, conditions: Sequence[Expression], after: Value | None) -> int:
        scanned = self._scan([*conditions, self._may_be_after(after)])
        return sum(typed.values.null_count - len(typed.failures) for typed in scanned)

    def condition(self, window: Window) -> Expression:
        is_after, column, up_to = self._may_be_after(window.after), self.column, window.up_to
        if (
            is_after is sa.true()
            or isinstance(window.after, date)
            or up_to is None
            or abs(up_to) >= 2**63 - 1
        ):
            return is_after
        is_other = self._relation.dialect.is_no_plain_integer(column)
        assert is_other is not None
        return sa.and_(is_after, sa.or_(column.plain.is_(None), is_other, column.plain <= math.ceil(up_to)))

    def within(self, rows: pa.Table, window: Window) -> pa.Table:
        typed = cast(rows[self._field.name], self._type)
        values, data_type = typed.values, arrow_type(self._type)
        if window.up_to is None:
            inside = pc.not_equal(values, values)
        else:
            inside = pc.less_equal(values, pa.scalar(window.up_to, data_type))
        if window.after is not None:
            inside = pc.and_(inside, pc.greater(values, pa.scalar(window.after, data_type)))
        keep = np.array(inside.fill_null(window.is_init))
        keep[list(typed.failures)] = True
        return rows.filter(keep)

    def _scan(self, conditions: Sequence[Expression]) -> Iterator[Cast]:
        for rows in self._relation.read([self._field], conditions):
            yield cast(rows[self._field.name], self._type)

    def _may_be_after(self, after: Value | None) -> Expression:
        dialect, column = self._relation.dialect, self.column
        if after is None or not dialect.is_utf8 or column.kind not in ("text", "any"):
            return sa.true()
        text, is_unsure = sql(dialect.exact_text(column.sql)), dialect.is_no_plain_text(column)
        if isinstance(after, date):
            # Two days leave room for any offset. A date in digits alone sorts after its year in ISO.
            day = (after - timedelta(days=2)).isoformat()[:10]
            is_old = sa.and_(text >= "1000", text < day, sa.func.substr(text, 3, 1).between("0", "9"))
            return sa.or_(column.plain.is_(None), is_unsure, ~is_old)
        is_other = dialect.is_no_plain_integer(column)
        if is_other is None or abs(after) >= 2**63:
            return sa.true()
        return sa.or_(column.plain.is_(None), is_other, column.plain > math.floor(after))
