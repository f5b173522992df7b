"""Reading the first records of a load's source, with no request and no move of its pointer."""

import json
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from etlapp.loads.jobs.background import Run
from etlapp.loads.models import LoadRequest, Plan
from etlapp.loads.models.requests import REPOST
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.readers import StoreSourceReader
from etlapp.loads.steps.safeguards.files.noted_habits import present_habits
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import StoreReaders
from etlapp.modeling.allowed_paths import check_for
from etlapp.modeling.connections import database_of
from etlapp.modeling.models import Definition
from etlcore.dryruns.simulation.samples import as_staged_text
from etlcore.errors import LoadlightError
from etlcore.messages import MessageLog
from etlcore.publishing.effect import effect_of
from etlcore.sources.files.records import matching_files
from etlcore.sources.files.spec import file_source
from etlcore.sources.kinds import reader_for
from etlcore.sources.reading import Extraction, Reader


@dataclass
class TrialReading:
    run: Run
    stores: StoreReaders  # Its flow has the load.
    load: str
    log: MessageLog
    file: str = ""
    is_delta: bool = False
    origin: str = ""  # Where the records came from, in words.
    is_whole: bool = False
    _earlier: LoadRequest | None = None

    def __post_init__(self) -> None:
        self.source = self.stores.flow.ends_of(self.load)[0]

    def substitute_missing_file(self, upload: str) -> None:
        """A file source whose path leads to no file takes the last upload, or what a request last staged."""
        spec = file_source(self.stores.flow, self.source)
        if self.file or spec is None or matching_files(spec):
            return
        staged = LoadRequest.objects.filter(source_name=self.source, has_files=True, read__gt=0)
        earlier = staged.exclude(mode=REPOST).order_by("pk").last()
        if upload and not (earlier and earlier.started_at.timestamp() > Path(upload).stat().st_mtime):
            self.file = upload
        elif earlier:
            self._earlier = earlier
        else:
            lack = f"no file is at {spec.path}" if spec.path else "it names no file"
            raise LoadlightError(f"{self.source} has nothing to read yet: {lack}. Upload one.")

    def first(self, records: int | None) -> Generator[pa.Table]:
        """Raises MessageError where the source fails."""
        room = records
        with closing(self._batches()) as batches:
            for batch in batches:
                if room is not None and batch.num_rows > room:
                    yield batch.slice(0, room)
                    return
                room = None if room is None else room - batch.num_rows
                yield batch
        self.is_whole = True

    def _batches(self) -> Generator[pa.Table]:
        if self._earlier:
            self.origin = f"what request {self._earlier.pk} read"
            yield from self._staged(self._earlier)
            return
        self.origin = Path(self.file).name if self.file else self.source
        reader, stop_others = self._reader(), self.run.on_loss

        def stop() -> None:
            getattr(reader, "kill", lambda: None)()
            stop_others()

        self.run.on_loss, self.log.earlier_habits = stop, present_habits(self.source)
        yield from reader.read(reader.scope(self.log).bounds, self.log)

    def _staged(self, request: LoadRequest) -> Iterator[pa.Table]:
        structure = self.stores.flow.structure(self.source)
        return (as_staged_text(rows, structure) for rows in staged_rows(request))

    def _reader(self) -> Reader:
        flow = self.stores.flow
        load = Definition.objects.filter(kind="loads", name=self.load).first()
        history: list[Any] = []
        if load and self.is_delta:
            history = positions.values(positions.moves_in_force(Route.of_load(load, flow)), flow, self.source)
        if history:
            self.origin = f"the next delta of {self.origin}"
        if self.source in flow.stores:
            unsaved = LoadRequest(
                load_name=self.load,
                source_name=self.source,
                source_store=Definition.objects.get(kind="stores", name=self.source),
                mode="delta" if self.is_delta else "full",
                plan=Plan(content=json.dumps(flow.content())),
                stores_as_of=self.stores.as_of,
                pointer_before=history[-1] if history else None,
            )
            return StoreSourceReader(unsaved)
        extraction = Extraction(
            flow,
            flow.loads[self.load],
            self.source,
            update_mode=("delta" if history else "init") if self.is_delta else "full",
            pointers=history,
            replacements=positions.replacements(Route.of_load(load, flow)) if load and self.is_delta else (),
            file=Path(self.file) if self.file else None,
            accumulates=self.is_delta and effect_of(flow, self.load).accumulates,
            database=database_of(flow, flow.sources[self.source]),
            check_file=check_for("sources", flow.sources[self.source]),
            is_trial=True,
            stores=self.stores,
        )
        return reader_for(extraction)
