"""Where the rows of an append store were first read, through any number of append stores.

A request keeps it in its notes. For one that has not, it is worked out from what is left of it.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import accumulate

import numpy as np
from django.db.models import QuerySet

from etlapp.loads.models import Light, LoadRequest, StackEntry, StoreVersion
from etlapp.loads.models.notes import Notes
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import version_before
from etlapp.loads.steps.outputs import output_of
from etlapp.loads.steps.safeguards.appended.inbound_layer import is_append_store, requests_read
from etlapp.loads.steps.staged import first_positions
from etlapp.loads.warehouse import state_of, storage
from etlcore.fields import FILE, POSITION
from etlcore.sources.files.scope import files_in
from etlcore.sources.scope import Bounds
from etlcore.sources.stores.appended_rows import Run, runs_of
from etlcore.sources.stores.scope import StoreBounds
from etlcore.stores.state import Output

_RUNS = Notes.key(lambda notes: notes.first_read), Notes.key(lambda notes: notes.first_read_at_latest)
_AFTER = StoreBounds.key(lambda bounds: bounds.after)

Place = Sequence[int]  # A run without its count.


def note_first_places(request: LoadRequest, output: Output) -> None:
    """A repost's positions are its entries' sequences, and the store keeps neither."""
    if not (is_append_store(request.plan.flow, request.target.name) and output.files):
        return
    if len(files_in(request.bounds)) > 1:
        starts = np.sort(first_positions(request, FILE)["at"].to_numpy())
        request.add_notes(Notes(file_rows=np.searchsorted(_positions(output), starts[1:]).tolist()))
        return
    if request.mode != REPOST and not _passes_on(request):
        return
    early, late = (FirstPlaces(at_latest, (request, output)) for at_latest in (False, True))
    runs, late_runs = ([list(run) for run in each.found_runs(request)] for each in (early, late))
    files = None if request.mode == REPOST else early.file_starts(request)
    request.bounds = Bounds.of(request.bounds).without(*_RUNS)
    if runs:
        request.add_notes(Notes(first_read=runs))
    if runs and late_runs != runs:
        request.add_notes(Notes(first_read_at_latest=late_runs))
    if files is not None:
        request.add_notes(Notes(file_rows=files))


def with_reposted_rows(requests: QuerySet[LoadRequest], behind: tuple[int, ...] = ()) -> set[int]:
    """Those of an append store's requests that are reposts, or have fetched the rows of one."""
    green = requests.filter(state__in=Light.GREEN.states, written__gt=0).order_by()
    found = set(green.filter(mode=REPOST).values_list("pk", flat=True))
    readers = green.filter(source_store__isnull=False).exclude(mode=REPOST)
    for store in set(readers.values_list("source_store", flat=True)).difference(behind):
        own, theirs = readers.filter(source_store=store), LoadRequest.objects.filter(target=store)
        if not _passes_on(own.latest("pk")):
            continue
        moved = theirs.filter(pk__in=with_reposted_rows(theirs, (*behind, store)))
        if versions := sorted(moved.values_list("activation", flat=True)):
            for number, after, last in own.values_list("pk", f"bounds__{_AFTER}", "source_version"):
                if bisect_right(versions, after or 0) < bisect_right(versions, last):
                    found.add(number)
    return found


