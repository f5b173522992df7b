"""Reading a request's files again, under the present definition of their source."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import LoadRequest
from etlapp.loads.repairs.records import ExpiredError, as_read, from_files, read_files
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.files.read_files import ReadFiles
from etlapp.loads.steps.staged import first_positions
from etlapp.loads.warehouse import storage
from etlcore.casting import as_text
from etlcore.columns import contiguous
from etlcore.definitions.flow import Flow
from etlcore.fields import DEFECT, FILE, LINE, POSITION
from etlcore.messages import Message, MessageError, MessageLog
from etlcore.sources.files.choosing.known_files import is_still_there, look_at
from etlcore.sources.files.records import matching_files
from etlcore.sources.files.scope import FileBounds
from etlcore.sources.files.source_file import file_name, outer_name
from etlcore.sources.files.spec import file_source
from etlcore.staging.cutting import numbered
from etlcore.storage.duckdb_connection import connect

# Several records may start on one line, and several files may have one name.
_TURN = f"row_number() OVER (PARTITION BY {FILE}, {LINE} ORDER BY {POSITION}) AS turn"
_EARLIER_POSITIONS = f"""
    SELECT old.{POSITION} FROM (SELECT *, {_TURN} FROM batch) AS new
    LEFT JOIN (SELECT *, {_TURN} FROM places SEMI JOIN batch USING ({FILE}, {LINE})) AS old
        USING ({FILE}, {LINE}, turn)
    ORDER BY new.{POSITION}"""


class SameFiles:
    """A file may lack the columns of the `optional` fields."""

    def __init__(self, context: RunContext, request: LoadRequest, optional: Collection[str]) -> None:
        self._context, self._request, self._optional = context, request, {*map(str.casefold, optional)}
        self._then = file_source(request.plan.flow, request.source_name)

    @cached_property
    def obstacle(self) -> str:
        """Why they cannot be read again, as a sentence."""
        if not (self._then and self._context.reads_files):
            return "Its source does not keep what it has sent."
        if not self._are_unchanged():
            return "Its files have been moved or changed since."
        try:
            damaged = sum(len(rows) - rows[DEFECT].null_count for rows in self._read(MessageLog()))
        except MessageError as error:
            return f"The present definition does not fit its files: {error.message.text}"
        return "The present definition does not fit their rows." if damaged > self._request.rejected else ""

    def records(self, log: MessageLog) -> Iterator[pa.Table]:
        """Each keeps the position that its line had. A line that was no record then comes after all."""
        own, request = MessageLog(), self._request
        with connect(storage()) as database:
            database.execute(f"CREATE TEMP TABLE places ({FILE} VARCHAR, {LINE} BIGINT, {POSITION} BIGINT)")
            for rows in as_read(request):
                database.register("batch", _places(rows))
                database.execute("INSERT INTO places FROM batch")
            for rows in filter(len, numbered(self._read(own))):
                database.register("batch", _places(rows))
                earlier = database.sql(_EARLIER_POSITIONS).to_arrow_table()
                database.register("taken", earlier)
                database.execute(f"DELETE FROM places WHERE {POSITION} IN (FROM taken)")
                positions = pc.coalesce(earlier[POSITION], pc.add(rows[POSITION], request.read))
                yield rows.drop_columns(POSITION).append_column(POSITION, contiguous(positions))
        known = set(request.message_counts.values_list("message_id", "number"))
        for message in own.kept:
            if message.kind.type == "W" and (message.kind.id, message.kind.number) not in known:
                log.add(Message(message.kind, message.text))

    @cached_property
    def _bounds(self) -> FileBounds:
        """The path of a full load may match further files by now."""
        request, then = self._request, self._then
        if not then or request.mode == "delta" or request.file or then.row_number or not request.has_files:
            return FileBounds.of(request.bounds)
        names = set(map(outer_name, first_positions(request, FILE)["name"].to_pylist()))
        paths = matching_files(then.model_copy(update={"pick": None}))
        return FileBounds(files=[look_at(path, {}) for path in paths if file_name(str(path)) in names])

    def _are_unchanged(self) -> bool:
        known = [file for files in ReadFiles(self._request).by_name.values() for file in files]
        with suppress(MessageError, ExpiredError):
            if known and (self._request.file or self._bounds.files is not None):
                paths = {file.path for file in self._bounds.files or known}
                return paths == {file.path for file in known} and all(map(is_still_there, known))
            return sum(map(len, from_files(self._request, self._bounds))) > 0
        return False

    def _read(self, log: MessageLog) -> Iterator[pa.Table]:
        context, then = self._context, self._then
        now = file_source(context.flow, context.source_name)
        assert then and now
        fields = {
            name: spec.model_copy(update={"optional": True}) if name.casefold() in self._optional else spec
            for name, spec in now.fields.items()
        }
        source = now.model_copy(update={"path": then.path, "pick": then.pick, "fields": fields})
        flow = context.flow.overlaid(Flow(sources={context.source_name: source}))
        return read_files(self._request, flow, context.load_name, self._bounds, log)


def _places(rows: pa.Table) -> pa.Table:
    return pa.table({FILE: as_text(rows[FILE]), LINE: rows[LINE], POSITION: rows[POSITION]})
