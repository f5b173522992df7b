"""A destination's table as its database spells it."""

from collections.abc import Collection

import sqlalchemy as sa

from etlcore.databases.reading.relations import TableName, names_in
from etlcore.databases.writing.faults import TABLE_DIFFERS, fault
from etlcore.fields import Structure


def table_name(connection: sa.Connection, written: str, structure: Structure) -> TableName:
    """As for a source, case counts only where it tells two apart. A new table is spelled as written."""
    inspector = sa.inspect(connection)
    schema, _, name = written.rpartition(".")
    schemas = inspector.get_schema_names() if schema else []
    schema = schema and _spelled(schema, schemas, structure)
    names = names_in(inspector, schema or None) if not schema or schema in schemas else []
    return TableName(schema or None, _spelled(name, names, structure))


def _spelled(name: str, known: Collection[str], structure: Structure) -> str:
    if name not in known and len(name) > 2 and name[0] == name[-1] in '"`':
        name = name[1:-1]
    alike = sorted(each for each in known if each.casefold() == name.casefold())
    if name in alike or not alike:
        return name
    if len(alike) > 1:
        listed = " and ".join(f'"{each}"' for each in alike)
        raise fault(TABLE_DIFFERS, structure, f'the database has {listed}. Spell "{name}" as one of them.')
    return alike[0]
