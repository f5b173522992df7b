"""Compares the columns of a request's files with those that its source has had before."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from etlapp.loads.jobs.leases import Lease
from etlapp.loads.models import KnownColumns, LoadRequest
from etlapp.loads.models.notes import Notes
from etlapp.loads.requests.journal import storable
from etlapp.modeling.models import Version
from etlcore.casting import quoted
from etlcore.fields import Field, Structure
from etlcore.growth.adding import in_source_only
from etlcore.growth.new_columns import NewColumn, described, fault_in_reading
from etlcore.growth.renames import possible_names
from etlcore.messages import EXAMPLES, Finding, Header, MessageLog
from etlcore.sources.files.formats.headers import column_name, column_names, folded
from etlcore.sources.files.records import matching_files
from etlcore.sources.files.spec import FileSource, file_source
from etlcore.wider_types import COLUMN_RENAMED, NEW_COLUMN, NEW_MEANING, OPTIONAL_RENAMED

MOST_NEW_COLUMNS = 50


def tell_of_columns(lease: Lease, log: MessageLog, is_whole: bool) -> None:
    """After the files have been read, or one of them has failed."""
    request, headers = lease.job.request, list(log.headers.values())
    source = file_source(request.plan.flow, request.source_name)
    if not headers or source is None or request.source_id is None:
        return
    known = KnownColumns.objects.filter(source=request.source_id).first()
    structure = request.plan.flow.structure(request.source_name)
    if is_whole:
        known = known or _first_known(lease, request.source_id, headers[0])
        _note_neighbours(lease, known, structure, headers)
    # Until a request has been read whole, its first file says what is no news.
    first = headers[0].others if not known and not headers[0].absent else []
    old = set(known.headers if known else map(_key, first))
    spare = {_key(name): storable(name) for each in headers for name in each.others if name.strip()}
    new = {key: name for key, name in spare.items() if key not in old}
    if not new and (not spare or (is_whole and not any(each.absent for each in headers))):
        return
    once_taken, stamp = _once_taken(request), {"stamp": stamp_of(source, request.file)}

    def is_ruled_out(field: Field, header: str) -> bool:
        return bool(known and _key(header) in known.ruled_out.get(field.name, ()))

    def is_new(field: Field, header: str) -> bool:
        """To the source, or to the field: a known column that no file had beside the field's own."""
        if _key(header) in new and field.name in once_taken.get(_key(header), [field.name]):
            return True
        beside = known.beside.get(field.name) if known and field.optional else None
        return beside is not None and _key(header) not in beside and not is_ruled_out(field, header)

    # A file that has none of several columns is more likely to be misread, or another kind of file.
    in_file = len(structure.fields) - bool(source.row_number)
    partial = [each for each in headers if len(each.absent) < max(in_file, 2)]
    for name, names in possible_names(structure, partial, is_new, is_ruled_out).items():
        files = sum(name in each.absent for each in _with(partial, names))
        need = stamp | {"first": [] if known else sorted(old)}
        log.report(_renamed(structure[name], list(map(storable, names[:MOST_NEW_COLUMNS])), files, need))
    names = [new[key] for key in new if key not in once_taken][:MOST_NEW_COLUMNS]
    if is_whole and names and not any(field.position for field in structure):
        paths = list(dict.fromkeys(each.path for each in _with(headers, names)))
        columns = described(source, structure, paths, names)
        tried = stamp | _tried(request, columns, paths)
        for column in columns:
            log.report(_finding(request, column, len(_with(headers, [column.header])), tried))


def note_other_columns(request: LoadRequest, log: MessageLog) -> None:
    """So that a rebuild can tell whether a field that is added later was in its files."""
    if log.headers:
        names = {storable(folded(name)) for each in log.headers.values() for name in each.others}
        request.add_notes(Notes(other_columns=sorted(names)))
        request.save(update_fields=["bounds"])


