"""Finding and changing the keys that earlier requests left in a table in another spelling."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from etlcore.casting import cast
from etlcore.columns import arrow_schema, contiguous
from etlcore.databases import errors
from etlcore.databases.connections import Database
from etlcore.databases.engines import connected
from etlcore.databases.reading.base import Expression, sql
from etlcore.databases.reading.catalog import dialect_of
from etlcore.databases.reading.relations import Relation
from etlcore.databases.writing.base import driver_values
from etlcore.messages import MessageError
from etlcore.publishing.keys.earlier_keys import EarlierKey
from etlcore.storage import duckdb_connection as stores


def keys_in(database: Database, table: str, key: EarlierKey) -> pa.Table:
    fields = [key.target[name] for name in key.target.key]
    found = [arrow_schema(fields).empty_table()]
    try:
        with connected(database, doing=f"reading the keys of {table}") as connection:
            relation = Relation(dialect_of(connection), table)
            conditions = [sa.or_(*_has_blank(relation, key))] if key.is_padding else []
            for rows in relation.read(fields, conditions):
                found.append(
                    pa.table({field.name: cast(rows[field.name], field.type).values for field in fields})
                )
    except MessageError as error:
        if error.message.kind not in (errors.NO_TABLE, errors.NO_COLUMN):  # Writing deals with those.
            raise
    return pa.concat_tables(found)


def remove_padding(database: Database, table: str, key: EarlierKey, pairs: stores.Database) -> None:
    """In one transaction. `pairs` holds what the key has found."""
    with connected(database, "write", f"removing the padding from the keys of {table}") as connection:
        target, columns = _key_columns(connection, table, key, sa.String())
        if moved := key.fields(is_moved=True):
            # Joined to nothing, a char(n) of PostgreSQL loses the blanks that are not stored.
            is_padded = sa.or_(*(columns[name].concat("").like("% ") for name in moved))
            trimmed = {columns[name]: sa.func.rtrim(columns[name]) for name in moved}
            connection.execute(target.update().where(is_padded).values(trimmed))
        for name in key.fields(is_moved=False):
            update = (
                target.update()
                .where(columns[name] == sa.bindparam("__old"))
                .values({columns[name]: sa.bindparam("__new")})
            )
            changed = "SELECT DISTINCT {0}, {1} FROM pairs WHERE {0} <> {1}"
            if values := pairs.execute(changed.format(stores.quote(name), key.new(name))).fetchall():
                connection.execute(update, [{"__old": old, "__new": new} for old, new in values])
        connection.commit()


def change_keys(database: Database, table: str, key: EarlierKey, pairs: stores.Database) -> None:
    """In one transaction. Of several rows that become one key, the first stays."""
    names, news = key.target.key, [key.new(name) for name in key.target.key]
    olds = {name: f"__old{at}" for at, name in enumerate(names)}
    named = ", ".join(f"{stores.quote(name)} AS {old}" for name, old in olds.items())
    is_first = f"row_number() OVER (PARTITION BY {', '.join(news)} ORDER BY {stores.quote_all(names)}) = 1"
    with connected(database, "write", f"changing the keys of {table}") as connection:
        target, columns = _key_columns(connection, table, key, sa.types.NullType())
        is_same = sa.and_(*(columns[name] == sa.bindparam(old) for name, old in olds.items()))
        changing = {each.field: key.new(each.field) for each in key.spellings}
        changed: dict[Any, Any] = {columns[name]: sa.bindparam(new) for name, new in changing.items()}
        used = [*olds.values(), *changing.values()]
        statements = {
            f"NOT {is_first}": target.delete().where(is_same),
            is_first: target.update().where(is_same).values(changed),
        }
        for condition, statement in statements.items():
            for rows in stores.stream(
                pairs, f"SELECT {named}, {', '.join(news)} FROM pairs QUALIFY {condition}"
            ):
                values = zip(*(driver_values(contiguous(rows[name])) for name in used), strict=True)
                if parameters := [dict(zip(used, row, strict=True)) for row in values]:
                    connection.execute(statement, parameters)
        connection.commit()


def _key_columns(
    connection: sa.Connection, table: str, key: EarlierKey, kind: sa.types.TypeEngine[Any]
) -> tuple[sa.TableClause, dict[str, sa.ColumnClause[Any]]]:
    relation = Relation(dialect_of(connection), table)
    assert relation.table
    columns = {
        name: sa.column(sa.quoted_name(relation.column_of(key.target[name]).name, quote=True), kind)
        for name in key.target.key
    }
    name = sa.quoted_name(relation.table.name, quote=True)
    return sa.table(name, *columns.values(), schema=relation.table.schema), columns


def _has_blank(relation: Relation, key: EarlierKey) -> Iterator[Expression]:
    for each in key.spellings:
        text = sql(relation.dialect.characters(relation.column_of(key.target[each.field]).sql))
        yield text.like("% " if each.is_moved else "% %")
