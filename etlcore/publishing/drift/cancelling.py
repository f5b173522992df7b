"""Whether what a load makes of a source's own reversals cancels what it made of their records."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from etlcore.fields import RECORD, Structure
from etlcore.messages import EXAMPLES, Finding, MessageKind
from etlcore.remedies import Setting
from etlcore.storage.duckdb_connection import Database, quote, quote_all
from etlcore.stores.activation.faults import key_text

NOT_CANCELLED = MessageKind("W", "WATCH", 5)


def uncancelled_however_read(
    database: Database,
    target: Structure,
    summed: Sequence[str],
    guesses: Iterable[pa.Table],
    reversals: pa.Table,
    remedies: Sequence[Setting] = (),
) -> list[Finding]:
    """For reversals from outside. A sum is sound if they cancel any of the guesses at their images."""
    found: dict[str, pa.Table] = {}
    for images in guesses:
        unbalanced = _unbalanced(database, target, summed, images, reversals)
        found = {name: found.get(name, rows) for name, rows in unbalanced}
        if not (summed := list(found)):
            break
    return [_uncancelled(target, name, rows, remedies) for name, rows in found.items()]


def _unbalanced(
    database: Database, target: Structure, summed: Sequence[str], images: pa.Table, reversals: pa.Table
) -> Iterator[tuple[str, pa.Table]]:
    database.register("images", images)
    database.register("reversals", reversals)
    columns = quote_all([*target.key, *summed])
    # A record that only one of them has was dropped or rejected, which is reported as that.
    both = " UNION ALL ".join(
        f"""SELECT {columns}, {RECORD}, {own == "images"} AS __is_image FROM {own} AS own
            SEMI JOIN {other} AS other ON own.{RECORD} IS NOT DISTINCT FROM other.{RECORD}"""
        for own, other in (("images", "reversals"), ("reversals", "images"))
    )
    for name in summed:
        tolerance = "1e-9 * abs(__given)" if target[name].type.kind == "float" else "0"
        sql = f"""
            SELECT {quote_all([RECORD, *target.key])},
                coalesce(sum({quote(name)}) FILTER (__is_image), 0) AS __given,
                coalesce(sum({quote(name)}) FILTER (NOT __is_image), 0) AS __reversed
            FROM ({both}) GROUP BY ALL HAVING abs(__given + __reversed) > {tolerance} ORDER BY ALL"""
        rows = database.sql(sql).to_arrow_table()
        if rows.num_rows:
            yield name, rows


def _uncancelled(target: Structure, name: str, rows: pa.Table, remedies: Sequence[Setting]) -> Finding:
    examples = tuple(
        f"{key_text(rows.slice(index, 1), target.key) or target.name} got {row['__given']} "
        f"from a record, and gets {row['__reversed']} from its reversal"
        for index, row in enumerate(rows.slice(0, EXAMPLES).to_pylist())
    )
    cause = f"Before images do not take back what their records added to {name} in {target.name}"
    advice = (
        "A record with the mode X or R must give the negated result of the record that it reverses. Set the "
        "request red, let the rule or a routine negate its result for these modes, and run the load again. "
        "Or load a standard store that overwrites first, and sum that."
    )
    return Finding(
        NOT_CANCELLED, cause, len(rows[RECORD].unique()), "record", examples, None, advice, tuple(remedies)
    )
