"""Names what comes in the same containers as a workbook: one with a password, or another document."""

import io
import re
from zipfile import ZipFile

from xlrd.compdoc import CompDoc

from etlcore.messages import MessageError
from etlcore.sources.files import causes
from etlcore.sources.files.source_file import SourceFile

_EXPORT = "Export its data as CSV or .xlsx."
_BY_STREAM = {
    "WordDocument": f"a Word document. {_EXPORT}",
    "PowerPoint Document": f"a PowerPoint presentation. {_EXPORT}",
    "VisioDocument": f"a Visio drawing. {_EXPORT}",
    "__properties_version1.0": "an Outlook message. Save its attachment, and load that.",
}
_OPEN_DOCUMENT = re.compile(rb"application/vnd\.oasis\.opendocument\.(text|presentation|graphics)")


def password_error(file: SourceFile) -> MessageError:
    # Excel encrypts a protected .xls under a password that it supplies by itself.
    remedy = "Save it without one. If it opens without asking, remove the workbook's protection."
    return file.error(causes.UNREADABLE_FILE, f"The workbook has a password. {remedy}")


def check_compound_file(file: SourceFile, content: bytes) -> None:
    document = CompDoc(content, logfile=io.StringIO(), ignore_workbook_corruption=True)
    streams = {entry.name for entry in document.dirlist if entry.parent == 0}
    if {"workbook", "book"} & set(map(str.lower, streams)):
        _refuse_circles(document)
        return
    names = {entry.name for entry in document.dirlist}
    if "DRMEncryptedDataSpace" in names:
        text = "The file is encrypted by a sensitivity label, which works like a password."
        raise file.error(causes.UNREADABLE_FILE, f"{text} Save it under a label that does not encrypt.")
    if "EncryptedPackage" in names:
        raise password_error(file)
    if kind := next((kind for name, kind in _BY_STREAM.items() if name in streams), None):
        raise file.error(causes.WRONG_FORMAT, f"The file is {kind}")


def _refuse_circles(document: CompDoc) -> None:
    """xlrd follows the sectors of a small stream for ever, if one of them leads back to another."""
    for entry in document.dirlist:
        if entry.name.lower() in ("workbook", "book") and entry.tot_size < document.min_size_std_stream:
            sector, seen = entry.first_SID, set()
            while sector >= 0:
                if sector in seen:
                    raise ValueError("its sectors form a circle")
                seen.add(sector)
                sector = document.SSAT[sector]


def check_zipped_document(file: SourceFile, archive: ZipFile) -> None:
    def start_of(name: str) -> bytes:
        if name not in archive.namelist():
            return b""
        with archive.open(name) as part:
            return part.read(100_000)

    if found := _OPEN_DOCUMENT.match(start_of("mimetype")):
        text = f"The file is an OpenDocument {found[1].decode()} file, not a spreadsheet. {_EXPORT}"
        raise file.error(causes.WRONG_FORMAT, text)
    if b"encryption-data" in start_of("META-INF/manifest.xml"):
        raise password_error(file)
