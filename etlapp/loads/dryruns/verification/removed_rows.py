"""Leaving out of a recomputation the rows that people have removed from the target."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from etlapp.loads.contributions.keeping import writer
from etlapp.loads.contributions.kept import kept_for
from etlapp.loads.models import LoadRequest
from etlapp.loads.repairs.history import removals, removed_files, standing_of
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import rows_writer
from etlapp.loads.warehouse import storage
from etlcore.fields import POSITION, RECORD, RECORDMODE, WRITES
from etlcore.publishing.contributions.files import ALONG, ContributionFile, entries_of
from etlcore.publishing.contributions.netting import Netting, standing
from etlcore.publishing.contributions.shapes import Shape
from etlcore.publishing.contributions.twins import Twins
from etlcore.publishing.repairs.removals import select_removed
from etlcore.publishing.write_sets import WriteSets, select_outputs
from etlcore.storage.duckdb_connection import connect, quote_all, stream
from etlcore.stores.activation.edits import identity_fields
from etlcore.stores.layout import PART, REQUEST, ROW
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output
from etlcore.stores.widths import widest_of
from etlcore.transform.writes import written_fields


class RemovedRows:
    """They stay out as they would in a rebuild."""

    def __init__(self, context: RunContext) -> None:
        self._context, self._shape = context, Shape(context.flow, context.load_name)
        self._target = context.flow.structure(context.target_name)
        self._identity = identity_fields(self._target, self._shape.appends)
        self._write = rows_writer(context, "without-removed")
        self.requests = list(removals(context).values_list("pk", flat=True))
        self._contributions: list[ContributionFile] = []

    def without(self, request: LoadRequest, output: Output, has_positions: bool = True) -> Output:
        """`output` has rows for this request, at the positions that it gave their records if so said."""
        now, sets = standing_of(request), WriteSets(self._target, output.writes)
        if not (now.removed or request.pk < max(self.requests, default=0)):
            return output
        rows, void, left = (
            select_outputs(storage(), self._target, outputs, sets, REQUEST)
            for outputs in ([output], now.removed, (now.outputs or ())[:1])
        )
        later = select_removed(storage(), self._identity, removed_files(self._context, after=now.as_of))
        same = same_values(self._identity, "new", "gone") or "true"
        in_place = f"gone.{POSITION} = new.{POSITION}" if has_positions else "true"
        whole = f"FROM ({void}) WHERE {has_positions} AND {POSITION} NOT IN (SELECT {POSITION} FROM ({left}))"
        sql = f"""SELECT {quote_all(self._target.names)}, {RECORDMODE}, {RECORD}, {POSITION},
                {WRITES}::SMALLINT AS {WRITES} FROM ({rows}) AS new
            WHERE NOT EXISTS (FROM ({later}) AS gone WHERE {same})
                AND NOT EXISTS (FROM ({void}) AS gone WHERE {same} AND {in_place})
                AND NOT EXISTS (FROM ({whole}) AS gone WHERE {in_place})
            ORDER BY {PART}, {ROW}"""
        with connect(storage()) as database:
            files = list(map(self._write, stream(database, sql, widest_of(storage(), output.files))))
        return replace(output, files=files)

    def note_package(self, staged: pa.Table, rows: pa.Table) -> None:
        """Of a delta from a store, with the rows that it has become."""
        context, shape, counts = self._context, self._shape, np.ones(staged.num_rows, bool)
        entries = entries_of(shape.layout, context.number, staged, rows, counts, ALONG, shape.has_states)
        path = context.path(f"entries-{len(self._contributions)}", ".parquet")
        sets = written_fields(context.flow, context.load_name)
        self._contributions.append(shape.layout.write(storage(), path, entries, sets))

    def rest_of_packages(self) -> Output:
        context, shape, sets = self._context, self._shape, WriteSets(self._target)
        segments: Sequence[Sequence[ContributionFile]] = (
            kept.segments if (kept := kept_for(context, shape)) else []
        )
        removed = select_removed(storage(), self._identity, removed_files(context))
        write = writer(context.path, shape.layout, sets.listed, "kept-out")
        with connect(storage()) as database:
            netting = Netting(
                database, storage(), shape.layout, sets, segments, self._contributions, shape.appends, write
            )
            if kept:
                netting.note_removals(removed)
                netting.keep_removed_out()
                if shape.layout.is_appended and not kept.relates:
                    Twins(netting).inherit_removals()
            else:
                netting.mark_removed(removed)
            rows = netting.stream(f"{netting.rows(standing(netting.new))} ORDER BY {POSITION}, {ROW}")
            return Output(0, list(map(self._write, rows)), sets.listed)
