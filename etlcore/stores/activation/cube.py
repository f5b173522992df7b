"""Activating a cube. Each request's totals are kept apart, so that any request can be taken out."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import pyarrow as pa

from etlcore.fields import RECORDMODE, WRITES, Field, Structure
from etlcore.storage.duckdb_connection import Database, connect, quote, quote_all, stream
from etlcore.storage.files import Storage
from etlcore.stores.activation.fold import FIRST_DELIVERED, Fold, largest
from etlcore.stores.activation.incoming import select_incoming
from etlcore.stores.layout import REQUEST, spelling
from etlcore.stores.parts import PartWriter
from etlcore.stores.selects import select_parts
from etlcore.stores.state import Output, Part
from etlcore.stores.widths import WIDE_ROW_BYTES, typical_width

CUBE_MODE = "A"

_SAFE_DIGITS = 26  # A trillion such numbers fit 38 digits.


def added_parts(database: Database, writer: PartWriter, output: Output) -> list[Part]:
    incoming = select_incoming(writer.storage, writer.structure, [output])
    return [
        writer.write(rows.append_column(REQUEST, pa.repeat(output.request, rows.num_rows)), CUBE_MODE)
        for rows in _totals(database, writer.structure, incoming, typical_width(writer.storage, output.files))
    ]


def check_totals(storage: Storage, structure: Structure, parts: Sequence[Part]) -> None:
    """Raises if a key's total over all requests does not fit."""
    if may_overflow(structure, parts):
        with connect(storage) as database:
            rows = select_parts(database, storage, parts, structure)
            for _ in _totals(database, structure, rows, typical_width(storage, parts)):
                pass


def has_cleared_keys(storage: Storage, structure: Structure, parts: Sequence[Part]) -> bool:
    """Whether it hides a key, as all of that key's totals are zero."""
    if not parts:
        return False
    is_zero = " AND ".join(f"coalesce(sum({quote(name)}), 0) = 0" for name in structure.key_figures)
    with connect(storage) as database:
        rows = select_parts(database, storage, parts, structure)
        sql = f"SELECT 1 FROM ({rows}) GROUP BY {quote_all(structure.key)} HAVING {is_zero} LIMIT 1"
        return bool(database.execute(sql).fetchall())


def may_overflow(structure: Structure, parts: Sequence[Part]) -> bool:
    """Reads no file. The ranges nearly always prove that every total fits."""
    figures = [structure[name] for name in structure.key_figures]
    return any(_greatest_total(parts, field) > Fraction(largest(field)) for field in figures)


def _greatest_total(parts: Sequence[Part], field: Field) -> Fraction:
    """A request has one row for each key."""
    greatest: dict[int, Fraction] = {}
    for part in parts:
        bounds = part.ranges.get(spelling(part.fields, field) or "")
        # A merged part has no range if some of its rows are older than the field.
        unknown = Fraction(largest(field)) if spelling(part.fields, field) else Fraction(0)
        size = max(abs(Fraction(bound)) for bound in bounds) if bounds else unknown
        for request in part.requests:
            greatest[request] = max(size, greatest.get(request, size))
    return sum(greatest.values(), Fraction(0))


def _totals(database: Database, structure: Structure, rows: str, width: int) -> Iterator[pa.Table]:
    """Where DuckDB's sums are exact and cannot overflow, they spare it sorting every row."""
    types = {name: structure[name].type for name in structure.key_figures}
    if width < WIDE_ROW_BYTES and all(
        each.kind == "int" or (each.kind == "dec" and each.length <= _SAFE_DIGITS) for each in types.values()
    ):
        sums = (
            f"sum({quote(name)})::DECIMAL(38, {each.scale}) AS {quote(name)}" for name, each in types.items()
        )
        rows = f"SELECT {', '.join([*map(quote, structure.key), *sums])} FROM ({rows}) GROUP BY ALL"
    sql = f"""
        SELECT {quote_all(structure.names)}, '' AS {RECORDMODE}, {FIRST_DELIVERED} AS {WRITES}
        FROM ({rows}) ORDER BY {quote_all(structure.key)}"""
    fold = Fold(structure, [dict.fromkeys(structure.key_figures, "sum")])
    return (keys.after for keys in fold.outcomes(stream(database, sql, width)) if keys.after.num_rows)
