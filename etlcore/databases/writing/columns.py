"""Whether a column of a database server can hold a field's values as they are."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow.compute as pc
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from etlcore.casting import quoted
from etlcore.databases.writing.limits import Limit, at_most_characters, at_most_decimals, only_such
from etlcore.fields import Field

WIDEN = "Widen the column, then restart the request."
_MAP = "Add the value to the column, or map it in a rule."


def limits_of_column(field: Field, name: str, kind: Any, is_key: bool) -> list[Limit] | None:
    """Only what the server would cut, round or take for something else. It refuses an overflow by itself."""
    holder = f'the column "{name}"'
    if field.type.is_text:
        if isinstance(kind, sa.String):
            return list(_limits_of_text(field, holder, kind, is_key))
        is_own_kind = isinstance(kind, sa.Time if field.type.kind == "time" else sa.Uuid)
        return [] if is_own_kind else None
    if field.type.kind in ("int", "dec") and isinstance(kind, sa.Numeric) and not isinstance(kind, sa.Float):
        scale = max(kind.scale or 0, 0)
        may_round = kind.precision and scale < field.type.scale
        return [at_most_decimals(field, scale, holder, WIDEN)] if may_round else []
    if field.type.kind == "timestamp" and isinstance(kind, sa.DateTime):
        # MariaDB keeps no decimals unless it is told to, and PostgreSQL keeps all.
        decimals = (kind.fsp or 0) if hasattr(kind, "fsp") else getattr(kind, "precision", None)
        return [] if decimals is None else [at_most_decimals(field, decimals, holder, WIDEN)]
    is_alike = isinstance(kind, _ALIKE.get(field.type.kind, ())) and getattr(kind, "scale", None) is None
    return [] if is_alike else None


def _limits_of_text(field: Field, holder: str, kind: Any, is_key: bool) -> Iterator[Limit]:
    if isinstance(kind, sa.Enum):
        # MariaDB would take a number for the position of a value, and "a" for "A".
        text = f"is not among the values of {holder}: {_listed(kind.enums)}. {_MAP}"
        yield only_such(field, set(kind.enums).__contains__, text)
    elif isinstance(kind, mysql.SET):
        text = f"is no list of the values of {holder}, in their order: {_listed(kind.values)}. {_MAP}"
        yield only_such(field, partial(_is_set_of, kind.values), text)
    elif kind.length and (is_key or not 0 < field.type.length <= kind.length):
        # A snapshot deletes keys that it wrote when the field was longer.
        yield at_most_characters(field, kind.length, holder, WIDEN)
    if isinstance(kind, sa.CHAR):
        text = (
            f"ends in a blank, which {holder} does not keep. Trim it in a rule, or make the column VARCHAR."
        )
        yield Limit(field.name, lambda values: pc.ends_with(values, " "), text)


def _is_set_of(members: Sequence[str], value: str) -> bool:
    return ",".join(member for member in members if member in value.split(",")) == value


def _listed(values: Sequence[str]) -> str:
    return ", ".join(map(quoted, values[:20])) + ", ..." * (len(values) > 20)


_ALIKE: dict[str, tuple[type, ...]] = {
    "int": (sa.Integer,),
    "float": (sa.Double,),
    "date": (sa.Date,),
    "bool": (sa.Boolean,),
}
