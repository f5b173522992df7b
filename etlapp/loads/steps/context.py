"""What a request or a dry run works with: its plan, its load, and the stores as it sees them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from django.utils import timezone

from etlapp.loads.jobs.background import RunningTask
from etlapp.loads.jobs.leases import Lease
from etlapp.loads.models import DataPackage, LoadRequest
from etlapp.loads.models.notes import Notes
from etlapp.loads.models.requests import is_upload
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.routes import Route, structure_id
from etlapp.loads.warehouse import StoreReaders
from etlapp.modeling.models import Definition
from etlcore.counts import Counts
from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load
from etlcore.definitions.transformations import Transformation
from etlcore.dryruns.simulation.plans import SAMPLE_LOAD
from etlcore.messages import MessageKind, MessageLog
from etlcore.sources.files.choosing.replaced_files import Replacement
from etlcore.sources.scope import Bounds, Pointer
from etlcore.sources.stores.scope import StoreBounds
from etlcore.transform.effect import effect_of

AFTER_ALL = 2**31 - 1  # A dry run's place among the requests. No request has this number.

Holder = Lease | RunningTask  # A worker's hold on a job, or on a background task.


@dataclass(frozen=True)
class Start:
    """Where reading starts, in the words of an `Extraction`."""

    update_mode: str = "full"
    pointers: Sequence[Pointer] = ()
    replacements: Sequence[Replacement] = ()
    reached: Pointer | None = None
    accumulates: bool = False


@dataclass
class DryProgress:
    """What a dry run has read and made so far. A request keeps the same in its rows of the database."""

    bounds: Bounds | None = None
    pointer_after: Pointer | None = None
    source_version: int = 0
    is_extracted: bool = False  # It has read its source to the end.
    packages: list[DataPackage] = field(default_factory=list)  # They are never saved.
    counts: Counts = field(default_factory=Counts)
    key_changes: list[Any] | None = None
    snapshot_deletions: list[object] | None = None
    said: dict[MessageKind, set[str]] = field(default_factory=dict)  # With the causes of its findings.

    @property
    def notes(self) -> Notes:
        return Notes.of(self.bounds)

    def add_notes(self, notes: Notes) -> None:
        self.bounds = Bounds.of(self.bounds) | notes

    def note(self, log: MessageLog) -> None:
        for kind in log.counts:
            causes = (each.cause for each in log.findings.values() if each.kind == kind)
            self.said.setdefault(kind, set()).update(causes)


@dataclass(frozen=True)
class RunContext:
    flow: Flow
    load_name: str
    source_name: str
    target_name: str  # Empty where a source is tried by itself.
    mode: str
    route: Route
    stores: StoreReaders
    today: date
    progress: LoadRequest | DryProgress
    holder: Holder | None  # None for a look at a request, which writes no file.
    is_dry_run: bool
    file: str = ""  # Read in place of the source's path.
    pointer_before: Pointer | None = None
    repeats_id: int | None = None
    source_store_id: int | None = None
    is_without_data: bool = False
    is_rebuild: bool = False
    selection: dict[str, Any] = field(default_factory=dict)
    undoes_id: int | None = None
    chosen_start: Start | None = None  # In place of the load's own.
    token: str = field(default_factory=lambda: uuid4().hex[:8])

    @classmethod
    def of(cls, request: LoadRequest, holder: Holder | None = None) -> Self:
        """Only under a job's lease is it the request's own run. Otherwise nothing of it is recorded."""
        flow = request.plan.flow
        return cls(
            flow=flow,
            load_name=request.load_name,
            source_name=request.source_name,
            target_name=request.target.name,
            mode=request.mode,
            route=Route.of(request),
            stores=StoreReaders(flow, request.stores_as_of),
            today=request.started_at.date(),
            progress=request,
            holder=holder,
            is_dry_run=not isinstance(holder, Lease),
            file=request.file,
            pointer_before=request.pointer_before,
            repeats_id=request.repeats_id,
            source_store_id=request.source_store_id,
            is_without_data=request.is_without_data,
            is_rebuild=request.is_rebuild,
            selection=request.selection,
            undoes_id=request.undoes_id,
        )

    @classmethod
    def of_load(cls, holder: Holder, stores: StoreReaders, load: str, mode: str = "", file: str = "") -> Self:
        """A dry run of the request that the load would start now. The stores' flow may hold drafts."""
        flow = stores.flow
        source, target = flow.ends_of(load)
        load_id = Definition.objects.filter(kind="loads", name=load).values_list("pk", flat=True).first()
        route = Route(load_id, structure_id(flow, source), structure_id(flow, target))
        mode = mode or flow.loads[load].mode
        moves = positions.moves_in_force(route).values_list("value", flat=True)
        return cls(
            flow=flow,
            load_name=load,
            source_name=source,
            target_name=target,
            mode=mode,
            route=route,
            stores=stores,
            today=timezone.now().date(),
            progress=DryProgress(source_version=stores.as_of),
            holder=holder,
            is_dry_run=True,
            file=file,
            pointer_before=moves.last() if mode == "delta" else None,
            source_store_id=route.source_id if source in flow.stores else None,
        )

    @classmethod
    def of_source(
        cls, holder: Holder, stores: StoreReaders, source: str, settings: Load, start: Start, file: str = ""
    ) -> Self:
        """A dry run that only reads, with the filter and the limits of these settings."""
        own = Flow(
            transformations={SAMPLE_LOAD: Transformation(source=source, target=source)},
            loads={SAMPLE_LOAD: settings.model_copy(update={"transformation": (SAMPLE_LOAD,)})},
        )
        stores = StoreReaders(stores.flow.overlaid(own), stores.as_of)
        context = cls.of_load(holder, stores, SAMPLE_LOAD, "full", file)
        return replace(context, target_name="", chosen_start=start)

    @cached_property
    def start(self) -> Start:
        if self.chosen_start:
            return self.chosen_start
        accumulates = effect_of(self.flow, self.load_name).accumulates
        if self.mode != "delta":
            return Start(accumulates=accumulates)
        after_init = "repeat" if self.repeats_id else "delta"
        moves = positions.moves_built_on(self.route, self.repeats_id)
        return Start(
            after_init if self.pointer_before else "init",
            positions.values(moves, self.flow, self.source_name),
            positions.replacements(self.route),
            positions.reached(self) if self.repeats_id else None,
            accumulates,
        )

    @property
    def request(self) -> LoadRequest:
        """For the steps that only a request takes, or a forecast for one."""
        assert isinstance(self.progress, LoadRequest), "This dry run has no request."
        return self.progress

    @property
    def pointer(self) -> Pointer | None:
        """Where its load stands as it begins. A repost does not move on from there."""
        return self.pointer_before or positions.reached(self)

    @property
    def request_number(self) -> int:
        """As routines and extractors see it."""
        return self.progress.pk if isinstance(self.progress, LoadRequest) else 0

    def path(self, name: str, suffix: str = "") -> str:
        """A path that no other run or attempt uses."""
        assert self.holder, "A look at a request writes no file."
        if isinstance(self.holder, Lease):
            return self.holder.path(name, suffix)
        return f"{self.holder.folder}/{name}-{self.token}{suffix}"

    @contextmanager
    def stopping(self, kill: Callable[[], None]) -> Iterator[None]:
        """Meanwhile, a cancellation also calls `kill`, from another thread."""
        if (holder := self.holder) is None:
            yield
            return
        before = holder.on_loss

        def stop() -> None:
            kill()
            before()

        holder.on_loss = stop
        try:
            yield
        finally:
            holder.on_loss = before

    @contextmanager
    def noting(self) -> Iterator[LoadRequest | DryProgress]:
        """For what reading finds out: its bounds, and where they leave the pointer. A request commits it."""
        if not isinstance(self.holder, Lease):
            yield self.progress
            return
        with self.holder.committing(ends_job=False) as request:
            yield request
            request.save(update_fields=["bounds", "pointer_after", "source_version"])

    # From here on it answers as a LoadRequest does, for the code that asks either.

    @property
    def number(self) -> int:
        return self.request_number or AFTER_ALL

    @property
    def settings(self) -> Load:
        return self.flow.loads[self.load_name]

    @property
    def load_id(self) -> int | None:
        return self.route.load_id

    @property
    def source_id(self) -> int | None:
        return self.route.source_id

    @property
    def target_id(self) -> int | None:
        return self.route.target_id

    @property
    def stores_as_of(self) -> int:
        return self.stores.as_of

    @property
    def reads_files(self) -> bool:
        return self.flow.reads_files(self.source_name)

    @property
    def is_whole_rebuild(self) -> bool:
        return self.is_rebuild and not self.selection

    @property
    def is_upload(self) -> bool:
        return is_upload(Path(self.file))

    @property
    def bounds(self) -> Bounds | None:
        return self.progress.bounds

    @property
    def notes(self) -> Notes:
        return self.progress.notes

    @property
    def source_version(self) -> int:
        return self.progress.source_version

    @property
    def counts(self) -> Counts:
        return self.progress.counts

    @property
    def key_changes(self) -> list[Any] | None:
        return self.progress.key_changes

    @property
    def row_choices(self) -> dict[str, str]:
        return self.progress.row_choices if isinstance(self.progress, LoadRequest) else {}


# For questions that are asked both about the present run and about earlier requests.
Run = LoadRequest | RunContext


def progress_of(run: Run) -> LoadRequest | DryProgress:
    return run.progress if isinstance(run, RunContext) else run


def version_before(run: Run) -> int:
    """The version of its source store after which it reads. 0 if it reads all, or no store."""
    return (StoreBounds.of(run.bounds).after or 0) if run.source_store_id and run.bounds else 0


def packages_of(run: Run, *fields: str) -> Sequence[DataPackage]:
    """In their order. Of a request's, only these fields are fetched."""
    progress = progress_of(run)
    if isinstance(progress, DryProgress):
        return progress.packages
    own = progress.packages
    return list(own.only("request", "number", *fields) if fields else own.defer("printed"))
