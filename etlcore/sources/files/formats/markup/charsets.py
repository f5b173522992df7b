"""Reads markup in the character set that it declares, unless its bytes show another."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from etlcore.sources.files.formats.markup.grid import Limits
from etlcore.sources.files.formats.text import blocks
from etlcore.sources.files.formats.text.code_pages import WESTERN
from etlcore.sources.files.source_file import MEGABYTE, SourceFile

_DECLARED = re.compile(
    rb"""(?i)<(?:meta\b[^<>]{0,200}?charset|\?xml\b[^<>]{0,80}?encoding)\s*=\s*["']?([\w-]+)"""
)
# Windows writes its own, wider code page under these names.
_WIDER = {"iso8859-1": WESTERN, "gb2312": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949"}
_ASCII = "<a b='+\\~'>"


def read_markup(file: SourceFile, limits: Limits, declared: str = "") -> Iterator[str]:
    """Its text, piece by piece. `declared` is what a MIME header says."""
    encoding = file.source.encoding or _encoding(file, declared)
    size = 0
    for piece in blocks.read_text(
        replace(file, source=file.source.model_copy(update={"encoding": encoding}))
    ):
        limits.check_size(size := size + len(piece))
        yield piece


def _encoding(file: SourceFile, declared: str) -> str:
    """Empty to find it as for any text. Programs declare UTF-8, Latin-1 or UTF-16 whatever they write."""
    with file.open() as stream:
        head = stream.read(MEGABYTE)
        if head.startswith((codecs.BOM_UTF8, *blocks.UTF16_MARKS)):
            return ""
        found = _DECLARED.search(head)
        name = next(filter(None, map(_codec, (declared, found[1].decode() if found else ""))), "")
        if name == WESTERN:
            chunks = iter(partial(stream.read, MEGABYTE), b"")
            sample = next((chunk for chunk in chunks if not chunk.isascii()), b"") if head.isascii() else head
            with suppress(UnicodeError):
                codecs.utf_8_decode(sample, "strict", len(sample) < MEGABYTE)
                return ""
    return "" if name == "utf-8" else name


def _codec(label: str) -> str:
    with suppress(LookupError, ValueError):
        name = codecs.lookup(label.lower().removeprefix("x-")).name
        if name != "ascii" and _ASCII.encode(name) == _ASCII.encode():
            return _WIDER.get(name, name)
    return ""