class FirstPlaces:
    """Without its packages, a request that filtered or added rows tells a place only roughly.

    It is then the earliest one, or `at_latest` the latest. `pending` has not been published yet.
    """

    def __init__(self, at_latest: bool = False, pending: tuple[LoadRequest, Output] | None = None) -> None:
        self._at_latest, self._pending = at_latest, pending
        self._request = cache(lambda number: LoadRequest.objects.get(pk=number))
        self._written, self._counter = cache(self._find_written), cache(self._make_counter)
        self._starts, self._moves = cache(_starts_in), cache(self._find_moves)
        self._reader = cache(_reader_of)

    def runs(self, number: int) -> Sequence[Run]:
        notes = (request := self._request(number)).notes
        noted = notes.first_read_at_latest if self._at_latest else None
        return noted or notes.first_read or self.found_runs(request)

    def found_runs(self, request: LoadRequest) -> Sequence[Run]:
        if request.mode == REPOST:
            return self._of_repost(request)
        runs: list[Run] = []
        done, rows_before = 0, self._counter(request)
        for position, count, place in self._moves(request):
            first, end = (max(done, rows_before(each)) for each in (position, position + count))
            if end > first:
                runs += [[first - done], [end - first, *place]] if first > done else [[end - first, *place]]
                done = end
        return runs

    def file_starts(self, request: LoadRequest) -> list[int] | None:
        """The rows at which another file or request starts. None if a store's changes are among them."""
        starts, positions = self._starts(request), list[int]()
        for each in requests_read(request).filter(written__gt=0).exclude(mode=REPOST):
            files = each.notes.file_rows
            if each.source_store_id and files is None:
                return None
            positions += (starts[each.pk] + row for row in (0, *(files or ())) if each.pk in starts)
        return [*map(self._counter(request), sorted(positions)[1:])]

    def _of_repost(self, request: LoadRequest) -> Sequence[Run]:
        columns, sequences = ("sequence", "request", "position"), self._written(request)
        if sequences is not None:
            entries = StackEntry.objects.filter(load=request.load_id, sequence__gte=min(sequences, default=0))
            read = {sequence: place for sequence, *place in entries.values_list(*columns)}
            return runs_of(self._place(*read[sequence]) for sequence in sequences.tolist())
        entries = request.taken_entries.filter(load=request.load_id)
        places = [self._place(*place) for _, *place in entries.values_list(*columns)]
        if len(places) == request.written and not request.added:
            return runs_of(places)
        return [[request.written, *(max if self._at_latest else min)(places)]] if places else []

    def _place(self, number: int, position: int) -> list[int]:
        """Of the record that a request has read at this position."""
        request = self._request(number)
        moves = self._moves(request)
        index = bisect_right(moves, position, key=lambda move: move[0]) - 1
        if index >= 0 and position < moves[index][0] + moves[index][1]:
            return [*moves[index][2], position]
        return [number, self._counter(request)(position), position]

    def _find_moves(self, request: LoadRequest) -> list[tuple[int, int, Place]]:
        """The reposted rows that it has fetched: the position of the first, their count and their place."""
        if not _passes_on(request):
            return []
        moved = with_reposted_rows(requests_read(request))
        starts = self._starts(request) if moved else {}
        return [move for n in starts if n in moved for move in self._moved(request, starts[n], self.runs(n))]

    def _moved(
        self, request: LoadRequest, start: int, runs: Sequence[Run]
    ) -> Iterator[tuple[int, int, Place]]:
        for position, (count, *place) in zip(
            accumulate((r[0] for r in runs), initial=start), runs, strict=False
        ):
            if place:
                reader = self._reader(request, self._request(place[0]))
                follows = self._starts(reader).get(place[0], 1) + place[1]
                yield position, count, [reader.pk, self._counter(reader)(follows), follows - 1, *place]

    def _find_written(self, request: LoadRequest) -> np.ndarray | None:
        if self._pending and request.pk == self._pending[0].pk:
            return _positions(self._pending[1])
        return _positions(output_of(request)) if request.has_files else None

    def _make_counter(self, request: LoadRequest) -> Callable[[int], int]:
        """Gives how many of its rows come before a position."""
        if (written := self._written(request)) is not None:
            return lambda position: int(np.searchsorted(written, position))
        stacked = (
            each.values_list("position", flat=True)
            for each in (request.stack_entries, request.earlier_readings)
        )
        rejected = sorted(position for each in stacked for position in each)
        unknown = request.added if self._at_latest else -request.filtered
        return lambda position: min(
            max(position - 1 - bisect_right(rejected, position - 1) + unknown, 0), request.written
        )


def _passes_on(request: LoadRequest) -> bool:
    is_read = request.source_store_id and request.mode != REPOST
    return bool(is_read) and is_append_store(request.plan.flow, request.source_name)


def _reader_of(request: LoadRequest, origin: LoadRequest) -> LoadRequest:
    """The request, or else the latest one before it, that has read the origin's rows into the same store."""
    same = LoadRequest.objects.filter(source_store=request.source_store_id, target=request.target_id)
    same = same.filter(state__in=Light.GREEN.states, pk__lt=request.pk).exclude(mode=REPOST)
    same = same.filter(source_version__gte=origin.activation_id).order_by("-pk")
    readers = (request, *same.filter(load=request.load_id), *same.filter(mode="full"))
    read = (each for each in readers if version_before(each) < (origin.activation_id or 0))
    return next(read, request)


def _starts_in(request: LoadRequest) -> dict[int, int]:
    """For each request of its source that it has read, the position of the first row."""
    read, counts = set(requests_read(request).values_list("pk", flat=True)), dict[int, int]()
    for part in state_of(
        StoreVersion.objects.filter(store=request.source_store_id).order_by("pk").last()
    ).parts:
        for number in filter(read.__contains__, part.requests):
            counts[number] = counts.get(number, 0) + part.requests[number]
    return dict(zip(counts, accumulate(counts.values(), initial=1), strict=False))


def _positions(output: Output) -> np.ndarray:
    columns = (storage().read_parquet(file.path, [POSITION])[POSITION].to_numpy() for file in output.files)
    return np.sort(np.concatenate([np.empty(0, np.int64), *columns]))
