"""Lists the files of a ZIP archive, and of the archives inside it, within the limits."""

import os
import struct
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import IO

from etlcore.messages import MessageError
from etlcore.sources.files import causes
from etlcore.sources.files.choosing.name_order import name_order
from etlcore.sources.files.formats.archives.unpacking import DAMAGE, open_member, open_packed
from etlcore.sources.files.source_file import MEGABYTE, Member, SourceFile

MAX_MEMBERS = 10_000
MAX_DIRECTORY_BYTES = 8 * MEGABYTE
MAX_DEPTH = 3
MAX_INNER_ARCHIVES = 400  # Each is an open temporary file.

_HAS_UTF8_NAME = 0x800
_END, _END_64 = b"PK\x05\x06", b"PK\x06\x06"
_END_BYTES = 70_000  # The last records, and a comment.
_WORKBOOK_PARTS = {"[content_types].xml", "meta-inf/manifest.xml", "xl/workbook.xml", "xl/workbook.bin"}
_WORKBOOK_STARTS = (b"[Content_Types].xml", b"_rels/", b"docProps/", b"xl/", b"mimetype")
_WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".ods")


def is_workbook(file: SourceFile) -> bool:
    """Workbooks are ZIP archives too. One whose directory is lost is known by its first part or its name."""
    with file.open_seekable(file.unpacked_limit) as stream:
        first_name = stream.read(100)[30:]
        try:
            names = {_name(entry).lower() for entry in _archive(file, stream).infolist()}
        except MessageError:
            return first_name.startswith(_WORKBOOK_STARTS) or file.name.lower().endswith(_WORKBOOK_ENDINGS)
    if names & {"word/document.xml", "ppt/presentation.xml"}:
        text = "The file is a Word or PowerPoint document. Export the data as CSV or .xlsx."
        raise file.error(causes.WRONG_FORMAT, text)
    return bool(names & _WORKBOOK_PARTS)


@contextmanager
def members_of(file: SourceFile) -> Iterator[list[SourceFile]]:
    """In name order. They can be opened until the context ends."""
    with ExitStack() as stack:
        members, waiting, inner = list[SourceFile](), [file], 0
        while waiting:
            for member in _own_members(waiting.pop(), stack):
                is_archive = member.name.lower().endswith(".zip")
                (waiting if is_archive else members).append(member)
                inner += is_archive
            if len(members) > MAX_MEMBERS:
                raise _too_many(file)
            if inner > MAX_INNER_ARCHIVES:
                text = f"The ZIP archive holds more than the limit of {MAX_INNER_ARCHIVES} archives."
                raise file.error(causes.PAST_LIMIT, f"{text} Unpack it, and load those.")
        yield sorted(members, key=lambda member: name_order(member.name))


def _own_members(file: SourceFile, stack: ExitStack) -> Iterator[SourceFile]:
    within, depth = (f"{file.member.name}/", file.member.depth + 1) if file.member else ("", 1)
    if depth > MAX_DEPTH:
        text = f"Archives lie inside each other deeper than the limit of {MAX_DEPTH}. Unpack the outer ones."
        raise file.error(causes.PAST_LIMIT, text)
    limit = file.unpacked_limit
    archive = _archive(file, stack.enter_context(file.open_seekable(limit)))
    entries = [entry for entry in archive.infolist() if not _is_clutter(_name(entry))]
    if sum(entry.file_size for entry in entries) > limit:
        raise file.unpacks_too_far()
    for name, count in Counter(map(_name, entries)).most_common(1):
        if count > 1:
            text = f"The ZIP archive has {count} files named {name}. Pack it again with the one that counts."
            raise file.error(causes.OPEN_MEMBER, text)
    packed = sum(entry.compress_size for entry in entries) or 1
    for entry in entries:
        share = max(entry.file_size, limit * entry.compress_size // packed)
        opener = partial(open_member, archive=archive, entry=entry)
        yield replace(file, member=Member(within + _name(entry), entry.file_size, share, depth, opener))


def _archive(file: SourceFile, stream: IO[bytes]) -> zipfile.ZipFile:
    try:
        count, size = _stated_directory(stream)
        if count > 3 * MAX_MEMBERS or size > MAX_DIRECTORY_BYTES:  # Folders and clutter are entries too.
            raise _too_many(file)
        archive = zipfile.ZipFile(stream)
        # No checksum guards the directory, in which one wrong byte can hide a file.
        if len(archive.infolist()) != count:
            raise ValueError("its directory is incomplete")
        for entry in archive.infolist():
            open_packed(archive, entry).close()
    except DAMAGE as error:
        text = f"The ZIP archive is damaged or cut short ({error}). Copy or export it again."
        raise file.error(causes.DAMAGED_FILE, text) from error
    return archive


def _stated_directory(stream: IO[bytes]) -> tuple[int, int]:
    """Its entries and bytes, as zipfile reads a directory of any size."""
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - _END_BYTES))
    tail = stream.read()
    if (end := tail.rfind(_END)) < 0:
        raise ValueError("its directory is missing")
    if end >= 76 and tail.startswith(_END_64, end - 76):
        return struct.unpack_from("<QQ", tail, end - 76 + 32)
    return struct.unpack_from("<HI", tail, end + 10)


def _too_many(file: SourceFile) -> MessageError:
    text = f"The ZIP archive holds more than the limit of {MAX_MEMBERS:,} files. Split it."
    return file.error(causes.PAST_LIMIT, text)


def _name(entry: zipfile.ZipInfo) -> str:
    """By the standard, a name is cp437 unless it is marked as UTF-8. macOS leaves the mark out."""
    name = entry.filename
    if not entry.flag_bits & _HAS_UTF8_NAME:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return unicodedata.normalize("NFC", name).replace("\\", "/").lstrip("/").removeprefix("./")


def _is_clutter(name: str) -> bool:
    """A folder, or what macOS, Windows and Excel keep beside a person's files."""
    *folders, last = name.split("/")
    is_hidden = last.startswith(("._", "~$", ".~lock")) or last in (".DS_Store", "Thumbs.db", "desktop.ini")
    return not last or is_hidden or "__MACOSX" in folders
