"""Checks that text which is no UTF-8 is cp1252, as which nearly any bytes can be read."""

import codecs
import re
from collections.abc import Iterable, Iterator

import numpy as np

from etlcore.casting import quoted
from etlcore.sources.files import causes
from etlcore.sources.files.source_file import MEGABYTE, SourceFile

WESTERN = "cp1252"

_JUDGED_TOGETHER = 8 * MEGABYTE
_SAMPLES = 5000
_MOST_WORDS = 20_000
_REACH = 40  # Of a word, to either side of a byte in it.
# The detector is misled by signs such as £, an apostrophe or a dash, so words end where those usually stand.
_USUAL_SIGNS = (
    rb"[\x85\x92]",  # An ellipsis or an apostrophe, anywhere.
    rb"(?<![A-Za-z])[\x91\x93\x96\x97\xa3]|[\x80\x91\x93\xa3](?![A-Za-z])",  # Not within a word.
    rb"[\x96\x97](?=[A-Z]|[a-z]{3})|\x97(?=[a-z]{2})",  # A dash between words.
    rb"\x84(?<![A-Za-z].)(?=[ -~\xc0-\xff]*[\x93\x94])",  # A German quotation.
    rb"(?<=[0-9])\xa0|[\x99\xae](?<=[a-z].)",  # A hard space after a number, or a trademark.
)
_SIGN = rb"(?<![\x80-\xff])(?:%b)(?![\x80-\xff])" % b"|".join(_USUAL_SIGNS)
_WORD = re.compile(rb"(?:(?!%b)[A-Za-z\x80-\xff]){3,}|[A-Za-z][\x81-\x8f]|[\xc0-\xff]{2}" % _SIGN)
_PAGES = (
    *(WESTERN, "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp850", "cp852", "cp866", "mac_roman", "cp932", "cp949", "gb18030", "big5"),
)
# A few Western words often look slightly more like another page. Foreign ones look far more so.
_LIKELIER_BY = 1.8
_OFFERED = 3
# UTF-8 for a Latin letter, a common sign or a byte order mark, or for two characters of another script.
_UTF8 = re.compile(
    rb"[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\x84][\x80-\xbf]|\xef\xbb\xbf|(?:[\xc6-\xf4][\x80-\xbf]{1,3}){2}"
)


def checked_as_western(file: SourceFile, chunks: Iterable[bytes]) -> Iterator[bytes]:
    words: dict[bytes, None] = {}
    for window in _windows(chunks):
        text, known = b"".join(window), len(words)
        _refuse_utf8(file, text)
        if known < _MOST_WORDS:
            words |= dict.fromkeys(_words(text))
        if len(words) > known:
            _refuse_other_page(file, list(words))
        yield from window


def _windows(chunks: Iterable[bytes]) -> Iterator[list[bytes]]:
    window, size = [], 0
    for chunk in chunks:
        window.append(chunk)
        if (size := size + len(chunk)) >= _JUDGED_TOGETHER:
            yield window
            window, size = [], 0
    yield window


def _words(text: bytes) -> Iterator[bytes]:
    places = np.flatnonzero(np.frombuffer(text, np.uint8) > 127)
    for place in places[:: len(places) // _SAMPLES + 1].tolist():
        near = _WORD.finditer(text, max(place - _REACH, 0), place + _REACH)
        yield from (word[0] for word in near if word.start() <= place < word.end())


def _refuse_other_page(file: SourceFile, words: list[bytes]) -> None:
    """The detector often names the wrong other page, so its verdict is offered and not followed."""
    import chardet  # It takes a while to load, and most files are UTF-8.

    sample = b" ".join([b"", *words, b""])
    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_PAGES)
    ranked = {codecs.lookup(each["encoding"] or WESTERN).name: each["confidence"] for each in guesses}
    alike = [page for page in ranked if _read(sample, page) == _read(sample, WESTERN)]
    if max((ranked[page] for page in alike), default=0) * _LIKELIER_BY >= max(ranked.values()):
        return
    pages = [page for page in ranked if page not in alike][:_OFFERED]
    word = next((word for word in words if _read(word, pages[0]) != _read(word, WESTERN)), words[0])
    text = (
        f"The text is not UTF-8, and looks more like {pages[0]} than {WESTERN}: a word is "
        f"{quoted(_read(word, pages[0]))} in the one and {quoted(_read(word, WESTERN))} in the other. "
        'Set the source\'s "encoding".'
    )
    remedies = [
        file.setting(f"Read the files as {page}: {_read(word, page)}", "encoding", page)
        for page in (*pages, WESTERN)
    ]
    raise file.error(causes.WRONG_ENCODING, text, None, *remedies)


def _read(word: bytes, page: str) -> str:
    return word.decode(page, "replace")


def _refuse_utf8(file: SourceFile, text: bytes) -> None:
    data = np.frombuffer(text, np.uint8)
    high = np.flatnonzero(data[:-1] >= 0xC2)
    end = 0
    for place in high[(data[high + 1] & 0xC0) == 0x80].tolist():
        if place < end or not _UTF8.match(text, place):
            continue
        before = re.split(b"[\r\n]", text[max(place - _REACH, 0) : place])[-1]
        around = before + re.split(b"[\r\n]", text[place : place + _REACH])[0]
        end = place + len(around) - len(before)
        # A character may be cut at either end.
        if "\ufffd" not in (shown := around.decode(errors="replace").strip("\ufffd")):
            mixed = f"The file mixes encodings: it starts in {WESTERN}, but {quoted(shown)} is UTF-8."
            remedy = 'No "encoding" reads both. Save all of it in UTF-8, or load its parts as separate files.'
            raise file.error(causes.WRONG_ENCODING, f"{mixed} {remedy}")
