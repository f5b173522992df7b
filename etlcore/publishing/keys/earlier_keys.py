"""Stored keys in an earlier spelling, and the keys that they become."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import compress, groupby, product
from typing import Literal

import pyarrow as pa

from etlcore.columns import counting
from etlcore.definitions.flow import Flow
from etlcore.fields import POSITION, RECORD, RECORDMODE, Structure
from etlcore.messages import EXAMPLES
from etlcore.publishing.keys.spellings import Padded, Spelling, Unformatted, respelled
from etlcore.publishing.snapshot_deletions import make_table
from etlcore.staging.padding import is_padded
from etlcore.storage.duckdb_connection import Database, connect, literal, quote, quote_all, sql_type, stream
from etlcore.storage.files import Storage
from etlcore.stores.activation.faults import key_text
from etlcore.stores.activation.incoming import select_incoming
from etlcore.stores.layout import REQUEST
from etlcore.stores.reader import StoreReader
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output, ResultFile
from etlcore.stores.widths import widest_of
from etlcore.transform.compiled import CompiledRules, compile_load
from etlcore.transform.keys import fields_behind
from etlcore.transform.writes import written_fields


@dataclass(frozen=True)
class Found:
    count: int = 0  # 0 if no arriving key would become a second row.
    examples: tuple[str, ...] = ()
    spellings: tuple[Spelling, ...] = ()  # Those that occur.
    unsplit: int = 0  # Of the count, the keys whose sums belong to several new ones. They stay.


@dataclass(frozen=True)
class EarlierKey:
    """The ways in which earlier requests may have spelled a target's key."""

    target: Structure
    spellings: tuple[Spelling, ...]
    adds: bool = False  # Whether the target sums, so that an arriving record does not replace a row.

    def __bool__(self) -> bool:
        return bool(self.spellings)

    @property
    def is_padding(self) -> bool:
        """Keys that differ in their padding are one key. Other spellings may be keys in their own right."""
        return all(isinstance(each, Padded) for each in self.spellings)

    def fields(self, is_moved: bool) -> tuple[str, ...]:
        return tuple(each.field for each in self.spellings if each.is_moved == is_moved)

    def likely(self, database: Database, stored: str, incoming: str, agreed: Collection[str]) -> "EarlierKey":
        """With the spellings that the values allow. Once one is `agreed`, only arriving keys change."""

        def has(name: str, side: str, condition: str) -> bool:
            column = f"SELECT {quote(name)} AS value FROM"
            sides = f"stored AS NOT MATERIALIZED ({column} ({stored})), arriving AS ({column} ({incoming}))"
            return bool(
                database.sql(f"WITH {sides} SELECT 1 FROM {side} WHERE {condition} LIMIT 1").fetchall()
            )

        def width(name: str, condition: str) -> int:
            values = f"SELECT {quote(name)} AS value FROM ({incoming})"
            sql = f"SELECT DISTINCT length(value) FROM ({values}) WHERE {condition} LIMIT 2"
            lengths = database.sql(sql).fetchall()
            return lengths[0][0] if len(lengths) == 1 else 0

        def changes_all(each: Spelling) -> bool:
            """Unless both spellings are in use side by side."""
            now = each.is_moved and each.name not in agreed and each.now("value")
            return (
                bool(now)
                and not any(
                    other != each and other.field == each.field and other.now("value") for other in kept
                )
                and not has(each.field, "arriving", f"{now} <> value")
                and not has(each.field, "stored", f"{now} <> value AND {now} IN (SELECT value FROM stored)")
            )

        typed = (
            each.typed(partial(has, each.field), partial(width, each.field), agreed)
            for each in self.spellings
        )
        kept = list(dict.fromkeys(filter(None, typed)))
        return replace(self, spellings=tuple(replace(each, changes_all=changes_all(each)) for each in kept))

    def find(self, database: Database, stored: str, incoming: str) -> Found:
        """Makes the table `pairs`, with each key that changes and, under the names of `new`, its new one."""
        names, key = self.target.key, quote_all(self.target.key)
        same_key = same_values((self.target[name] for name in names), "keys", "same")
        make_table(database, "arriving_keys", f"SELECT DISTINCT {key} FROM ({incoming})")
        stored, new_keys = f"(SELECT {key} FROM ({stored}))", "arriving_keys"
        if not self.is_padding:
            new_keys = f"(FROM arriving_keys AS keys ANTI JOIN {stored} AS same ON {same_key})"
        is_earlier = " OR ".join(each.is_earlier(f"keys.{quote(each.field)}") for each in self.spellings)
        olds = ", ".join(f"old.{quote(name)}" for name in names)
        news = ", ".join(f"arriving.{quote(name)}" for name in names)
        # Of several keys that one may become, it takes the one that fewest others may.
        is_open = "__choices > 1" if self.adds or self.is_padding else "false"
        new = ", ".join(
            f"if(__is_met AND NOT __is_open, arriving.{quote(name)}, {self._unmet(name)}) AS {self.new(name)}"
            for name in names
        )
        database.execute(f"""
            CREATE TEMP TABLE pairs AS SELECT * FROM (
                SELECT old.*, arriving.__is_met,
                    count(*) OVER (PARTITION BY {olds}) AS __choices, {is_open} AS __is_open, {new},
                    count(*) OVER (PARTITION BY {news}) AS __rivals
                FROM (
                    SELECT DISTINCT keys.* FROM {stored} AS keys ANTI JOIN arriving_keys AS same ON {same_key}
                    WHERE {is_earlier}
                ) AS old
                LEFT JOIN (SELECT *, true AS __is_met FROM {new_keys}) AS arriving
                    ON {" AND ".join(map(self._is_alike, names))}
            ) QUALIFY row_number() OVER (PARTITION BY {key} ORDER BY __rivals, {self._new_key}) = 1""")
        stays = " AND ".join(f"{quote(name)} IS NOT DISTINCT FROM {self.new(name)}" for name in names)
        database.execute(
            f"DELETE FROM pairs WHERE {'__is_open OR' if self.is_padding else 'NOT __is_open AND'} {stays}"
        )
        found = self._found(database)
        database.execute(f"DELETE FROM pairs WHERE {stays}")
        return found

    def new(self, name: str) -> str:
        return f"__new{self.target.key.index(name)}"

    def select_met(self) -> str:
        """Of the `pairs`, the keys that arrive in their new spelling, as their history gives them."""
        values = ", ".join(f"{self._unmet(name)} AS {quote(name)}" for name in self.target.key)
        return f"SELECT {values} FROM pairs AS old WHERE __is_met"

    @property
    def _new_key(self) -> str:
        return ", ".join(map(self.new, self.target.key))

    def _found(self, database: Database) -> Found:
        names, key = self.target.key, quote_all(self.target.key)
        # A plant that is 42 in January and 00042 in February is two plants, though no key meets.
        meets = [
            "({0} <> {1} AND {1} IN (SELECT {0} FROM arriving_keys))".format(quote(name), self.new(name))
            for name in (each.field for each in self.spellings if each.changes_all and not self.is_padding)
        ]
        is_met = " OR ".join(["__is_met", *meets])
        met = database.sql(f"FROM pairs WHERE {is_met} ORDER BY {key} LIMIT {EXAMPLES}").to_arrow_table()
        if not met.num_rows:
            return Found()
        occurs = ", ".join(
            f"bool_or({each.is_earlier(quote(each.field))} AND "
            f"(__is_open OR {quote(each.field)} IS DISTINCT FROM {self.new(each.field)}))"
            for each in self.spellings
        )
        count, unsplit, *flags = database.sql(
            f"SELECT count(*), count_if(__is_open), {occurs} FROM pairs"
        ).fetchall()[0]

        def example(row: pa.Table) -> str:
            if self.is_padding or row["__is_open"][0].as_py():
                return key_text(row, names)
            new = pa.table({name: row[self.new(name)] for name in names})
            return f"{key_text(row, names)} becomes {key_text(new, names)}"

        examples = tuple(example(met.slice(row, 1)) for row in range(met.num_rows))
        return Found(count, examples, tuple(compress(self.spellings, flags)), int(unsplit))

    def _of(self, name: str) -> list[Spelling]:
        return [each for each in self.spellings if each.field == name]

    def _unmet(self, name: str) -> str:
        return respelled(f"old.{quote(name)}", self._of(name))

    def _is_alike(self, name: str) -> str:
        old, new, spellings = f"old.{quote(name)}", f"arriving.{quote(name)}", self._of(name)
        exact = [each for each in spellings if not each.fits_any]

        def bare(value: str) -> str:
            return reduce(lambda text, each: each.bare(text), exact, value)

        is_alike = f"{bare(old)} IS NOT DISTINCT FROM {bare(new)}"
        if exact:
            is_alike += (
                f" AND ({' OR '.join([f'{old} = {new}', *(each.becomes(old, new) for each in exact)])})"
            )
        return (
            f"({' OR '.join([is_alike, *(each.becomes(old, new) for each in spellings if each.fits_any)])})"
        )


