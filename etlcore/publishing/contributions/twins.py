"""An append store's records have no key of their own, so an earlier booking is found by their values."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import pyarrow as pa

from etlcore.fields import POSITION, RECORDMODE, SEGMENT, WRITES
from etlcore.publishing import tracing
from etlcore.publishing.contributions.files import (
    CAUSE,
    IS_ROW,
    NEW,
    ORIGIN,
    REMOVED,
    SIGN,
    SIGNS,
    STORED_BY,
    WAS,
    ContributionFile,
    Layout,
)
from etlcore.publishing.contributions.netting import Netting
from etlcore.publishing.snapshot_deletions import make_table
from etlcore.publishing.write_sets import WriteSets, negated_twins
from etlcore.storage.duckdb_connection import connect, quote, sql_type
from etlcore.storage.files import Storage
from etlcore.stores.layout import ROW
from etlcore.stores.selects import same_values

_OF_TWIN = f"twin.{SEGMENT} = pair.__twin_segment AND twin.{POSITION} = pair.__twin_position"


class Twins:
    def __init__(self, netting: Netting) -> None:
        self._netting, self._database, layout = netting, netting.database, netting.layout
        self._identity = [field for field in layout.mirrored if not field.is_key_figure]
        self._names = [quote(field.name) for field in self._identity]
        # A source may negate a quantity, and not its price.
        self._figures = [f"abs({quote(field.name)})" for field in layout.mirrored if field.is_key_figure]

    def mirror(
        self, amounts: Sequence[str], unsigned: Collection[str], flags: Mapping[str, str], only_reversed: bool
    ) -> None:
        """Each new reversal gets the rows of the record that it cancels, with these `amounts` negated.

        `flags` are the SQL values of DELETE_FLAG() fields in a reverse image. Where code tells the record
        modes apart, `only_reversed` leaves a reversal alone that has not come out as one.
        """
        netting, layout = self._netting, self._netting.layout
        reversals = f"FROM ({netting.new}) WHERE {SIGN} < 0 AND {CAUSE} = {NEW}"
        reversals += f" AND {RECORDMODE} IN ('X', 'R', 'D')" * only_reversed
        if not make_table(self._database, "reversals", reversals):
            return
        same = same_values(self._identity, "entry", "reversals") or "true"
        every = f"SELECT entry.* FROM ({netting.unreplaced} UNION ALL {netting.new}) AS entry"
        make_table(self._database, "kin", f"{every} SEMI JOIN reversals ON {same}")
        # Where nothing is summed, a deletion ends its record whatever amounts it has.
        by = ", ".join([*self._names, *(self._figures if amounts else ()), "true"])
        turn = f"{SEGMENT}, {POSITION}"
        records = (
            f"SELECT DISTINCT ON ({turn}) * FROM kin WHERE {SIGN} <> 0 AND ({not amounts} OR {SIGN} <> "
            f"{SIGNS['D']})"
        )
        depth = f"sum(sign({SIGN})) OVER (PARTITION BY {by} ORDER BY {turn}) + ({SIGN} < 0)::INT"
        before = f"OVER (PARTITION BY {by}, __depth ORDER BY {turn})"
        pairs = f"""SELECT {turn}, lag({SEGMENT}) {before} AS __twin_segment,
            lag({POSITION}) {before} AS __twin_position
            FROM (SELECT *, {depth} AS __depth FROM ({records}))"""
        sql = f"FROM ({pairs}) AS pair SEMI JOIN reversals USING ({turn}) WHERE __twin_position IS NOT NULL"
        if not make_table(self._database, "pairs", sql):
            return
        values = {name: f"twin.{quote(name)}" for name in layout.target.names}
        values |= negated_twins(amounts, unsigned, "own", "twin")
        values |= {
            name: f"if(own.{SIGN} = {SIGNS['R']}, {value}, {values[name]})" for name, value in flags.items()
        }
        mode = f"{list(SIGNS)}[-own.{SIGN}]"
        if not amounts and netting.identity != list(layout.target):  # A before image would leave the old row.
            mode = f"if({netting.same_row('own', 'twin')}, {mode}, 'D')"
        self._take_rows(values, f"if(twin.{IS_ROW}, {mode}, twin.{RECORDMODE})")

    def inherit_removals(self) -> None:
        """A reworked record's rows stay out if they were removed."""
        netting = self._netting
        self._pair(self._figures, [])  # A rebuild of the source may have changed the amounts.
        verdicts = f"""SELECT pair.{POSITION}, bool_and({REMOVED}) AS __is_out FROM pairs AS pair
            JOIN kin AS twin ON {_OF_TWIN} WHERE {IS_ROW} GROUP BY ALL
            HAVING bool_and({REMOVED}) = bool_or({REMOVED})"""
        netting.replace_new(f"""SELECT new.* REPLACE (coalesce(__is_out, {REMOVED}) AS {REMOVED})
            FROM ({netting.new}) AS new LEFT JOIN ({verdicts}) AS verdicts USING ({POSITION})""")

    def keep_rows(self, entered: str, affected: str | None, selected: Iterable[pa.Array]) -> None:
        """The records that were only reworked with others of their key keep their earlier rows.

        Those others have `entered` the source, have an `affected` SEGMENT and POSITION, or are `selected`.
        """
        netting, database = self._netting, self._database
        self._pair(self._figures)
        columns = ", ".join(f"{quote(f.name.removeprefix(WAS))} AS {quote(f.name)}" for f in self._identity)
        is_new = same_values(self._identity, "new", "entered") or "true"
        database.execute(f"""DELETE FROM pairs WHERE {POSITION} IN (SELECT {POSITION}
            FROM ({netting.new}) AS new
            SEMI JOIN (SELECT {columns or 1} FROM ({entered})) AS entered ON {is_new})""")
        if affected:
            database.execute(f"DELETE FROM pairs AS pair USING ({affected}) AS twin WHERE {_OF_TWIN}")
        for positions in selected:
            database.register("selected", pa.table({POSITION: positions}))
            database.execute(f"DELETE FROM pairs WHERE {POSITION} IN (FROM selected)")
        if database.execute("FROM pairs LIMIT 1").fetchall():
            self._take_rows(
                {name: f"twin.{quote(name)}" for name in netting.target.names}, f"twin.{RECORDMODE}"
            )

    def _pair(self, *tries: Sequence[str]) -> None:
        """Makes `pairs` of the reworked records and their earlier entries. Equal ones are taken in turn.

        Each try has the figures that must agree, and goes on with the records that are left.
        """
        netting, same_key = self._netting, self._netting.layout.same_key("entry", "touched")
        kin = f"SELECT entry.* FROM ({netting.earlier}) AS entry SEMI JOIN touched ON {same_key}"
        make_table(self._database, "kin", kin)
        columns = ", ".join(f"{name} BIGINT" for name in (POSITION, "__twin_segment", "__twin_position"))
        self._database.execute(f"CREATE OR REPLACE TEMP TABLE pairs ({columns})")
        new = f"FROM ({netting.new}) AS new ANTI JOIN pairs USING ({POSITION}) WHERE {CAUSE} <> {NEW}"
        old = f"FROM kin AS twin ANTI JOIN pairs AS pair ON {_OF_TWIN}"
        for figures in tries:
            by = [*self._names, *figures, SIGN, STORED_BY]
            same = " AND ".join(
                f"new.__{n} IS NOT DISTINCT FROM old.__{n}" for n in (*range(len(by)), "copy")
            )
            self._database.execute(f"""INSERT INTO pairs SELECT new.{POSITION}, old.{SEGMENT}, old.{POSITION}
                FROM ({_numbered(new, by)}) AS new JOIN ({_numbered(old, by)}) AS old ON {same}""")

    def _take_rows(self, values: Mapping[str, str], mode: str) -> None:
        """Each record in `pairs` gets its twin's rows in place of its own."""
        netting = self._netting
        taken = [f"CAST({values[f.name]} AS {sql_type(f.type)}) AS {quote(f.name)}" for f in netting.target]
        taken += [
            f"{mode} AS {RECORDMODE}",
            *(f"twin.{name} AS {name}" for name in (WRITES, REMOVED, ORIGIN, ROW)),
        ]
        netting.replace_new(f"""SELECT own.* REPLACE ({", ".join(taken)})
            FROM (SELECT DISTINCT ON ({POSITION}) * FROM ({netting.new})) AS own
            JOIN pairs AS pair ON pair.{POSITION} = own.{POSITION} JOIN kin AS twin ON {_OF_TWIN}
            UNION ALL FROM ({netting.new}) WHERE {POSITION} NOT IN (SELECT {POSITION} FROM pairs)""")


