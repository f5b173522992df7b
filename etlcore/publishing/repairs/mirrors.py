"""Turns the rows that a record has booked into those of its reversal."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.definitions.flow import Flow
from etlcore.fields import POSITION, RECORD, RECORDMODE, WRITES, Structure
from etlcore.publishing import tracing
from etlcore.publishing.repairs.twins import Likeness, Place
from etlcore.publishing.snapshot_deletions import make_table
from etlcore.publishing.write_sets import WriteSets, negated_twins, select_outputs
from etlcore.storage.duckdb_connection import connect, quote, quote_all, sql_type
from etlcore.storage.files import Storage
from etlcore.stores.activation.edits import row_digest
from etlcore.stores.layout import REQUEST, ROW
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.compiled import compile_load
from etlcore.transform.effect import effect_of
from etlcore.transform.keys import fields_behind_key
from etlcore.transform.reversals import (
    appends,
    names_record_mode,
    perhaps_unsigned,
    reversed_amounts,
    summed_fields,
)
from etlcore.transform.writes import Writes, written_fields

_TWIN, _TWIN_REQUEST = "__twin", "__twin_request"


@dataclass(frozen=True)
class Mirror:
    likeness: Likeness
    target: Structure
    writes: Sequence[Writes]
    amounts: Sequence[str]
    own_fields: Sequence[str] = ()  # Those that tell the record mode. They keep the reversal's values.
    unsigned: Collection[str] = ()  # Amounts that keep their sign if the reversal has kept it.
    only_deletes: bool = False  # Nothing is summed, so all that matters is a row under another key.

    @classmethod
    def of(cls, flow: Flow, load: str, behind_old_keys: Collection[str] = ()) -> Self | None:
        """None if only the rules can make a reversal."""
        chain, mode = compile_load(flow, load), tracing.mode_column(flow, load)
        source, last, target, writes = (
            chain[0].source,
            chain[-1],
            chain[-1].target,
            written_fields(flow, load),
        )
        telling = {*source.key} or {*source.names} - {*source.key_figures}

        def likeness(names: Collection[str], *ending: str) -> Likeness:
            return Likeness(
                source, mode, tuple(f for f in source if f.name in names and f.name != mode), ending
            )

        if not effect_of(flow, load).accumulates:
            behind = fields_behind_key(chain)
            by = likeness(
                {*source.key, *behind.names, *behind_old_keys} if behind.is_complete else telling, *"XRD"
            )
            is_free = not by.fields or last.flags or names_record_mode(flow, chain)
            return None if is_free else cls(by, target, writes, (), only_deletes=True)
        summed = summed_fields(flow, last) if flow.target(target.name).is_keyed else target.key_figures
        amounts = reversed_amounts(chain) if appends(flow, target.name) else sorted(summed)
        if amounts is None:
            return None
        of_mode = (rule for rule in last if rule.is_delete_flag or {mode, RECORDMODE} & set(rule.reads or ()))
        unsigned = perhaps_unsigned(chain, amounts) if appends(flow, target.name) else ()
        own = sorted({rule.target.name for rule in of_mode} - {*amounts})
        return cls(likeness({*telling, *source.key_figures}, *"XR"), target, writes, amounts, own, unsigned)

    def fits(self, storage: Storage, output: Output) -> bool:
        """Whether its rows are tied to their records, and sum the same fields as the load does now."""
        records = (storage.read_parquet(file.path, [RECORD])[RECORD] for file in output.files)
        then, now = (WriteSets(self.target, each) for each in (output.writes, self.writes))
        is_alike = self.only_deletes or len(now.listed) == 1 or then.listed == now.listed
        is_alike &= then.fields("sum") == now.fields("sum")
        return not output.files or (is_alike and not any(each.null_count for each in records))

    def replaced(
        self,
        storage: Storage,
        result: ResultFile | None,
        records: pa.Table,
        twins: Mapping[int, Place],
        booked: Sequence[Output],
    ) -> tuple[pa.Table, int] | None:
        """A package's result with the number of reversals that have changed, or None if none has.

        `records` has the RECORD, POSITION and RECORDMODE of the package's records.
        """
        if not (pairs := records.filter(pc.is_in(records[POSITION], pa.array(twins, pa.int64())))):
            return None
        requests, positions = zip(*map(twins.__getitem__, pairs[POSITION].to_pylist()), strict=True)
        pairs = pairs.append_column(_TWIN_REQUEST, pa.array(requests)).append_column(
            _TWIN, pa.array(positions)
        )
        target, sets = self.target, WriteSets(self.target, self.writes)
        made = select_outputs(
            storage, target, [Output(0, [result] if result else [], self.writes)], sets, REQUEST
        )
        columns = f"{quote_all(target.names)}, {RECORDMODE}, {RECORD}, {POSITION}, {WRITES}, {ROW}"
        compared = Structure("", tuple(f for f in target if f.name in target.key or not self.only_deletes))
        digests = f"SELECT {RECORD}, sum({row_digest(compared)}) AS __digest"
        with connect(storage) as database:
            database.register("pairs", pairs)
            make_table(
                database,
                "mirrored",
                self._mirrored(made, select_outputs(storage, target, booked, sets, REQUEST)),
            )
            differing = f"""SELECT {RECORD} FROM pairs
                LEFT JOIN ({digests} FROM mirrored GROUP BY ALL) AS booked USING ({RECORD})
                LEFT JOIN ({digests} FROM ({made}) GROUP BY ALL) AS made USING ({RECORD})
                WHERE booked.__digest {"<>" if self.only_deletes else "IS DISTINCT FROM"} made.__digest"""
            if not (count := make_table(database, "differing", differing)):
                return None
            # A deletion also takes the row under its present key, which a later state may have written.
            both = f"""SELECT {columns} FROM ({made})
                WHERE {RECORD} NOT IN (FROM differing) OR {self.only_deletes}
                UNION ALL SELECT {columns} FROM mirrored SEMI JOIN differing USING ({RECORD})"""
            sql = f"SELECT * EXCLUDE ({ROW}) REPLACE ({WRITES}::SMALLINT AS {WRITES}) FROM ({both})"
            return database.sql(f"{sql} ORDER BY {POSITION}, {ROW}").to_arrow_table(), count

    def _mirrored(self, made: str, booked: str) -> str:
        values = {name: f"booked.{quote(name)}" for name in self.target.names}
        values |= negated_twins(self.amounts, self.unsigned, "made", "booked")
        values |= {name: f"coalesce(made.{quote(name)}, {values[name]})" for name in self.own_fields}
        fields = (f"CAST({values[f.name]} AS {sql_type(f.type)}) AS {quote(f.name)}" for f in self.target)
        mode = "'D'" if self.only_deletes else f"pairs.{RECORDMODE}"
        writes = f"booked.{WRITES}" if len(self.writes) > 1 and not self.only_deletes else "0"
        return f"""SELECT {", ".join(fields)}, {mode} AS {RECORDMODE}, pairs.{RECORD}, pairs.{POSITION},
                {writes} AS {WRITES}, booked.{ROW}
            FROM pairs JOIN ({booked}) AS booked
                ON booked.{REQUEST} = {_TWIN_REQUEST} AND booked.{POSITION} = {_TWIN}
            LEFT JOIN (SELECT DISTINCT ON ({RECORD}) * FROM ({made})) AS made
            ON made.{RECORD} = pairs.{RECORD}"""
