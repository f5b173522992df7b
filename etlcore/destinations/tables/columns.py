"""Whether a column of a database server can hold a field's values as they are."""

from typing import Any

import sqlalchemy as sa

from etlcore.destinations.limits import Limit, at_most_characters, at_most_decimals
from etlcore.fields import Field

WIDEN = "Widen the column, then restart the request."


def limits_of_column(field: Field, name: str, kind: Any) -> list[Limit] | None:
    """Only what the server would cut or round. It refuses a number that is too large by itself."""
    holder = f'the column "{name}"'
    if field.type.is_text:
        if isinstance(kind, sa.String):
            if kind.length and not 0 < field.type.length <= kind.length:
                return [at_most_characters(field, kind.length, holder, WIDEN)]
            return []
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


_ALIKE: dict[str, tuple[type, ...]] = {
    "int": (sa.Integer,),
    "float": (sa.Double,),
    "date": (sa.Date,),
    "bool": (sa.Boolean,),
}