def padded_fields(plan: Flow, load: str) -> tuple[Spelling, ...]:
    """The fields of a target's key into which a load may have carried padding."""
    chain = compile_load(plan, load)
    source, target, spellings = chain[0].source, chain[-1].target, []
    for name in (name for name in target.key if target[name].type.kind in ("char", "text")):
        behind = fields_behind(chain, [name])
        if not behind.is_complete or any(is_padded(source[each], source) for each in behind.names):
            spellings.append(Padded(name, is_moved(chain, name), changes_all=is_moved(chain, name)))
    return tuple(spellings)


def is_moved(chain: Sequence[CompiledRules], name: str) -> bool:
    """Whether the target's field gets a source's value as it was read."""
    wanted, is_copy = {name}, fields_behind(chain, [name]).is_complete
    for rules in reversed(chain):
        making = [rule for rule in rules if rule.target.name in wanted]
        is_copy &= all(rules.source.find((rule.spec.formula or "").strip()) for rule in making)
        wanted = {each for rule in making for each in rule.reads or ()}
    return is_copy


def adds_up(flow: Flow, target: str) -> bool:
    return flow.target(target).type == "cube" or bool(_summed(flow, target))


def first_unformatted(
    reader: StoreReader, codes: Collection[str], values: Collection[str]
) -> tuple[str, ...]:
    """A stored key's value that one of these number formats shows as one of the values, and that value."""
    structure, wanted = reader.structure, ", ".join(map(literal, values))
    texts = [name for name in structure.key if structure[name].type.kind in ("char", "text")]
    with connect(reader.storage) as database:
        for name, code in product(texts, codes):
            shown = Unformatted(name, True, code).now("value")
            stored = f"SELECT {quote(name)} AS value FROM ({reader.select(database)})"
            is_missed = f"{shown} <> value AND {shown} IN ({wanted}) AND {shown} NOT IN ({stored})"
            if found := database.sql(
                f"SELECT value, {shown} FROM ({stored}) WHERE {is_missed} LIMIT 1"
            ).fetchall():
                return found[0]
    return ()


