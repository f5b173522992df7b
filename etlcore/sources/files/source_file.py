"""One file of a source while it is read: its bytes, its faults and its messages."""

import gzip
import stat
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from io import BufferedReader
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple, cast

import numpy as np
import pyarrow as pa

from etlcore.columns import contiguous
from etlcore.fields import DEFECT, LINE, Structure
from etlcore.messages import Message, MessageError, MessageKind, MessageLog
from etlcore.remedies import Setting
from etlcore.shortages import is_disk_full
from etlcore.sources.files import causes
from etlcore.sources.files.spec import FileSource

MEGABYTE = 1024 * 1024
# Real exports shrink to a tenth or a fiftieth. A file of one repeated line shrinks to a thousandth.
MAX_PACKING_RATIO = 300
ALWAYS_UNPACKED_BYTES = 256 * MEGABYTE
LISTED_OF_EACH_KIND = 20
_CAPTIONS = ("title", "row of units", "note", "skipped line")
_MOST_CAPTIONS = 200
_CAPTION_LENGTH = 1000
_GZIP_SIGNATURE = b"\x1f\x8b"


class Look(NamedTuple):
    """What a workbook's number formats say about a column."""

    # `00000` is a code, `#,##0.00` and `#,##0 €` are amounts, `#,##0` is a quantity.
    kind: Literal["code", "amount", "quantity", "percentage"]
    decimals: int = 0  # Of the value, so 3 for `0.0%`.


@dataclass(frozen=True)
class Rows:
    """What a format delivers: the source's fields as text, LINE and DEFECT."""

    table: pa.Table
    # By field, the cells that the file holds as numbers. These have a point in any notation.
    true_numbers: dict[str, pa.Array] = field(default_factory=dict)
    has_points: bool = False  # Whether its kind of file has decimal points unless a number shows otherwise.
    # The columns that no field takes, as text, for the same rows. Made on demand, as few files need them.
    others: Callable[[], list[pa.Array]] = list
    body_line: int = 0  # The first line below the header. 0 if the format has no place for totals and notes.
    last_line: int = 0  # The last one so far that is not blank, where it may be none of the table's rows.
    looks: Callable[[], dict[str, Look]] = dict  # By field, where the formats say anything. Made on demand.
    # By field, the cells' currency signs, where number formats show them and the texts do not.
    currency_signs: dict[str, pa.Array] = field(default_factory=dict)

    def where(self, chosen: np.ndarray | slice) -> "Rows":
        """Takes a mask or a slice."""

        def part(column: Any) -> Any:
            return column[chosen] if isinstance(chosen, slice) else column.filter(chosen)

        numbers = {name: part(flags) for name, flags in self.true_numbers.items()}
        signs = {name: part(cells) for name, cells in self.currency_signs.items()}
        return replace(
            self,
            table=part(self.table),
            true_numbers=numbers,
            currency_signs=signs,
            others=lambda: list(map(part, self.others())),
        )

    def tail(self, count: int) -> "Rows":
        return self.where(slice(max(self.table.num_rows - count, 0), None))


def joined(batches: list[Rows]) -> Rows:
    filled = [rows for rows in batches if rows.table.num_rows] or batches[-1:]
    if not filled[1:]:
        return filled[0]

    def others() -> list[pa.Array]:
        parts = [list(rows.others()) for rows in filled]
        for rows, columns in zip(filled, parts, strict=True):
            columns += [pa.repeat("", rows.table.num_rows)] * (max(map(len, parts)) - len(columns))
        return [pa.concat_arrays(list(column)) for column in zip(*parts, strict=True)]

    numbers = {
        name: pa.concat_arrays([rows.true_numbers[name] for rows in filled])
        for name in filled[0].true_numbers
    }
    signs = {
        name: pa.concat_arrays(
            [rows.currency_signs.get(name, contiguous(rows.table[name])) for rows in filled]
        )
        for name in {name for rows in filled for name in rows.currency_signs}
    }
    table = pa.concat_tables(rows.table for rows in filled)
    return replace(filled[-1], table=table, true_numbers=numbers, currency_signs=signs, others=others)


class LeftOut(NamedTuple):
    """A row that is no record, as a preview shows it."""

    line: int
    kind: str  # Such as "total" or "note".
    cells: list[str]


class Member(NamedTuple):
    """A file inside a ZIP archive."""

    name: str  # With its folders, and the archives inside the outermost that it lies in.
    size: int
    unpacked_limit: int  # Its share of what the archive may unpack to, in case it is packed itself.
    depth: int
    open: Callable[["SourceFile"], IO[bytes]]


