"""Splits HTML into texts and tags.

Parsers that build a tree close what is left open, and so hide that a file is cut short. The standard
library's tokenizer takes several times as long, and quadratic time on some broken tags.
"""

import html
import re
from collections.abc import Iterable, Iterator

from etlcore.messages import MessageError
from etlcore.sources.files import causes
from etlcore.sources.files.formats.markup.grid import Limits
from etlcore.sources.files.source_file import SourceFile

# The text before it, the tag's name with the slash of an end tag, and its attributes or a style's rules.
Token = tuple[str, str, str]

_TOKEN = re.compile(
    r"""([^<]*)<(?:
        (/?[a-zA-Z][^\s/>]*)(?=[\s/>])([^>=]*(?:=\s*(?:"[^"]*"|'[^']*'|(?![\s"']))[^>=]*){0,500})>
        | !--.*?--> | (?!!--)(?:[!?]|/(?![a-zA-Z]))[^>]*> | ((?=[^a-zA-Z!?/]))
    )""",
    re.VERBOSE | re.DOTALL,
)
_RAW_ENDS = {name: re.compile(rf"(?i)</{name}\s*>") for name in ("script", "style", "title")}
_ATTRIBUTE = re.compile(r"""([^\s=/"']+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S*)))?""")
_LONG_REFERENCE = re.compile(r"&(?=#[0-9]{20})")


def tokens(pieces: Iterable[str], limits: Limits) -> Iterator[Token]:
    rest = ""
    for piece in pieces:
        limits.check_piece(len(rest))
        rest, at = rest + piece, 0
        while found := _TOKEN.match(rest, at):
            before, name, attributes, lone_sign = found.groups()
            after = found.end()
            if name is None:
                yield before if lone_sign is None else f"{before}<", "", ""
            elif (name := name.lower()) in _RAW_ENDS and not attributes.endswith("/"):
                if not (end := _RAW_ENDS[name].search(rest, after)):
                    break
                yield before, name, rest[after : end.start()]
                after = end.end()
            elif "</t" in attributes and "<table" not in attributes:
                raise damaged(limits.file, "a tag is not closed, and swallows cells")
            else:
                yield before, name, attributes
            at = after
        rest = rest[at:]
    if "<" in rest:
        raise damaged(limits.file, "it ends inside a tag")


def attributes_of(written: str) -> dict[str, str]:
    found = (attribute.groups("") for attribute in _ATTRIBUTE.finditer(written))
    return {name.lower(): unescaped(double or single or bare) for name, double, single, bare in found}


def unescaped(written: str) -> str:
    if "&" not in written:
        return written
    # SAP pads with so many of the one that it pays to take them first.
    return html.unescape(_LONG_REFERENCE.sub("&amp;", written.replace("&nbsp;", "\xa0")))


def damaged(file: SourceFile, reason: str) -> MessageError:
    text = f"The web page is damaged or cut short ({reason}). Export or copy it again."
    return file.error(causes.DAMAGED_FILE, text)
