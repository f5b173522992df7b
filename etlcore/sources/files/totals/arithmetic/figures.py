"""The columns that a total could add up, and their cells as floats.

Floats only tell whether a row is a sum. No value that is loaded comes from here.
"""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import byte_lengths, bytes_of
from etlcore.fields import Field, FieldType, Structure
from etlcore.staging.notation.canonical import Notation

_ID_NAME = re.compile(r"(?i:(^|_)(id|key|code|no|nr|doc|document|line|item|year|period))$|[a-z]I[dD]$")
_COUNT_NAME = re.compile(r"(?i)qty|quantity|amount|count$|menge|anzahl|betrag")
_RATIO_NAME = re.compile(
    r"(?i)price|preis|prix|rate|kurs|percent|pct|prozent|ratio|avg|average|balance|saldo"
)
_NUMBER = r"^-?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]{1,2})?$"
_AMOUNT = r"[0-9][.,][0-9]{1,2}[-)]?$"
_ANY_NUMBER = FieldType("dec", 38, 6)


@dataclass(frozen=True)
class Figure:
    column: int  # Among the fields and then the undeclared columns.
    field: Field
    is_declared: bool = True  # As a number. Any other may as well be a code.

    @property
    def is_whole(self) -> bool:
        return self.field.type.kind == "int"

    @property
    def precision(self) -> float:
        """Figures that differ by less are equal."""
        return 1e-7 if self.field.type.kind == "float" else 0.49 * 10.0**-self.field.type.scale

    def values(self, cells: pa.Array, notation: Notation) -> np.ndarray:
        """NaN where a cell is empty or no number."""
        is_filled = byte_lengths(cells) > 0
        if is_filled.all():
            return self._filled_values(cells, notation)
        values = np.full(len(cells), np.nan)
        values[is_filled] = self._filled_values(cells.filter(is_filled), notation)
        return values

    def _filled_values(self, cells: pa.Array, notation: Notation) -> np.ndarray:
        notation = notation._replace(own=None)  # An undeclared column has a mark of its own too.
        if not any(map(str.isdigit, "".join(notation.empty_values))):  # Or a number may stand for none.
            with suppress(pa.ArrowInvalid):
                values = _plain_values(cells, notation.decimal_of(self.field))
                if np.isfinite(values).all():
                    return values
        texts = notation.canonical(cells, self.field)
        numbers = pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, None)
        return numbers.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _plain_values(cells: pa.Array, decimal: str) -> np.ndarray:
    """Several times as quick as reading every notation."""
    data, ends = bytes_of(cells), np.cumsum(byte_lengths(cells))
    is_kept = data != ord("," if decimal == "." else ".")
    is_negative = data[ends - 1] == ord("-")
    if (data[ends[is_negative] - 2] == ord(decimal)).any():
        return np.full(len(cells), np.nan)  # The dash of 5.- is no sign.
    is_kept[ends[is_negative] - 1] = False
    if is_kept.all() and decimal == ".":
        return cells.cast(pa.float64()).to_numpy()
    data = data[is_kept]
    data[data == ord(",")] = ord(".")
    bounds = np.append(0, np.cumsum(is_kept, dtype=np.int32)[ends - 1]).astype(np.int32)
    values = pa.StringArray.from_buffers(len(cells), pa.py_buffer(bounds), pa.py_buffer(data)).cast(
        pa.float64()
    )
    return np.where(is_negative, -values.to_numpy(), values.to_numpy())


def declared_figures(structure: Structure) -> list[Figure]:
    """The likeliest to be added up come first."""
    figures = [
        Figure(column, field)
        for column, field in enumerate(structure)
        if field.is_key_figure and not _is_identifier(field, column, structure)
    ]
    return sorted(figures, key=lambda each: (bool(_RATIO_NAME.search(each.field.name)), each.is_whole))


def _is_identifier(field: Field, column: int, structure: Structure) -> bool:
    if field.type.kind != "int" or len(structure.fields) == 1:
        return False
    is_first = column == 0 and not _COUNT_NAME.search(field.name)
    return is_first or field.name in structure.key or bool(_ID_NAME.search(field.name))


def further_figures(structure: Structure, columns: list[pa.Array], notation: Notation) -> list[Figure]:
    """Undeclared columns of numbers, and amounts that are read as text: a total adds those up too."""
    figures = []
    for column, cells in enumerate(columns):
        field = structure.fields[column] if column < len(structure.fields) else None
        cells = cells[:200].filter(byte_lengths(cells[:200]) > 0)
        if not len(cells) or (field and field.type.kind not in ("text", "char")):
            continue
        amounts = cells.filter(pc.match_substring_regex(cells, _AMOUNT))
        if field and not len(amounts):
            continue
        decimal = re.findall("[.,]", amounts[0].as_py())[-1] if len(amounts) else notation.decimal or None
        name = field.name if field else "an undeclared column"
        figure = Figure(column, Field(name, _ANY_NUMBER, decimal=decimal), is_declared=False)
        if np.isfinite(figure.values(cells, notation)).mean() > 0.7:
            figures.append(figure)
    return figures
