"""Walks through JSON of any size, and holds one value of it at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

from etlcore.messages import MessageError
from etlcore.sources.files import causes
from etlcore.sources.files.formats.json.objects import DECODER
from etlcore.sources.files.formats.text import blocks
from etlcore.sources.files.source_file import MEGABYTE, SourceFile

_SPACE = re.compile(r"[ \t\r\n]*")
_LONGEST_TOKEN = 16  # So near the end of what has been read, a number, a word or an escape may be cut.


class Scanner:
    def __init__(self, file: SourceFile) -> None:
        self._file, self._pieces = file, blocks.read_text(file)
        self._text, self._at = "", 0
        self._line, self._counted = 1, 0

    @property
    def line(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def peek(self) -> str:
        """The next sign that is no space. Empty at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_on():
                return self._text[self._at : self._at + 1]

    def value(self) -> tuple[Any, str]:
        """The next value, and how it is written."""
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or error.pos + _LONGEST_TOKEN > len(self._text)
                if is_cut and self._read_on():
                    continue
                self._at = error.pos
                raise self._damaged(error.msg.removesuffix(" at").removesuffix(" starting"), is_cut) from None
            except RecursionError:
                remedy = "A value is nested too deeply. Export flat records."
                raise self._file.error(causes.PAST_LIMIT, remedy, self.line) from None
            if end + _LONGEST_TOKEN <= len(self._text) or not self._read_on():
                written, self._at = self._text[self._at : end], end
                return value, written

    def elements(self) -> Iterator[None]:
        """Stops before each element of the array that comes next. The caller reads it."""
        return self._parts("[", "]")

    def keys(self) -> Iterator[str]:
        """Those of the object that comes next. The caller reads each one's value."""
        for _ in self._parts("{", "}"):
            if self.peek() != '"':
                raise self._damaged("Expecting a key in double quotes", not self.peek())
            key = self.value()[0]
            self._take(":")
            yield key

    def _parts(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() == closing:
            self._take(closing)
            return
        yield
        while self._take(f",{closing}") == ",":
            yield

    def _take(self, signs: str) -> str:
        if not (sign := self.peek()) or sign not in signs:
            raise self._damaged(f"Expecting {' or '.join(map(repr, signs))}", not sign)
        self._at += 1
        return sign

    def _read_on(self) -> bool:
        rest, line = self._text[self._at :], self.line
        if len(rest) > blocks.MAX_ROW_BYTES:
            limit = f"A record or value is longer than the limit of {blocks.MAX_ROW_BYTES // MEGABYTE} MB."
            raise self._file.error(causes.PAST_LIMIT, f"{limit} Export an array of flat records.", line)
        if piece := next(filter(None, self._pieces), ""):
            self._text, self._at, self._counted = rest + piece, 0, 0
        return bool(piece)

    def _damaged(self, reason: str, is_at_end: bool) -> MessageError:
        near = self._text[max(0, self._at - 30) : self._at + 10].strip()
        cause = "is damaged or cut short" if is_at_end else "is damaged"
        message = f"The JSON {cause} ({reason}, near {near!r}). Export or copy it again."
        return self._file.error(causes.DAMAGED_FILE, message, self.line)
