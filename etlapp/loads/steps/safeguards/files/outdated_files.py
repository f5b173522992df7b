"""A request may read a file together with its successor: a new version, or a snapshot's next whole list."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from etlapp.loads.models import LoadRequest
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import deletion_writer
from etlapp.loads.steps.safeguards.files.late_files import file_deltas
from etlapp.loads.steps.safeguards.keys.key_history import as_written
from etlapp.loads.steps.safeguards.keys.unwritten_keys import has_written, suspect_keys
from etlapp.loads.steps.safeguards.repeats.doubled import leaving_out, listed
from etlapp.loads.steps.safeguards.repeats.duplicates import last_wins
from etlapp.loads.steps.safeguards.row_choices import CORRECTED
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.steps.staged import files_read, has_several_files, has_several_members
from etlapp.loads.warehouse import storage
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.files.outdated_files import KeysByFile
from etlcore.publishing.keys.merges import count_merged
from etlcore.publishing.snapshot_deletions import Vanished
from etlcore.remedies import Action, Remedy
from etlcore.sources.files.choosing.file_order import by_arrival
from etlcore.sources.files.choosing.file_versions import superseded
from etlcore.sources.files.records import fixed_part, matching_files
from etlcore.sources.files.scope import files_in
from etlcore.sources.files.source_file import outer_name, printable
from etlcore.sources.files.spec import FileSource, file_source
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.effect import effect_of

OUTDATED_FILE = MessageKind("W", "DELTA", 18)
KEYS_REMOVED = MessageKind("I", "DELTA", 20)

_READING = Action("The outdated files are out of the way: read again", "read_again")
_REMOVING = CORRECTED.removing("The file was corrected: remove the rows that no other file has")


def rows_of_outdated_files(context: RunContext, deleted: Sequence[object], log: MessageLog) -> list[object]:
    """The files that delete such rows, if a person has chosen that. Other checks remove the `deleted`."""
    request, flow = context.request, context.request.plan.flow
    source = file_source(flow, request.source_name)
    if source is None or not _may_have_outdated(request, source):
        return []
    starts, names, versions = _files(request, source)
    outdated = {number: versions[name] for number, name in enumerate(names) if name in versions}
    results = request.packages.filter(result__isnull=False).values_list("result", flat=True)
    now, target = list(map(ResultFile.model_validate, results)), flow.structure(request.target.name)
    is_snapshot = request.mode == "snapshot"
    has_lists = is_snapshot and request.settings.duplicates != "last"
    if has_lists and not (outdated or request.filtered or request.rejected):
        has_lists = bool(count_merged(storage(), target, Output(request.pk, now, [])))
    if not (outdated or has_lists):
        return []
    with Trials.of(context) as trials, connect(storage()) as database:
        unwritten = suspect_keys(request, flow, trials, as_versions=True)
        # In the other modes, the setting `dropped_keys` sees to a key that a later file drops.
        keeps = not is_snapshot or request.settings.dropped_keys != "hold"
        written = replace(as_written(request, now), deletions=list(map(ResultFile.model_validate, deleted)))
        keys = KeysByFile(database, storage(), target, written, starts, unwritten, keeps)
        if has_lists:
            # A new version may come first by its name.
            lists = (each for each in keys.overwritten().items() if each[1] not in outdated)
            outdated = {old: names[new] for old, new in lists} | outdated
        if not outdated or not (found := keys.staying(outdated)).count:
            return []
        removes = request.mode == "full" and CORRECTED.removes(request)
        deletions = keys.remove(outdated, deletion_writer(context, "outdated")) if removes else []
    pairs = {names[old]: new for old, new in sorted(outdated.items())}
    if removed := sum(file.rows for file in deletions):
        cause = f"The rows that only {listed(pairs)} has are removed, as chosen"
        log.report(Finding(KEYS_REMOVED, cause, removed, "key"))
    if removed < found.count:
        log.report(_hold(request, pairs, found, removed, is_named=pairs.keys() <= versions.keys()))
    return [file.content() for file in deletions]


def _may_have_outdated(request: LoadRequest, source: FileSource) -> bool:
    if request.file or request.mode == REPOST or not request.written:
        return False
    effect = effect_of(request.plan.flow, request.load_name)
    if not effect.only_overwrites:
        return False
    if request.mode == "delta":
        paths = (file.path for file in files_in(request.bounds))
        return request.settings.file_order != "arrival" and bool(superseded(paths))
    if fixed_part(source) == Path(source.path):
        return request.mode == "snapshot" and has_several_members(request)
    return has_several_files(request) or len(matching_files(source)) > 1


def _files(request: LoadRequest, source: FileSource) -> tuple[list[int], list[str], dict[str, str]]:
    """The first position and the name of each file that has records, and those that have later versions."""
    own, folder = files_in(request.bounds), fixed_part(source)

    def named(path: Path) -> str:
        return printable(str(path.relative_to(folder)) if path.is_relative_to(folder) else path.name)

    paths = [named(path) for path in [Path(file.path) for file in own] or matching_files(source)]
    read = files_read(request)
    names = list(read.values())
    # Records do not tell their file's folder, and the files may have been moved since.
    distinct = set(names)
    present = [path for path in paths if Path(path).name in distinct]
    outer = list(map(outer_name, names))  # The members of an archive are replaced with it.
    is_present = [Path(path).name for path in present] == names
    names, outer, paths = (present, present, paths) if is_present else (names, outer, outer)
    versions = superseded(paths)
    if own:  # A version that was loaded before has been asked about then.
        earlier = file_deltas(request).values_list("bounds", flat=True)
        loaded = {(file.path, file.sha256) for bounds in earlier for file in files_in(bounds)}
        known = {named(Path(file.path)) for file in own if (file.path, file.sha256) in loaded}
        versions = {old: new for old, new in versions.items() if not {old, new} <= known}
    return (
        list(read),
        names,
        {name: versions[file] for name, file in zip(names, outer, strict=True) if file in versions},
    )


def _hold(
    request: LoadRequest, pairs: dict[str, str], found: Vanished, removed: int, is_named: bool
) -> Finding:
    replaced = listed(f"{old} by {new}" for old, new in pairs.items())
    cause = f"This request reads files that look replaced ({replaced}), and rows of theirs would stay"
    hold = Finding(OUTDATED_FILE, cause, found.count, "key", found.examples)
    moving = f"move {listed(pairs)} away or narrow the source's path"
    keeping = "If all the files count, set the request green."
    if request.mode == "delta":
        remedies: tuple[Remedy, ...] = (*leaving_out(request), *by_arrival(request.load_name))
        return replace(hold, advice=f"Leave out the earlier version. {keeping}", remedies=remedies)
    if request.mode == "full" and CORRECTED.removes(request):
        advice = (
            f"To bring back the other files' rows, set the request green, {moving}, and run the load again."
        )
        return replace(hold, count=found.count - removed, examples=(), advice=advice)
    if request.mode == "full" and has_written(request):
        advice = f"An earlier run may have loaded these rows too, so remove them, and {moving}. {keeping}"
        return replace(hold, advice=advice, remedies=(_REMOVING,))
    advice = f"If they are outdated, {moving}, and read again. {keeping}"
    if is_named:
        return replace(hold, advice=advice, remedies=(_READING,))
    advice += ' Where later files bring only changes, set "duplicates: last" on the load.'
    return replace(hold, advice=advice, remedies=(_READING, last_wins(request)))
