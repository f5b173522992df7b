"""Which files a request reads. A delta knows them by their content, whatever their names."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path

import pyarrow as pa

from etlcore.fields import Structure
from etlcore.messages import EXAMPLES, Finding, Message, MessageError, MessageKind, MessageLog
from etlcore.remedies import REPLACE_FILES, Action, Remedy, Setting, this_time
from etlcore.sources.files.choosing.file_order import by_arrival, is_new_delivery, with_later_files
from etlcore.sources.files.choosing.known_files import File, is_moved, look_at
from etlcore.sources.files.choosing.period_names import may_name_period
from etlcore.sources.files.choosing.replaced_files import replaced_among
from etlcore.sources.files.records import matching_files, read_source
from etlcore.sources.files.scope import FileBounds, FilePointer
from etlcore.sources.files.spec import FileSource
from etlcore.sources.reading import Extraction
from etlcore.sources.scope import Bounds, Scope
from etlcore.transform.keys import key_source_fields

CHANGED_MEANWHILE = MessageKind("E", "DELTA", 2)
CHANGED_FILE = MessageKind("W", "DELTA", 3)
NOTHING_NEW = MessageKind("I", "DELTA", 4)
SAME_CONTENT = MessageKind("I", "DELTA", 5)
LATER_FILES_GONE = MessageKind("W", "DELTA", 7)
LATER_FILES_READ = MessageKind("W", "DELTA", 8)
REPLACED = MessageKind("I", "DELTA", 40)


class FileReader:
    def __init__(self, extraction: Extraction) -> None:
        self._extraction = extraction
        source = extraction.flow.sources[extraction.source]
        assert isinstance(source, FileSource)
        self._source = source

    def scope(self, log: MessageLog) -> Scope:
        if self._extraction.update_mode == "full":
            return Scope(FileBounds())
        files = self._to_read(log)
        if not files:
            log.add(Message(NOTHING_NEW, f"No file that is not loaded yet matches {self._pattern}."))
            return Scope(FileBounds(files=[]))
        label = Path(files[-1].path).name + (f" and {len(files) - 1} before it" if files[1:] else "")
        return Scope(FileBounds(files=files), FilePointer(files=files, label=label))

    def read(self, bounds: Bounds, log: MessageLog) -> Iterator[pa.Table]:
        extraction = self._extraction
        structure = self._keyed_structure()
        if (files := FileBounds.of(bounds).files) is None:
            yield from read_source(
                self._source, structure, log, [extraction.file] if extraction.file else None, self._check
            )
            return
        for file in files:
            paths, goes_on = [Path(file.path)], file is not files[-1]
            yield from read_source(self._source, structure, log, paths, self._check, goes_on=goes_on)
            if look_at(Path(file.path), {file.path: file}).sha256 != file.sha256:
                text = f"{file.path} changed after this request had chosen it. Restart the request."
                raise MessageError(Message(CHANGED_MEANWHILE, text))

    def _keyed_structure(self) -> Structure:
        """A file has no key of its own, but a row that fills the target's is no total."""
        extraction = self._extraction
        key = (
            key_source_fields(extraction.flow, extraction.load_name)
            if extraction.load_name in extraction.flow.loads
            else ()
        )
        return replace(extraction.structure, key=key)

    def _check(self, path: Path) -> None:
        if not self._extraction.file:
            self._extraction.check_file(path)

    @property
    def _pattern(self) -> str:
        return str(self._extraction.file or self._source.path)

    @property
    def _goes_by_arrival(self) -> bool:
        return self._extraction.load.file_order == "arrival"

    @cached_property
    def _last_readings(self) -> dict[str, FilePointer]:
        """By each content's digest."""
        pointers = map(FilePointer.of, self._extraction.pointers)
        return {file.sha256: pointer for pointer in pointers for file in pointer.files}

    @cached_property
    def _empty(self) -> set[str]:
        pointers = {id(each): each for each in self._last_readings.values()}.values()
        return {
            digest for each in pointers for digest in each.empty_files if self._last_readings[digest] is each
        }

    def _undone_ns(self, file: File) -> int:
        return self._last_readings[file.sha256].undone_ns if file.sha256 in self._last_readings else 0

    def _is_offered_again(self, file: File, loaded: dict[str, File]) -> bool:
        """An undone content is loaded again if it is handed over, or copied to a new name afterwards."""
        if not (undone_ns := self._undone_ns(file)):
            return False
        is_copy = file.path not in loaded and file.changed_ns > undone_ns and not is_moved(file, loaded)
        return is_copy or bool(self._extraction.file)

    def _to_read(self, log: MessageLog) -> list[File]:
        extraction = self._extraction
        loaded = [file for pointer in extraction.pointers for file in FilePointer.of(pointer).files]
        by_path, present = {file.path: file for file in loaded}, []
        for path in [extraction.file] if extraction.file else matching_files(self._source):
            self._check(path)
            present.append(look_at(path, by_path))
        if self._goes_by_arrival:
            present.sort(key=attrgetter("written_ns"))
        present = present if extraction.file else self._without_replaced(present, loaded, log)
        new, left_out = self._new_files(present, loaded, log)
        files, gone = new, list[str]()
        if not (extraction.accumulates or extraction.file or self._goes_by_arrival):
            replaced = replaced_among(loaded, extraction.replacements, loaded + present)
            # A file that has brought nothing, or whose request was undone, need not be read again.
            filled = [each for each in loaded if each not in replaced and each.sha256 not in self._empty]
            known = [each for each in present if each in new or each.sha256 not in self._empty]
            files, gone = with_later_files(new, filled, known)
        for file in set(files) & left_out.keys():
            del left_out[file]
        for file, twin in left_out.items():
            text = f"{file.path} is left out: it has {_content_of(twin, file)}."
            if self._undone_ns(file) and file.sha256 not in {each.sha256 for each in files}:
                text += " That was undone. To load it again, upload the file or run the load with --file."
            log.add(Message(SAME_CONTENT, text))
        if again := [file.path for file in files if file not in new]:
            log.report(self._read_again(again))
        if gone:
            log.report(self._gone(gone))
        return files

    def _without_replaced(self, present: list[File], loaded: list[File], log: MessageLog) -> list[File]:
        replaced = replaced_among(present, self._extraction.replacements, loaded + present)
        if examples := [f"{old.path} by {Path(new.path).name}" for old, new in replaced.items()]:
            cause = "Files that have been replaced are left out"
            log.report(Finding(REPLACED, cause, len(examples), "file", tuple(examples[:EXAMPLES])))
        return [file for file in present if file not in replaced]

    def _new_files(
        self, present: list[File], loaded: list[File], log: MessageLog
    ) -> tuple[list[File], dict[File, File]]:
        """Also gives those that are left out for their content, each with the file that had it."""
        extraction, new, left_out = self._extraction, list[File](), {}
        by_path, by_content = {file.path: file for file in loaded}, {file.sha256: file for file in loaded}
        by_place = {self._place(file): file for file in loaded}
        latest = {place: file.sha256 for place, file in by_place.items()}
        filled = {self._identity(file): file for file in loaded if file.sha256 not in self._empty}
        replaced = {Path(path).name if extraction.file else path for path in extraction.replaced_paths}
        seen = {(self._place(file), file.sha256) for file in loaded}
        newest = max((file.changed_ns for file in loaded), default=0)
        allows_repeats = extraction.accumulates and extraction.load.repeats == "allow"
        turn = (lambda _: "") if self._goes_by_arrival else self._place
        for file in present:
            if self._is_offered_again(file, by_path) and by_content[file.sha256] not in new:
                by_content[file.sha256] = file
                new.append(file)
                continue
            if file.path in by_path and by_path[file.path].sha256 == file.sha256 == latest[self._place(file)]:
                continue
            if twin := by_content.get(file.sha256):
                # Its own earlier content is a change like any other. Another file's may be a renaming.
                place = self._place(file)
                is_back = (place, file.sha256) in seen and latest[place] != file.sha256
                is_fresh = file.changed_ns >= newest and not is_moved(file, by_path)
                if extraction.accumulates:
                    is_read = allows_repeats and is_fresh
                else:
                    is_fresh &= latest.get(self._place(file)) != file.sha256
                    is_read = is_back or (is_fresh and is_new_delivery(file, loaded + new, turn))
                if not is_read:
                    left_out[file] = twin
                    continue
            elif extraction.accumulates and not allows_repeats:
                before = filled.get(self._identity(file))
                if before and self._place(file) not in replaced:
                    log.report(self._changed(before, file))
            by_content[file.sha256] = file
            new.append(file)
        return new, left_out

    def _place(self, file: File) -> str:
        """Each upload lies in a folder of its own, so a file that is handed over goes by its name."""
        return Path(file.path).name if self._extraction.file else file.path

    def _identity(self, file: File) -> str:
        return self._place(file) if self._extraction.is_upload else file.path

    def _read_again(self, paths: list[str]) -> Finding:
        """Names that come round, such as those of weekdays, look just like a correction."""
        cause = "A file has changed since it was loaded, and files with later names were loaded after it"
        advice = "If it was corrected, set the request green: it reads them again, so that they still win."
        examples = tuple(paths[:EXAMPLES])
        once = this_time("This is a correction: load it, and let the later files still win")
        remedies: tuple[Remedy, ...] = (once, *by_arrival(self._extraction.load_name))
        return Finding(LATER_FILES_READ, cause, len(paths), "file", examples, None, advice, remedies)

    def _gone(self, paths: list[str]) -> Finding:
        cause = "A file has changed since it was loaded, and later files are gone that it may undo"
        advice = (
            "Put them back where the source looks, and read again. "
            "Setting the request green lets the changed file overwrite what they wrote."
        )
        reading = Action("The files are back: read again", "read_again")
        remedies: tuple[Remedy, ...] = (reading, *by_arrival(self._extraction.load_name))
        examples = tuple(paths[:EXAMPLES])
        return Finding(LATER_FILES_GONE, cause, len(paths), "file", examples, None, advice, remedies)

    def _changed(self, before: File, file: File) -> Finding:
        cause = "A file has changed since it was loaded, and the target adds rows up"
        path = Path(file.path).name if self._extraction.is_upload else file.path
        example = f"{path} had {before.size:,} bytes and now has {file.size:,}"
        if before.size == file.size:
            example = f"{path} has other content than was loaded, of the same length"
        advice = (
            "All its rows are added again, so those that it had before would count twice. Set the request "
            "green if they are all new. If the file was corrected, the request that loaded it has to go."
        )
        label = "Each delivery holds only new rows: always add it"
        flow, name = self._extraction.flow, self._extraction.load_name
        remedies: list[Remedy] = [this_time("This delivery holds only new rows: add it, this time only")]
        remedies += [Setting(label, ("loads", name, "repeats"), "allow")] if name else []
        # A table would keep the rows of the deleted request.
        if name and flow.ends_of(name)[1] in flow.stores:
            remedies.insert(0 if may_name_period(Path(file.path).name) else 1, REPLACE_FILES)
        return Finding(CHANGED_FILE, cause, 1, "file", (example,), advice=advice, remedies=tuple(remedies))


def _content_of(twin: File, file: File) -> str:
    return "a content that was loaded before" if twin.path == file.path else f"the content of {twin.path}"
