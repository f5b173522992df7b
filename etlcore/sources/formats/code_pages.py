"""Checks that text which is no UTF-8 is cp1252, as which nearly any bytes can be read."""

import codecs
import re
from collections.abc import Iterable, Iterator

import chardetng_py
import numpy as np

from etlcore.fitting import quoted
from etlcore.sources import causes
from etlcore.sources.formats import headers
from etlcore.sources.source_file import MEGABYTE, SourceFile

WESTERN = "cp1252"

_JUDGED_TOGETHER = 8 * MEGABYTE
_SAMPLES = 5000
_MOST_WORDS = 20_000
_REACH = 40  # Of a word, to either side of a byte in it.
_WORD = re.compile(rb"[A-Za-z\x80-\xff]{2,}")
# The detector is misled by signs that stand alone or nearly so, as in £23 and £m, and by € in a word.
_DETECTED_WORD = re.compile(rb"[A-Za-z\x81-\xff]{3,}")
# The detector knows only the code pages of the web. These two have their letters where cp1252 has signs.
_OLD_PAGES = ("cp850", "mac_roman")
_GARBLED = re.compile(
    r"""\ufffd | [a-z][ŠŽŒ] | [ŸÆ](?<=\w.)[a-z] | [A-Z][šžœ…][A-Z]  # Undefined, or the wrong letter case.
    | [^\W\d][‚„¤¢§¡ˆ˜›‡] | \w[€ƒ†‰‹“”•™£¥¿]\w | [aeiou]‘\w  # A sign within a word.
    | ^[™†šŽ][^\Waeiouy] | ^€(?![mb])[a-z]{3} | (?i:[^\Waeiouy][šž](?:[^\Waeiouy]|$))  # In place of a vowel.
    | [aeiou]áe | (?:[ao]|ei|Fu)á$ | [aeiou]–[aeiou][a-z]?$  # In place of ß or ñ.
    """,
    re.X,
)
_HALF_QUOTED = re.compile("^[‚„][a-z]|[a-z]”$")
# UTF-8 for a Latin letter, a common sign or a byte order mark, or for two characters of another script.
_UTF8 = re.compile(
    rb"[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\x84][\x80-\xbf]|\xef\xbb\xbf|(?:[\xc6-\xf4][\x80-\xbf]{1,3}){2}"
)


def checked_as_western(file: SourceFile, chunks: Iterable[bytes]) -> Iterator[bytes]:
    words: dict[bytes, None] = {}
    has_quotations = False
    for window in _windows(chunks):
        text, known = b"".join(window), len(words)
        _refuse_utf8(file, text)
        has_quotations = has_quotations or "“".encode(WESTERN) in text or "‘".encode(WESTERN) in text
        if known < _MOST_WORDS:
            words |= dict.fromkeys(_words(text))
        if len(words) > known:
            _refuse_other_page(file, list(words), has_quotations)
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


def _refuse_other_page(file: SourceFile, words: list[bytes], has_quotations: bool) -> None:
    """The detector often names the wrong other page, so its verdict is offered and not followed."""
    judged = _DETECTED_WORD.findall(b" ".join(word.removesuffix(b"\xa3") for word in words))
    likely = codecs.lookup(chardetng_py.detect(b" ".join(judged) + b" ")).name
    differing = [word for word in judged if _read(word, likely) != _read(word, WESTERN)]
    garbled = [word for word in words if _is_garbled(word, has_quotations)]
    mended = [word for word in garbled if any(_is_word(_read(word, page)) for page in _OLD_PAGES)]
    if len(mended) * 10 < len(words):  # Among many sound words, a few such are slips of typing.
        mended = []
    if not (mended or differing):
        return
    word = (mended or differing)[0]
    pages = [likely] * bool(differing) + [page for page in _OLD_PAGES if _is_word(_read(word, page))]
    if mended:
        pages.sort(key=lambda page: _merit([_read(each, page) for each in words]), reverse=True)
    text = (
        f"The text is not UTF-8, and looks more like {pages[0]} than {WESTERN}: a word is "
        f"{quoted(_read(word, pages[0]))} in the one and {quoted(_read(word, WESTERN))} in the other. "
        'Set the source\'s "encoding".'
    )
    remedies = [
        headers.offer(file, f"Read the files as {page}: {_read(word, page)}", "encoding", page)
        for page in (*pages, WESTERN)
    ]
    raise headers.refusal(file, causes.WRONG_ENCODING, text, None, *remedies)


def _read(word: bytes, page: str) -> str:
    return word.decode(page, "replace")


def _is_garbled(word: bytes, has_quotations: bool) -> bool:
    text = _read(word, WESTERN)
    return bool(_GARBLED.search(text) or (not has_quotations and _HALF_QUOTED.search(text)))


def _merit(words: list[str]) -> tuple[int, int]:
    return sum(map(_is_word, words)), sum(bool(re.search("(?i)[äöüßéñ]", word)) for word in words)


def _is_word(text: str) -> bool:
    return text.isalpha() and (text[1:].islower() or text.replace("ß", "").isupper())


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
