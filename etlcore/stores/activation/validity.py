"""Time-dependent master data holds at most one row for a key on any day."""

from collections.abc import Sequence
from itertools import compress

import pyarrow as pa

from etlcore.casting import as_text
from etlcore.definitions.targets import Store
from etlcore.fields import Structure
from etlcore.messages import MessageError
from etlcore.storage.duckdb_connection import Database, quote, quote_all
from etlcore.storage.files import Storage
from etlcore.stores.activation.faults import OVERLAP, REVERSED_INTERVAL, fault, key_text
from etlcore.stores.ranges import may_overlap
from etlcore.stores.selects import same_values, select_parts
from etlcore.stores.state import Activated


def check_intervals(
    database: Database, storage: Storage, store: Store, structure: Structure, activated: Activated
) -> None:
    """Looks at the keys that changed. An empty date leaves its end of the interval open."""
    start, end = structure[store.valid_from].name, structure[store.valid_to].name
    key = [name for name in structure.key if name not in (start, end)]
    changes, parts = activated.changes.parts, activated.state.parts
    near = may_overlap(parts, Structure(structure.name, structure.fields, tuple(key)), changes)
    first_day, last_day = f"coalesce({quote(start)}, '-infinity')", f"coalesce({quote(end)}, 'infinity')"
    sql = f"""
        SELECT * FROM (
            SELECT {quote_all([*key, start, end])}, {last_day} < {first_day} AS __is_reversed,
                {first_day} <= lag({last_day}) OVER same_key AS __overlaps,
                lag({quote(start)}) OVER same_key AS __other_start,
                lag({quote(end)}) OVER same_key AS __other_end
            FROM ({select_parts(database, storage, list(compress(parts, near)), structure)}) AS stored
            SEMI JOIN ({select_parts(database, storage, changes, structure)}) AS changed
                ON {same_values((structure[name] for name in key), "stored", "changed") or "true"}
            WINDOW same_key AS (PARTITION BY {quote_all(key) or "true"} ORDER BY {first_day}, {last_day})
        ) WHERE __is_reversed OR __overlaps ORDER BY __is_reversed DESC, {quote_all([*key, start])} LIMIT 1"""
    wrong = database.sql(sql).to_arrow_table()
    if wrong.num_rows:
        raise _refusal(structure, wrong, key, start, end)


def _refusal(structure: Structure, row: pa.Table, key: Sequence[str], start: str, end: str) -> MessageError:
    def interval(first: str, last: str) -> str:
        return " to ".join(as_text(row[name])[0].as_py() or "(open)" for name in (first, last))

    subject = f"the interval {interval(start, end)}" + (f" of the key {key_text(row, key)}" if key else "")
    if row["__is_reversed"][0].as_py():
        text = f"{subject} ends before it starts. Correct {start} or {end} and load again."
        return fault(REVERSED_INTERVAL, structure, text)
    text = (
        f"{subject} overlaps {interval('__other_start', '__other_end')}. Both dates are inclusive. "
        "Shorten or delete one of the two in the same load."
    )
    return fault(OVERLAP, structure, text)
