"""Replaces some or all of an earlier request's rows. Rows that were removed stay out."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from etlapp.loads.models import LoadRequest
from etlapp.loads.repairs.history import Standing, removed_files, standing_of
from etlapp.loads.repairs.records import ExpiredError, records_of, require_own_rows
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.cutting import cut
from etlapp.loads.steps.earlier_stores import EarlierStores
from etlapp.loads.steps.outputs import rows_writer
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import storage
from etlcore.checks.review.load import condenses_packages
from etlcore.errors import LoadlightError
from etlcore.fields import POSITION, RECORD, RECORDMODE, WRITES
from etlcore.messages import MessageError
from etlcore.publishing.repairs.removals import Selections, passing, select_removed
from etlcore.publishing.snapshot_deletions import make_table
from etlcore.publishing.write_sets import WriteSets, select_outputs
from etlcore.storage.duckdb_connection import Database, connect, quote_all, stream
from etlcore.stores.activation.edits import identity_fields
from etlcore.stores.layout import PART, REQUEST, ROW
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output
from etlcore.stores.widths import widest_of
from etlcore.transform.reversals import appends
from etlcore.transform.writes import written_fields


class Rewriter:
    def __init__(self, context: RunContext) -> None:
        self._context, self._target = context, context.flow.structure(context.target_name)
        self._identity = identity_fields(self._target, appends(context.flow, context.target_name))
        self._write = rows_writer(context, f"rewritten-{context.number}")

    def rewritten(
        self,
        request: LoadRequest,
        staying: Iterable[pa.Table] | None = None,
        new: Output | None = None,
        standing: Standing | None = None,
    ) -> Standing:
        """`staying` has the POSITION of each record whose rows stay. `new` has the rows of some others."""
        standing, number = standing or standing_of(request), self._context.number
        removals = removed_files(self._context, after=standing.as_of)
        if staying is None and not (new and (removals or standing.removed)):
            return Standing(
                [Output(request.pk, new.files, new.writes)] if new else [], number, standing.removed
            )
        with connect(storage()) as database:
            sets = WriteSets(self._target)
            old_rows = self._old_rows(request, standing)
            old, entering, before = (
                select_outputs(storage(), self._target, outputs, sets, REQUEST)
                for outputs in (old_rows, [new] if new else [], standing.removed)
            )
            removed = (
                f"({select_removed(storage(), self._identity, removals)}) AS removed ON "
                f"{self._same('old', 'removed')}"
            )
            has_void = make_table(
                database, "void", f"FROM ({old}) AS old SEMI JOIN {removed} UNION ALL {before}"
            )
            left = f"FROM ({old}) AS old ANTI JOIN {removed}"
            is_whole = f"{POSITION} NOT IN (SELECT {POSITION} FROM ({left}))"
            rows = f"""FROM ({entering}) AS new
                ANTI JOIN (FROM void WHERE {is_whole}) AS whole ON whole.{POSITION} = new.{POSITION}
                ANTI JOIN void ON void.{POSITION} = new.{POSITION} AND {self._same("new", "void")}"""
            if self._take(database, staying or ()) or (has_void and new):
                self._require_ties(database, request, old)
            rows += f" UNION ALL FROM ({left}) AS old SEMI JOIN staying USING ({POSITION})"
            width = widest_of(
                storage(), [file for each in (*old_rows, *filter(None, [new])) for file in each.files]
            )
            outputs = [self._output(database, request, sql, sets, width) for sql in (rows, "FROM void")]
        return Standing(outputs[:1], number, outputs[1:])

    def kept(self, request: LoadRequest, standing: Standing, leaving: Iterable[pa.Table] = ()) -> Standing:
        """Its rows as of now, without deletions. `leaving` has the PART and ROW of more removed ones."""
        if not standing.outputs:
            return replace(standing, as_of=self._context.number)
        sets, removals = WriteSets(self._target), removed_files(self._context, after=standing.as_of)
        old, before = (
            select_outputs(storage(), self._target, outputs, sets, REQUEST)
            for outputs in (standing.outputs[:1], standing.removed)
        )
        with connect(storage()) as database:
            removed = f"({select_removed(storage(), self._identity, removals)}) AS removed"
            same = self._same("old", "removed")
            gone = f"SELECT {PART}, {ROW} FROM ({old}) AS old SEMI JOIN {removed} ON {same}"
            count = make_table(database, "gone", gone)
            for rows in leaving:
                database.register("leaving", rows.select([PART, ROW]))
                count += database.execute("INSERT INTO gone FROM leaving").fetchall()[0][0]
            if not count:
                return Standing(standing.outputs[:1], self._context.number, standing.removed)
            left, void = (f"FROM ({old}) {how} JOIN gone USING ({PART}, {ROW})" for how in ("ANTI", "SEMI"))
            width = widest_of(storage(), standing.outputs[0].files)
            outputs = [
                self._output(database, request, sql, sets, width)
                for sql in (left, f"{void} UNION ALL {before}")
            ]
        return Standing(outputs[:1], self._context.number, outputs[1:])

    def selected(self, standing: Standing, selections: Sequence[Selections]) -> Iterator[pa.Table]:
        """Its rows that pass any of the selections."""
        if not (selections and standing.outputs):
            return
        sql = select_outputs(storage(), self._target, standing.outputs[:1], WriteSets(self._target), REQUEST)
        with connect(storage()) as database:
            for rows in stream(database, sql, widest_of(storage(), standing.outputs[0].files)):
                yield from (rows.filter(passing(rows, self._target, each)) for each in selections)

    def _same(self, left: str, right: str) -> str:
        return same_values(self._identity, left, right) or "true"

    def _take(self, database: Database, staying: Iterable[pa.Table]) -> bool:
        database.execute(f"CREATE TEMP TABLE staying ({POSITION} BIGINT)")
        count = 0
        for records in staying:
            database.register("records", records.select([POSITION]))
            count += database.execute("INSERT INTO staying FROM records").fetchall()[0][0]
        return count > 0

    def _require_ties(self, database: Database, request: LoadRequest, old: str) -> None:
        is_untied = database.execute(f"SELECT 1 FROM ({old}) WHERE {RECORD} IS NULL LIMIT 1").fetchall()
        if is_untied or condenses_packages(request.plan.flow, request.load_name):
            raise LoadlightError(
                f"A routine has merged the records of request {request.pk}, so it is not known which rows "
                "belong to which records. Only all of that request's rows can be replaced or undone, and "
                "only while none has been removed."
            )

    def _output(
        self, database: Database, request: LoadRequest, rows: str, sets: WriteSets, width: int
    ) -> Output:
        columns = (
            f"{quote_all(self._target.names)}, {RECORDMODE}, {RECORD}, {POSITION}, {WRITES}::SMALLINT AS "
            f"{WRITES}"
        )
        sql = f"SELECT {columns} FROM ({rows}) ORDER BY {POSITION}, {PART}, {ROW}"
        return Output(request.pk, list(map(self._write, stream(database, sql, width))), sets.listed)

    def _old_rows(self, request: LoadRequest, standing: Standing) -> Sequence[Output]:
        """Once its results have expired, its files are run again as they were run then."""
        if standing.outputs is not None:
            return standing.outputs[:1]
        require_own_rows(request, standing)
        flow, load = request.plan.flow, request.load_name
        stores, files = EarlierStores(self._context, request.stores_as_of, flow), []
        write = rows_writer(RunContext.of(request, self._context.holder), f"as-then-{request.pk}")
        records = records_of(self._context, request, flow.structure(request.source_name))
        with suppress(MessageError), Trials(load, stores, request.pk, request.started_at.date()) as trials:
            for number, staged in enumerate(cut(flow, load, records), 1):
                if (rows := trials.run(flow, staged, number).rows) is None:
                    break
                files.append(write(rows))
            else:
                return [Output(request.pk, files, written_fields(flow, load))]
        raise ExpiredError(
            f"Housekeeping has removed the rows that request {request.pk} made, and they cannot be made "
            "again."
        )