def _first_known(lease: Lease, source: int, header: Header) -> KnownColumns:
    defaults = {"headers": sorted(set(map(_key, header.others))), "since": lease.job.request.pk}
    with lease.committing(ends_job=False):
        return KnownColumns.objects.get_or_create(source_id=source, defaults=defaults)[0]


def _note_neighbours(lease: Lease, known: KnownColumns, structure: Structure, headers: list[Header]) -> None:
    beside = dict(known.beside)
    for others, absent in {(tuple(each.others), frozenset(each.absent)) for each in headers}:
        present = [field for field in structure if field.name not in absent]
        names = {_key(name) for name in (*others, *(name for each in present for name in column_names(each)))}
        for field in (field for field in present if field.optional):
            own = set(map(_key, column_names(field)))
            beside[field.name] = sorted({*beside.get(field.name, ()), *names - own})
    if beside != known.beside:
        with lease.committing(ends_job=False):
            known.beside = beside
            known.save(update_fields=["beside"])


def digest_of(source: FileSource) -> str:
    return sha256(json.dumps(source.content(), sort_keys=True).encode()).hexdigest()


def stamp_of(source: FileSource, file: str) -> str:
    """Differs once the source would read other files, or one of them has been written to."""
    states = []
    for path in [Path(file)] if file else matching_files(source):
        with suppress(OSError):
            states.append((str(path), path.stat().st_size, path.stat().st_mtime_ns))
    return sha256(ascii(states).encode()).hexdigest()


def _tried(request: LoadRequest, columns: Sequence[NewColumn], paths: Sequence[Path]) -> dict[str, str]:
    """Reads the files as the source would after the step, so that no request is deleted for a red one."""
    name = request.source_name
    flow = in_source_only(request.plan.flow, name, columns)
    source = file_source(flow, name)
    assert source
    fault = fault_in_reading(source, flow.structure(name), paths)
    return {"tried": digest_of(source), "fault": storable(fault)}


def _renamed(field: Field, names: list[str], files: int, need: Mapping[str, object]) -> Finding:
    listed = " or ".join(map(quoted, names[:EXAMPLES]))
    cause = f"The column {quoted(column_name(field))} is gone, and {listed} may have taken its place"
    kind, advice = COLUMN_RENAMED, f"If not, ignore that column. You can then leave {field.name} empty."
    if field.optional:
        kind = OPTIONAL_RENAMED
        advice = f"{field.name} would be empty. Read it from that column, or else add or ignore the column."
    return Finding(
        kind, cause, files, "file", advice=advice, need={"gone": field.name, "names": names, **need}
    )


def _key(column: str) -> str:
    return folded(storable(column))


def _with(headers: Sequence[Header], columns: Collection[str]) -> list[Header]:
    wanted = set(map(_key, columns))
    return [each for each in headers if not wanted.isdisjoint(map(_key, each.others))]


def _once_taken(request: LoadRequest) -> dict[str, set[str]]:
    """By column, the fields that have read it. Whoever has removed a field knows of its column."""
    pinned = request.plan.versions.get(definition=request.source_id)
    earlier = Version.objects.filter(definition=request.source_id, number__lte=pinned.number)
    contents = earlier.values_list("content", flat=True)
    taken = defaultdict(set)
    for name, spec in (each for content in contents for each in content["fields"].items()):
        traits = {} if isinstance(spec, str) else spec
        for column in (traits.get("column", name), *traits.get("other_columns", ())):
            taken[folded(column)].add(name)
    return taken


def _finding(request: LoadRequest, column: NewColumn, files: int, known: Mapping[str, str]) -> Finding:
    need = {"column": column.content() | {"examples": []}, **known}
    cause = f"The column {quoted(column.header)} is new"
    if not column.meaning:
        cause += f', and no field of "{request.source_name}" takes it'
        return Finding(NEW_COLUMN, cause, files, "file", tuple(column.examples), need=need)
    cause += f" and {column.meaning}, but the amounts are loaded without it"
    advice = "Add it, and use it in a rule or a key. If the amounts are right as they are, ignore it."
    return Finding(NEW_MEANING, cause, files, "file", tuple(column.examples), advice=advice, need=need)