@dataclass(frozen=True)
class SourceFile:
    path: Path
    source: FileSource
    structure: Structure
    log: MessageLog
    left_out: list[LeftOut] = field(default_factory=list)  # The first of each kind.
    member: Member | None = None  # Then the path is the archive's.
    captions: list[str] = field(default_factory=list)  # The first titles, units and notes of this one file.
    sheet: "OneSheet | None" = None

    @property
    def name(self) -> str:
        return "/".join(
            [printable(self.path.name), *(part.name for part in (self.member, self.sheet) if part)]
        )

    @property
    def unpacked_limit(self) -> int:
        if self.member:
            return self.member.unpacked_limit
        return max(ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO * self.fingerprint()[1])

    @property
    def schema(self) -> pa.Schema:
        fields = [(name, pa.string()) for name in self.structure.names]
        return pa.schema([*fields, (LINE, pa.int64()), (DEFECT, pa.string())])

    def error(
        self, kind: MessageKind, text: str, line: int | None = None, *remedies: Setting
    ) -> MessageError:
        return MessageError(Message(kind, f"{self.name}: {text}", line=line, remedies=remedies))

    def say(self, kind: MessageKind, text: str, line: int | None = None, *remedies: Setting) -> None:
        self.log.add(Message(kind, f"{self.name}: {text}", line=line, remedies=remedies))

    def silently(self) -> "SourceFile":
        """For a second reading, which must not say everything twice."""
        return replace(self, log=MessageLog(), left_out=[], captions=[])

    def setting(self, label: str, key: str, value: object) -> Setting:
        return Setting(label, ("sources", self.structure.name, key), value)

    def leave_out(self, line: int, kind: str, cells: list[str]) -> None:
        if kind in _CAPTIONS and len(self.captions) < _MOST_CAPTIONS:
            self.captions.append(" ".join(cells)[:_CAPTION_LENGTH])
        if sum(each.kind == kind for each in self.left_out) < LISTED_OF_EACH_KIND:
            self.left_out.append(LeftOut(line, kind, cells))

    def fingerprint(self) -> tuple[int, int, int]:
        """Differs once the file has been written to or replaced."""
        with self._naming_faults():
            status = self.path.stat()
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
            remedy = 'Name a file, or a pattern such as "data/*.csv".'
            raise self.error(causes.UNREADABLE_FILE, f"This is {kind}, not a file. {remedy}")
        return status.st_ino, status.st_size, status.st_mtime_ns

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The file's bytes, unpacked if they are gzipped."""
        with self._naming_faults(), self.member.open(self) if self.member else self.path.open("rb") as stream:
            if cast(BufferedReader, stream).peek(2).startswith(_GZIP_SIGNATURE):
                with _Unpacking(self, stream) as unpacked:
                    yield cast(IO[bytes], unpacked)
            else:
                yield stream

    @contextmanager
    def open_seekable(self, unpacked_limit: int) -> Iterator[IO[bytes]]:
        """For formats that are read out of order, which packed bytes do only by starting again."""
        with self.open() as stream:
            if not (self.member or isinstance(stream, gzip.GzipFile)):
                yield stream
                return
            with tempfile.TemporaryFile() as copy:
                while chunk := stream.read(MEGABYTE):
                    copy.write(chunk)
                    if copy.tell() > unpacked_limit:
                        raise self.too_large(unpacked_limit)
                copy.seek(0)
                yield copy

    @contextmanager
    def blaming_damage(self) -> Iterator[None]:
        """A damaged member looks faulty in many ways before its checksum, which comes last, tells why."""
        try:
            yield
        except MessageError as error:
            if self.member and error.message.kind != causes.DAMAGED_FILE:
                with self._naming_faults(), self.member.open(self) as stream:
                    while stream.read(MEGABYTE):
                        pass
            raise

    def unpacks_too_far(self) -> MessageError:
        text = f"The file unpacks to more than the limit of {MAX_PACKING_RATIO} times its size."
        return self.error(causes.PAST_LIMIT, f"{text} If it is sound, load it unpacked.")

    def too_large(self, limit: int) -> MessageError:
        text = f"The file unpacks to more than the limit of {limit // MEGABYTE:,} MB."
        return self.error(causes.PAST_LIMIT, f"{text} Split it, or save it as CSV.")

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, NotADirectoryError):
            text = f'There is no file {printable(str(self.path))}. Put it there, or change the "path".'
            raise MessageError(Message(causes.MISSING_FILE, text)) from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            text = f"The gzip file is damaged or cut short ({error}). Copy or export it again."
            raise self.error(causes.DAMAGED_FILE, text) from error
        except OSError as error:
            if is_disk_full(error):
                text = f"The disk of {printable(tempfile.gettempdir())} is full, where the file is unpacked."
                remedy = "Make room there, or give the workers another folder as TMPDIR."
                raise self.error(causes.TEMPORARY_DISK_FULL, f"{text} {remedy}") from error
            text = f"The file cannot be read: {error.strerror or error}."
            remedy = f"See that the workers can read {printable(str(self.path))}."
            raise self.error(causes.UNREADABLE_FILE, f"{text} {remedy}") from error


@dataclass(frozen=True)
class OneSheet:
    """Where several sheets are read, each is a file of its own, with its own totals and notes."""

    name: str
    read: Callable[[SourceFile], Iterator[Rows]]


class _Unpacking(gzip.GzipFile):
    def __init__(self, file: SourceFile, packed: IO[bytes]) -> None:
        super().__init__(fileobj=packed, mode="rb")
        self._file, self._limit = file, file.unpacked_limit

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if self.tell() > self._limit:
            raise self._file.unpacks_too_far()
        return data


def printable(name: str) -> str:
    """File names need not be valid Unicode, as messages and tables must."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def file_name(path: str) -> str:
    return printable(Path(path).name)


def outer_name(name: str) -> str:
    """Of the file on disk. A record from an archive tells its member too, as in orders.zip/jan.csv."""
    return name.partition("/")[0] or name


def outer_names(names: pa.ChunkedArray) -> pa.Array:
    """The same for a column of names."""
    encoded = contiguous(names if pa.types.is_dictionary(names.type) else names.dictionary_encode())
    outer = [name and outer_name(name) for name in encoded.dictionary.to_pylist()]
    return pa.array(outer, pa.string()).take(encoded.indices)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