def first_padded_key(reader: StoreReader) -> str:
    """Empty if the store has none."""
    key = reader.structure.key
    texts = [name for name in key if reader.structure[name].type.kind == "char"]
    if not texts:
        return ""
    with connect(reader.storage) as database:
        is_padded = " OR ".join(f"suffix({quote(name)}, ' ')" for name in texts)
        rows = f"SELECT {quote_all(key)} FROM ({reader.select(database)}) WHERE {is_padded} LIMIT 1"
        found = database.sql(rows).to_arrow_table()
    return key_text(found, key) if found.num_rows else ""


def select_arriving(storage: Storage, target: Structure, outputs: Sequence[Output]) -> str:
    return select_incoming(storage, target, [each for each in outputs if each.files])


def moves_in_store(
    flow: Flow,
    reader: StoreReader,
    key: EarlierKey,
    now: Output,
    write: Callable[[pa.Table], ResultFile],
) -> list[Output]:
    """What takes the rows from their earlier keys to the new ones. Later layers get it as a change."""
    storage, target = reader.storage, reader.structure
    with connect(storage) as database:
        stored = keys = reader.select_rows(database, reader.state.parts)
        arriving = select_arriving(storage, target, [now])
        if reader.store.type == "cube":
            stored = _booked_by_request(database, reader)
            # A key whose amounts cancel out is not there for one that arrives, but its amounts move too.
            columns, is_same = (
                quote_all(target.key),
                same_values((target[n] for n in target.key), "old", "new"),
            )
            keys = f"""
                SELECT {columns} FROM ({keys}) UNION ALL
                SELECT {columns} FROM ({stored}) AS old ANTI JOIN ({arriving}) AS new ON {is_same}"""
        if not key.find(database, keys, arriving).count:
            return []
        same_key = same_values((target[name] for name in target.key), "old", "pairs")
        rows = f"({stored}) AS old JOIN pairs ON {same_key}"
        width = widest_of(storage, reader.state.parts)
        if reader.store.type == "cube":
            return list(_booked_over(database, key, target, rows, width, write))
        summed = _summed(flow, target.name) - set(target.key)
        is_twin = " AND ".join(
            f"twin.{quote(name)} IS NOT DISTINCT FROM pairs.{key.new(name)}" for name in target.key
        )
        values = ", ".join(f"{_merged(key, target, name, summed)} AS {quote(name)}" for name in target.names)
        sql = f"""
            SELECT {", ".join(f"old.{quote(name)}" for name in target.names)}, 'D' AS {RECORDMODE} FROM {rows}
            UNION ALL SELECT {values}, '' FROM {rows} LEFT JOIN ({stored}) AS twin ON {is_twin}"""
        files = [write(_as_result(table)) for table in stream(database, sql, width)]
    writes: dict[str, Literal["sum", "overwrite"]] = {
        name: "sum" if name in summed else "overwrite" for name in target.names
    }
    return [Output(now.request, files, [writes])] if files else []


