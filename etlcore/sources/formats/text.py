"""Turns a text file into blocks of whole lines in UTF-8."""

import codecs
import re
from collections.abc import Iterator

import charset_normalizer
import numpy as np

from etlcore.messages import MessageError
from etlcore.sources import causes
from etlcore.sources.file import MEGABYTE, SourceFile

BLOCK_BYTES = MEGABYTE
MAX_ROW_BYTES = 8 * MEGABYTE

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_NAMES = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "cp1252"}
_BEYOND_ASCII = re.compile(rb"\A(?:\xff\xfe|\xfe\xff)|[\x80-\xff][^\r\n]*")


def read_blocks(file: SourceFile) -> Iterator[tuple[int, int, bytes]]:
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
        yield line, 1, (rest.removeprefix(codecs.BOM_UTF8) if line == 1 else rest) + b"\n"


def _count_line_ends(text: bytes) -> int:
    data = np.frombuffer(text, np.uint8)
    feeds = data == ord("\n")
    if b"\r" not in text:
        return int(np.count_nonzero(feeds))
    returns = data == ord("\r")
    return int(np.count_nonzero(feeds | returns) - np.count_nonzero(returns[:-1] & feeds[1:]))


def _as_utf8(file: SourceFile) -> Iterator[bytes]:
    """ASCII reads the same in UTF-8 and cp1252, so the first line that goes beyond it decides."""
    encoding = file.source.encoding
    with file.open() as stream:
        chunk = stream.read(BLOCK_BYTES)
        while chunk and not encoding and chunk.isascii():
            yield chunk
            chunk = stream.read(BLOCK_BYTES)
        if chunk and not encoding:
            chunk += stream.readline(BLOCK_BYTES + 100)
            encoding = _detect(chunk)
            file.say(causes.ENCODING, f"The encoding is {_NAMES[encoding]}.")
        elif not encoding:
            file.say(causes.ENCODING, "The encoding is ASCII.")
            return
        decoder = codecs.getincrementaldecoder(encoding)()
        while True:
            state = decoder.getstate()
            try:
                yield decoder.decode(chunk, final=not chunk).encode()
            except UnicodeDecodeError as error:
                # What precedes the bad bytes is passed on, so that the error names their line.
                decoder.setstate(state)
                yield decoder.decode(chunk[: max(0, len(chunk) - len(error.object) + error.start)]).encode()
                error.encoding = _NAMES.get(encoding, encoding)
                raise
            if not chunk:
                return
            chunk = stream.read(BLOCK_BYTES)


def _detect(chunk: bytes) -> str:
    sample = next(_BEYOND_ASCII.finditer(chunk))[0]
    sample = re.sub(rb"(?s)(?<=.{60})[\x00-\x7f\xc0-\xff].*", b"", sample)  # Cut between characters.
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=list(_NAMES), threshold=1000, preemptive_behaviour=False
    )
    # Only what cannot be UTF-8 is taken for something else, however odd its text looks.
    return min((match.encoding for match in matches), key=list(_NAMES).index, default="utf_8")


def _undecodable(file: SourceFile, error: UnicodeError, line: int) -> MessageError:
    cause = f"The text is not {file.source.encoding} ({error})."
    if isinstance(error, UnicodeDecodeError):
        cause = (
            f"The bytes {error.object[error.start : error.end].hex(' ').upper()} are not {error.encoding}."
        )
    remedy = 'Set the source\'s "encoding", or export the file again if it mixes encodings.'
    return file.error(causes.WRONG_ENCODING, f"{cause} {remedy}", line)
