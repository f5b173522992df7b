"""The rows for a cube or a target that appends."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow as pa

from etlapp.loads.contributions.keeping import staged_columns
from etlapp.loads.contributions.kept import (
    Kept,
    began_without_data,
    green_requests,
    stand_ins,
)
from etlapp.loads.models.notes import Rework
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import rows_writer
from etlapp.loads.steps.staged import staged_rows
from etlcore.fields import POSITION, RECORDMODE
from etlcore.publishing.contributions.appending import appended_rows
from etlcore.publishing.contributions.files import (
    CAUSE,
    CHANGED,
    NEW,
    PLACE,
)
from etlcore.publishing.contributions.netting import Netting, cube_reversals, standing
from etlcore.publishing.contributions.reworks import by_run
from etlcore.publishing.contributions.shapes import Shape
from etlcore.stores.layout import ROW
from etlcore.stores.state import Edit, Output, ResultFile
from etlcore.transform.flags import flag_values


class AddedRows:
    def __init__(
        self, context: RunContext, shape: Shape, kept: Kept, netting: Netting, results: Output
    ) -> None:
        self._context, self._shape, self._kept, self._netting = context, shape, kept, netting
        self._results, self._write = results, rows_writer(context, f"net-{context.number}")

    def output(self, rework: Rework) -> Output:
        context = self._context
        # Rows that other loads have brought in its place can only be taken back by their amounts.
        if context.is_whole_rebuild and not (began_without_data(context.route) and self._kept.is_trusted):
            return self._swapped()
        return self._appended(rework) if self._shape.appends else self._cube()

    def _output(self, files: Iterable[ResultFile]) -> Output:
        return Output(self._context.number, list(files), self._netting.sets.listed)

    def _cube(self) -> Output:
        netting = self._netting
        reversals = list(map(self._write, cube_reversals(netting)))
        if not netting.has_own_rows:
            return self._output([*reversals, *self._results.files])
        return self._output(
            [*reversals, *map(self._write, netting.stream(netting.rows(standing(netting.new))))]
        )

    def _appended(self, rework: Rework) -> Output:
        context, shape, layout = self._context, self._shape, self._shape.layout

        def records() -> Iterator[pa.Table]:
            for rows in staged_rows(context, staged_columns(layout)):
                causes = pa.repeat(CHANGED if shape.has_states else NEW, rows.num_rows)
                keys = layout.keys_of(rows).append_column(
                    CAUSE, rows[CAUSE] if CAUSE in rows.column_names else causes
                )
                yield keys.append_column(POSITION, rows[POSITION]).append_column(RECORDMODE, rows[RECORDMODE])

        is_tied = not (shape.only_passes_on and self._kept.relates)
        flags = flag_values(context.flow, context.load_name, context.stores, context.today)
        amounts = shape.amounts if is_tied else None
        rows = appended_rows(
            self._netting, records(), self._results, amounts, flags, shape.has_states, rework.runs_images
        )
        return self._output(map(self._write, rows))

    def _swapped(self) -> Output:
        """All the load's rows leave the store. In an append store, the new ones keep their requests."""
        context, netting = self._context, self._netting
        entries = f"({standing(netting.untouched)}) UNION ALL ({standing(netting.new)})"
        place = PLACE if self._shape.appends else str(context.number)
        turn = f"row_number() OVER (ORDER BY {place}, {POSITION}, {ROW})" if self._shape.appends else "0"
        sql = netting.rows(
            f"SELECT *, {turn} AS __turn FROM ({entries})", position="__turn", more=f"{place} AS __request"
        )
        by_request: dict[int, list[ResultFile]] = {}
        for batch in netting.stream(sql + " ORDER BY __turn" * self._shape.appends):
            for rows in by_run(batch, "__request"):
                by_request.setdefault(rows["__request"][0].as_py(), []).append(
                    self._write(rows.drop_columns("__request"))
                )
        own = self._output(by_request.pop(context.number, []))
        earlier = [replace(own, request=number, files=files) for number, files in by_request.items()]
        dropped = green_requests(context.route).filter(pk__lt=context.number).values_list("pk", flat=True)
        first = stand_ins(context) if began_without_data(context.route) else []
        return replace(own, edit=Edit([*dropped, *first], earlier))
