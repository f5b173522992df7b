"""Compares the columns of a request's files with those that its source has had before."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from etlapp.loads.journal import storable
from etlapp.loads.leases import Lease
from etlapp.loads.models import KnownColumns, LoadRequest
from etlapp.modeling.models import Version
from etlcore.definitions.sources import FileSource
from etlcore.fitting import quoted
from etlcore.growth.needs import COLUMN_RENAMED, NEW_COLUMN, NEW_MEANING
from etlcore.growth.new_columns import NewColumn, described
from etlcore.messages import Finding, Header, MessageLog
from etlcore.sources.files import matching_files
from etlcore.sources.formats.headers import column_name, folded

MOST_NEW_COLUMNS = 50


def tell_of_columns(lease: Lease, log: MessageLog, is_whole: bool) -> None:
    """After the files have been read, or one of them has failed."""
    request, headers = lease.job.request, list(log.headers.values())
    source = request.plan.flow.sources.get(request.source_name)
    if not headers or not isinstance(source, FileSource) or request.source_id is None:
        return
    known = KnownColumns.objects.filter(source=request.source_id).first()
    if is_whole and not known:
        first = sorted(set(map(_key, headers[0].others)))
        with lease.committing(ends_job=False):
            defaults = {"headers": first, "since": request.pk}
            known, _ = KnownColumns.objects.get_or_create(source_id=request.source_id, defaults=defaults)
    spare = {_key(name): storable(name) for each in headers for name in each.others if name.strip()}
    if not (new := {key: name for key, name in spare.items() if not known or key not in known.headers}):
        return
    structure = request.plan.flow.structure(request.source_name)
    stamp = {"stamp": stamp_of(source, request.file)}
    if field := _renamed(headers, new):
        [header] = new.values()
        cause = f"The column {quoted(column_name(structure[field]))} is gone, and {quoted(header)} is new"
        need, files = {"renamed": field, "header": header} | stamp, len(_with(headers, [header]))
        log.report(Finding(COLUMN_RENAMED, cause, files, "file", advice="It may be renamed.", need=need))
    once_taken = _once_taken(request)
    if is_whole and (names := [new[key] for key in new if key not in once_taken][:MOST_NEW_COLUMNS]):
        paths = list(dict.fromkeys(each.path for each in _with(headers, names)))
        for column in described(source, structure, paths, names):
            log.report(_finding(request, column, len(_with(headers, [column.header])), stamp))


def stamp_of(source: FileSource, file: str) -> str:
    """Differs once the source would read other files, or one of them has been written to."""
    states = []
    for path in [Path(file)] if file else matching_files(source):
        with suppress(OSError):
            states.append((str(path), path.stat().st_size, path.stat().st_mtime_ns))
    return sha256(ascii(states).encode()).hexdigest()


def _renamed(headers: Sequence[Header], new: Collection[str]) -> str:
    """The one field that no file has a column for, if there is also just one new column."""
    absent = set(headers[0].absent)
    is_alike = all(set(each.absent) == absent for each in headers)
    return absent.pop() if len(absent) == len(new) == 1 and is_alike else ""


def _key(column: str) -> str:
    return folded(storable(column))


def _with(headers: Sequence[Header], columns: Collection[str]) -> list[Header]:
    wanted = set(map(_key, columns))
    return [each for each in headers if not wanted.isdisjoint(map(_key, each.others))]


def _once_taken(request: LoadRequest) -> set[str]:
    """Whoever has removed a field knows of its column."""
    pinned = request.plan.versions.get(definition=request.source_id)
    earlier = Version.objects.filter(definition=request.source_id, number__lte=pinned.number)
    contents = earlier.values_list("content", flat=True)
    fields = (each for content in contents for each in content["fields"].items())
    return {folded(name if isinstance(spec, str) else spec.get("column", name)) for name, spec in fields}


def _finding(request: LoadRequest, column: NewColumn, files: int, stamp: Mapping[str, str]) -> Finding:
    need = {"column": column.content() | {"examples": []}, **stamp}
    cause = f"The column {quoted(column.header)} is new"
    if not column.meaning:
        cause += f', and no field of "{request.source_name}" takes it'
        return Finding(NEW_COLUMN, cause, files, "file", tuple(column.examples), need=need)
    cause += f" and {column.meaning}, but the amounts are loaded without it"
    advice = "Add it, and use it in a rule or a key. If the amounts are right as they are, ignore it."
    return Finding(NEW_MEANING, cause, files, "file", tuple(column.examples), advice=advice, need=need)
