"""What is said of a column that a source's earlier files did not have."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text, quoted
from etlcore.fields import DEFECT, NOTATION, Field, FieldType, Structure
from etlcore.messages import EXAMPLES, MessageError, MessageLog
from etlcore.sources.files.formats.headers import folded
from etlcore.sources.files.proposing.preview import preview
from etlcore.sources.files.records import read_source
from etlcore.sources.files.safeguards.unread_columns import CURRENCY_NAME, SIDE_MARKS, SIDE_NAME, SIDE_WORDS
from etlcore.sources.files.spec import FileSource
from etlcore.staging.hints import hint_of
from etlcore.staging.typing import cast_unreported
from etlcore.transform.roles import FIGURE_HINTS
from etlcore.wider_types import for_numbers

_TEXT = FieldType("text")
_PREVIEWED_CELLS = 200_000
_MOST_VALUES = 100
_LONGEST_NAME = 80
_NEARLY_ALL = 0.9
_COMMON_CURRENCY = re.compile("eur|usd|gbp|chf|jpy|cny|cad|aud|sek|nok|dkk|pln|inr")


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
    source: FileSource, declared: Structure, paths: Sequence[Path], headers: Sequence[str]
) -> list[NewColumn]:
    """Each has the type that the wizard would propose, unless that would reject a record of these files."""
    proposed = {}
    with suppress(MessageError):  # Without fields to look for, it may not find the header.
        fields = preview(source, paths[-1], MessageLog(), _PREVIEWED_CELLS).fields
        proposed = {
            folded(spec.column or name): FieldType.parse(str(spec.type)) for name, spec in fields.items()
        }
    for types in (proposed, {}):
        trials = [
            _Trial(number, each, types.get(folded(each), _TEXT), declared.key_figures)
            for number, each in enumerate(headers)
        ]
        with suppress(MessageError):  # A new figure or date may leave the file's notation open.
            structure = replace(declared, fields=(*declared, *(each.field for each in trials)))
            for rows in read_source(source, structure, MessageLog(), paths):
                sound = rows.filter(rows[DEFECT].is_null())
                for trial in trials if sound.num_rows else ():
                    trial.read(sound)
            break
    return [trial.column() for trial in trials]


def fault_in_reading(source: FileSource, structure: Structure, paths: Sequence[Path]) -> str:
    """The first sentences of what would stop or hold a request over these files. Empty if nothing would."""
    log = MessageLog()
    try:
        for _ in read_source(source, structure, log, paths):
            pass
    except MessageError as error:
        log.add(error.message)
    text = next((each.text for each in log.kept if each.kind.type != "I"), "")
    return " ".join(re.split(r"(?<=\.) (?=[A-Z])", text)[:2])  # Its advice is for a request that has met it.


class _Trial:
    """A new column, read as its field would read it."""

    def __init__(self, number: int, header: str, proposed: FieldType, figures: Sequence[str]) -> None:
        self.field = Field(f"new column {number}", proposed, column=header, optional=True)
        self._type, self._values = proposed, dict[str, None]()
        self._rows = self._filled = 0
        self._figures = figures
        self._apart = dict.fromkeys(
            figures, 0
        )  # The filled rows of each figure that is never filled with it.

    def read(self, rows: pa.Table) -> None:
        name = self.field.name
        if len(self._values) < _MOST_VALUES:
            self._values |= dict.fromkeys(
                filter(None, as_text(rows[name]).unique()[:_MOST_VALUES].to_pylist())
            )
        if self._type.is_number and self._apart:
            self._count(rows)
        if self._type != _TEXT:
            structure = Structure(
                "", (replace(self.field, type=self._type, is_key_figure=self._type.is_number),)
            )
            cast, rounded = cast_unreported(rows.select([name, NOTATION]), structure, MessageLog())
            if cast.num_rows < rows.num_rows:
                self._type = _TEXT
            elif name in rounded:
                self._type = (
                    for_numbers(self._type, {each.before for each in rounded[name].values()}) or _TEXT
                )

    def _count(self, rows: pa.Table) -> None:
        own = _is_filled(rows[self.field.name])
        self._rows, self._filled = self._rows + rows.num_rows, self._filled + own.true_count
        for name in list(self._apart):
            other = _is_filled(rows[name])
            self._apart[name] += other.true_count
            if pc.and_(own, other).true_count:
                del self._apart[name]

    def _stands_in(self) -> str:
        """As when amounts move to another column, or are split into debits and credits."""
        names = (
            name for name, rows in self._apart.items() if rows + self._filled >= _NEARLY_ALL * self._rows
        )
        return next((f"has figures just where {name} has none" for name in names if self._filled), "")

    def column(self) -> NewColumn:
        header, kind = self.field.column, self._type.kind
        is_figure = self._type.is_number and (kind != "int" or hint_of(header) in FIGURE_HINTS)
        meaning = _meaning(header, {value.casefold() for value in self._values}) if self._figures else ""
        meaning = meaning or (self._stands_in() if is_figure else "")
        examples = list(map(quoted, list(self._values)[:EXAMPLES]))
        return NewColumn(header, _field_name(header), str(self._type), is_figure, meaning, examples)


def _is_filled(cells: pa.ChunkedArray) -> pa.Array:
    return pc.match_substring_regex(as_text(cells), "[1-9]").fill_null(False)


def _field_name(header: str) -> str:
    name = re.sub(r"[\W_]+", "_", header)[:_LONGEST_NAME].strip("_")
    return name if name.isidentifier() else f"COLUMN_{name}"


def _meaning(header: str, values: Collection[str]) -> str:
    if values in SIDE_WORDS or (values in SIDE_MARKS and SIDE_NAME.search(folded(header))):
        return "tells debits from credits"
    is_named = CURRENCY_NAME.search(folded(header)) and all(len(value) <= 3 for value in values)
    is_currency = is_named or all(map(_COMMON_CURRENCY.fullmatch, values))
    return "has several currencies" if is_currency and len(values) > 1 else ""
