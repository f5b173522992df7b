"""What is said of a column that a source's earlier files did not have."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pyarrow.compute as pc

from etlcore.definitions.sources import FileSource
from etlcore.fields import DEFECT, FieldType, Structure
from etlcore.fitting import as_text, quoted
from etlcore.growth.roles import FIGURE_HINTS
from etlcore.messages import EXAMPLES, MessageError, MessageLog
from etlcore.sources.formats.headers import folded
from etlcore.sources.preview import preview
from etlcore.sources.proposal import EXAMINED_CELLS
from etlcore.sources.proposing.names import hint_of

_LONGEST_NAME = 80
_SIDES = (
    {"s", "h"},
    {"d", "c"},
    {"dr", "cr"},
    {"debit", "credit"},
    {"soll", "haben"},
    {"+", "-"},
    {"1", "-1"},
)
_SIDE_NAME = re.compile(
    r"debit|credit|soll|haben|sign|vorzeichen|side|indicator|shkzg|drcr|^(d/?c|s/?h|dr/cr)"
)
_CURRENCY_NAME = re.compile(r"curr|^ccy|^cur$|währung|waehrung|waers|whrg|devise|moneda|valuta")
_COMMON_CURRENCIES = {
    "eur",
    "usd",
    "gbp",
    "chf",
    "jpy",
    "cny",
    "cad",
    "aud",
    "sek",
    "nok",
    "dkk",
    "pln",
    "inr",
}


@dataclass(frozen=True)
class NewColumn:
    header: str
    name: str  # For its field.
    type: str = "text"
    is_figure: bool = False
    meaning: str = ""  # What it says of the amounts, if their total is wrong without it.
    examples: Sequence[str] = ()

    def content(self) -> dict[str, object]:
        return asdict(self)


def described(
    source: FileSource, fields: Structure, path: Path, headers: Sequence[str]
) -> Iterator[NewColumn]:
    """With the types that the wizard would propose."""
    try:
        seen = preview(source, path, MessageLog(), EXAMINED_CELLS)
        proposed = {folded(spec.column or name): (name, spec) for name, spec in seen.fields.items()}
        rows = seen.rows.filter(seen.rows[DEFECT].is_null())
    except MessageError:  # Without fields to look for, it may not find the header. A text holds anything.
        proposed = {}
    for header in headers:
        column = NewColumn(header, _field_name(header))
        if folded(header) in proposed:
            name, spec = proposed[folded(header)]
            cells, field_type = as_text(rows[name]), FieldType.parse(str(spec.type))
            values = pc.unique(cells.filter(pc.not_equal(cells, "")))[:100].to_pylist()
            is_figure = field_type.is_number and (field_type.kind != "int" or hint_of(header) in FIGURE_HINTS)
            meaning = _meaning(header, {value.casefold() for value in values}) if fields.key_figures else ""
            examples = list(map(quoted, values[:EXAMPLES]))
            column = replace(
                column, type=str(field_type), is_figure=is_figure, meaning=meaning, examples=examples
            )
        yield column


def _field_name(header: str) -> str:
    name = re.sub(r"[\W_]+", "_", header)[:_LONGEST_NAME].strip("_")
    return name if name.isidentifier() else f"COLUMN_{name}"


def _meaning(header: str, values: set[str]) -> str:
    is_worded = values in _SIDES[2:5]
    if is_worded or (values in _SIDES and _SIDE_NAME.search(folded(header))):
        return "tells debits from credits"
    if len(values) > 1 and (_CURRENCY_NAME.search(folded(header)) or values <= _COMMON_CURRENCIES):
        return "has several currencies" if all(len(value) <= 3 for value in values) else ""
    return ""
