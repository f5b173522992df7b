"""Watches a delta for dropped records that leave its target different from a full load."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text
from etlcore.columns import contiguous, counting
from etlcore.definitions.flow import Flow
from etlcore.fields import LINE, POSITION, RECORD, RECORDMODE, Structure
from etlcore.messages import Message, MessageKind
from etlcore.publishing import tracing
from etlcore.remedies import Remedy
from etlcore.storage.duckdb_connection import Database, connect, quote_all, stream
from etlcore.storage.files import Storage
from etlcore.stores.activation.faults import key_text
from etlcore.stores.activation.incoming import DELIVERED_ORDER, OUTPUT, select_incoming
from etlcore.stores.layout import REQUEST
from etlcore.stores.reader import StoreReader
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output
from etlcore.transform.compiled import routines_of
from etlcore.transform.keys import key_source_fields
from etlcore.transform.writes import written_fields

LOST_AFTER_IMAGE = MessageKind("W", "WATCH", 1)
LOST_DELETION = MessageKind("W", "WATCH", 2)
LOST_REVERSAL = MessageKind("W", "WATCH", 3)
UNFOUNDED_REVERSAL = MessageKind("W", "WATCH", 4)

# Gives the result of these staged rows under a plan, or None where the package fails.
Trial = Callable[[Flow, pa.Table], pa.Table | None]
Finding = tuple[int, Message]  # With its package's number.

_PACKAGE, _IS_DELETION = "__package", "__is_deletion"
_ROUTINE_ADVICE = (
    " A routine should pass deletions, and give an unwanted after image the RECORDMODE D "
    "instead of dropping it."
)
_REMEDY = "Let the filter or routine treat an image and its reversal alike, whatever their sign and mode."


@dataclass(frozen=True)
class Watched:
    number: int
    staged: pa.Table
    result: pa.Table | None
    rejected: pa.Array  # RECORD of those that go to the error stack.


@dataclass(frozen=True)
class WatchedTable:
    """A destination's table with a key, in place of a store."""

    storage: Storage
    structure: Structure
    stored_among: Callable[[pa.Table], pa.Table]

    def select(self, database: Database) -> str:
        """Only the keys of the suspects, as reading a whole table is dear."""
        keys = database.sql(f"SELECT DISTINCT {quote_all(self.structure.key)} FROM suspects").to_arrow_table()
        database.register("stored_keys", self.stored_among(keys.drop_null()))
        return "SELECT * FROM stored_keys"


@dataclass(frozen=True)
class Past:
    """What the load did before. A source without before images does not tell that itself."""

    select_owned: Callable[[], str]  # SQL for the keys that are this load's, with their last REQUEST.
    accepted: Callable[[], dict[str, int]]  # Of each warning that was set green, the last such request.


