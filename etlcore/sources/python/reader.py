"""Reads a source of the type `python`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import WRONG_KIND, as_text, cast
from etlcore.columns import contiguous
from etlcore.definitions.sources import Delta
from etlcore.fields import DEFECT, Field, FieldType, Structure
from etlcore.messages import Message, MessageKind, MessageLog
from etlcore.rounding import roundings, with_texts
from etlcore.routines.results import cast_returned, parts_of
from etlcore.sandbox.extractor_process import Extractor
from etlcore.sandbox.routine_process import RunInfo
from etlcore.sources.generic_delta import (
    Value,
    Window,
    clock_reading,
    delta_scope,
    setback,
)
from etlcore.sources.python.spec import PythonSource
from etlcore.sources.reading import Extraction
from etlcore.sources.scope import Bounds, Scope

PRINTED = MessageKind("I", "ROUTINE", 20)

_PRESENT_TYPES = {"date": FieldType("timestamp"), "timestamp": FieldType("timestamp")}
_ANY_NUMBER = FieldType("dec", 38, 9)


class ExtractorReader:
    """`present` and `extract` run in one process, so the extractor's module is set up once."""

    def __init__(self, extraction: Extraction) -> None:
        source = extraction.flow.sources[extraction.source]
        assert isinstance(source, PythonSource)
        self._extraction, self._delta = extraction, None if extraction.update_mode == "full" else source.delta
        self._extractor: Extractor | None = None
        self._is_killed = False

    def scope(self, log: MessageLog) -> Scope:
        if self._delta is None:
            return Scope(Bounds())
        with self._running(log) as extractor:
            present = _present(extractor, self._delta, self._extraction.accumulates)
        return delta_scope(self._extraction, self._delta, *present)

    def read(self, bounds: Bounds, log: MessageLog) -> Iterator[pa.Table]:
        window = Window.of(self._delta, bounds) if self._delta else Window(None, None, is_init=False)
        structure = self._extraction.structure
        with self._running(log) as extractor:
            for table in extractor.tables(window.after, window.up_to):
                yield _staged(table, structure)
            self.close(log)

    def kill(self) -> None:
        """From any thread."""
        self._is_killed = True
        if extractor := self._extractor:
            extractor.kill()

    def close(self, log: MessageLog) -> None:
        extractor, self._extractor = self._extractor, None
        if extractor:
            extractor.close()
            if printed := extractor.printed.rstrip():
                log.add(Message(PRINTED, f"The extractor printed:\n{printed}"))

    @contextmanager
    def _running(self, log: MessageLog) -> Iterator[Extractor]:
        extraction = self._extraction
        if self._extractor is None:
            info = RunInfo(extraction.request, 1, simulation=extraction.is_trial)
            self._extractor = Extractor(
                extraction.flow,
                extraction.source,
                extraction.load,
                extraction.update_mode,
                extraction.database,
                info,
                extraction.stores,
                log,
            )
        if self._is_killed:
            self._extractor.kill()
        self._extractor.report_to(log)
        try:
            yield self._extractor
        except BaseException:
            self.close(log)
            raise


def _present(extractor: Extractor, delta: Delta, accumulates: bool) -> tuple[Value | None, Value | None]:
    """The earliest and the latest that it may be."""
    given, now = extractor.present(_PRESENT_TYPES.get(delta.type, _ANY_NUMBER)), datetime.now(UTC)
    if given and (given[0] is None or delta.type == "number"):
        return int(given[0]) if given[0] is not None and given[0] == int(given[0]) else given[0], None
    behind = timedelta()
    if given:
        latest = given[0]
        # A local clock of which nothing more is known may go back at any time.
        if delta.type == "timestamp" and (delta.clock == "local" or latest > now):
            behind = setback(delta, accumulates, lambda seconds: None, latest - now)
    elif delta.clock == "local":
        latest = now.astimezone().replace(tzinfo=None)
        behind = setback(
            delta,
            accumulates,
            lambda seconds: (now + timedelta(seconds=seconds)).astimezone().utcoffset(),
            behind,
        )
    else:
        latest = now
    return clock_reading(delta, latest - behind), clock_reading(delta, latest)


def _staged(table: pa.Table, structure: Structure) -> pa.Table:
    """As text, like a file's rows, so that a value that does not fit can wait in the error stack."""
    defects: dict[int, str] = {}
    columns = {field.name: _as_staged(contiguous(table[field.name]), field, defects) for field in structure}
    if not defects:
        return pa.table(columns | {DEFECT: pa.nulls(table.num_rows, pa.string())})
    return pa.table(columns | {DEFECT: [defects.get(row) for row in range(table.num_rows)]})


def _as_staged(column: pa.Array, field: Field, defects: dict[int, str]) -> pa.Array:
    if column.type == pa.string():
        return pc.fill_null(column, "")
    typed = cast_returned(column, field.type)
    staged = as_text(typed.values)
    # A value that would be rounded keeps its digits, so that the package counts it.
    for part, own in () if field.round else parts_of(column, typed, field.type):
        staged = with_texts(
            staged, {row: each.before for row, each in roundings(part, own, field.type).items()}
        )
    if not typed.failures:
        return staged
    texts, rows = staged.to_pylist(), sorted(typed.failures)
    written = [typed.failures[row].value for row in rows]
    failing_as_text = cast(pa.array(written, pa.string()), field.type).failures
    for index, row in enumerate(rows):
        texts[row] = written[index]
        # As text, a list would pass for a word, and a blurred float for a number.
        if index not in failing_as_text or typed.failures[row].number == WRONG_KIND:
            defects.setdefault(row, f"Field {field.name}: {typed.failures[row].text}")
    return pa.array(texts, pa.string())
