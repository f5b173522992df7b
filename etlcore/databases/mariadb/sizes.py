"""How much a table holds, above all in MariaDB's InnoDB with its usual pages. Importing this is quick."""

from etlcore.fields import Field, Structure

MOST_COLUMNS = {"PostgreSQL": 1600, "MariaDB": 1017, "SQLite": 2000}
MOST_KEY_COLUMNS = 32

ROW_BYTES = 8000  # Half a page, less a row's header.
KEY_BYTES = 3072
LONGEST_VARCHAR = 255  # Longer ones soon exceed the size of a row.

_CHARACTER_BYTES = 4
_KEPT_IN_ROW = 40  # A longer LONGTEXT can move out of a row that is too large.


def is_wide(structure: Structure) -> bool:
    """Whether the rows may be too large with VARCHAR columns."""
    return sum(_declared_bytes(field) + 2 for field in structure) > ROW_BYTES


def is_movable(field: Field, structure: Structure) -> bool:
    """Whether it would take less room as LONGTEXT."""
    return field.type.is_text and field.name not in structure.key and _declared_bytes(field) > _KEPT_IN_ROW


def fits_primary_key(structure: Structure) -> bool:
    return sum(_declared_bytes(structure[name]) for name in structure.key) <= KEY_BYTES


def full_row_bytes(structure: Structure) -> int:
    """The largest row in which each character takes one byte."""
    return sum(min(_declared_bytes(field, 1), _KEPT_IN_ROW) + 1 for field in structure)


def _declared_bytes(field: Field, per_character: int = _CHARACTER_BYTES) -> int:
    if field.type.is_text:
        return per_character * (
            len("HHMMSS") if field.type.kind == "time" else field.type.length or LONGEST_VARCHAR
        )
    return field.type.length // 2 + 1 if field.type.kind == "dec" else 8