def _booked_by_request(database: Database, cube: StoreReader) -> str:
    """Without what an earlier change of keys has booked away."""
    totals = {quote(name): f"coalesce(sum(parts.{quote(name)}), 0)" for name in cube.structure.key_figures}
    keys = f"{quote_all(cube.structure.key)}, {REQUEST}"
    return f"""
        SELECT {keys}, {", ".join(f"{total} AS {name}" for name, total in totals.items())}
        FROM ({cube.select_rows(database, cube.state.parts, changes=True)}) AS parts GROUP BY {keys}
        HAVING {" OR ".join(f"{total} <> 0" for total in totals.values())}"""


def _booked_over(
    database: Database,
    key: EarlierKey,
    cube: Structure,
    rows: str,
    width: int,
    write: Callable[[pa.Table], ResultFile],
) -> Iterator[Output]:
    """In the name of the request that booked each amount, so that deleting that request still removes it."""

    def select(sign: str, is_new: bool) -> str:
        keys = [f"pairs.{key.new(name) if is_new else quote(name)} AS {quote(name)}" for name in cube.key]
        figures = [
            f"CAST({sign}old.{quote(name)} AS {sql_type(cube[name].type)}) AS {quote(name)}"
            for name in cube.key_figures
        ]
        return f"SELECT {', '.join(keys + figures)}, '' AS {RECORDMODE}, old.{REQUEST} FROM {rows}"

    columns = f"{quote_all(cube.names)}, {RECORDMODE}, {REQUEST}"
    sql = f"SELECT {columns} FROM ({select('-', False)} UNION ALL {select('', True)}) ORDER BY {REQUEST}"
    files = []
    for table in stream(database, sql, width):
        start = 0
        for counted in table[REQUEST].value_counts().to_pylist():
            own = table.slice(start, counted["counts"]).drop_columns(REQUEST)
            files.append((counted["values"], write(_as_result(own))))
            start += counted["counts"]
    for request, own_files in groupby(files, lambda entry: entry[0]):
        yield Output(request, [file for _, file in own_files], [dict.fromkeys(cube.key_figures, "sum")])


def _merged(key: EarlierKey, target: Structure, name: str, summed: set[str]) -> str:
    """Where the store has the new key too, an empty value of the earlier row erases nothing."""
    old, twin, field_type = f"old.{quote(name)}", f"twin.{quote(name)}", target[name].type
    if name in target.key:
        return f"pairs.{key.new(name)}"
    if name in summed:
        return old
    if field_type.kind == "char":
        old = f"rtrim({old}, ' ')"
    if field_type.empty is None:
        return f"coalesce({old}, {twin})"
    return f"coalesce(nullif({old}, '{field_type.empty}'), {twin}, {old})"


def _summed(flow: Flow, store: str) -> set[str]:
    ways = (
        writes
        for load in flow.loads
        if flow.ends_of(load)[1] == store
        for writes in written_fields(flow, load)
    )
    return {name for writes in ways for name, how in writes.items() if how == "sum"}


def _as_result(rows: pa.Table) -> pa.Table:
    rows = rows.append_column(RECORD, pa.nulls(rows.num_rows, pa.int64()))
    return rows.append_column(POSITION, counting(rows.num_rows, 1))
