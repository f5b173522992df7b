"""A file that is corrected may lack keys that it had, and nothing else takes their rows back."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
from django.db.models import QuerySet

from etlapp.loads.models import LoadRequest
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import write_rows
from etlapp.loads.steps.safeguards.files.file_versions import replaced_versions
from etlapp.loads.steps.safeguards.files.late_files import file_deltas, file_starts, replaced_files
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory, KeyReader
from etlapp.loads.steps.safeguards.keys.unwritten_keys import unwritten_keys
from etlapp.loads.steps.safeguards.pointers.stand_ins import inherited_files
from etlapp.loads.steps.safeguards.repeats.contents import repeated_files
from etlapp.loads.steps.safeguards.row_choices import CORRECTED
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import storage
from etlcore.fields import POSITION
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.publishing.drift.undone_rows import Undone, find_undone
from etlcore.publishing.keys.written import Written
from etlcore.publishing.snapshot_deletions import KEYS_DELETED, deletion_rows
from etlcore.remedies import START_ANEW, Action, Remedy, Setting, this_time
from etlcore.sources.files.scope import files_in
from etlcore.sources.files.source_file import file_name, outer_name
from etlcore.stores.activation.results import read_result
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.effect import effect_of

KEYS_LEFT = MessageKind("W", "DELTA", 16)
KEYS_STAY = MessageKind("I", "DELTA", 17)

_REMOVING = CORRECTED.removing("The file was corrected: remove these rows")
_RESTORING = Action(
    "The file was corrected: read everything, and take back the rows that it lacks",
    START_ANEW.name,
    {"choices": {CORRECTED.cause: "remove"}},
)
_DATED = re.compile(r"20\d\d[-_.]?(0[1-9]|1[0-2])|[01]\d[-_.]20\d\d")


def rows_of_corrected_files(context: RunContext, output: Output, log: MessageLog) -> list[object]:
    """The files that delete such rows, if a person has chosen that."""
    request = context.request
    if not files_in(request.bounds) or (request.file and not replaced_versions(request)):
        return []
    effect = effect_of(request.plan.flow, request.load_name)
    return _Check(context, output, log).run() if effect.only_overwrites else []


class _Check:
    def __init__(self, context: RunContext, output: Output, log: MessageLog) -> None:
        self._context, self._request, self._output, self._log = context, context.request, output, log
        self._target, self._numbers = self._request.plan.flow.structure(self._request.target.name), count(1)
        self._read: dict[int, set[str]] = {}  # The paths of each earlier request.
        self._last: dict[str, int] = {}  # The request that has read a path last.
        contents: dict[str, str] = {}
        with_new_names = with_changes = 0
        # A new version stands for the earlier ones, as if they had changed in place.
        self._versions = {each.old.path: each.new.path for each in replaced_versions(self._request)}
        deltas = file_deltas(self._request, with_given=bool(self._versions))
        inherited = inherited_files(self._request)
        self._stand_ins = [full for full in inherited if self._versions or not full.file]
        self._files = {number: files_in(bounds) for number, bounds in deltas.values_list("pk", "bounds")}
        self._files |= {full.pk: inherited[full] for full in self._stand_ins}
        self._earlier = deltas | LoadRequest.objects.filter(pk__in=[full.pk for full in self._stand_ins])
        for number, files in sorted(self._files.items()):
            with_new_names += bool(contents) and any(file.path not in contents for file in files)
            with_changes += any(contents.get(file.path, file.sha256) != file.sha256 for file in files)
            contents |= {file.path: file.sha256 for file in files}
            self._read[number] = {file.path for file in files}
            self._last |= dict.fromkeys(self._read[number], number)
        own = files_in(self._request.bounds)
        self._own, present = {file.path for file in own}, {file.sha256 for file in own}
        # A file whose content goes on under another name was only rotated.
        self._changed = {path for path in self._own if path in contents and contents[path] not in present}
        if self._request.file:  # Only its name can make it a correction.
            self._changed.clear()
        replaced = replaced_files(self._request)
        self._left_out = {
            file.path for file in replaced if contents.get(file.path) == file.sha256
        } - self._own
        self._changed |= self._versions.keys()
        self._own |= self._versions.keys() | self._left_out
        self._has_new_names = with_new_names > with_changes

    def run(self) -> list[object]:
        corrected = set[str]()
        for earlier in LoadRequest.objects.filter(pk__in={self._last[path] for path in self._changed}):
            paths = {path for path in self._changed if self._last[path] == earlier.pk}
            if self._is_forgotten(earlier):
                self._log.report(self._forgotten(earlier, paths))
                continue
            corrected |= (its := self._corrected(earlier, paths))
            if (delivered := paths - its) and (lacking := self._lacking(earlier, delivered)).added:
                self._log.report(self._staying(earlier, delivered, lacking))
        if not corrected or self._history.earlier_places:
            return []
        is_known = self._is_known(corrected)
        found = self._undone(corrected, removes=is_known and CORRECTED.removes(self._request))
        for finding in self._findings(corrected, found) if is_known else self._doubts(corrected, found):
            self._log.report(finding)
        return [file.content() for file in found.deletions]

    def _is_forgotten(self, earlier: LoadRequest) -> bool:
        is_by_name = self._request.settings.file_order != "arrival"
        return is_by_name and not earlier.has_files and earlier.pk in self._history.unknown

    def _corrected(self, earlier: LoadRequest, paths: set[str]) -> set[str]:
        """The others are new deliveries, under a name that each delivery gets."""
        if self._request.settings.file_order == "arrival":
            return set()
        by_name = {path for path in paths if self._has_new_names or has_dated_name(path)}
        by_name |= paths & self._versions.keys()
        if not (rest := paths - by_name) or not (lacking := self._lacking(earlier, rest)).added:
            return by_name
        reposted = sum(file.rows for each in self._reposted(earlier, rest) for file in each.rows)
        shared = earlier.written + reposted - lacking.added
        if len(self._own | self._read[earlier.pk]) == 1 and shared < min(
            earlier.written / 2, self._request.written
        ):
            return by_name  # Too few keys come again, which saves comparing the records.
        if earlier.has_files:
            # A record that has taken its correction no longer looks as it did.
            met, entries = (
                set(self._request.notes.settled_entries),
                earlier.stack_entries.filter(taken_by__mode=REPOST),
            )
            repeated = {outer_name(name) for pk, name in entries.values_list("pk", "file") if pk in met}
            repeated |= repeated_files(self._request, earlier)
            return by_name | {path for path in rest if file_name(path) in repeated}
        # Housekeeping has left only its keys, and not how many each of its files had.
        may_repeat = self._read[earlier.pk] != rest or shared >= min(
            earlier.written / 2, self._request.written or 1
        )
        return paths if may_repeat else by_name

    def _lacking(self, earlier: LoadRequest, paths: set[str]) -> Undone:
        """Counts as added whatever those files wrote last time, and the request does not bring."""
        if earlier.has_files:
            written = KeyReader(self._request).written(earlier)
            history = [replace(self._part(earlier, written, paths), deletions=())] if written else []
        else:
            history = [written for written in self._written.values() if not written.rows]
        history += self._reposted(earlier, paths)
        found = find_undone(storage(), self._target, history, [earlier.pk], self._now, None)
        return replace(found, added=found.added + found.changed)

    def _undone(self, paths: set[str], removes: bool) -> Undone:
        """What these files wrote last time is taken back. Their still earlier contents do not count."""
        written, undone, replaced = dict(self._written), {self._last[path] for path in paths}, set[int]()
        outdated = {pk: read & paths | self._outdated(pk, max(undone)) for pk, read in self._read.items()}
        readers = LoadRequest.objects.filter(pk__in=[pk for pk, its in outdated.items() if its])
        for earlier in readers.filter(pk__in=written):
            whole, valid = written[earlier.pk], self._read[earlier.pk] - outdated[earlier.pk]
            if not whole.rows:
                if not valid or self._read[earlier.pk] & paths:
                    replaced.add(earlier.pk)
            elif earlier.pk in undone:
                last = {path for path in paths if self._last[path] == earlier.pk}
                written[earlier.pk] = self._part(earlier, whole, last)
                # Under a negative number, the rows of its other files count as written before.
                others = self._part(earlier, whole, valid)
                written[-earlier.pk] = replace(others, request=-earlier.pk, deletions=())
            else:
                written[earlier.pk] = self._part(earlier, whole, valid)
        history = [each for each in self._history.rivals(self._context) if each.request not in self._files]
        for earlier in readers:
            for number, sequences in _reposts(earlier, outdated[earlier.pk]).items():
                if number in written:
                    written[number] = self._at(written[number], sequences, is_in=False)
            history += self._reposted(earlier, {path for path in paths if self._last[path] == earlier.pk})
        history = [*written.values(), *history]
        write = self._write if removes else None
        return find_undone(storage(), self._target, history, undone, self._now, write, replaced)

    def _outdated(self, number: int, last_undone: int) -> set[str]:
        """Its paths that were read again since. What they held then, even an init cannot restore."""
        if self._request.pointer_before or number > last_undone:
            return set()
        return {
            path
            for path in self._read[number]
            if path in self._changed or path in self._left_out or self._last[path] != number
        }

    def _is_known(self, paths: set[str]) -> bool:
        """Whether it is known which rows only these files have written.

        Housekeeping keeps keys by request and not by file, and later only each key's last request. That does
        no harm where the other files are read again.
        """
        expired = self._readers(paths).filter(has_files=False).values_list("pk", flat=True)
        mixed = {number for number in expired if not self._read[number] <= self._own}
        if mixed & {self._last[path] for path in paths}:
            return False
        if not expired or not self._request.pointer_before or self._last.keys() <= self._own:
            return True
        return not mixed and not self._earlier.filter(key_files=[]).exists()

    def _readers(self, paths: set[str]) -> QuerySet[LoadRequest]:
        return LoadRequest.objects.filter(pk__in=[pk for pk, read in self._read.items() if read & paths])

    def _part(self, request: LoadRequest, written: Written, paths: Collection[str]) -> Written:
        """With the rows that these files have written."""
        files = {file: int(file.path in paths) for file in self._files[request.pk]}
        if all(files.values()) or not any(files.values()):
            return written if any(files.values()) else replace(written, rows=())
        starts, sides = np.array(sorted(file_starts(request, files, latest=True).items())).T
        part = []
        for file in written.rows:
            assert isinstance(file, ResultFile)
            rows = read_result(storage(), file)
            is_in = sides[np.searchsorted(starts, rows[POSITION].to_numpy(), side="right") - 1] == 1
            if is_in.any():
                part.append(file if is_in.all() else self._write(rows.filter(is_in)))
        return replace(written, rows=part)

    def _reposted(self, earlier: LoadRequest, paths: set[str]) -> list[Written]:
        """The rows that reposts have made of these files' records, as if their request had written them."""
        return [
            replace(self._at(self._written[number], sequences), request=earlier.pk, deletions=(), origins={})
            for number, sequences in _reposts(earlier, paths).items()
            if number in self._written and self._written[number].rows
        ]

    def _at(self, repost: Written, sequences: list[int], is_in: bool = True) -> Written:
        """With the rows of these entries, or with those of the others."""
        results = (read_result(storage(), file) for file in repost.rows if isinstance(file, ResultFile))
        parts = (rows.filter(np.isin(rows[POSITION].to_numpy(), sequences) == is_in) for rows in results)
        return replace(repost, rows=[self._write(rows) for rows in parts if rows.num_rows])

    @cached_property
    def _history(self) -> KeyHistory:
        return KeyHistory(self._request)

    @cached_property
    def _written(self) -> dict[int, Written]:
        """The keys that housekeeping has noted for a request's other files count as written before it."""
        names = {Path(path).name for path in self._changed}
        expired = LoadRequest.objects.filter(
            pk__in={self._last[path] for path in self._changed}, has_files=False
        )
        others = {
            each.pk: numbers
            for each in expired
            if (
                numbers := [
                    n for n, f in enumerate(files_in(each.bounds), 1) if Path(f.path).name not in names
                ]
            )
        }
        own = (each for history in self._history.own[:1] for each in history.requests)
        of_others = (full for full in self._stand_ins if full.load_id != self._request.load_id)
        every = (*filter(None, map(self._history.written, of_others)), *own)
        return {each.request: replace(each, other_files=others) for each in every}

    @cached_property
    def _now(self) -> Output:
        """A file does not lack a key whose record is rejected, held back or dropped."""
        request = self._request
        results = request.packages.filter(result__isnull=False).values_list("result", flat=True)
        files = list(map(ResultFile.model_validate, results))
        if request.packages.exclude(filtered=0, rejected=0).exists():
            with Trials.of(self._context) as trials:
                unwritten = unwritten_keys(request, request.plan.flow, trials)
                files += (self._write(deletion_rows(keys, self._target)) for keys in unwritten)
        return replace(self._output, files=files)

    def _write(self, rows: pa.Table) -> ResultFile:
        return write_rows(self._context, f"corrected-{self._request.pk}-{next(self._numbers)}", rows)

    def _staying(self, earlier: LoadRequest, paths: set[str], lacking: Undone) -> Finding:
        cause = (
            f"{_names(paths)} counts as a new delivery, and lacks keys that it had in request {earlier.pk}"
        )
        return Finding(
            KEYS_STAY, cause, lacking.added, "key", lacking.added_examples, advice="Their rows stay."
        )

    def _change(self, paths: set[str]) -> str:
        new = {self._versions[path] for path in paths & self._versions.keys()}
        return f"{_names(paths)} has changed" + (f" to {_names(new)}" if new else "")

    def _findings(self, paths: set[str], found: Undone) -> Iterator[Finding]:
        lacking = f"{self._change(paths)}, and now lacks keys"
        if found.deletions:
            cause = f"{lacking}, whose rows are removed as chosen"
            yield Finding(KEYS_DELETED, cause, found.added, "key", found.added_examples)
        elif found.added:
            cause = f"{lacking} that only it had written"
            yield self._hold(
                cause, found.added, found.added_examples, _RESTORING if found.changed else _REMOVING
            )
        if found.changed:
            cause = f"{lacking} whose earlier rows it had overwritten"
            advice = "To bring the earlier rows back, read their files too. "
            yield self._hold(cause, found.changed, found.changed_examples, _RESTORING, advice)

    def _doubts(self, paths: set[str], found: Undone) -> Iterator[Finding]:
        if keys := found.added + found.changed:
            cause = f"{self._change(paths)}, and may lack keys that it wrote"
            advice = (
                "Housekeeping has removed the records that tell which files wrote these keys. To find out, "
                "see that the load's other files are where the source looks, and read everything. "
            )
            examples = (*found.added_examples, *found.changed_examples)[:EXAMPLES]
            yield self._hold(cause, keys, examples, START_ANEW, advice)

    def _forgotten(self, earlier: LoadRequest, paths: set[str]) -> Finding:
        cause = f"{self._change(paths)}, and the keys that it had in request {earlier.pk} were not kept"
        advice = (
            f"If it was corrected and lacks some now, remove their rows from {self._target.name}. Then "
            "set the request green, as for a new delivery. From then on, the file's keys are known."
        )
        return Finding(KEYS_LEFT, cause, len(paths), "file", (), None, advice, (self._by_arrival(),))

    def _by_arrival(self) -> Setting:
        label = "Each content is a new delivery, such as a rolling window: always keep the earlier rows"
        return Setting(label, ("loads", self._request.load_name, "file_order"), "arrival")

    def _without_init(self) -> str:
        """What to do if one of the versions was uploaded or chosen, as an init would not read that."""
        numbers, old = {self._last[path] for path in self._versions}, _names(self._versions)
        if self._earlier.filter(pk__in=numbers).exclude(file="").exists():
            doing = f"delete request {min(numbers)}, and load the files since then without {old}"
        elif self._request.file:
            doing = f"put the file beside {old}, and run the load"
        else:
            return ""
        return f"If it is a correction, set the request red, {doing}. "

    def _hold(
        self, cause: str, keys: int, examples: tuple[str, ...], first: Remedy, advice: str = ""
    ) -> Finding:
        load = ("loads", self._request.load_name)
        remedies = [first, self._by_arrival()]
        if first is not _REMOVING and (given := self._without_init()):
            remedies, advice = remedies[1:], given
        if self._last.keys() <= self._changed - self._versions.keys() and not any(
            map(has_dated_name, self._own)
        ):
            label = "Each content is the whole extract: always remove every row that it lacks"
            remedies.append(Setting(label, (*load, "mode"), "snapshot"))
        remedies.append(this_time("This is a new delivery: keep the earlier rows, this time only"))
        advice += "If it is a new delivery, set the request green, which keeps those rows as they are."
        return Finding(KEYS_LEFT, cause, keys, "key", examples, None, advice, tuple(remedies))


def _reposts(request: LoadRequest, paths: set[str]) -> dict[int, list[int]]:
    """By repost, the sequences of the entries that it has taken from these files of the request."""
    names, found = {file_name(path) for path in paths}, defaultdict(list)
    entries = request.stack_entries.filter(taken_by__mode=REPOST)
    for repost, sequence, name in entries.values_list("taken_by", "sequence", "file"):
        if outer_name(name) in names:
            found[repost].append(sequence)
    return found


def has_dated_name(path: str) -> bool:
    return bool(_DATED.search(Path(path).name))


def _names(paths: Collection[str]) -> str:
    return ", ".join(sorted(Path(path).name for path in paths))
