"""The worker's end of an extractor. The child works only while it is asked, which keeps memory flat."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa

from etlcore.databases.connections import Database
from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load
from etlcore.fields import FieldType
from etlcore.messages import MessageError, MessageLog
from etlcore.routines.faults import Cause, RoutineFault
from etlcore.routines.places import Place
from etlcore.routines.results import cast_returned
from etlcore.sandbox.child_process import MAX_PRINTED_BYTES, garbled
from etlcore.sandbox.protocol.replies import Result, Sent
from etlcore.sandbox.routine_process import RoutineProcess, RunInfo, Session, faults_at
from etlcore.stores.reader import StoreReader

_STOP_SECONDS = 10
_NOTHING = pa.table({})


class Extractor(Session):
    """One extraction, in a process of its own. Its methods raise MessageError."""

    def __init__(
        self,
        flow: Flow,
        source: str,
        load: Load,
        update_mode: str,
        database: Database | None,
        info: RunInfo,
        stores: Mapping[str, StoreReader],
        log: MessageLog,
    ) -> None:
        process = RoutineProcess(load.routine_seconds, load.routine_memory_mb, has_network=True)
        super().__init__(process, flow, info, stores, log)
        self._structure, self._load, self._update_mode = flow.structure(source), load, update_mode
        self._place, self._database = Place(("sources", source, "extractor")), database
        delta = flow.delta_of(source) if update_mode != "full" else None
        self._follows_time = bool(delta and delta.type != "number")
        self._is_sound = False  # Whether a child is there whose last call has gone well.

    @property
    def printed(self) -> str:
        text = super().printed
        if len(self._printed) > MAX_PRINTED_BYTES and self._database:
            # The cut may have gone through a password.
            kept, _, note = text.rpartition("\n")
            return f"{self._masked(kept)[: -len(self._database.url)]}\n{note}"
        return self._masked(text)

    def present(self, field_type: FieldType) -> list[Any]:
        """What `present(ctx)` returns, or an empty list if the code has no such function."""
        with faults_at(self._place):
            _, table = self._ask({"run": "present", "kind": field_type.kind})
            if table.column_names != ["value"]:
                raise garbled()
            typed = cast_returned(table["value"], field_type)
            for failure in typed.failures.values():
                text = f"present(ctx) gave no {field_type.kind}: {failure.text}"
                raise RoutineFault(Cause.SHAPE, self._masked(text))
        return typed.values.to_pylist()

    def tables(self, delta_from: Any, delta_to: Any) -> Iterator[pa.Table]:
        """The source's fields, in whatever types the extractor gave them."""
        bounds, delivered = pa.table({"bound": [delta_from, delta_to]}), 0
        while True:
            call = {"run": "next", "datapakid": delivered // self._load.package_size + 1}
            with faults_at(self._place):
                result, table = self._ask(call, bounds)
                if result.is_over:
                    return
                if table.column_names != self._structure.names:
                    raise garbled()
            delivered += table.num_rows
            yield table

    def report_to(self, log: MessageLog) -> None:
        self._log = log

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        if self._is_sound:
            self._process.seconds = _STOP_SECONDS
            with suppress(RoutineFault, MessageError):  # All that was wanted has been delivered.
                self._ask({"run": "stop"})
        self._is_sound = False
        self._process.close()

    def _ask(self, call: dict[str, Any], table: pa.Table = _NOTHING) -> tuple[Result, pa.Table]:
        self._is_sound = False
        try:
            answer = self._run(self._place, call, table, _NOTHING)
        except RoutineFault as fault:
            fault.text = self._masked(fault.text)
            raise
        self._is_sound = True
        if self._log.has_error_on_no_record:
            raise RoutineFault(Cause.REPORTED, "It sent an error, so the extraction ends here.")
        return answer

    def _masked(self, text: str) -> str:
        return self._database.masked(text) if self._database else text

    def _record(self, sent: Sent, given: pa.Table) -> None:
        # A record has no number before it is in a package.
        hidden = [(kind, self._masked(text), None, place) for kind, text, _, place in sent.messages]
        super()._record(sent.model_copy(update={"messages": hidden}), given)

    def _opening(self) -> dict[str, Any]:
        structure, source = self._structure, self._flow.sources[self._structure.name]
        setup = {
            "source": structure.name,
            "code": source.extractor_code,
            "database": self._database and [self._database.name, self._database.url],
            "update_mode": self._update_mode,
            "follows_time": self._follows_time,
            "package_size": self._load.package_size,
            "fields": [(field.name, field.column, field.type.kind) for field in structure],
            "record_mode": structure[source.record_mode].name if source.record_mode else "",
            "selections": {
                structure[name].name: [dict(line) for line in lines]
                for name, lines in self._load.filter.items()
            },
        }
        return super()._opening() | {"extractor": setup}
