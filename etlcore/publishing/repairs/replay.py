"""Works out some rows of a standard store or a table anew, from all that was ever written to their keys."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from etlcore.definitions.transformations import Aggregation
from etlcore.fields import POSITION, RECORD, RECORDMODE, SEGMENT, WRITES, Structure
from etlcore.publishing.contributions.files import PLACE, ContributionFile, Layout
from etlcore.publishing.contributions.netting import standing
from etlcore.publishing.snapshot_deletions import deletion_rows, make_table
from etlcore.publishing.write_sets import WriteSets, select_outputs
from etlcore.storage.duckdb_connection import Database, connect, quote, quote_all, stream
from etlcore.storage.files import Storage
from etlcore.stores.activation.fold import FIRST_DELIVERED, Fold
from etlcore.stores.layout import PART, REQUEST, ROW
from etlcore.stores.selects import ORDINAL, same_values, select_fields, select_parts
from etlcore.stores.state import Output, Part
from etlcore.stores.widths import widest_of

# Where a repost's records were first read.
ORIGINS = pa.schema(dict.fromkeys(("repost", "sequence", "request", "position"), pa.int64()))


@dataclass
class History:
    """An Output's `request` is its place. Those of one request follow each other."""

    outputs: list[Output] = field(default_factory=list)
    origins: list[tuple[int, int, int, int]] = field(default_factory=list)
    # For requests whose results have expired: their change log, and what their load wrote.
    logs: list[tuple[int, Sequence[Part], Mapping[str, Aggregation]]] = field(default_factory=list)
    # A reworked record's new values belong in its old place, even if a later write has hidden them.
    contributions: list[tuple[Layout, Sequence[Sequence[ContributionFile]]]] = field(default_factory=list)


