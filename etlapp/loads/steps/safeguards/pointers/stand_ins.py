"""The full loads that have brought a delta's first rows in place of its init, and their files."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from django.db.models import QuerySet

from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.requests.pointers.positions import kept_name
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.safeguards.files.late_files import named_deltas
from etlapp.loads.steps.safeguards.repeats.bookings import from_same_source
from etlapp.loads.steps.staged import files_read
from etlapp.loads.warehouse import storage
from etlcore.messages import MessageError
from etlcore.publishing.repeats.bookings import Booking, Overlap
from etlcore.sources.files.choosing.file_versions import Version
from etlcore.sources.files.choosing.known_files import File, look_at
from etlcore.sources.files.records import fixed_part
from etlcore.sources.files.scope import files_in
from etlcore.sources.files.source_file import outer_name
from etlcore.sources.files.spec import file_source

WHOLE = ("full", "snapshot")


def stand_ins(delta: LoadRequest) -> list[LoadRequest]:
    """Those that ran before the delta first read records, or first since its last init without data."""
    loads = from_same_source(delta).filter(mode__in=WHOLE, state__in=Light.GREEN.states)
    init = inits_without_data(delta).last()
    if first := named_deltas(delta, with_given=True).filter(pk__gt=init.pk if init else 0).first():
        loads = loads.filter(pk__lt=first.pk)
    return writing_alike(delta, loads)


def inits_without_data(delta: LoadRequest) -> QuerySet[LoadRequest]:
    return Route.of(delta).requests().filter(is_without_data=True, state__in=Light.GREEN.states)


def writing_alike(delta: LoadRequest, loads: Iterable[LoadRequest]) -> list[LoadRequest]:
    """Those that make the same rows of a record as the delta does."""

    def is_alike(full: LoadRequest) -> bool:
        overlap = Overlap(storage(), *(Booking(each.plan.flow, each.load_name) for each in (delta, full)))
        return overlap.of_written_fields() and overlap.has_same_keys_by_rule()

    every = list(loads)
    kinds = {(each.plan_id, each.load_id): each for each in every}
    alike = {kind for kind, each in kinds.items() if is_alike(each)}
    return [each for each in every if (each.plan_id, each.load_id) in alike]


def inherited_files(delta: LoadRequest) -> dict[LoadRequest, list[File]]:
    """By stand-in. Finding them takes time, so it is empty unless the delta may bring one of them again."""
    own = files_in(delta.bounds)
    if not own or not (loads := stand_ins(delta)):
        return {}
    passed = passed_files(inits_without_data(delta))
    paths = {file.path for file in passed}
    if delta.pointer_before and not any(file.path in paths or Version.of(file.path).rank for file in own):
        return {}
    return files_of_loads(loads, passed, own)


def passed_over(delta: LoadRequest) -> dict[tuple[int, str], int]:
    """For each stand-in and the name of a file, the init without data that has passed that file over."""
    if not (init := inits_without_data(delta).last()):
        return {}
    names = [kept_name(file.path) for file in files_in(init.bounds)]
    return {(full.pk, name): init.pk for full in stand_ins(delta) for name in names}


def passed_files(inits: Iterable[LoadRequest]) -> list[File]:
    return [file for init in inits for file in files_in(init.bounds)]


def files_of_loads(
    loads: Sequence[LoadRequest], passed: Sequence[File], own: Sequence[File] = ()
) -> dict[LoadRequest, list[File]]:
    """A full load keeps only its files' names. A file whose content then is not known has no digest."""
    by_name: dict[str, dict[str, File]] = {}
    for file in (*own, *passed):
        by_name.setdefault(kept_name(file.path), {})[file.path] = file
    found: dict[LoadRequest, list[File]] = {}
    for full in loads:
        source = file_source(full.plan.flow, full.source_name)
        if source is None:
            continue
        folder = fixed_part(source)
        if full.file or folder == Path(source.path):
            paths = [full.file or source.path]
        elif names := names_read(full):
            paths = [path for name in sorted(names) for path in by_name.get(name, [str(folder / name)])]
        else:
            paths = [file.path for file in passed]
        found[full] = [_as_read(full, path, by_name.get(kept_name(path), {})) for path in paths]
    return found


def names_read(full: LoadRequest) -> set[str]:
    """Empty once housekeeping has removed all that tells them."""
    names = set(full.contents.values_list("name", flat=True)) - {""}
    if names or not (full.has_files and full.read and full.light == Light.GREEN):
        return names
    return {kept_name(outer_name(name)) for name in files_read(full).values()}


def _as_read(full: LoadRequest, path: str, known: dict[str, File]) -> File:
    started = (full.extraction_started_at or full.started_at).timestamp() * 1e9
    with suppress(MessageError):
        file = known.get(path) or look_at(Path(path), {})
        if file.changed_ns <= started:
            return file
    return File(path, 0, 0, "")
