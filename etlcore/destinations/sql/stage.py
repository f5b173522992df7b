"""A temporary table with the types of a destination's own, through which rows meet those with their key."""

from functools import partial

import pyarrow as pa
import sqlalchemy as sa

from etlcore.databases.writing.base import Condition, Dialect
from etlcore.databases.writing.limits import only_within
from etlcore.destinations.sql.inspection import Match, match_table
from etlcore.storage.batches import BATCH_ROWS

STAGE = "loadlight_stage"
_ROW = "loadlight_row"


class Stage:
    def __init__(self, dialect: Dialect, match: Match, *numbers: str) -> None:
        """`numbers` are further columns. The outer join frees the others from NOT NULL on MariaDB."""
        self._dialect, self._match = dialect, match
        self._key = [match.columns[name] for name in dialect.structure.key]
        self.target = match.table(dialect.name, dialect.schema)
        self.table = match.table(STAGE, None, *numbers)
        nothing = sa.select(sa.literal_column("1").label("one")).subquery("nothing_")
        shape = sa.select(self.target, *(sa.literal_column("0").label(name) for name in numbers))
        shape = shape.select_from(nothing.outerjoin(self.target, sa.false())).where(sa.false())
        creation = f"CREATE TEMPORARY TABLE {STAGE} {dialect.stage_options}"
        dialect.connection.exec_driver_sql(f"{creation} AS {shape.compile(dialect.connection)}")

    def fill(self, rows: pa.Table) -> None:
        self._dialect.clear(self.table)
        self._dialect.insert(self.table, self._match.renamed(rows))
        self._dialect.analyze(self.table, self._key)

    def same_key(self) -> Condition:
        """Keys that only the table takes for equal do not match, so its unique index refuses the second."""
        structure, conditions = self._dialect.structure, []
        for field, column in zip(structure.key, self._key, strict=True):
            stored, staged = self.target.c[column], self.table.c[column]
            conditions.append(stored == staged)
            exactly = partial(self._dialect.exactly, column=self._match.details[field])
            if structure[field].type.is_text and (exact := exactly(stored)) is not None:
                conditions.append(exact == exactly(staged))
        return sa.and_(*conditions)


def stored_among(dialect: Dialect, keys: pa.Table) -> pa.Table:
    """Those of the keys that the table holds."""
    if not dialect.exists():
        return keys.slice(0, 0)
    match = match_table(dialect, is_new=False)
    stage, keys, found = Stage(dialect, match, _ROW), only_within(match.limits, keys), list[int]()
    numbered = keys.append_column(_ROW, pa.array(range(keys.num_rows), pa.int64()))
    for start in range(0, keys.num_rows, BATCH_ROWS):
        stage.fill(numbered.slice(start, BATCH_ROWS))
        matching = sa.select(stage.table.c[_ROW]).select_from(
            stage.table.join(stage.target, stage.same_key())
        )
        found += dialect.connection.execute(matching).scalars()
    return keys.take(pa.array(found, pa.int64()))
