"""The lines of a selection in a form, as ui/selection_line.html shows and sends them."""

from collections.abc import Iterable, Mapping, Sequence

from django.http import QueryDict
from pydantic import ValidationError

from etlcore.definitions.loads import Selection
from etlcore.errors import LoadlightError

Line = dict[str, str]
OPTIONS = {
    "EQ": "equal to",
    "NE": "not equal to",
    "GT": "greater than",
    "GE": "at least",
    "LT": "less than",
    "LE": "at most",
    "BT": "between",
    "NB": "not between",
    "CP": "matches pattern",
    "NP": "does not match",
}
_PARTS = ("field", "sign", "option", "low", "high")


def sent_lines(data: QueryDict) -> list[Line]:
    parts = zip(*(data.getlist(part) for part in _PARTS), strict=False)
    return [dict(zip(_PARTS, line, strict=True)) for line in parts]


def lines_of(selection: Mapping[str, Sequence[Selection]]) -> list[Line]:
    return [{"field": field, **dict(line)} for field, own in selection.items() for line in own]


def selection_of(lines: Iterable[Line]) -> dict[str, tuple[Selection, ...]]:
    found: dict[str, tuple[Selection, ...]] = {}
    for line in lines:
        try:
            own = Selection.model_validate({part: line[part] for part in _PARTS[1:]})
        except ValidationError as error:
            raise LoadlightError("The selections did not arrive whole. Reload the page.") from error
        found[line["field"]] = (*found.get(line["field"], ()), own)
    return found
