"""A line of a file may come again for another key of the target, where its old rows would stay."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from etlapp.loads.models import LoadRequest
from etlapp.loads.requests.pointers.positions import kept_name
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.dropped.full_reruns import runs_it_answers_for
from etlapp.loads.steps.safeguards.files.corrected_files import KEYS_LEFT
from etlapp.loads.steps.safeguards.keys.key_history import KeyReader
from etlapp.loads.steps.safeguards.keys.unwritten_keys import suspect_keys
from etlapp.loads.steps.safeguards.moved.moved_rows import (
    OLD_ROWS_STAY,
    moved_finding,
    own_keys,
    removes_old_rows,
    rows_writer,
)
from etlapp.loads.steps.safeguards.moved.spread_records import spread_of
from etlapp.loads.steps.safeguards.row_choices import SHIFTED
from etlapp.loads.steps.safeguards.shares.regular_loads import KEEPS_MOVED
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.steps.staged import first_positions
from etlapp.loads.warehouse import storage
from etlcore.fields import FILE, POSITION
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.drift.dropped_keys import KEEPS_KEY
from etlcore.publishing.drift.moved_lines import select_changed_keys, select_shifted
from etlcore.publishing.drift.moved_rows import Moved, moved_in
from etlcore.publishing.keys.written import select_records
from etlcore.publishing.snapshot_deletions import deletion_rows
from etlcore.remedies import Setting
from etlcore.sources.files.choosing.file_versions import Version, superseded
from etlcore.sources.files.records import matching_files
from etlcore.sources.files.scope import files_in
from etlcore.sources.files.source_file import outer_name
from etlcore.sources.files.spec import FileSource, file_source
from etlcore.storage.duckdb_connection import connect, quote_all
from etlcore.stores.activation.incoming import select_incoming
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.effect import effect_of

SHIFTED_ROWS_REMOVED = MessageKind("I", "WATCH", 15)


def rows_of_moved_lines(
    context: RunContext, output: Output, deleted: Sequence[object], log: MessageLog
) -> list[object]:
    """The files that delete such rows, if a person has chosen that. Other checks remove the `deleted`."""
    request = context.request
    flow, source = request.plan.flow, file_source(request.plan.flow, request.source_name)
    # With a record mode, a file can delete a line itself.
    if source is None or source.record_mode or not (output.files and request.load_id):
        return []
    if (
        request.settings.repeats == "allow"
        or request.mode not in ("full", "delta")
        or KEYS_LEFT in log.counts
    ):
        return []
    if len(flow.structure(request.target.name).key) < 2 or effect_of(flow, request.load_name).accumulates:
        return []
    lines = _Lines(context, output, deleted, log)
    if spread := spread_of(request, output):
        is_open = 0 < len(spread.identity) < len(lines.target.key) and not spread.is_whole
        deletions = lines.shifted(spread.identity) if is_open else []
    else:
        # A delta that chooses its own files compares each with its earlier version anyway.
        deletions = lines.changed(source) if request.mode == "full" or request.file else []
    return [file.content() for file in deletions]


class _Lines:
    def __init__(
        self, context: RunContext, output: Output, deleted: Sequence[object], log: MessageLog
    ) -> None:
        self._context, self._request, self._output, self._log = context, context.request, output, log
        self._deleted, self._write = (
            list(map(ResultFile.model_validate, deleted)),
            rows_writer(context, "lines"),
        )
        self.target = self._request.plan.flow.structure(self._request.target.name)

    def changed(self, source: FileSource) -> list[ResultFile]:
        """Lines of which a part of the key is corrected."""
        request = self._request
        outdated, earlier = self._outdated(source), _earlier_version(request)
        rows = self._select(self._output.files)
        versions = [f"SELECT DISTINCT * EXCLUDE ({POSITION}) FROM ({rows}) WHERE {each}" for each in outdated]
        if earlier:
            versions.append(self._earlier_keys(earlier))
        if not versions:
            return []
        now = f"FROM ({rows}) WHERE NOT ({' OR '.join(outdated) or 'false'})"
        if rejected := self._rejected():
            now += f" UNION ALL {self._select(rejected)}"
        with connect(storage()) as database:
            if not (moved := select_changed_keys(database, self.target, versions, now)):
                return []
            found = moved_in(database, self.target, moved, self._write if removes_old_rows(request) else None)
        self._log.report(moved_finding(request, found, _CORRECTED))
        return found.deletions

    def shifted(self, identity: Sequence[str]) -> list[ResultFile]:
        """Records that come for other periods. Each may be a renewal, so no choice goes for later ones."""
        request = self._request
        has_several = len(files_in(request.bounds)) > 1
        starts = first_positions(request, FILE)["at"].to_pylist() if has_several else []
        now = select_incoming(storage(), self.target, [self._output])
        before, corrected = self._owned(0), _earlier_version(request)
        with connect(storage()) as database:
            if not (moved := select_shifted(database, self.target, identity, before, now, starts, corrected)):
                return []
            found = moved_in(database, self.target, moved, self._write if SHIFTED.removes(request) else None)
        self._log.report(_shifted_finding(request, found))
        return found.deletions

    def _earlier_keys(self, number: int) -> str:
        """Without those of the other files that a delta has read together with the earlier version."""
        keys, earlier = (
            f"FROM ({self._owned(number)}) WHERE {REQUEST} = {number}",
            LoadRequest.objects.get(pk=number),
        )
        own, paths = _names(self._request), [file.path for file in files_in(earlier.bounds)]
        names = {kept_name(path) for path in paths if _is_among(Version.of(Path(path).name).base, own)}
        if not (earlier.has_files and 0 < len(names) < len(paths) and (spans := _spans(earlier, names))):
            return keys
        written = filter(None, [KeyReader(self._request).written(earlier)])
        its = f"FROM ({select_records(storage(), self.target, written)}) WHERE {' OR '.join(spans)}"
        same_key = same_values((self.target[name] for name in self.target.key), "own", "its")
        return f"FROM ({keys}) AS own SEMI JOIN ({its}) AS its ON {same_key}"

    def _outdated(self, source: FileSource) -> list[str]:
        """A condition on the position for each file that is read together with a later version of it."""
        request = self._request
        paths = [] if request.file else list(map(str, matching_files(source)))
        old = superseded(paths)
        # Records tell their file's name, but not its folder.
        if not (names := set(map(kept_name, old)) - {kept_name(path) for path in paths if path not in old}):
            return []
        return _spans(request, names)

    def _owned(self, since: int) -> str:
        """Without the request's own rows."""
        return own_keys(self._context, (), self._deleted, since)[1]

    def _rejected(self) -> list[ResultFile]:
        """A file does not lack the line that waits in the error stack."""
        if not self._request.packages.exclude(rejected=0).exists():
            return []
        with Trials.of(self._context) as trials:
            unwritten = suspect_keys(self._request, self._request.plan.flow, trials)
            rejected = (keys.filter(keys[KEEPS_KEY]) for keys in unwritten)
            return [self._write(deletion_rows(keys, self.target)) for keys in rejected if keys]

    def _select(self, files: Sequence[ResultFile]) -> str:
        incoming = select_incoming(storage(), self.target, [Output(0, list(files), [])])
        return f"SELECT {quote_all(self.target.key)}, {POSITION} FROM ({incoming})"