class Replay:
    """For the keys in the table `keys`."""

    def __init__(self, database: Database, storage: Storage, target: Structure) -> None:
        self._database, self._storage, self._target = database, storage, target
        self._key = [target[name] for name in target.key]
        self._width = 0

    def make(self, table: str, history: History) -> None:
        """The table gets the rows that the history leaves."""
        database, target, sets = self._database, self._target, WriteSets(self._target)
        database.execute(f"CREATE TEMP TABLE {table} AS SELECT {select_fields({}, target)} LIMIT 0")
        every = " UNION ALL ".join(self._writes(history, sets))
        sql = f"""
            SELECT {quote_all(target.names)}, {RECORDMODE},
            ({WRITES} + {FIRST_DELIVERED})::INTEGER AS {WRITES}
            FROM ({every}) AS written SEMI JOIN keys ON {same_values(self._key, "written", "keys")}
            ORDER BY {quote_all(target.key)}, __request, __turn, __at, {ROW}"""
        files = [file for output in history.outputs for file in output.files]
        self._width = max(self._width, widest_of(self._storage, files))
        # No other statement may run on a connection while it streams.
        with connect(self._storage) as other:
            other.execute(f"CREATE TEMP TABLE {table} AS SELECT {select_fields({}, target)} LIMIT 0")
            for outcome in Fold(target, sets.listed).outcomes(stream(database, sql, self._width)):
                other.register("folded", outcome.after.filter(outcome.exists))
                other.execute(f"INSERT INTO {table} BY NAME FROM folded")
            for rows in stream(other, f"FROM {table}", self._width):
                database.register("folded", rows)
                database.execute(f"INSERT INTO {table} FROM folded")

    def differing(self, table: str, stored: str) -> int:
        """Makes the table `differing`, of the keys whose stored row is not the table's. It skips floats."""
        exact = quote_all(
            f.name for f in self._target if f.type.kind != "float" or f.name in self._target.key
        )
        own = (
            f"SELECT {exact} FROM ({stored}) AS stored SEMI JOIN keys ON "
            f"{same_values(self._key, 'stored', 'keys')}"
        )
        made = f"SELECT {exact} FROM {table}"
        both = f"(({own}) EXCEPT ({made})) UNION ALL (({made}) EXCEPT ({own}))"
        return make_table(
            self._database, "differing", f"SELECT DISTINCT {quote_all(self._target.key)} FROM ({both})"
        )

    def rows(self, table: str, fields: Collection[str], stored: str | None) -> Iterator[pa.Table]:
        """As a package's result, without those that are stored with the same values in these fields."""
        sql = f"FROM {table} AS made"
        if stored:
            compared = (self._target[name] for name in dict.fromkeys([*self._target.key, *fields]))
            sql += f" ANTI JOIN ({stored}) AS stored ON {same_values(compared, 'made', 'stored')}"
        order = ", ".join(f"made.{quote(name)}" for name in self._target.key)
        extras = (
            f"'' AS {RECORDMODE}, NULL::BIGINT AS {RECORD}, row_number() OVER (ORDER BY {order}) AS "
            f"{POSITION}"
        )
        return stream(self._database, f"SELECT made.*, {extras} {sql} ORDER BY {POSITION}", self._width)

    def deletions(self, table: str, stored: str | None) -> Iterator[pa.Table]:
        sql = f"FROM keys ANTI JOIN {table} AS made ON {same_values(self._key, 'keys', 'made')}"
        if stored:
            sql += f" SEMI JOIN ({stored}) AS stored ON {same_values(self._key, 'keys', 'stored')}"
        return (deletion_rows(keys, self._target) for keys in stream(self._database, f"{sql} ORDER BY ALL"))

    def _writes(self, history: History, sets: WriteSets) -> Iterator[str]:
        """Fields, RECORDMODE, WRITES, and the four columns of their order."""
        storage, target, fields = self._storage, self._target, quote_all(self._target.names)
        requests = [output.request for output in history.outputs]
        turns = [index - requests.index(request) for index, request in enumerate(requests)]
        numbered = [Output(index, each.files, each.writes) for index, each in enumerate(history.outputs, 1)]
        origins = pa.Table.from_pylist(
            [dict(zip(ORIGINS.names, row, strict=True)) for row in history.origins], ORIGINS
        )
        self._database.register("origins", origins.rename_columns([f"__{name}_" for name in ORIGINS.names]))
        request, turn = (f"({values or [0]}::BIGINT[])[{REQUEST}]" for values in (requests, turns))
        yield f"""SELECT {fields}, {RECORDMODE}, {WRITES}, coalesce(__request_, {request}) AS __request,
                2 * {turn} AS __turn, coalesce(__position_, {POSITION}) AS __at,
                {PART} * {2**32} + {ROW} AS {ROW}
            FROM ({select_outputs(storage, target, numbered, sets, REQUEST)})
            LEFT JOIN origins ON __repost_ = {request} AND __sequence_ = {POSITION} AND {turn} = 0"""
        if logs := [
            (number, part, sets.number(writes)) for number, parts, writes in history.logs for part in parts
        ]:
            numbers, parts, writes = zip(*logs, strict=True)
            yield f"""SELECT {fields}, if({RECORDMODE} = 'R', 'D', {RECORDMODE}), {list(writes)}[{PART} + 1],
                    {list(numbers)}[{PART} + 1], 0, {ORDINAL}, 0
                FROM ({select_parts(self._database, storage, parts, target)})"""
        for layout, segments in history.contributions:
            own = WriteSets(target)
            entries = standing(layout.select_current(storage, segments, own))
            overwriting = ({n: how for n, how in each.items() if how == "overwrite"} for each in own.listed)
            yield f"""SELECT {fields}, '', {sets.renumbered(overwriting, WRITES)}, {PLACE}, 1, {POSITION},
                {ROW}
                FROM ({entries}) WHERE {PLACE} < {SEGMENT} AND {RECORDMODE} IN ('', 'N', 'A')"""
