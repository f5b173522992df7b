"""The files of a load's deltas, and which of them came after one with a later name."""

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
from django.db.models import Q, QuerySet

from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.context import Run
from etlapp.loads.steps.staged import staged_rows
from etlcore.fields import FILE, POSITION
from etlcore.messages import MessageKind
from etlcore.sources.files.choosing.known_files import File
from etlcore.sources.files.choosing.name_order import Turn, name_order
from etlcore.sources.files.choosing.replaced_files import replaced_among
from etlcore.sources.files.records import fixed_part
from etlcore.sources.files.scope import FileBounds, files_in
from etlcore.sources.files.source_file import file_name, outer_names
from etlcore.sources.files.spec import file_source

LATE_FILE = MessageKind("W", "DELTA", 9)

HAS_CHOSEN_FILES = Q(bounds__has_key=FileBounds.key(lambda bounds: bounds.files))


def has_later_files(run: Run) -> bool:
    """Whether files were loaded that come after one of its own by name."""
    is_by_name = run.settings.file_order == "name" and not run.file
    return is_by_name and bool(later_files(run))


def file_deltas(request: LoadRequest, with_given: bool = False) -> QuerySet[LoadRequest]:
    """Those that have changed the target."""
    return named_deltas(request, with_given).filter(Q(written__gt=0) | Q(snapshot_deletions__isnull=False))


def named_deltas(run: Run, with_given: bool = False) -> QuerySet[LoadRequest]:
    """Those that have read records. A file that was uploaded or chosen has no place among the names."""
    green = Route.of(run).requests().filter(state__in=Light.GREEN.states)
    return (green if with_given else green.filter(file="")).filter(mode="delta", read__gt=0)


def has_chosen_files(request: LoadRequest) -> bool:
    """Whether it is a delta of files, even one that has found none."""
    return FileBounds.of(request.bounds).files is not None


def replaced_files(run: Run) -> set[File]:
    """The loaded files that deltas leave out, as a later version has taken their place."""
    if not (noted := positions.replacements(Route.of(run))):
        return set()
    earlier = named_deltas(run).values_list("bounds", flat=True)
    loaded, own = [file for bounds in earlier for file in files_in(bounds)], files_in(run.bounds)
    return set(replaced_among(loaded, noted, loaded + own)) - set(own)


def later_files(run: Run) -> dict[int, list[File]]:
    """By the request that read them. Not those that are read again, or lay in another folder."""
    source, own = file_source(run.flow, run.source_name), files_in(run.bounds)
    assert source
    folder, first = fixed_part(source), min(name_order(file.turn) for file in own)
    again = {trait for file in own for trait in (file.path, file.sha256)}
    found: dict[int, list[File]] = {}
    replaced = replaced_files(run)
    for number, bounds in list(named_deltas(run).values_list("pk", "bounds")):
        for file in files_in(bounds):
            is_left = again.isdisjoint((file.path, file.sha256)) and file not in replaced
            if is_left and name_order(file.turn) > first and Path(file.path).is_relative_to(folder):
                found.setdefault(number, []).append(file)
    return found


def file_starts(request: LoadRequest, indexes: Mapping[File, int], latest: bool) -> dict[int, int]:
    """Records tell their file's name but not its folder, so of namesakes the `latest` or the first counts."""
    files = sorted(
        files_in(request.bounds) or indexes, key=lambda file: indexes.get(file, -1), reverse=not latest
    )
    by_name = {file_name(file.path): indexes.get(file, -1) for file in files}
    if len(set(by_name.values())) == 1:
        return {0: next(iter(by_name.values()))}
    starts = {}
    for rows in staged_rows(request, [FILE, POSITION]):
        named = pa.table({"name": outer_names(rows[FILE]), "start": rows[POSITION]})
        for first in named.group_by("name").aggregate([("start", "min")]).to_pylist():
            starts[first["start_min"]] = by_name[first["name"]]
    return starts


def late_requests(target: int | None) -> set[int]:
    """Those with a file whose name comes before one that their load had read."""
    deltas = LoadRequest.objects.filter(target=target, state__in=Light.GREEN.states, mode="delta", file="")
    late, last = set(), dict[int | None, Turn]()
    for number, load, bounds in deltas.order_by("pk").values_list("pk", "load", "bounds"):
        if turns := [name_order(file.turn) for file in files_in(bounds)]:
            if min(turns) < last.setdefault(load, min(turns)):
                late.add(number)
            last[load] = max(last[load], *turns)
    return late