_CORRECTED = (
    "The file was loaded before, and lines of it now have another value in a part of that key. If the file "
    'always holds everything that this load should keep, give the load "mode: snapshot".'
)


def _spans(request: LoadRequest, names: set[str]) -> list[str]:
    """A condition on the position for each of these files."""
    files = first_positions(request, FILE).sort_by("at").to_pylist()
    ends = [*(file["at"] - 1 for file in files[1:]), 2**62]
    pairs = zip(files, ends, strict=True)
    spans = ((file["at"], end) for file, end in pairs if outer_name(file["name"]) in names)
    return [f"{POSITION} BETWEEN {first} AND {last}" for first, last in spans]


def _is_among(name: str, names: set[str]) -> bool:
    return any(name == each or fnmatchcase(name, each) or fnmatchcase(each, name) for each in names)


def _earlier_version(request: LoadRequest) -> int:
    """The last request that has read a file of the same name, apart from version marks. 0 if none has."""
    own = _names(request)
    for earlier in runs_it_answers_for(request, KEEPS_MOVED).filter(written__gt=0).reverse().iterator():
        if any(_is_among(name, own) for name in _names(earlier)):
            return earlier.pk
    return 0


def _names(request: LoadRequest) -> set[str]:
    """Of a full load only the pattern is known."""
    paths = [file.path for file in files_in(request.bounds)]
    chosen = paths or [request.file or request.plan.flow.sources[request.source_name].path]
    return {Version.of(Path(path).name).base for path in chosen}


def _shifted_finding(request: LoadRequest, found: Moved) -> Finding:
    if found.deletions:
        cause = "The earlier rows of records that have moved are removed, as chosen"
        return Finding(SHIFTED_ROWS_REMOVED, cause, found.count, "row", found.examples)
    cause = f"Records come again for other rows of {request.target.name}, and their earlier rows would stay"
    advice = (
        "A file does not say whether such a record has moved, as a postponed contract has, or is a further "
        "one, as a renewal is. For a further one, set the request green, which keeps those rows."
    )
    remedies = (
        SHIFTED.removing("The records have moved: remove their earlier rows"),
        Setting("Keep every state of a record", ("loads", request.load_name, "repeats"), "allow"),
    )
    return Finding(OLD_ROWS_STAY, cause, found.count, "row", found.examples, None, advice, remedies)
