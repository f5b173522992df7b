"""Turns the rows that a record has booked into those of its reversal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.definitions.flow import Flow
from etlcore.fields import POSITION, RECORD, RECORDMODE, WRITES, Structure
from etlcore.publishing import tracing
from etlcore.publishing.snapshot_deletions import make_table
from etlcore.publishing.write_sets import WriteSets, select_outputs
from etlcore.staging.keys import key_texts
from etlcore.storage.duckdb_connection import connect, quote, quote_all, sql_type
from etlcore.storage.files import Storage
from etlcore.stores.activation.edits import row_digest
from etlcore.stores.activation.fold import replaced
from etlcore.stores.layout import REQUEST, ROW
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.compiled import compile_load
from etlcore.transform.reversals import appends, reversed_amounts, summed_fields
from etlcore.transform.writes import Writes, written_fields

TWIN, TWIN_REQUEST = "__twin", "__twin_request"


def twin_texts(records: pa.Table, source: Structure, mode: str) -> pa.Table:
    """POSITION, RECORDMODE, and as TWIN a text that a record shares with its reversal. No deletions."""
    fields = [
        f for f in source if f.name != mode and (f.name in source.key or f.is_key_figure or not source.key)
    ]
    rows = tracing.typed(records, source)
    for field in (field for field in fields if field.is_key_figure and rows):
        rows = replaced(rows, field.name, pc.abs(rows[field.name]))
    texts = key_texts(rows, fields) if rows else pa.array([], pa.string())
    found = pa.table({TWIN: texts, RECORDMODE: tracing.plain_modes(rows, mode), POSITION: rows[POSITION]})
    return found.filter(pc.not_equal(found[RECORDMODE], "D"))


@dataclass(frozen=True)
class Mirror:
    target: Structure
    writes: Sequence[Writes]
    amounts: Sequence[str]
    own_fields: Sequence[str]  # Those that tell the record mode. They keep the reversal's values.

    @classmethod
    def of(cls, flow: Flow, load: str) -> Self | None:
        """None if only the rules can make a reversal."""
        chain, mode = compile_load(flow, load), tracing.mode_column(flow, load)
        last, target = chain[-1], chain[-1].target
        summed = summed_fields(flow, last) if flow.target(target.name).is_keyed else target.key_figures
        amounts = reversed_amounts(chain) if appends(flow, target.name) else sorted(summed)
        if amounts is None:
            return None
        telling = (rule for rule in last if rule.is_delete_flag or {mode, RECORDMODE} & set(rule.reads or ()))
        own = {rule.target.name for rule in telling} - {*amounts}
        return cls(target, written_fields(flow, load), amounts, sorted(own))

    def fits(self, storage: Storage, output: Output) -> bool:
        """Whether its rows are tied to their records, and sum the same fields as the load does now."""
        is_tied = not any(
            storage.read_parquet(file.path, [RECORD])[RECORD].null_count for file in output.files
        )
        then, now = (WriteSets(self.target, each) for each in (output.writes, self.writes))
        is_alike = len(now.listed) == 1 or then.listed == now.listed
        return not output.files or (is_tied and is_alike and then.fields("sum") == now.fields("sum"))

    def replaced(
        self, storage: Storage, result: ResultFile | None, pairs: pa.Table, booked: Sequence[Output]
    ) -> tuple[pa.Table, int] | None:
        """A package's result with the number of reversals that have changed, or None if none has.

        `pairs` has each reversal's RECORD, POSITION and RECORDMODE, and the request and position of its TWIN.
        """
        target, sets = self.target, WriteSets(self.target, self.writes)
        own = select_outputs(
            storage, target, [Output(0, [result] if result else [], self.writes)], sets, REQUEST
        )
        values = {name: f"booked.{quote(name)}" for name in target.names}
        values |= {name: f"0 - {values[name]}" for name in self.amounts}
        values |= {name: f"coalesce(made.{quote(name)}, {values[name]})" for name in self.own_fields}
        fields = ", ".join(f"CAST({values[f.name]} AS {sql_type(f.type)}) AS {quote(f.name)}" for f in target)
        columns = f"{quote_all(target.names)}, {RECORDMODE}, {RECORD}, {POSITION}, {WRITES}, {ROW}"
        with connect(storage) as database:
            database.register("pairs", pairs)
            mirrored = f"""SELECT {fields}, pairs.{RECORDMODE}, pairs.{RECORD}, pairs.{POSITION},
                    {f"booked.{WRITES}" if len(self.writes) > 1 else 0} AS {WRITES}, booked.{ROW}
                FROM pairs JOIN ({select_outputs(storage, target, booked, sets, REQUEST)}) AS booked
                    ON booked.{REQUEST} = {TWIN_REQUEST} AND booked.{POSITION} = {TWIN}
                LEFT JOIN (SELECT DISTINCT ON ({RECORD}) * FROM ({own})) AS made
                ON made.{RECORD} = pairs.{RECORD}"""
            make_table(database, "mirrored", mirrored)
            digests = f"SELECT {RECORD}, sum({row_digest(target)}) AS __digest"
            differing = f"""SELECT {RECORD} FROM pairs
                LEFT JOIN ({digests} FROM mirrored GROUP BY ALL) AS booked USING ({RECORD})
                LEFT JOIN ({digests} FROM ({own}) GROUP BY ALL) AS made USING ({RECORD})
                WHERE booked.__digest IS DISTINCT FROM made.__digest"""
            if not (count := make_table(database, "differing", differing)):
                return None
            both = f"""SELECT {columns} FROM ({own}) AS made ANTI JOIN differing USING ({RECORD})
                UNION ALL SELECT {columns} FROM mirrored SEMI JOIN differing USING ({RECORD})"""
            sql = (
                f"SELECT * EXCLUDE ({ROW}) REPLACE ({WRITES}::SMALLINT AS {WRITES}) FROM ({both}) ORDER "
                f"BY {POSITION}, {ROW}"
            )
            return database.sql(sql).to_arrow_table(), count
