"""The number styles of an OpenDocument workbook, written as Excel's number formats."""

from functools import cache
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_NUMBER = "{urn:oasis:names:tc:opendocument:xmlns:datastyle:1.0}"
_KINDS = tuple(f"{_NUMBER}{kind}-style" for kind in ("number", "currency", "percentage", "text"))
_MOST_DIGITS = 100
_MOST_PARENTS = 20


class OdsStyles:
    def __init__(self, archive: ZipFile) -> None:
        self._cells: dict[str, Element] = {}
        self._numbers: dict[str, Element] = {}
        self.number_format = cache(self._number_format)
        if "styles.xml" in archive.namelist():
            self.add(fromstring(archive.read("styles.xml")))

    def add(self, styles: Element) -> None:
        for each in styles.iter():
            if each.tag in _KINDS:
                self._numbers[each.get(_STYLE + "name", "")] = each
            elif each.tag == _STYLE + "style" and each.get(_STYLE + "family") == "table-cell":
                self._cells[each.get(_STYLE + "name", "")] = each

    def _number_format(self, cell_style: str) -> str:
        """Empty for a style that shows a number as it is."""
        for _ in range(_MOST_PARENTS):
            if (style := self._cells.get(cell_style)) is None:
                break
            if name := style.get(_STYLE + "data-style-name"):
                return self._sections(name)
            cell_style = style.get(_STYLE + "parent-style-name", "")
        return ""

    def _sections(self, name: str) -> str:
        if (style := self._numbers.get(name)) is None:
            return ""
        sections = [
            f"[{each.get(_STYLE + 'condition', '').removeprefix('value()')}]{_section(other)}"
            for each in style.iterfind(_STYLE + "map")
            if (other := self._numbers.get(each.get(_STYLE + "apply-style-name", ""))) is not None
        ]
        code = ";".join([*sections, _section(style)])
        return "" if code in ("General", "@") else code


def _section(style: Element) -> str:
    signs = {"scientific-number": "0.00E+00", "fraction": "?/?", "text-content": "@"}
    code = ""
    for part in style:
        kind = part.tag.removeprefix(_NUMBER)
        if kind == "number":
            code += _digits(part)
        elif kind == "currency-symbol":
            code += f"[${part.text}]"
        elif kind == "text":
            code += _literal(part)
        else:
            code += signs.get(kind, "")
    return code + ("%" if style.tag == _NUMBER + "percentage-style" else "")


def _digits(number: Element) -> str:
    def count(element: Element, name: str) -> int:
        return min(int(element.get(_NUMBER + name, 0)), _MOST_DIGITS)

    texts = {count(each, "position"): _literal(each) for each in number.iterfind(_NUMBER + "embedded-text")}
    least, decimals = count(number, "min-integer-digits"), count(number, "decimal-places")
    if _NUMBER + "decimal-places" not in number.attrib and least <= 1 and not texts:
        return "General"
    places = range(max(least, max(texts, default=0) + 1))
    whole = "".join(("0" if at < least else "#") + texts.get(at, "") for at in reversed(places))
    grouping = "#,##" if number.get(_NUMBER + "grouping") == "true" else ""
    return grouping + whole + ("." + "0" * decimals if decimals else "")


def _literal(element: Element) -> str:
    return '"' + (element.text or " ").replace('"', '"\\""') + '"'
