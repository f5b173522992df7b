"""Chooses the members of an archive that hold a source's records. None that may hold some is left out."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from etlcore.fields import Field, FieldType, Structure
from etlcore.messages import MessageError
from etlcore.remedies import Setting
from etlcore.sources.files import causes
from etlcore.sources.files.choosing.file_versions import Version, superseded
from etlcore.sources.files.formats import headers
from etlcore.sources.files.formats.archives.directory import members_of
from etlcore.sources.files.formats.grids.column_kinds import are_alike, are_nearly_alike, column_kinds
from etlcore.sources.files.source_file import Rows, SourceFile, counted

_LISTED = 10
_COMPARED = 5
_SAMPLE_ROWS = 100
_EMPTY_BYTES = 100  # Room for a byte order mark, a few line ends or the frame of a gzip file.
# The source's own, and then the laxest: any bytes are text in Latin-1.
_ANY_SETTINGS: list[dict[str, object]] = [{}, {"encoding": "latin-1", "sheet": "", "header_row": None}]
_DATA = re.compile(
    r"(?i)\.(csv|tsv|dat|xls[xmb]?|ods|parquet|(nd)?jsonl?|mht|mhtml|t?gz|7z|rar|tar|bz2|xz|zst)$"
)
_DOCUMENT = re.compile(
    r"(?i)\.(pdf|docx?|pptx?|odt|rtf|md|png|jpe?g|gif|tiff?|bmp|svg|css|js|xsd|dtd|md5|sha\d*|sig|asc|p7s)$"
)
_ABOUT = re.compile(r"(?i)(^|/)(read_?me|liesmich|lisezmoi|licen[cs]e)(\.\w+)*$")
_FIGURE = re.compile(r"[-+(]?\d[\d.,/ -]*\)?")
_NAME_THEM = 'Set the source\'s "member" to a pattern for the files to read.'


@dataclass(frozen=True)
class Members:
    """Takes what reads a file of any format."""

    read: Callable[[SourceFile], Iterator[Rows]]
    columns: Callable[[SourceFile], list[str]]

    @contextmanager
    def chosen(self, file: SourceFile) -> Iterator[list[SourceFile]]:
        with members_of(file) as members:
            if not members:
                raise file.error(causes.EMPTY_FILE, "The ZIP archive is empty. Export it again.")
            named = _matching(file, members) if file.source.member else _candidates(file, members)
            # A site with no news sends an empty file. If all of a kind are empty, the export has failed.
            empty = [member for member in named if self._is_empty(member)]
            filled = Counter(map(_ending, named)) - Counter(map(_ending, empty))
            empty = [member for member in empty if _ending(member) in filled]
            names = set(map(_name, empty))
            chosen = [member for member in named if _name(member) not in names]
            if not file.source.member:
                chosen = self._with_columns(file, chosen, members, empty)
            if empty:
                file.say(causes.MEMBERS_PASSED_OVER, f"Passed over, as they are empty: {_listed(empty)}.")
            text = f"A ZIP archive, with {counted(len(chosen), 'file')} to read: {_listed(chosen)}."
            file.say(causes.LAYOUT, text)
            names |= set(map(_name, chosen))
            if others := [member for member in members if _name(member) not in names]:
                reason = 'do not match "member"' if file.source.member else "do not have the columns"
                file.say(causes.MEMBERS_PASSED_OVER, f"Passed over, as they {reason}: {_listed(others)}.")
            yield chosen

    def main_columns(self, file: SourceFile) -> list[str]:
        """For a source that has no fields yet, those of the largest file that can hold data."""
        with members_of(file) as members:
            candidates = _matching(file, members) if file.source.member else _candidates(file, members)
            main = max(candidates, key=lambda each: (_is_data(each), each.member and each.member.size))
            with main.blaming_damage():
                return self.columns(main)

    def _is_empty(self, member: SourceFile) -> bool:
        assert member.member
        fault = self._fault(member) if member.member.size < _EMPTY_BYTES else None
        return fault is not None and fault.message.kind == causes.EMPTY_FILE

    def _with_columns(
        self,
        file: SourceFile,
        candidates: list[SourceFile],
        members: list[SourceFile],
        empty: list[SourceFile],
    ) -> list[SourceFile]:
        if len(candidates) == 1:
            chosen = candidates
        elif not file.source.header or not headers.wanted_names(file.structure) or _is_fixed_width(file):
            if len(kinds := _grouped(candidates, _ending)) > 1:
                text = f"No header tells which of {_listed(candidates)} hold the records."
                raise _open(file, text, members, kinds)
            chosen = candidates
        else:
            chosen = self._by_headers(file, candidates, members)
        _refuse_twins(file, chosen, members)
        due = {*_read_before(file)}
        missed = (member for member in candidates if _shape(member) in due)
        names = {_name(member): _shape(member) for member in (*chosen, *empty, *missed)}
        file.log.habits.members = [*names.values()]
        return chosen

    def _by_headers(
        self, file: SourceFile, candidates: list[SourceFile], members: list[SourceFile]
    ) -> list[SourceFile]:
        faults = [(member, self._fault(member)) for member in candidates]
        chosen = [member for member, fault in faults if not fault]
        kin = _Kin(chosen, self._names(chosen[0]) if chosen else [])
        for member, fault in faults:
            if fault and self._may_hold_records(member, fault, kin):
                if not chosen:
                    raise fault
                advice = f'If it is not meant to be loaded, set "member" to a pattern for {_listed(chosen)}.'
                message = fault.message
                offers = (*message.remedies, *_offers(file, members, [chosen]))
                raise MessageError(replace(message, text=f"{message.text} {advice}", remedies=offers))
        if not chosen:
            _, fault = max(faults, key=lambda each: _is_data(each[0]))
            assert fault
            text = f"{file.name}: None of {_listed(candidates)} has the columns. {fault.message.text}"
            raise MessageError(replace(fault.message, text=text))
        lacking = [each for each, fault in faults if fault and fault.message.kind == causes.MISSING_COLUMN]
        earlier = _read_before(file)
        shapes = set(earlier)
        alike = [each for each, fault in faults if fault and _shape(each) in shapes]
        # Offering to leave such a file out would lose it in every later month, too.
        why, remedies = "an earlier request read a file of that name", list[Setting]()
        if not alike:
            alike = self._with_like_values(lacking, chosen, members, len(chosen) < len(earlier))
            why = f"the values there are like those of {_listed(chosen)}"
            remedies = _offers(file, members, [chosen]) if alike else []
        if alike:
            text = (
                f"{_listed(alike)} cannot be read for lack of the fields' headers, but {why}. "
                f"To load such a file, give the fields its headers as "
                f'"other_columns". To leave it out, set "member" to a pattern for the files to read.'
            )
            file.say(causes.LIKE_MEMBER, text, None, *remedies)
        return chosen

    def _with_like_values(
        self, others: list[SourceFile], chosen: list[SourceFile], members: list[SourceFile], are_fewer: bool
    ) -> list[SourceFile]:
        """With `are_fewer` to read than the last time, they may have gained or lost columns."""
        tests = (are_alike, are_nearly_alike) if are_fewer else (are_alike,)
        own = [column_kinds(self._first_rows(each)) for each in chosen[:_COMPARED]] if others else []
        names = {PurePosixPath(_name(member)).name for member in members}

        def is_alike(rows: list[list[str]]) -> bool:
            is_manifest = any(cell.rpartition("/")[2] in names for row in rows for cell in row)
            return not is_manifest and any(test(kinds, column_kinds(rows)) for kinds in own for test in tests)

        return [member for member in others if is_alike(self._first_rows(member))]

    def _first_rows(self, member: SourceFile) -> list[list[str]]:
        """With all of its columns, whatever they are called."""
        names = enumerate(self._names(member))
        fields = tuple(Field(f"column_{at}", FieldType("text"), column=name) for at, name in names)
        whole = replace(member.silently(), structure=Structure(member.structure.name, fields))
        for settings in _ANY_SETTINGS if fields else ():
            with suppress(MessageError):
                for rows in self.read(replace(whole, source=whole.source.model_copy(update=settings))):
                    if top := rows.table.slice(0, _SAMPLE_ROWS).to_pylist():
                        return [[row[field.name] or "" for field in fields] for row in top]
                break
        return []

    def _fault(self, member: SourceFile) -> MessageError | None:
        """What keeps it from being read as far as its header."""
        try:
            with member.blaming_damage():
                for rows in self.read(member.silently()):
                    # JSON has no header, and shows only at its end that a key never comes.
                    if rows.body_line or self._share_found(member) == 1:
                        break
        except MessageError as fault:
            return fault
        return None

    def _may_hold_records(self, member: SourceFile, fault: MessageError, kin: "_Kin") -> bool:
        kind = fault.message.kind
        if kind in (causes.DAMAGED_FILE, causes.UNREADABLE_FILE, causes.PAST_LIMIT, causes.OPEN_SHEET):
            return True
        if kin.is_named_alike(member) or self._share_found(member) >= 0.5:
            return True
        if kind in (causes.MISSING_COLUMN, causes.MISSING_SHEET, causes.NO_HEADER_ROW):
            return kin.is_continued_by(member, self._names(member))
        return _is_data(member) or (kind == causes.EMPTY_FILE and kin.has_ending_of(member))

    def _share_found(self, member: SourceFile) -> float:
        wanted = headers.wanted_names(member.structure)
        return headers.count_found(wanted, self._names(member)) / len(wanted) if wanted else 1

    def _names(self, member: SourceFile) -> list[str]:
        """Of its columns, as far as they can be told."""
        for settings in _ANY_SETTINGS:
            with suppress(MessageError):
                return self.columns(
                    replace(member.silently(), source=member.source.model_copy(update=settings))
                )
        return []


class _Kin:
    """Tells a further part of the same export, even if its header is missing or in another language."""

    def __init__(self, chosen: Sequence[SourceFile], columns: list[str]) -> None:
        self._shapes, self._endings = set(map(_shape, chosen)), set(map(_ending, chosen))
        self._width = len(columns)

    def is_named_alike(self, member: SourceFile) -> bool:
        return _shape(member) in self._shapes

    def has_ending_of(self, member: SourceFile) -> bool:
        return _ending(member) in self._endings

    def is_continued_by(self, member: SourceFile, first_row: list[str]) -> bool:
        is_alike = self.has_ending_of(member) and len(first_row) == self._width
        return is_alike and any(map(_FIGURE.fullmatch, first_row))


def _read_before(file: SourceFile) -> list[str]:
    return next((each.members for each in file.log.earlier_habits if each.members), [])


def _candidates(file: SourceFile, members: list[SourceFile]) -> list[SourceFile]:
    others = (each for each in members if not _DOCUMENT.search(_name(each)))
    if candidates := [each for each in others if _is_data(each) or not _ABOUT.search(_name(each))]:
        return candidates
    text = f"The ZIP archive holds no data file{', only ' + _listed(members) if members else ''}."
    raise file.error(causes.MISSING_MEMBER, f"{text} Export the data as CSV or .xlsx.")


def _matching(file: SourceFile, members: list[SourceFile]) -> list[SourceFile]:
    if found := [member for member in members if _matches(member, file.source.member)]:
        return found
    text = f'No file matches "{file.source.member}" among {_listed(members)}. Change the source\'s "member".'
    remedy = file.setting("Read the files that have the columns", "member", "")
    raise file.error(causes.MISSING_MEMBER, text, None, remedy)


def _matches(member: SourceFile, pattern: str) -> bool:
    """The folders that the pattern leaves out may be any."""
    name, pattern = f"/{_name(member)}".casefold(), pattern.casefold().replace("\\", "/")
    return name.endswith(f"/{pattern}") or fnmatchcase(name, f"*/{pattern}")


def _refuse_twins(file: SourceFile, chosen: list[SourceFile], members: list[SourceFile]) -> None:
    for alike in _grouped(chosen, lambda member: PurePosixPath(Version.of(_name(member)).base).name):
        if len(_grouped(alike, _ending)) > 1:
            text = f"{_listed(alike)} look like the same data in several formats, which would count twice."
            raise _open(file, text, members, _grouped(chosen, _ending))
    outdated = superseded(map(_name, chosen))
    for old, new in outdated.items():
        text = f"{new} is named as a new version of {old}, and both would count."
        raise _open(file, text, members, [[each for each in chosen if _name(each) not in outdated]])


def _open(
    file: SourceFile, text: str, members: list[SourceFile], choices: list[list[SourceFile]]
) -> MessageError:
    remedies = _offers(file, members, choices)
    return file.error(causes.OPEN_MEMBER, f"{text} {_NAME_THEM}", None, *remedies)


def _offers(file: SourceFile, members: list[SourceFile], choices: list[list[SourceFile]]) -> list[Setting]:
    """For each choice, a pattern that names just those. It leaves numbers open, for next month's names."""
    offers = []
    for choice in choices[:_LISTED]:
        names = [PurePosixPath(_name(member)).name for member in choice]
        start = re.split(r"\d", os.path.commonprefix(names))[0]  # noqa: RUF071
        patterns = [f"*{_ending(choice[0])}", _shape(choice[0]), f"{start}*", _name(choice[0])]
        for pattern in patterns:
            if [_name(each) for each in members if _matches(each, pattern)] == list(map(_name, choice)):
                offers.append(file.setting(f"Read only {pattern}", "member", pattern))
                break
    return offers


def _grouped(members: list[SourceFile], key: Callable[[SourceFile], str]) -> list[list[SourceFile]]:
    groups: dict[str, list[SourceFile]] = {}
    for member in members:
        groups.setdefault(key(member), []).append(member)
    return list(groups.values())


def _is_fixed_width(file: SourceFile) -> bool:
    return any(field.position for field in file.structure)


def _is_data(member: SourceFile) -> bool:
    return bool(_DATA.search(_name(member)))


def _name(member: SourceFile) -> str:
    assert member.member
    return member.member.name


def _ending(member: SourceFile) -> str:
    found = re.search(r"\.[a-z]\w*(\.gz)?$", _name(member).lower())
    return found[0] if found else ""


def _shape(member: SourceFile) -> str:
    return re.sub(r"\d+", "*", PurePosixPath(_name(member)).name.lower())


def _listed(members: Sequence[SourceFile]) -> str:
    more = f" and {len(members) - _LISTED:,} more" if members[_LISTED:] else ""
    return ", ".join(map(_name, members[:_LISTED])) + more
