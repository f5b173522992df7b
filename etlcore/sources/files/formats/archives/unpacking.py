"""Unpacks a member piece by piece. zipfile has no Deflate64, and unpacks bzip2 and LZMA without a bound."""

import bz2
import copy
import io
import lzma
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

import inflate64

from etlcore.sources.files import causes
from etlcore.sources.files.source_file import MEGABYTE, SourceFile

# What zipfile and the unpackers raise for bytes that make no sense.
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    struct.error,
    EOFError,
    NotImplementedError,
    OSError,
    OverflowError,
    ValueError,
)
_ENCRYPTED = 0x41  # Bits of a member's flags.
_PACKED_PIECE = 64 * 1024
_DEFLATE64_PIECE = 1024  # Its unpacker takes no bound, and a byte can stand for 30,000.
_LZMA_MEMORY = 256 * MEGABYTE
_OTHER_METHODS = {1: "Shrink", 6: "Implode", 93: "Zstandard", 95: "XZ", 98: "PPMd"}


def open_member(file: SourceFile, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    """`file` is the one that messages name."""
    if entry.flag_bits & _ENCRYPTED:
        raise file.error(causes.UNREADABLE_FILE, "The ZIP archive has a password. Pack the file without one.")
    if entry.compress_type not in _METHODS:
        method = _OTHER_METHODS.get(entry.compress_type, f"method {entry.compress_type}")
        text = f"The file is packed with {method}, which Loadlight cannot unpack. Pack it with Deflate."
        raise file.error(causes.UNREADABLE_FILE, text)
    return io.BufferedReader(_Stream(_checked(file, archive, entry)))


def open_packed(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    """Its bytes as they lie in the archive. Fails if the directory and the member's own header disagree."""
    packed = copy.copy(entry)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, entry.compress_size
    packed.flag_bits &= ~_ENCRYPTED
    del packed.CRC
    return archive.open(packed)


def _checked(file: SourceFile, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    size = checksum = 0
    try:
        with open_packed(archive, entry) as packed:
            for piece in _METHODS[entry.compress_type](packed):
                size, checksum = size + len(piece), zlib.crc32(piece, checksum)
                if size > entry.file_size:  # The limits have been checked against the stated size.
                    break
                yield piece
        if (size, checksum) != (entry.file_size, entry.CRC):
            raise ValueError("its length or checksum is wrong")
    except DAMAGE as error:
        text = f"The file is damaged in the ZIP archive ({error}). Copy or export the archive again."
        raise file.error(causes.DAMAGED_FILE, text) from error


class _Stream(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest = filter(None, pieces), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


def _stored(packed: IO[bytes], size: int = _PACKED_PIECE) -> Iterator[bytes]:
    return iter(partial(packed.read, size), b"")


def _deflate(packed: IO[bytes]) -> Iterator[bytes]:
    unpacker = zlib.decompressobj(-zlib.MAX_WBITS)
    for piece in _stored(packed):
        yield unpacker.decompress(piece, MEGABYTE)
        while unpacker.unconsumed_tail and not unpacker.eof:
            yield unpacker.decompress(unpacker.unconsumed_tail, MEGABYTE)
        if unpacker.eof:
            return
    yield unpacker.flush()


def _deflate64(packed: IO[bytes]) -> Iterator[bytes]:
    """Windows packs large files with it."""
    # The unpacker never lets go of what it is given, so it gets the same buffer each time.
    unpacker, buffer = inflate64.Inflater(), bytearray(_DEFLATE64_PIECE)
    for piece in _stored(packed, _DEFLATE64_PIECE):
        if is_full := len(piece) == len(buffer):
            buffer[:] = piece
        yield unpacker.inflate(buffer if is_full else piece)


def _bzip2(packed: IO[bytes]) -> Iterator[bytes]:
    return _bounded(bz2.BZ2Decompressor(), packed)


def _lzma(packed: IO[bytes]) -> Iterator[bytes]:
    unpacker = lzma.LZMADecompressor(lzma.FORMAT_ALONE, _LZMA_MEMORY)
    # ZIP has a version and a length before the settings, where an .lzma file has a size behind them.
    unpacker.decompress(packed.read(9)[4:] + b"\xff" * 8)
    return _bounded(unpacker, packed)


def _bounded(unpacker: bz2.BZ2Decompressor | lzma.LZMADecompressor, packed: IO[bytes]) -> Iterator[bytes]:
    while not unpacker.eof:
        piece = packed.read(_PACKED_PIECE) if unpacker.needs_input else b""
        if unpacker.needs_input and not piece:
            return
        yield unpacker.decompress(piece, MEGABYTE)


_METHODS: dict[int, Callable[[IO[bytes]], Iterator[bytes]]] = {
    zipfile.ZIP_STORED: _stored,
    zipfile.ZIP_DEFLATED: _deflate,
    9: _deflate64,
    zipfile.ZIP_BZIP2: _bzip2,
    zipfile.ZIP_LZMA: _lzma,
}
