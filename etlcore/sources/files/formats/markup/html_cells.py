"""What a cell of an HTML table holds, with what Excel, SAP and LibreOffice say about it in attributes."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from etlcore.sources.files.formats.grids.book import Failed
from etlcore.sources.files.formats.markup import values
from etlcore.sources.files.formats.markup.tags import attributes_of, unescaped

BREAK = "\x1e"  # Stands for a line break that the page shows, as those in its text are only spaces.

_MOST_CLASSES = 100_000
_SPACE = re.compile(r"[ \t\r\n\f]+")
_FORMAT = re.compile(
    r"""mso-number-format\s*:\s*(?:"((?:\\.|[^"\\]){0,999})"|'([^']*)'|((?:\\.|[^;\\]){0,999}))"""
)
_CSS_ESCAPE = re.compile(r"\\(?:([0-9A-Fa-f]{4})|(.))")
_HIDDEN = re.compile(r"(?i)display\s*:\s*none")
_ERROR = re.compile(r"#(N/[AD]|NV|[¡¿]?[^\W\da-z]{2,12}(/0)?[!?]|##+)|(Err|Fehler) ?:\d{3}")
# Keeps a cell's own value out of the attributes that many cells share.
_OWN_VALUE = re.compile(r"""(?i)\s(x:num|x:str|sdval)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S*))""")


class Traits(NamedTuple):
    columns: int
    rows: int
    code: str  # Its number format.
    kind: str  # The attribute that says that it is an error or a truth value.
    is_overflow: bool  # Excel spans the cells that a long text runs into, which are not merged.


class Cells:
    """Holds what a file says about all its cells."""

    def __init__(self) -> None:
        self.epoch = values.EPOCH_1900
        self.is_from_spreadsheet = False
        self._codes: dict[str, str] = {}  # By class.
        self._traits = lru_cache(maxsize=4096)(self._find_traits)

    def add_styles(self, css: str) -> None:
        for selectors, rules in _rules(css):
            if (code := _format_in(rules)) is not None and len(self._codes) < _MOST_CLASSES:
                self._codes |= dict.fromkeys(re.findall(r"\.([\w-]+)\s*(?:,|$)", selectors), code)
        self._traits.cache_clear()

    def read(self, attributes: str, written: str) -> tuple[Any, Traits]:
        own = _OWN_VALUE.search(attributes)
        traits = self._traits(attributes[: own.start()] + attributes[own.end() :] if own else attributes)
        shown = shown_text(written)
        if traits.kind == "x:err" or (
            shown[:1] in "#EF" and self._shows_no_value(shown, own[1] if own else "")
        ):
            return Failed(shown or "an error"), traits
        if not own or not (stated := unescaped(own[2] or own[3] or own[4] or "")):
            return shown, traits
        if own[1].lower() == "x:str":
            return stated if shown.startswith("'") else stated.removeprefix("'"), traits
        if traits.kind == "boolean":
            return stated != "0", traits
        if shown[:1] == "0" and shown[1:].isdigit() and not traits.code:
            return shown, traits  # Its format lies in a style sheet that is not at hand.
        number = stated.replace(",", ".") if own[1].lower() == "sdval" else stated
        value = values.number_value(number, traits.code, shown, self.epoch)
        return (shown or stated) if value is None else value, traits

    def hides(self, name: str, attributes: str) -> bool:
        """Whether an element's text is no part of its cell. Excel hides the end of a long text."""
        if name == "comment" or "msocom" in attributes:
            return True
        return not self.is_from_spreadsheet and is_hidden(attributes)

    def _shows_no_value(self, shown: str, attribute: str) -> bool:
        """LibreOffice gives an error the value 0. A column that is too narrow hides a sound one."""
        if not attribute:
            return self.is_from_spreadsheet and bool(_ERROR.fullmatch(shown))
        return attribute.lower() != "x:str" and "##" not in shown and bool(_ERROR.fullmatch(shown))

    def _find_traits(self, written: str) -> Traits:
        attributes = attributes_of(written)
        style, kind = attributes.get("style", ""), "x:err" if "x:err" in attributes else ""
        if (code := _format_in(style)) is None:
            classes = attributes.get("class", "").split()
            code = next((self._codes[name] for name in classes if name in self._codes), "")
        if stated := "".join(attributes.get("sdnum", "").split(";", 2)[2:]):
            code, kind = (
                _from_libreoffice(stated),
                "boolean" if stated in ("BOOLEAN", "WAHRHEITSWERT") else kind,
            )
        columns, rows = (_span(attributes.get(name, "")) for name in ("colspan", "rowspan"))
        return Traits(columns, rows, code, kind, "mso-ignore:colspan" in style)


def is_hidden(attributes: str) -> bool:
    return "none" in attributes and bool(_HIDDEN.search(attributes))


def shown_text(written: str) -> str:
    shown = unescaped(_SPACE.sub(" ", written))
    if BREAK in shown:
        shown = "\n".join(line.strip(" ") for line in shown.split(BREAK))
    return shown.replace("\xa0", " ").strip()


def _rules(css: str) -> Iterator[tuple[str, str]]:
    for rule in css.split("}"):
        selectors, _, rules = rule.rpartition("{")
        yield selectors[-1000:], rules


def _format_in(rules: str) -> str | None:
    if not (found := _FORMAT.search(rules)):
        return None
    written = (found[1] or found[2] or found[3] or "").strip()
    code = _CSS_ESCAPE.sub(lambda escape: escape[2] or chr(int(escape[1], 16)), written)
    return values.format_code(code.encode(errors="replace").decode())


def _from_libreoffice(code: str) -> str:
    """It writes a format with the marks of its language, as in #.##0,00."""
    if code.lower() in ("standard", "general"):
        return ""
    has_comma = re.search(r"0,[0#]{1,2}(?![0#])|0,0+|#\.##0", code)
    return values.format_code(code.translate(str.maketrans(".,", ",.")) if has_comma else code)


def _span(written: str) -> int:
    digits = re.match(r"\s*0*([0-9]{1,12})", written)
    return max(1, int(digits[1])) if digits else 1
