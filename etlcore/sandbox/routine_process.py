"""Runs the routines of a transformation in a child process."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import date
from functools import cached_property, partial
from typing import Any, Literal, Self

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import Cast
from etlcore.columns import contiguous, counting
from etlcore.definitions.flow import Flow
from etlcore.fields import RECORD, Field, FieldType, Structure
from etlcore.following.asked import Asked
from etlcore.formulas.language.failures import message_kind
from etlcore.formulas.lookups.misses import miss_finding
from etlcore.formulas.moved_values import target_finding
from etlcore.formulas.reference.currencies import no_factors
from etlcore.messages import Message, MessageKind, MessageLog
from etlcore.rounding import ROUNDED_BY_ROUTINE, Roundings
from etlcore.routines.checks.habits import Habits, habits_of
from etlcore.routines.checks.moving_code import python_may_move, sql_may_move
from etlcore.routines.checks.reading_code import fields_read
from etlcore.routines.faults import Cause, RoutineFault
from etlcore.routines.passing import rounded_in_passing, stored_among
from etlcore.routines.places import Place, title
from etlcore.routines.results import (
    Returned,
    RuleValues,
    cast_package,
    cast_returned,
    check_records,
    failure_messages,
    text_or_null,
)
from etlcore.routines.ties.hints import Hints
from etlcore.sandbox.answers import answer
from etlcore.sandbox.child_process import MAX_PRINTED_BYTES, ChildProcess, garbled
from etlcore.sandbox.confinement import report_if_unconfined
from etlcore.sandbox.earlier_answers import EarlierAnswers
from etlcore.sandbox.lookups import asked_in
from etlcore.sandbox.protocol.replies import Fault, LookedUp, Missed, Question, Result, Sent
from etlcore.stores.query import reads_store
from etlcore.stores.reader import StoreReader

PackageKind = Literal["start_routine", "end_routine", "expert_routine"]

_MOST_COLUMNS_REMEMBERED = 50


@dataclass(frozen=True)
class RunInfo:
    request: int
    datapakid: int
    simulation: bool = False
    today: date = field(default_factory=date.today)  # What formulas take for today.
    ties: bool = False  # Lookups are tied to their records.
    is_trial: bool = False  # It runs a part of the package before it, and may use what was read for that.


class RoutineProcess:
    """One child for a worker slot and a request. `seconds` and `memory_mb` may be changed at any time."""

    def __init__(self, seconds: float = 120, memory_mb: int = 2048, has_network: bool = False) -> None:
        self._has_network = has_network
        self.seconds = seconds
        self.memory_mb = memory_mb
        self._child: ChildProcess | None = None
        self._opened: Session | None = None  # Whose globals the child holds.
        self._is_killed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def open_package(
        self,
        flow: Flow,
        transformation: str,
        info: RunInfo,
        stores: Mapping[str, StoreReader],
        log: MessageLog,
        earlier: EarlierAnswers | None = None,
    ) -> "PackageRoutines":
        """Costs nothing until a routine is run."""
        return PackageRoutines(self, flow, transformation, info, stores, log, earlier)

    def kill(self) -> None:
        """From any thread: the routine that runs now fails, and so does every later one."""
        self._is_killed = True
        if child := self._child:
            child.kill()

    def close(self) -> None:
        child, self._child, self._opened = self._child, None, None
        if child:
            child.close()

    def _living_child(self) -> ChildProcess:
        if self._child and self._child.has_ended():
            self.close()
        if self._child is None:
            self._child = ChildProcess(self._has_network)
        return self._child

    def _call(
        self, session: "Session", call: dict[str, Any], table: pa.Table, given: pa.Table
    ) -> tuple[Result | Fault, pa.Table | None]:
        child = self._living_child()
        try:
            if self._is_killed:
                child.kill()
            child.begin_call(self.seconds, self.memory_mb)
            opening = None if self._opened is session else session._opening()
            self._opened = session
            if opening:
                report_if_unconfined(session._log)
            child.send(call | {"package": opening}, table)
            outcome = session._converse(child, given)
        except BaseException as error:
            child.kill()
            session._printed += child.take_printed()
            self.close()
            if self._is_killed and isinstance(error, RoutineFault):
                raise RoutineFault(Cause.STOPPED, "It was stopped, as its package was given up.") from None
            raise
        session._printed += child.take_printed()
        del session._printed[MAX_PRINTED_BYTES + 1 :]
        return outcome


class Session:
    """Calls to code that shares one `ctx` and one set of globals in the child."""

    def __init__(
        self,
        process: RoutineProcess,
        flow: Flow,
        info: RunInfo,
        stores: Mapping[str, StoreReader],
        log: MessageLog,
    ) -> None:
        self._process, self._flow = process, flow
        self._info, self._stores, self._log = info, stores, log
        self._printed = bytearray()
        self._place = Place(())  # Of the code that runs.
        self._earlier: EarlierAnswers | None = None

    @property
    def printed(self) -> str:
        text = self._printed[:MAX_PRINTED_BYTES].decode(errors="replace").replace("\0", "\ufffd")
        is_cut = len(self._printed) > MAX_PRINTED_BYTES
        return f"{text}\n[Output beyond {MAX_PRINTED_BYTES // 1024} KB is not shown.]" if is_cut else text

    def _run(
        self, place: Place, call: dict[str, Any], table: pa.Table, given: pa.Table
    ) -> tuple[Result, pa.Table]:
        self._place = place
        reply, returned = self._process._call(self, call | {"path": place.path}, table, given)
        if isinstance(reply, Fault):
            raise RoutineFault(reply.cause, reply.text, reply.place, reply.record)
        if returned is None:
            raise garbled()
        return reply, returned

    def _opening(self) -> dict[str, Any]:
        return asdict(self._info) | {
            "libraries": {name: library.code for name, library in self._flow.libraries.items()},
            "stores": {name: reader.state.rows for name, reader in self._stores.items()},
            "today": self._info.today.isoformat(),
        }

    def _converse(self, child: ChildProcess, given: pa.Table) -> tuple[Result | Fault, pa.Table | None]:
        while True:
            reply, table = child.receive()
            match reply:
                case Question():
                    header, rows = answer(
                        reply, table, self._flow, self._stores, child.scratch, self._earlier
                    )
                    self._note_read(rows)
                    child.send(header, rows)
                case Missed():
                    self._record_misses(reply)
                case LookedUp():
                    self._note_lookups(reply, table)
                case Sent():
                    self._record(reply, given)
                case Result() | Fault():
                    return reply, table
                case _:
                    raise garbled()

    def _note_read(self, rows: pa.Table | None) -> None:
        """The code has been given these rows of a store."""

    def _note_lookups(self, reply: LookedUp, keys: pa.Table | None) -> None:
        """The code has looked up these keys."""

    def _record_misses(self, missed: Missed) -> None:
        for store, count, examples in missed.lookups:
            self._log.report(miss_finding(_title(self._place), store, count, examples, "lookup"))
        for failure in (no_factors(*pair) for pair in missed.factors):
            path = "/".join(self._place.path)
            self._log.add(
                Message(message_kind(failure), failure.text, routine=path, remedies=failure.remedies)
            )

    def _record(self, sent: Sent, given: pa.Table) -> None:
        check_records(pa.array([record for _, _, record, _ in sent.messages], pa.int64()), given)
        for kind, text, record, (path, line) in sent.messages:
            self._log.add(Message(MessageKind(*kind), text, record, routine="/".join(path), code_line=line))
        for kind, count in sent.only_counted:
            self._log.counts[MessageKind(*kind)] += count


class PackageRoutines(Session):
    """The routines of one transformation on one package. They share one run of the global part."""

    def __init__(
        self,
        process: RoutineProcess,
        flow: Flow,
        transformation: str,
        info: RunInfo,
        stores: Mapping[str, StoreReader],
        log: MessageLog,
        earlier: EarlierAnswers | None = None,
    ) -> None:
        super().__init__(process, flow, info, stores, log)
        self._earlier = earlier
        self.asked: list[Asked] = []  # Whole only after `settle`. The origins are RECORDs.
        self.given: list[pa.Table] = []  # With ties, the rows of each call that may have related them.
        self._has_open_ties, self._last_origin = False, 0
        self._name, self._transformation = transformation, flow.transformations[transformation]
        self._read: list[pa.ChunkedArray] = []  # Columns of stores, which a routine may pass on.

    @cached_property
    def habits(self) -> Habits:
        return habits_of(self._flow, self._name)

    def settle(self) -> None:
        """After its last routine, and before the process serves another transformation."""
        if self._has_open_ties:
            nothing = pa.table({})
            with faults_at(self._place):
                self._run(self._place, {"run": "settle"}, nothing, nothing)

    def run_on_package(self, kind: PackageKind, rows: pa.Table, output: Structure) -> Returned:
        routine = getattr(self._transformation, kind)
        place = Place(("transformations", self._name, kind))
        call = {
            "run": "package" if routine.sql is None else "sql",
            "code": routine.python if routine.sql is None else routine.sql,
            "function": kind,
            "memory_mb": self._process.memory_mb,
            "output": {each.name: each.type.kind for each in output},
        }
        self.asked += (
            Asked(name, None) for name in self._stores if routine.sql and reads_store(routine.sql, name)
        )
        self._note_given(rows, may_relate=True)
        with faults_at(place):
            result, table = self._run(place, call, rows, rows)
            if result.unchanged:
                if not set(result.unchanged) <= set(rows.column_names) or result.rows != len(rows):
                    raise garbled()
                columns = [*table.columns, *(rows[name] for name in result.unchanged)]
                table = pa.table(columns, names=table.column_names + result.unchanged)
            trusted = [] if kind == "expert_routine" else result.unchanged
            given = self._transformation.target if kind == "end_routine" else self._transformation.source

            def given_rows() -> pa.Array | None:
                if RECORD not in table.column_names or RECORD not in rows.column_names:
                    return None
                numbers = cast_returned(table[RECORD], FieldType("int")).values
                return pc.index_in(numbers, contiguous(rows[RECORD]))

            def report(column: pa.ChunkedArray, typed: Cast, target: Field) -> None:
                may_move = (
                    partial(sql_may_move, routine.sql, target.name)
                    if routine.sql
                    else partial(self._may_move, routine.python, kind, target.name)
                )
                sql = routine.sql or ""
                if rounded := self._rounded(column, typed, target, rows, given, may_move, given_rows, sql):
                    mover = _title(place)
                    self._log.report(
                        target_finding(ROUNDED_BY_ROUTINE, mover, self._flow, output.name, target, rounded)
                    )

            return Returned(*cast_package(table, rows, output, trusted, place, report), result.keep_order)

    def run_on_records(self, path: tuple[str, ...], code: str, rows: pa.Table, target: Field) -> RuleValues:
        place = Place(path)
        read = fields_read(code)
        used = [name for name in rows.column_names if read is None or name in read]
        # The text of a message may name any field.
        shared = [self._transformation.global_part, *(each.code for each in self._flow.libraries.values())]
        may_send = any("monitor" in text for text in (code, *shared))
        sent = [name for name in rows.column_names if may_send or name in used or name == RECORD]
        call = {"run": "records", "code": code, "kind": target.type.kind, "rows": len(rows)}
        self._note_given(rows, may_relate=False)
        with faults_at(place):
            _, table = self._run(
                place, call | {"used": used, "fields": rows.column_names}, rows.select(sent), rows
            )
            if table.column_names != ["value", "skipped"] or len(table) != len(rows):
                raise garbled()
        typed = cast_returned(table["value"], target.type)
        records = contiguous(rows[RECORD]) if RECORD in rows.column_names else None
        failures = failure_messages(typed, target, records, place)
        rounded = self._rounded(
            table["value"],
            typed,
            target,
            rows.select(used),
            self._transformation.source,
            partial(self._may_move, code, "rule", None),
            partial(counting, len(rows)),
        )
        return RuleValues(typed.values, failures, contiguous(table["skipped"]), rounded)

    def run_on_values(
        self, path: tuple[str, ...], code: str, function: str, values: pa.Array
    ) -> tuple[pa.Array, list[Asked]]:
        """For the routine of a meaning or a conversion. Gives text, and null where it returned None.

        The origins of what it has looked up are indices into `values`.
        """
        place, rows = Place(path), pa.table({"value": values})
        self._note_given(pa.table({RECORD: counting(0)}), may_relate=False)
        before, last_origin, self._last_origin = len(self.asked), self._last_origin, len(values) - 1
        with faults_at(place):
            _, table = self._run(place, {"run": "values", "code": code, "function": function}, rows, rows)
            if table.column_names != ["value"] or len(table) != len(values):
                raise garbled()
            asked, self.asked, self._last_origin = self.asked[before:], self.asked[:before], last_origin
            return text_or_null(table["value"]), asked

    def _run(
        self, place: Place, call: dict[str, Any], table: pa.Table, given: pa.Table
    ) -> tuple[Result, pa.Table]:
        result, returned = super()._run(place, call, table, given)
        self._has_open_ties = result.has_open_ties
        return result, returned

    def _note_given(self, rows: pa.Table, may_relate: bool) -> None:
        """A routine that sees one record at a time relates them only by what it keeps."""
        if self._info.ties:
            self._last_origin = max(self._last_origin, pc.max(rows[RECORD]).as_py() or 0)
            if (may_relate or self.habits.keeps_state) and not any(rows is each for each in self.given):
                self.given.append(rows)

    def _note_lookups(self, reply: LookedUp, keys: pa.Table | None) -> None:
        self.asked += asked_in(reply, keys, self._flow, self._last_origin)

    def _note_read(self, rows: pa.Table | None) -> None:
        columns = () if rows is None else rows.columns
        self._read += [
            each for each in columns if pa.types.is_decimal(each.type) or each.type == pa.float64()
        ]
        del self._read[:-_MOST_COLUMNS_REMEMBERED]

    def _may_move(self, code: str, function: str, column: str | None) -> bool:
        libraries = (each.code for each in self._flow.libraries.values())
        return python_may_move((*libraries, self._transformation.global_part, code), function, column)

    def _rounded(
        self,
        returned: pa.ChunkedArray,
        typed: Cast,
        target: Field,
        given: pa.Table,
        structure: str,
        may_move: Callable[[], bool],
        given_rows: Callable[[], pa.Array | None],
        sql: str = "",
    ) -> Roundings:
        if not (typed.may_be_rounded and target.type.is_number):
            return {}
        fields = (each for each in self._flow.structure(structure) if each.name in given.column_names)
        seen = [
            given[each.name] for each in fields if not each.round and each.type.kind not in ("numc", "time")
        ]
        read = list(self._read)
        # SQL reads the stores' files itself, so what it got from them is not known here.
        for store in (name for name in self._stores if sql and reads_store(sql, name)):
            read += stored_among(returned, target, self._stores[store])
        return rounded_in_passing(returned, typed, target, seen, read, may_move, given_rows)

    def _opening(self) -> dict[str, Any]:
        own = {"transformation": self._name, "global_part": self._transformation.global_part}
        hints = [getattr(self.habits, name) for name in Hints._fields] if self._info.ties else None
        listed = hints and [sorted(each) if isinstance(each, frozenset) else each for each in hints]
        return super()._opening() | own | {"hints": listed}


def _title(place: Place) -> str:
    named = title(place.path)
    within = f' in "{place.path[1]}"' if place.path[0] == "transformations" else ""
    return f"The {named[:1].lower()}{named[1:]}{within}"


@contextmanager
def faults_at(place: Place) -> Iterator[None]:
    try:
        yield
    except RoutineFault as fault:
        raise fault.as_error(place) from None
