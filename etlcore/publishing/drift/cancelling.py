"""Whether what a load makes of a store's changes adds up to what it would make of its present rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from etlcore.fields import RECORD, Structure
from etlcore.messages import EXAMPLES, Finding, MessageKind
from etlcore.publishing.tracing import negated
from etlcore.remedies import RELOAD, Setting
from etlcore.storage.duckdb_connection import Database, quote, quote_all
from etlcore.stores.activation.faults import key_text
from etlcore.stores.activation.fold import replaced

NOT_CANCELLED = MessageKind("W", "WATCH", 5)
PARTS_DIFFER = MessageKind("W", "WATCH", 11)


def uncancelled(
    database: Database, target: Structure, summed: Sequence[str], images: pa.Table, reversals: pa.Table
) -> list[Finding]:
    """The two tables are what the load makes of some images, and of the records that reverse them."""
    return [_uncancelled(target, *each) for each in _unbalanced(database, target, summed, images, reversals)]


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
    advice = (
        "A record with the mode X or R must give the negated result of the record that it reverses. Set the "
        "request red, let the rule or a routine negate its result for these modes, and run the load again. "
        "Or load a standard store that overwrites first, and sum that."
    )
    return [
        replace(_uncancelled(target, *each), advice=advice, remedies=tuple(remedies))
        for each in found.items()
    ]


def uncancelled_when_appended(
    database: Database,
    target: Structure,
    name: str,
    images: pa.Table,
    reversals: pa.Table,
    remedies: Sequence[Setting],
) -> list[Finding]:
    advice = (
        f"A sum of {name} would be wrong. Set the request red, and compute {name} in a rule or in the source "
        "store, or let the routine negate its result for the RECORDMODE X and R. Then run the load again."
    )
    found = uncancelled(database, target, [name], images, reversals)
    return [replace(each, advice=advice, remedies=tuple(remedies)) for each in found]


def differing(
    database: Database, target: Structure, names: Sequence[str], first: pa.Table, second: pa.Table
) -> set[str]:
    """The numbers in which two results of the same records differ."""
    return {name for name, _ in _unbalanced(database, target, names, first, negated(second, names))}


def unequal_totals(
    database: Database, target: Structure, summed: Sequence[str], parts: pa.Table, totals: pa.Table
) -> list[Finding]:
    """The tables are what the load makes of a cube's earlier totals and changes, and of its new totals."""
    # A row of nulls stands in for totals that have all come to nothing.
    sides = (
        rows.take(pa.array([*range(len(rows)), None], pa.int64()))
        for rows in (parts, negated(totals, summed))
    )
    parts, totals = (replaced(rows, RECORD, pa.nulls(len(rows), pa.int64())) for rows in sides)
    return [_unequal(target, *each) for each in _unbalanced(database, target, summed, parts, totals)]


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


def _unequal(target: Structure, name: str, rows: pa.Table) -> Finding:
    examples = tuple(
        f"{key_text(rows.slice(index, 1), target.key) or target.name} would be off by "
        f"{row['__given'] + row['__reversed']}"
        for index, row in enumerate(rows.slice(0, EXAMPLES).to_pylist())
    )
    cause = f"The rules give another {name} for the cube's changes than for its totals"
    advice = f"A cube's delta brings differences. Compute {name} on the way into the cube, and pass it on."
    return Finding(PARTS_DIFFER, cause, rows.num_rows, "row", examples, None, advice, (RELOAD,))


def _uncancelled(target: Structure, name: str, rows: pa.Table) -> Finding:
    examples = tuple(
        f"{key_text(rows.slice(index, 1), target.key) or target.name} got {row['__given']} "
        f"from a record, and gets {row['__reversed']} from its reversal"
        for index, row in enumerate(rows.slice(0, EXAMPLES).to_pylist())
    )
    cause = f"Before images do not take back what their records added to {name} in {target.name}"
    advice = (
        "A record with the RECORDMODE X or R has its key figures negated, and must give the negated result. "
        f"Set the request red, let a routine see to that or compute {name} in the source store, and run the "
        "load again."
    )
    return Finding(
        NOT_CANCELLED, cause, len(rows[RECORD].unique()), "record", examples, None, advice, (RELOAD,)
    )
