"""How much of what one load has added to a target comes again from another, by key and amounts."""

from collections.abc import Sequence
from dataclasses import dataclass

from etlcore.fields import RECORDMODE, Field
from etlcore.storage.duckdb_connection import Database, quote


@dataclass(frozen=True)
class Likeness:
    unit: str  # "row", or "total" if they were added up by key.
    earlier: int  # Those with an amount.
    again: int  # Those of them that come again.
    lacking: int  # Earlier ones that do not come again, with or without an amount.
    further: int  # Present ones that are new.

    @property
    def is_repeat(self) -> bool:
        return self.again >= max(2, self.earlier / 2)


def repeated_amounts(
    database: Database, present: str, earlier: str, key: Sequence[str], amounts: Sequence[Field]
) -> Likeness | None:
    """`present` and `earlier` are SQL for the fields and RECORDMODE. None if too little comes again."""
    keys = "".join(f"{quote(name)} AS key_{at}, " for at, name in enumerate(key))
    names = [f"amount_{at}" for at in range(len(amounts))]

    def rows(side: str) -> str:
        """A before image cancels the row that it takes back."""
        sign = f"CASE WHEN {RECORDMODE} IN ('X', 'R') THEN -1 ELSE 1 END"
        values = (
            f"{sign} * coalesce({quote(f.name)}, 0) AS {n}" for f, n in zip(amounts, names, strict=True)
        )
        return f"SELECT {keys}{', '.join(values)}, {sign} AS times FROM ({side}) WHERE {RECORDMODE} <> 'D'"

    def totals(side: str) -> str:
        sums = (f"{_total(field)} AS {name}" for field, name in zip(amounts, names, strict=True))
        return (
            f"SELECT {keys}{', '.join(sums)}, 1 AS times FROM ({side}) WHERE {RECORDMODE} <> 'D' GROUP BY ALL"
        )

    by_rows, varies = _compare(database, "row", rows(present), rows(earlier), names)
    # Rows that only count, each with a 1, are alike in any two systems.
    found = [by_rows] if varies and by_rows.is_repeat else []
    if not found or by_rows.lacking:
        by_totals, _ = _compare(database, "total", totals(present), totals(earlier), names)
        found += [by_totals] if by_totals.is_repeat else []
    return min(found, key=lambda each: each.lacking > 0, default=None)


def _total(field: Field) -> str:
    """The last digits of a sum of floats depend on their order."""
    total = f"coalesce(sum({quote(field.name)}), 0)"
    return f"round({total}, 6)" if field.type.kind == "float" else total


def _compare(
    database: Database, unit: str, present: str, earlier: str, amounts: Sequence[str]
) -> tuple[Likeness, bool]:
    """Also whether the earlier amounts differ among themselves."""
    has_amount = f"FILTER ({' OR '.join(f'{name} <> 0' for name in amounts)})"
    varies = (f"min({name}) FILTER (theirs > 0) <> max({name}) FILTER (theirs > 0)" for name in amounts)
    [(*counts, does_vary)] = database.sql(f"""
        SELECT sum(greatest(theirs, 0)) {has_amount}, sum(greatest(least(ours, theirs), 0)) {has_amount},
            sum(greatest(theirs - greatest(ours, 0), 0)), sum(abs(ours - least(greatest(ours, 0), theirs))),
            {" OR ".join(varies)}
        FROM (
            SELECT * EXCLUDE (ours, theirs), sum(ours) AS ours, sum(theirs) AS theirs FROM (
                SELECT * EXCLUDE (times), times AS ours, 0 AS theirs FROM ({present})
                UNION ALL SELECT * EXCLUDE (times), 0, times FROM ({earlier})
            ) GROUP BY ALL
        )""").fetchall()
    return Likeness(unit, *(count or 0 for count in counts)), bool(does_vary)
