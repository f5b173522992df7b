"""Checking the data files against the checksums and counts that the database has of them."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.parquet as pq

from etlapp.admin.inventory import Listed, listed_files
from etlapp.loads.files_lock import files_standing_still
from etlapp.loads.warehouse import storage
from etlcore.stores.masks import read_masks, superseded_rows
from etlcore.stores.state import Part

_BLOCK = 1 << 20


@dataclass
class Findings:
    files: int = 0
    faults: list[str] = field(default_factory=list)


def check_integrity() -> Findings:
    findings, seen = Findings(), set[tuple[str, ...]]()
    with files_standing_still():
        for listed in listed_files():
            findings.faults += (f"{listed.owner}: {fault}" for fault in _new_faults(listed, seen))
    findings.files = sum(len(paths) == 1 for paths in seen)
    return findings


def _new_faults(listed: Listed, seen: set[tuple[str, ...]]) -> Iterator[str]:
    """Many versions list the same file, and it is read once."""
    path = listed.file["path"]
    if (path,) not in seen:
        seen.add((path,))
        if fault := _file_fault(listed):
            yield f"{path} {fault}."
    if listed.part and listed.part.mask and (path, listed.part.mask) not in seen:
        seen.add((path, listed.part.mask))
        if fault := _mask_fault(listed.part):
            yield f"{listed.part.mask} {fault}."


def _file_fault(listed: Listed) -> str:
    file, files = listed.file, storage()
    size = checksum = 0
    try:
        with (files.root / file["path"]).open("rb") as content:
            while block := content.read(_BLOCK):
                size, checksum = size + len(block), zlib.crc32(block, checksum)
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    if size != file["size"]:
        return f"has {size:,} bytes, not {file['size']:,}"
    if checksum != file["crc32"]:
        return "does not match its checksum"
    if file["path"].endswith(".parquet"):
        rows = pq.read_metadata(files.location(file["path"])).num_rows
    else:
        rows = files.read_arrow(file["path"]).num_rows
    return f"has {rows:,} rows, not {file['rows']:,}" if rows != file["rows"] else ""


def _mask_fault(part: Part) -> str:
    try:
        hidden = int(superseded_rows(part, read_masks(storage(), [part])).sum())
    except (OSError, KeyError, pa.ArrowException):
        return "is missing or damaged"
    return f"hides {hidden:,} rows of {part.path}, not {part.hidden:,}" if hidden != part.hidden else ""
