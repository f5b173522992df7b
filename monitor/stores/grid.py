"""Rows of a store or a package as the cells of a table."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from urllib.parse import urlencode

import pyarrow as pa

from etlcore.casting import as_text
from etlcore.fields import Structure
from etlcore.formulas.reference.amounts import AmountWriter
from etlcore.stores.browsing import Browsed

LONGEST_CELL = 500


@dataclass(frozen=True)
class Cell:
    text: str
    is_number: bool = False


@dataclass(frozen=True)
class Row:
    cells: list[Cell]
    key_query: str = ""


def body_rows(rows: pa.Table, structure: Structure, amounts: AmountWriter) -> list[Row]:
    keys = {name: as_text(rows[name]).to_pylist() for name in structure.key}
    columns = [
        _figure_cells(rows, structure, name, amounts)
        if name in structure.key_figures
        else text_cells(rows[name])
        for name in rows.column_names
    ]
    return [
        Row(list(cells), urlencode({name: texts[index] or "" for name, texts in keys.items()}))
        for index, cells in enumerate(zip(*columns, strict=True))
    ]


def total_rows(browsed: Browsed, structure: Structure, amounts: AmountWriter) -> list[Row]:
    """One for each currency or unit, which stands in its own column."""
    by_unit: dict[str, dict[str, Cell]] = defaultdict(dict)
    for total in browsed.totals:
        field = structure[total.field]
        text = amounts.trimmed(_grouped(total.value), field.currency and total.unit)
        by_unit[total.unit][field.name] = Cell(text, is_number=True)
        if unit := structure.find(field.currency or field.unit):
            by_unit[total.unit][unit.name] = Cell(total.unit)
    names = browsed.rows.column_names
    return [Row([by_unit[unit].get(name, Cell("")) for name in names]) for unit in sorted(by_unit)]


def text_cells(column: pa.ChunkedArray) -> list[Cell]:
    return [Cell(_shortened(text or ""), _is_number(column.type)) for text in as_text(column).to_pylist()]


def _figure_cells(rows: pa.Table, structure: Structure, name: str, amounts: AmountWriter) -> list[Cell]:
    """Only key figures are grouped: a year or an id is no quantity."""
    currency = structure.find(structure[name].currency)
    currencies = rows[currency.name].to_pylist() if currency else [""] * rows.num_rows
    values = zip(rows[name].to_pylist(), currencies, strict=True)
    return [Cell(amounts.trimmed(_grouped(value), each), is_number=True) for value, each in values]


def _is_number(column: pa.DataType) -> bool:
    return pa.types.is_integer(column) or pa.types.is_decimal(column) or pa.types.is_floating(column)


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…"


def _grouped(value: Decimal | float | None) -> str:
    if value is None:
        return ""
    return f"{value:,f}" if isinstance(value, Decimal) else f"{value:,}"
