"""One table in one database. Subclasses hold what each database does in its own way."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etlcore.casting import as_text
from etlcore.databases.writing.columns import limits_of_column
from etlcore.databases.writing.limits import Limit
from etlcore.databases.writing.naming import table_name
from etlcore.fields import Field, FieldType, Structure

LOCK_SECONDS = 300  # For which a request waits for another transaction.
PAUSE_SECONDS = 60  # After which the server drops a worker that froze just before its commit.
INSERT_ROWS = 10_000
OWN_TABLE = "Created by Loadlight"  # Starts the comment of a table that Loadlight may alter.

Condition = sa.ColumnElement[bool]


class Retyping(NamedTuple):
    column: str
    old: FieldType
    new: FieldType
    declared: str  # The new type in SQL.


class Dialect:
    parameter = "%s"
    stage_options = ""
    joining = "{} || {}"  # Of two texts.
    commits_alterations = False
    on_conflict = ""  # Follows INSERT and UPDATE.

    def __init__(self, connection: sa.Connection, table: str, structure: Structure, marker: str) -> None:
        self.connection, self.structure, self.marker = connection, structure, marker
        self.preparer = connection.dialect.identifier_preparer
        self.start_session()
        found = table_name(connection, table, structure)
        self.schema, self.name, self.title = found.schema, found.name, str(found)

    def start_session(self) -> None:
        raise NotImplementedError

    def before_transaction(self) -> None:
        pass

    def limit_pause(self) -> None:
        pass

    def drop_if_unused(self) -> None:
        pass

    def exists(self) -> bool:
        return sa.inspect(self.connection).has_table(self.name, self.schema)

    def create(self, **options: Any) -> None:
        self.new_table(with_key=True, **options).create(self.connection)

    def finish_created(self) -> None:
        pass

    def new_table(self, with_key: bool, **options: Any) -> sa.Table:
        key = [self.structure[name].column for name in self.structure.key]
        columns = (sa.Column(f.column, self.column_type(f), autoincrement=False) for f in self.structure)
        constraints = [sa.PrimaryKeyConstraint(*key)] if with_key else []
        return sa.Table(self.name, sa.MetaData(), *columns, *constraints, schema=self.schema, **options)

    def column_type(self, field: Field) -> sa.types.TypeEngine[Any]:
        if field.type.kind == "dec":
            return sa.Numeric(field.type.length, field.type.scale)
        if field.type.kind in ("char", "numc", "time"):
            return sa.String(field.type.length or len("HHMMSS"))
        return _PLAIN_TYPES[field.type.kind]

    def is_own(self) -> bool:
        """Whether Loadlight is known to have created the table."""
        raise NotImplementedError

    def held_type(self, column: dict[str, Any]) -> FieldType | None:
        """The field type whose values just fill the column, if it is one that can be widened."""
        kind = column["type"]
        if isinstance(kind, sa.VARCHAR) and kind.length:
            return FieldType("char", kind.length)
        if isinstance(kind, sa.Numeric) and not isinstance(kind, sa.Float) and kind.precision:
            return FieldType("dec", kind.precision, kind.scale or 0)
        if isinstance(kind, sa.INTEGER | sa.BIGINT):
            return FieldType("int")
        return FieldType("date") if isinstance(kind, sa.Date) else None

    def retyping(self, columns: Sequence[Retyping]) -> list[str]:
        raise NotImplementedError

    def padding(self, change: Retyping) -> str:
        """A longer numc has more leading zeros, and a key must still find its row."""
        name, zeros = self.quoted(change.column), "0" * (change.new.length - change.old.length)
        value = self.joining.format(f"'{zeros}'", name)
        return f"UPDATE {self.quoted_table} SET {name} = {value} WHERE length({name}) = {change.old.length}"

    def adding(self, field: Field) -> str:
        kind = self.column_type(field).compile(self.connection.dialect)
        return f"ALTER TABLE {self.quoted_table} ADD COLUMN {self.quoted(field.column)} {kind}"

    def quoted(self, name: str) -> str:
        """As a person would type it, which is how `run` takes it."""
        quoted = self.preparer.quote(name)
        return quoted.replace("%%", "%") if self.parameter == "%s" else quoted

    @property
    def quoted_table(self) -> str:
        return ".".join(self.quoted(part) for part in (self.schema, self.name) if part)

    def run(self, statement: str) -> sa.CursorResult[Any]:
        return self.connection.exec_driver_sql(statement, execution_options={"no_parameters": True})

    def objection(self) -> str:
        """Why the existing table cannot be written safely, whatever its columns are."""
        return ""

    def limits(self, field: Field, column: dict[str, Any]) -> list[Limit] | None:
        """What an existing column would change unnoticed. None if it is of another kind than the field."""
        return limits_of_column(field, column["name"], column["type"], field.name in self.structure.key)

    def columns(self) -> list[dict[str, Any]]:
        return [dict(column) for column in sa.inspect(self.connection).get_columns(self.name, self.schema)]

    def unique_keys(self) -> list[set[str]]:
        """The sets of columns that are unique over all rows, which those of a partial index are not."""
        inspector, table = sa.inspect(self.connection), (self.name, self.schema)
        unique: list[Any] = [inspector.get_pk_constraint(*table)["constrained_columns"]]
        unique += [constraint["column_names"] for constraint in inspector.get_unique_constraints(*table)]
        unique += [index["column_names"] for index in inspector.get_indexes(*table) if _is_binding(index)]
        return list(map(set, unique))

    def exactly(self, text: sa.ColumnElement[Any], column: dict[str, Any]) -> sa.ColumnElement[Any] | None:
        """The text as it compares by its characters, where the column may ignore case or trailing blanks."""
        return None

    def deletion(self, table: sa.TableClause, match: Condition, key: Sequence[str]) -> sa.Delete:
        return table.delete().where(match)

    def merge(
        self, table: sa.TableClause, stage: sa.TableClause, match: Condition, changing: list[str]
    ) -> None:
        """An update and an insert.

        The databases' own upserts would refuse a row that leaves a required column alone, and MariaDB's would
        overwrite a row that matches in any unique index.
        """
        if changing:
            values = {table.c[name]: stage.c[name] for name in changing}
            self.connection.execute(table.update().prefix_with(self.on_conflict).where(match).values(values))
        is_stored = sa.select(1).select_from(table).where(match).correlate(stage).exists()
        new = sa.select(stage).where(~is_stored).compile(self.connection)
        self.connection.exec_driver_sql(f"{self.insertion(table, table.c.keys())} {new}")

    def insertion(self, table: sa.TableClause, columns: Iterable[str]) -> str:
        return f"INSERT {self.on_conflict} INTO {self.place(table, columns)}"

    def analyze(self, table: sa.TableClause, key: Sequence[str]) -> None:
        pass

    def clear(self, table: sa.TableClause) -> None:
        self.connection.execute(table.delete())

    def insert(self, table: sa.TableClause, rows: pa.Table) -> None:
        """The rows' columns are named as the table's."""
        values = ", ".join([self.parameter] * rows.num_columns)
        sql = f"{self.insertion(table, rows.column_names)} VALUES ({values})"
        for batch in rows.to_batches(INSERT_ROWS):
            if batch.num_rows:
                self.connection.exec_driver_sql(
                    sql, list(zip(*map(driver_values, batch.columns), strict=True))
                )

    def place(self, table: sa.TableClause, columns: Iterable[str]) -> str:
        return f"{self.preparer.format_table(table)} ({self.listed(columns)})"

    def listed(self, columns: Iterable[str]) -> str:
        return ", ".join(map(self.preparer.quote, columns))


def _is_binding(index: Mapping[str, Any]) -> bool:
    options = index.get("dialect_options", {})
    return bool(index["unique"]) and not any(name.endswith(("_where", "_invalid")) for name in options)


def driver_values(column: pa.Array) -> Iterable[object]:
    """Amounts travel as text, which no driver rounds."""
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us")).cast(pa.string())
    elif pa.types.is_decimal(column.type) or pa.types.is_date(column.type):
        column = pc.if_else(column.is_valid(), as_text(column), None)
    return column.to_pylist()


_PLAIN_TYPES: dict[str, sa.types.TypeEngine[Any]] = {
    "text": sa.Text(),
    "int": sa.BigInteger(),
    "float": sa.Double(),
    "date": sa.Date(),
    "timestamp": sa.DateTime(timezone=True),
    "bool": sa.Boolean(),
}