def _numbered(entries: str, by: Sequence[str]) -> str:
    values = ", ".join(f"{sql} AS __{number}" for number, sql in enumerate(by))
    return f"""SELECT {SEGMENT}, {POSITION}, {values},
            row_number() OVER (PARTITION BY {", ".join(by)} ORDER BY {SEGMENT}, {POSITION}) AS __copy
        FROM (SELECT DISTINCT ON ({SEGMENT}, {POSITION}) * {entries})"""


def booked_among(
    storage: Storage, layout: Layout, kept: Sequence[Sequence[ContributionFile]], reversals: pa.Table
) -> list[int]:
    """The positions of the staged reversals whose record has an entry that nothing has cancelled."""
    values = {f.name: "abs({})" if f.is_key_figure else "{}" for f in layout.kept_of_record}
    same = " AND ".join(
        f"{form.format(f'entry.{quote(WAS + name)}')} IS NOT DISTINCT FROM "
        f"{form.format(f'own.{quote(name)}')}"
        for name, form in values.items()
    )
    entries = layout.select_current(storage, kept, WriteSets(layout.target))
    met = f"""SELECT DISTINCT own.{POSITION}, entry.{SEGMENT}, entry.{POSITION} AS __at,
        sign({SIGN}) AS __count
        FROM own JOIN ({entries}) AS entry ON {same}"""
    with connect(storage) as database:
        database.register("own", tracing.typed(reversals, layout.source).select([*values, POSITION]))
        found = database.sql(f"SELECT {POSITION} FROM ({met}) GROUP BY 1 HAVING sum(__count) > 0").fetchall()
    return [position for (position,) in found]
