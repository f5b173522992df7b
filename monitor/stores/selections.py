"""The filters of a store's grid as a selection, where both mean the same rows."""

from collections.abc import Mapping

import pyarrow as pa

from etlcore.definitions.loads import Selection
from etlcore.errors import LoadlightError
from etlcore.fields import Field, Structure
from etlcore.stores.browsing import COMPARISON, RANGE, is_whole_value
from etlcore.transform.filters import FieldFilter, bound

_OPTIONS = {"=": "EQ", "<>": "NE", "<": "LT", "<=": "LE", ">": "GT", ">=": "GE"}


def as_selection(structure: Structure, filters: Mapping[str, str]) -> dict[str, tuple[Selection, ...]] | None:
    """None unless every filter has its equal, as leaving one out would select more."""
    found = {}
    for name, text in filters.items():
        field = structure.find(name)
        line = field and _line(field, text.strip())
        if not (field and line and _treats_empty_alike(field, line)):
            return None
        found[field.name] = (line,)
    return dict(found)


def _line(field: Field, text: str) -> Selection | None:
    """The grid looks for a part of a text, in any letter case, which no selection does."""
    if comparison := COMPARISON.fullmatch(text):
        return Selection.model_validate({"option": _OPTIONS[comparison[1]], "low": comparison[2].strip()})
    if ends := RANGE.fullmatch(text):
        return Selection(option="BT", low=ends[1].strip(), high=ends[2].strip())
    is_exact = not field.type.is_text and (field.type.is_number or is_whole_value(field, text))
    return Selection(low=text) if is_exact else None


def _treats_empty_alike(field: Field, line: Selection) -> bool:
    """A selection takes an empty number for 0, and an empty date for the earliest. The grid does not."""
    if field.type.kind in ("char", "text"):
        return True
    try:
        empty = pa.nulls(1, bound(line.low, field.type).type)
        passes = field.type.is_text or FieldFilter(field.type, [line]).passes(empty)[0].as_py()
    except LoadlightError:
        return False
    return bool(line.low) and (field.type.is_text or passes == (line.option == "NE"))
