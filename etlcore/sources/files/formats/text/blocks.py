"""Turns a text file into blocks of whole lines in UTF-8."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np

from etlcore.messages import MessageError
from etlcore.sources.files import causes
from etlcore.sources.files.formats.text.code_pages import WESTERN, checked_as_western
from etlcore.sources.files.source_file import MEGABYTE, SourceFile

BLOCK_BYTES = MEGABYTE
SAMPLE_LINES = 400  # From which a layout is worked out.
MAX_ROW_BYTES = 8 * MEGABYTE
_PIECE_BYTES = 64 * 1024  # What works on pieces of this size stays in the processor's cache.
_SAMPLE_BYTES = 100

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_NAMES = {"utf_8": "UTF-8", "utf_16": "UTF-16", WESTERN: WESTERN}
# A byte order mark, or the rest of the first line that is not ASCII, ending between two characters.
_BEYOND_ASCII = re.compile(
    rb"\A(?:\xff\xfe|\xfe\xff)|[\x80-\xff][^\r\n]{0,%d}[\x80-\xbf]{0,3}" % _SAMPLE_BYTES
)


class Text:
    """A text that is read once, with its first lines at hand."""

    def __init__(self, file: SourceFile, lines: int) -> None:
        self.start: list[bytes] = []  # That many lines or more, with their line ends.
        self.open_line = 0  # The last line's number, once it is read, if it has no line end.
        self.open_text = ""
        self._blocks = read_blocks(file, self._note_open_line)
        size = 0
        for _, _, block in self._blocks:
            self.start += block.splitlines(keepends=True)
            size += len(block)
            if len(self.start) >= lines or size > MAX_ROW_BYTES:
                break

    def _note_open_line(self, line: int, content: bytes) -> None:
        self.open_line, self.open_text = line, content.decode(errors="replace").lstrip("\f\ufeff")

    def blocks_from(self, index: int) -> Iterator[tuple[int, int, bytes]]:
        """As `read_blocks`, without the lines before that index."""
        if body := self.start[index:]:
            yield index + 1, len(body), b"".join(body)
        yield from self._blocks


def read_blocks(
    file: SourceFile, on_open_line: Callable[[int, bytes], None] = lambda line, content: None
) -> Iterator[tuple[int, int, bytes]]:
    """Each block's first line number, its count of lines, and its bytes, which end with a line end."""
    line, rest = 1, b""
    try:
        for chunk in _as_utf8(file):
            text = rest + chunk
            # A carriage return at the very end may be the first half of a line end.
            end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
            if len(text) > MAX_ROW_BYTES and not re.search(b"[\r\n]", text[: MAX_ROW_BYTES + 1]):
                limit = f"The line is longer than the limit of {MAX_ROW_BYTES // MEGABYTE} MB."
                raise file.error(causes.PAST_LIMIT, f"{limit} Export one record on each line.", line)
            block, rest = text[:end], text[end:]
            if block:
                count = _count_line_ends(block)
                yield line, count, block.removeprefix(codecs.BOM_UTF8) if line == 1 else block
                line += count
    except UnicodeError as error:
        raise _undecodable(file, error, line + _count_line_ends(rest)) from None
    if rest:
        if not rest.endswith((b"\r", b"\x1a")):
            on_open_line(line, rest)
        yield line, 1, (rest.removeprefix(codecs.BOM_UTF8) if line == 1 else rest) + b"\n"


def read_text(file: SourceFile) -> Iterator[str]:
    """In pieces that end anywhere, for formats whose lines mean nothing."""
    decoder, line = codecs.getincrementaldecoder("utf-8-sig")(), 1
    try:
        for chunk in _as_utf8(file):
            line += chunk.count(b"\n")
            yield decoder.decode(chunk)
    except UnicodeError as error:
        raise _undecodable(file, error, line) from None


def _count_line_ends(text: bytes) -> int:
    """Looks at pairs of bytes, so that CR LF counts once."""
    data, count = np.frombuffer(text, np.uint8), 0
    for start in range(0, len(data), _PIECE_BYTES):
        piece = data[start : start + _PIECE_BYTES + 1]
        is_feed = piece[1:] == ord("\n")
        count += int(np.count_nonzero(is_feed | (piece[:-1] == ord("\r"))))
    return count + text.startswith(b"\n") + text.endswith(b"\r")


def _as_utf8(file: SourceFile) -> Iterator[bytes]:
    """ASCII reads the same in UTF-8 and cp1252, so the first line that goes beyond it decides."""
    encoding = file.source.encoding
    with file.open() as stream:
        chunks = iter(lambda: stream.read(BLOCK_BYTES), b"")
        first = b""
        if not encoding:
            while (first := next(chunks, b"")) and first.isascii():
                yield first
            first += stream.readline(_SAMPLE_BYTES + 4)
            encoding = _detect(first) if first else "ascii"
            file.say(causes.ENCODING, f"The encoding is {_NAMES.get(encoding, 'ASCII')}.")
        rest = chain([first], chunks)
        is_assumed = encoding == WESTERN and not file.source.encoding
        yield from _transcoded(checked_as_western(file, rest) if is_assumed else rest, encoding)


def _transcoded(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    parts: list[bytes] = []
    piece, state = b"", decoder.getstate()
    try:
        for chunk in chunks:
            for start in range(0, len(chunk), _PIECE_BYTES):
                piece, state = chunk[start : start + _PIECE_BYTES], decoder.getstate()
                text = decoder.decode(piece)
                parts.append(piece if is_utf8 else text.encode())
            yield chunk if is_utf8 else b"".join(parts)
            parts, piece, state = [], b"", decoder.getstate()
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        # What precedes the bad bytes is passed on, so that the error names their line.
        sound = piece[: max(0, len(piece) - len(error.object) + error.start)]
        decoder.setstate(state)
        yield b"".join([*parts, sound if is_utf8 else decoder.decode(sound).encode()])
        error.encoding = _NAMES.get(encoding, encoding)
        raise


def _detect(chunk: bytes) -> str:
    sample = next(_BEYOND_ASCII.finditer(chunk))[0]
    if sample in UTF16_MARKS:
        return "utf_16"
    # Only what cannot be UTF-8 is taken for something else, however odd its text looks.
    return "utf_8" if sample.decode(errors="ignore").encode() == sample else WESTERN


def _undecodable(file: SourceFile, error: UnicodeError, line: int) -> MessageError:
    cause = f"The text is not {file.source.encoding} ({error})."
    if isinstance(error, UnicodeDecodeError):
        cause = (
            f"The bytes {error.object[error.start : error.end].hex(' ').upper()} are not {error.encoding}."
        )
    remedy = 'Set the source\'s "encoding", or export the file again if it mixes encodings.'
    return file.error(causes.WRONG_ENCODING, f"{cause} {remedy}", line)
