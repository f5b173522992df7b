"""Which deletions name a record that is not all there is to the row that they remove."""

from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous
from etlcore.messages import EXAMPLES
from etlcore.storage.duckdb_connection import Database

SEPARATOR = "\x1f"
RECORDS = pa.schema(
    {
        "request": pa.int64(),
        "position": pa.int64(),
        "row": pa.string(),  # The target's key. Null for a deletion that was filtered out.
        "name": pa.string(),  # The source's fields that may name the record.
        "value": pa.string(),  # Null where they are empty.
        "deletes": pa.bool_(),
        "lacks_row": pa.bool_(),  # A field behind the target's key is empty.
        "is_attribute": pa.bool_(),
    }
)


class Earlier(NamedTuple):
    records: Iterable[pa.Table]  # With those of the request itself.
    other_rows: Iterable[pa.Array]  # Written by records that are expired, or come from another source.


def wrong_deletions(
    database: Database, deletions: pa.Table, earlier: Earlier, key: str, is_keyed: bool
) -> tuple[int, tuple[str, ...]]:
    """Their count and examples.

    Unless `is_keyed`, names are guesses. Records of other rows may share one by chance, a value that no
    record of the row had is taken for a running number, and an attribute is the last resort.
    """
    database.register("deletions", deletions)
    _gather(database, deletions, earlier, is_keyed)
    at = "(request::HUGEINT << 64) + position"
    sql = f"""
        WITH asked AS (SELECT *, {at} AS place FROM deletions),
        placed AS (
            SELECT *,
                min(place) FILTER (deletes) OVER (PARTITION BY "row", name ORDER BY place DESC) AS removed
            FROM (SELECT *, {at} AS place FROM records)
        ),
        added AS (FROM placed WHERE NOT deletes),
        judged AS (
            SELECT *,
                "row" IN (FROM others) AND NOT is_attribute AND NOT EXISTS (
                    FROM placed WHERE placed.deletes AND placed."row" = asked."row"
                        AND placed.place < asked.place
                ) AS may_wipe,
                ({is_keyed} OR is_known AND NOT is_beside_name) AND EXISTS (
                    FROM added WHERE added."row" = asked."row" AND added.name = asked.name
                        AND added.removed = asked.place AND added.value <> asked.value
                ) AS wipes,
                ({is_keyed} OR lacks_row AND NOT is_own) AND EXISTS (
                    FROM added WHERE added.name = asked.name AND added.value = asked.value
                        AND added.place < asked.place AND coalesce(added.removed > asked.place, true)
                ) AS misses,
                lacks_row AND NOT is_own AND (SELECT has_any FROM unknown) AS may_miss
            FROM (
                SELECT *, EXISTS (
                    FROM added WHERE added."row" = asked."row" AND added.removed = asked.place
                ) OR coalesce("row" IN (FROM others), false) AS is_own, EXISTS (
                    FROM added WHERE added."row" = asked."row" AND added.name = asked.name
                        AND added.value = asked.value AND added.place < asked.place
                ) AS is_known,
                is_attribute AND NOT bool_and(is_attribute) OVER (PARTITION BY place) AS is_beside_name
                FROM asked
            ) AS asked
        )
        SELECT name, value, "row", CASE
                WHEN wipes THEN 'would remove' WHEN misses THEN 'would stay'
                WHEN may_wipe THEN 'may remove' WHEN may_miss THEN 'may stay'
            END AS outcome, count(*) OVER ()
        FROM (
            FROM judged WHERE wipes OR misses OR may_wipe OR may_miss
            QUALIFY row_number() OVER (PARTITION BY place ORDER BY is_attribute, name) = 1
        ) ORDER BY place LIMIT {EXAMPLES}"""
    found = database.sql(sql).fetchall()
    examples = (
        f'{name} "{value}" {outcome} '
        + (f'all of {key} "{row}"' if outcome.endswith("remove") else "in the sums")
        for name, value, row, outcome, _ in found
    )
    return found[0][-1] if found else 0, tuple(text.replace(SEPARATOR, ", ") for text in examples)


def _gather(database: Database, deletions: pa.Table, earlier: Earlier, is_keyed: bool) -> None:
    """Only what bears on these deletions."""
    rows = contiguous(deletions["row"]).unique()
    values = contiguous(
        (deletions if is_keyed else deletions.filter(deletions["lacks_row"]))["value"]
    ).unique()
    database.execute("CREATE TEMP TABLE records AS FROM deletions LIMIT 0")
    database.execute('CREATE TEMP TABLE others ("row" TEXT)')
    for records in earlier.records:
        is_named = pc.or_(pc.is_in(records["row"], rows), pc.is_in(records["value"], values))
        database.register("package", records.filter(pc.or_(is_named, records["deletes"])))
        database.execute("INSERT INTO records FROM package")
    has_any = False
    for others in earlier.other_rows:
        has_any = has_any or len(others) > 0
        database.register("package", pa.table({"row": others.filter(pc.is_in(others, rows))}))
        database.execute("INSERT INTO others FROM package")
    database.execute(f"CREATE TEMP TABLE unknown AS SELECT {has_any} AS has_any")
