"""The parts of an MHTML file. The email package would hold all of them in memory, several times over."""

import binascii
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from email.message import Message
from email.parser import BytesHeaderParser
from functools import partial
from typing import IO

from etlcore.sources.files.formats.markup.grid import Limits
from etlcore.sources.files.formats.markup.tags import damaged
from etlcore.sources.files.source_file import MEGABYTE, SourceFile

MAX_PARTS = 10_000
_HEADER_BYTES = 64 * 1024


@dataclass(frozen=True)
class Part(SourceFile):
    """Messages name the whole file. It can be opened until the next part is taken."""

    content: IO[bytes] | None = None
    names: tuple[str, ...] = ()  # Its location and its id, by which other parts refer to it.
    charset: str = ""

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        assert self.content
        self.content.seek(0)
        yield self.content


def parts_of_type(file: SourceFile, limits: Limits, content_type: str) -> Iterator[Part]:
    with file.open() as stream:
        lines = _Lines(file, limits, stream)
        for header in lines.headers():
            if header.get_content_type() != content_type:
                continue
            with tempfile.TemporaryFile() as content:
                content.writelines(_decoded(file, lines.body(), str(header.get("Content-Transfer-Encoding"))))
                names = tuple(
                    str(header.get(key, "")).strip("<> ") for key in ("Content-Location", "Content-ID")
                )
                own = {each.name: getattr(file, each.name) for each in fields(SourceFile)}
                yield Part(**own, content=content, names=names, charset=_parameter(header, "charset"))


class _Lines:
    def __init__(self, file: SourceFile, limits: Limits, stream: IO[bytes]) -> None:
        self._file, self._limits, self._size = file, limits, 0
        self._lines = iter(partial(stream.readline, MEGABYTE), b"")
        self._boundary, self._state = b"", "in a part"
        self._last = b""  # The last line that is not blank.

    def headers(self) -> Iterator[Message]:
        """Each part's. Its body comes next, unless the caller passes it over."""
        header = self._header()
        if not (boundary := _parameter(header, "boundary")):
            yield header
            return
        self._boundary = f"--{boundary}".encode(errors="replace")
        for _ in range(MAX_PARTS):
            for _ in self.body() if self._state == "in a part" else ():
                pass
            if self._state == "ended":
                return
            self._state = "in a part"
            yield self._header()
        raise self._limits.past(f"{MAX_PARTS:,} parts", "Export it as CSV or .xlsx.")

    def body(self) -> Iterator[bytes]:
        for line in self._lines:
            self._size += len(line)
            self._limits.check_size(self._size)
            is_like = self._boundary and line.startswith(self._boundary)
            if is_like and (mark := line[len(self._boundary) :].strip(b" \t\r\n\0")) in (b"", b"--"):
                self._state = "ended" if mark else "at a header"
                return
            self._last = line if line.strip() else self._last
            yield line
        self._state = "ended"
        if self._boundary and not self._last.strip().lower().endswith(b"</html>"):
            raise damaged(self._file, "its last part has no end")

    def _header(self) -> Message:
        header = b""
        for line in self._lines:
            if header and not line.strip():
                break
            header += line.removeprefix(b"\xef\xbb\xbf") if header or line.strip() else b""
            if len(header) > _HEADER_BYTES:
                raise damaged(self._file, "a header has no end")
        self._size += len(header)
        return BytesHeaderParser().parsebytes(header.lstrip())


def _parameter(header: Message, name: str) -> str:
    found = re.search(rf'(?i)\b{name}\s*=\s*(?:"([^"]*)"|([^\s;]*))', str(header.get("Content-Type", "")))
    return found[1] or found[2] or "" if found else ""


def _decoded(file: SourceFile, lines: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """SAP names "text/html" as the encoding, and means none."""
    encoding, rest = encoding.strip().lower(), b""
    for line in lines:
        if encoding == "quoted-printable":
            # A very long line comes in pieces, which may end inside an escape.
            whole, cut = rest + line, 0 if line.endswith(b"\n") else (rest + line).rfind(b"=", -2)
            rest = whole[cut:] if cut > 0 else b""
            yield binascii.a2b_qp(whole[: len(whole) - len(rest)])
        elif encoding == "base64":
            whole = rest + line.strip()
            rest = whole[len(whole) - len(whole) % 4 :]
            try:
                yield (
                    binascii.a2b_base64(whole[: len(whole) - len(rest)], strict_mode=True)
                    if whole[3:]
                    else b""
                )
            except binascii.Error:
                raise damaged(file, "a part is no valid Base64") from None
        else:
            yield line
    yield rest if encoding != "base64" else b""