class Watch:
    """Give it every package that filtered, then every package, and then ask for its findings.

    A before image is directly followed by its after image, which may stand in another package.
    """

    def __init__(self, plan: Flow, load: str, trial: Trial, is_shared: bool, past: Past | None) -> None:
        """`is_shared` says that other loads have written the target too. New states need a `past`."""
        source, target = plan.ends_of(load)
        self._plan, self._key_plan, self._trial = plan, tracing.key_plan(plan, load), trial
        self._load = load
        self._source, self._target = plan.structure(source), plan.structure(target)
        self._mode, self._reversed = tracing.mode_column(plan, load), tracing.reversed_fields(plan, load)
        kind = plan.target(target).type
        summed = {
            name for writes in written_fields(plan, load) for name, how in writes.items() if how == "sum"
        }
        self._summed = [name for name in self._target.key_figures if name in summed or kind == "append"]
        self._advice = _ROUTINE_ADVICE if routines_of(plan, load) else ""
        self._is_keyed = plan.target(target).is_keyed
        behind_key = key_source_fields(plan, load)
        self._source_key = self._source.key or behind_key
        self._owns_rows = not is_shared and set(self._source.key) <= set(behind_key)
        # Under a shorter key, the target's row may come from another row of the source.
        is_row_for_row = set(self._source.key) <= {*behind_key, *fixed_by_filter(plan, load, self._source)}
        self._past = past if is_row_for_row else None
        self._new_states: list[pa.Table] = []
        self._before_lost: list[pa.Array] = []  # The positions just before dropped after images.
        self._suspects: list[pa.Table] = []
        self._rejected: list[pa.Table] = []  # The keys and positions of rejected after images.
        self._findings: list[Finding] = []

    def note_dropped(self, package: Watched) -> None:
        is_lost = pc.and_(_is_dropped(package), self._has_mode(package, "", "N"))
        self._before_lost.append(pc.subtract(contiguous(package.staged[POSITION]).filter(is_lost), 1))

    def examine(self, package: Watched) -> None:
        self._before_lost = [pa.concat_arrays(self._before_lost)]
        is_dropped, is_before = _is_dropped(package), self._has_mode(package, "X")
        is_orphan = pc.and_(is_before, pc.is_in(contiguous(package.staged[POSITION]), self._before_lost[0]))
        is_reverse = self._has_mode(package, "R")
        is_deletion = pc.and_(is_dropped, self._has_mode(package, "D"))
        if self._summed:
            self._compare_fates(
                package, pc.or_(pc.or_(is_orphan, is_reverse), pc.and_(is_before, is_dropped))
            )
        elif self._is_keyed:
            self._suspect(package, self._made_from(package, pc.and_not(is_orphan, is_dropped)), False)
            self._suspect(package, self._as_first_written(package, pc.and_(is_orphan, is_dropped)), False)
            is_rejected = pc.is_in(counting(package.staged.num_rows, 1), package.rejected)
            self._suspect(
                package, self._tried(self._key_plan, package, pc.and_(is_orphan, is_rejected), "D"), False
            )
            self._note_rejected(package.staged.filter(pc.and_(is_rejected, self._has_mode(package, "", "N"))))
            if self._owns_rows:
                is_deletion = pc.or_(is_deletion, pc.and_(is_reverse, is_dropped))
            # Where the row may be another's, only a record that this load had written is missed.
            self._suspect(package, self._as_first_written(package, pc.and_(is_reverse, is_dropped)), True)
        if self._is_keyed:
            self._suspect(package, self._tried(self._key_plan, package, is_deletion, "D"), True)
        if self._past:
            # As a deletion, a record passes the filters outside the key, and so gives the key that it had.
            is_lost = pc.and_(is_dropped, self._has_mode(package, "", "N"))
            self._new_states += self._placed(
                package, self._tried(self._key_plan, package, is_lost, "D"), False
            )

    def excuse(self, keys: pa.Table, storage: Storage) -> None:
        """Call it once all packages are examined, for rows that go or that another load has taken over."""
        same_key = same_values([self._target[name] for name in self._target.key], "suspect", "excused")
        for suspects in filter(None, (self._suspects, self._new_states)):
            with connect(storage) as database:
                database.register("suspect", pa.concat_tables(suspects, promote_options="permissive"))
                database.register("excused", keys)
                suspects[:] = list(stream(database, f"FROM suspect ANTI JOIN excused ON {same_key}"))

    def stale_keys(self, target: StoreReader | WatchedTable, outputs: Sequence[Output]) -> pa.Table | None:
        """Those of the rows that stay although their record is dropped. Some may be other loads'."""
        stale = [
            *self._left_behind(target, outputs, self._suspects, is_in_order=True),
            *self._left_behind(target, outputs, self._new_states, is_in_order=False),
        ]
        keys = [rows.select(self._target.key) for rows in stale]
        return pa.concat_tables(keys, promote_options="permissive") if keys else None

    def findings(
        self,
        target: StoreReader | WatchedTable,
        outputs: Sequence[Output],
        remedies: tuple[Remedy, ...],
    ) -> Iterator[Finding]:
        """`outputs` are all that the target has yet to activate, and end with the watched request."""
        yield from self._findings
        named = set[str]()
        for rows in self._left_behind(target, outputs, self._suspects, is_in_order=True):
            places = zip(
                *(rows[name].to_pylist() for name in (_PACKAGE, RECORD, LINE, _IS_DELETION)), strict=True
            )
            for row, (number, record, line, is_deletion) in enumerate(places):
                named.add(kept := self._kept(rows, row))
                kind, cause = (
                    (LOST_DELETION, "A deletion was dropped")
                    if is_deletion
                    else (LOST_AFTER_IMAGE, "A row's after image was dropped by the filter or a routine")
                )
                text = f"{cause}, so {kept}, which a full load would not write.{self._advice}"
                yield number, Message(kind, text, record=record, line=line, remedies=remedies)
        if self._past:
            yield from self._lost_states(target, outputs, self._past, named, remedies)

    def _lost_states(
        self,
        target: StoreReader | WatchedTable,
        outputs: Sequence[Output],
        past: Past,
        named: set[str],
        remedies: tuple[Remedy, ...],
    ) -> Iterator[Finding]:
        # A source that sends one key twice in a request keeps its history, and a full load reads both too.
        if not (stored := list(self._left_behind(target, outputs, self._new_states, is_in_order=False))):
            return
        same_key = same_values([self._target[name] for name in self._target.key], "suspect", "owned")
        sql = f"""SELECT suspect.*, owned.{REQUEST} FROM suspects AS suspect
            JOIN ({past.select_owned()}) AS owned ON {same_key} ORDER BY suspect.{POSITION}"""
        accepted = past.accepted()
        with connect(target.storage) as database:
            database.register("suspects", pa.concat_tables(stored))
            for rows in stream(database, sql):
                places = zip(*(rows[name].to_pylist() for name in (_PACKAGE, RECORD, REQUEST)), strict=True)
                for row, (number, record, written_by) in enumerate(places):
                    kept = self._kept(rows, row)
                    text = (
                        f"A row's new state was dropped by the filter or a routine, so {kept}, which a full "
                        "load would not write. An init can remove it. Setting the request green keeps it."
                    )
                    # A safety interval reads the same row again and again.
                    if kept not in named and accepted.get(text, 0) <= written_by:
                        yield number, Message(LOST_AFTER_IMAGE, text, record=record, remedies=remedies)

    def _note_rejected(self, staged: pa.Table) -> None:
        plan = self._key_plan
        if staged and (rows := self._trial(plan, tracing.as_deletions(plan, self._load, staged))):
            self._rejected.append(rows.select([*self._target.key, POSITION]))

    def _kept(self, rows: pa.Table, row: int) -> str:
        return f"{self._target.name} keeps the row {key_text(rows.slice(row, 1), self._target.key)}"

    def _has_mode(self, package: Watched, *modes: str) -> pa.Array:
        return pc.is_in(tracing.plain_modes(package.staged, self._mode), pa.array(modes))

    def _made_from(self, package: Watched, chosen: pa.Array) -> pa.Table | None:
        rows = package.result
        return None if rows is None else rows.filter(pc.is_in(rows[RECORD], _records(chosen)))

    def _as_first_written(self, package: Watched, chosen: pa.Array) -> pa.Table | None:
        """What the load makes of the images that these records reverse."""
        return self._tried(self._plan, package, chosen, "")

    def _tried(self, plan: Flow, package: Watched, chosen: pa.Array, mode: str) -> pa.Table | None:
        """RECORD in the result is that of the package."""
        if not chosen.true_count:
            return None
        # The position is carried through, so here it stands for the record.
        staged = (
            package.staged.filter(chosen).drop_columns(POSITION).append_column(POSITION, _records(chosen))
        )
        rows = tracing.with_mode(tracing.typed(staged, self._source), self._mode, mode)
        result = self._trial(plan, rows if mode else tracing.negated(rows, self._reversed))
        if result is None:
            return None
        result = result.filter(result[RECORD].is_valid())
        records = rows[POSITION].take(pc.subtract(result[RECORD], 1))
        return result.drop_columns(RECORD).append_column(RECORD, records)

    def _suspect(self, package: Watched, rows: pa.Table | None, is_deletion: bool) -> None:
        self._suspects += self._placed(package, rows, is_deletion)

    def _placed(self, package: Watched, rows: pa.Table | None, is_deletion: bool) -> list[pa.Table]:
        if rows is None or not rows.num_rows:
            return []
        places = pc.subtract(rows[RECORD], 1)
        columns = {name: rows[name] for name in (*self._target.key, RECORD)} | {
            POSITION: package.staged[POSITION].take(places),
            LINE: _lines(package.staged).take(places),
            _PACKAGE: pa.repeat(package.number, rows.num_rows),
            _IS_DELETION: pa.repeat(is_deletion, rows.num_rows),
        }
        return [pa.table(columns)]

    def _left_behind(
        self,
        target: StoreReader | WatchedTable,
        outputs: Sequence[Output],
        suspects: list[pa.Table],
        is_in_order: bool,
    ) -> Iterator[pa.Table]:
        """The last suspect of each key that the target ends up holding, unless the request wrote it.

        With `is_in_order`, only a record after the suspect counts as that.
        """
        if not suspects:
            return
        is_earlier = f"latest.{POSITION} < suspect.{POSITION}" if is_in_order else "false"
        key, fields = quote_all(self._target.key), [self._target[name] for name in self._target.key]
        with connect(target.storage) as database:
            database.register("suspects", pa.concat_tables(suspects, promote_options="permissive"))
            writes = f"""SELECT {key}, '' AS {RECORDMODE}, 0 AS {OUTPUT}, 0 AS {POSITION}, [0] AS __order
                FROM ({target.select(database)})"""
            if incoming := select_incoming(target.storage, target.structure, outputs):
                writes += f""" UNION ALL
                    SELECT {key}, {RECORDMODE}, {OUTPUT}, {POSITION}, [{DELIVERED_ORDER}]
                    FROM ({incoming}) WHERE {RECORDMODE} <> 'X'"""
            sql = f"""
                SELECT suspect.* FROM suspects AS suspect JOIN (
                    SELECT written.* FROM ({writes}) AS written
                    SEMI JOIN suspects ON {same_values(fields, "written", "suspects")}
                    QUALIFY row_number() OVER (PARTITION BY {key} ORDER BY __order DESC) = 1
                ) AS latest ON {same_values(fields, "suspect", "latest")}
                WHERE latest.{RECORDMODE} NOT IN {"('D')" if self._summed else "('D', 'R')"}
                    AND (latest.{OUTPUT} < {len(outputs)} OR {is_earlier})"""
            if self._rejected:  # A repost will write the row again.
                database.register("rejected", pa.concat_tables(self._rejected, promote_options="permissive"))
                same_key = same_values(fields, "suspect", "rejected")
                sql = f"""FROM ({sql}) AS suspect
                    ANTI JOIN rejected ON {same_key} AND rejected.{POSITION} > suspect.{POSITION}"""
            last = f"row_number() OVER (PARTITION BY {key} ORDER BY {POSITION} DESC) = 1"
            yield from stream(database, f"SELECT * FROM ({sql}) QUALIFY {last} ORDER BY {POSITION}")

    def _compare_fates(self, package: Watched, chosen: pa.Array) -> None:
        """Sums stay right as long as a reversal passes exactly when the image that it reverses did."""
        chosen = pc.and_not(chosen, pc.is_in(counting(len(chosen), 1), package.rejected))
        images, reversals = self._as_first_written(package, chosen), self._made_from(package, chosen)
        if images is None:
            return
        if reversals is None:
            reversals = images.slice(0, 0)
        lost = "was dropped, although the image that it reverses passes. So {} still counts {}"
        unfounded = "passed, although the image that it reverses does not. So {} wrongly gets {}"
        self._report(package, LOST_REVERSAL, lost, _without(images, reversals))
        self._report(package, UNFOUNDED_REVERSAL, unfounded, _without(reversals, images))

    def _report(self, package: Watched, kind: MessageKind, effect: str, rows: pa.Table) -> None:
        amounts = {name: (rows[name].to_pylist(), as_text(rows[name]).to_pylist()) for name in self._summed}
        for row, record in enumerate(rows[RECORD].to_pylist()):
            if moved := [f"{name} {texts[row]}" for name, (values, texts) in amounts.items() if values[row]]:
                staged, key = (
                    package.staged.slice(record - 1, 1),
                    key_text(rows.slice(row, 1), self._target.key),
                )
                image = "before image" if staged[self._mode][0].as_py().strip() == "X" else "reverse image"
                whose = f" of {key_text(staged, self._source_key)}" if self._source_key else ""
                outcome = effect.format(self._target.name, ", ".join(moved)) + (f" for {key}" if key else "")
                text = f"The {image}{whose} {outcome}, unlike a full load. {_REMEDY}"
                line = _lines(staged)[0].as_py()
                self._findings.append((package.number, Message(kind, text, record=record, line=line)))


def fixed_by_filter(plan: Flow, load: str, source: Structure) -> Iterator[str]:
    """The fields of which one value passes, such as SAP's client."""
    for name, lines in plan.loads[load].filter.items():
        if [(line.sign, line.option) for line in lines] == [("I", "EQ")]:
            yield source[name].name


def _is_dropped(package: Watched) -> pa.Array:
    passed = [] if package.result is None else package.result[RECORD].chunks
    accounted = pa.concat_arrays([package.rejected, *passed])
    return pc.invert(pc.is_in(counting(package.staged.num_rows, 1), accounted))


def _records(chosen: pa.Array) -> pa.Array:
    return counting(len(chosen), 1).filter(chosen)


def _lines(staged: pa.Table) -> pa.Array:
    return contiguous(staged[LINE]) if LINE in staged.column_names else pa.nulls(staged.num_rows, pa.int64())


def _without(rows: pa.Table, others: pa.Table) -> pa.Table:
    return rows.filter(pc.invert(pc.is_in(rows[RECORD], contiguous(others[RECORD]))))
