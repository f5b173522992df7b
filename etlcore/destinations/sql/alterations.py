"""The statements that let a table hold a destination's fields. None narrows or drops anything."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from etlcore.databases.writing.base import Dialect, Retyping
from etlcore.fields import INT_DIGITS, Field, FieldType


def alterations(dialect: Dialect) -> list[str]:
    """None for a table with another key or no column in common, as that is not the destination's table."""
    structure, columns = dialect.structure, dialect.columns()
    by_name = {column["name"].casefold(): column for column in columns} | {c["name"]: c for c in columns}
    found = {f.name: by_name.get(f.column) or by_name.get(f.column.casefold()) for f in structure}
    present = {name: column for name, column in found.items() if column}
    retypings = [
        each for name, column in present.items() for each in _wider(dialect, structure[name], column)
    ]
    statements = dialect.retyping(retypings) if retypings else []
    statements += [dialect.padding(each) for each in retypings if each.new.kind == "numc"]
    statements += [dialect.adding(field) for field in structure if field.name not in present]
    if not statements or not present or not present.keys() >= set(structure.key):
        return []
    key = {present[name]["name"] for name in structure.key}
    return statements if not key or key in dialect.unique_keys() else []


def alter_own_table(dialect: Dialect) -> list[str]:
    """Gives the statements that it has run."""
    statements = alterations(dialect) if dialect.exists() else []
    if not statements or not dialect.is_own():
        return []
    for statement in statements:
        dialect.run(statement)
    return statements


def _wider(dialect: Dialect, field: Field, column: dict[str, Any]) -> Iterator[Retyping]:
    held = dialect.held_type(column)
    if held is None or (new := _holding_both(held, field.type)) is None:
        return
    kind = dialect.column_type(replace(field, type=new))
    # A text in MariaDB's key has a length too.
    if held.kind != "char" or not 0 < (getattr(kind, "length", None) or 0) <= held.length:
        yield Retyping(column["name"], held, new, kind.compile(dialect.connection.dialect))


def _holding_both(held: FieldType, wanted: FieldType) -> FieldType | None:
    match held.kind, wanted.kind:
        case ("char", "text") | ("int", "text") | ("date", "timestamp"):
            return wanted
        case "char", "char" | "numc" if wanted.length > held.length:
            return wanted
        case "int", "char":
            return FieldType("char", max(wanted.length, INT_DIGITS + len("-")))
        case "int" | "dec", "dec":
            scale = max(held.scale, wanted.scale)
            both = FieldType("dec", max(held.whole_digits, wanted.whole_digits) + scale, scale)
            return None if both == held else both
    return None
