"""The row that is committed with a request's data, and so tells whether that commit happened.

An attempt inserts it first. Whoever tries the same waits for that attempt's transaction to end, so a
successful insert proves that no earlier attempt has committed or still can.
"""

from datetime import UTC, datetime

import sqlalchemy as sa

from etlcore.databases.writing.base import Dialect
from etlcore.databases.writing.marker_table import MARKER_TABLE
from etlcore.destinations.receipts import Write


def prepare(dialect: Dialect) -> None:
    """In a transaction of its own, or other destinations in that database would wait for this request."""
    connection, table = dialect.connection, _table(dialect)
    try:
        table.create(connection, checkfirst=True)
    except sa.exc.DBAPIError as error:
        connection.rollback()
        # Another destination may have made it at the same moment.
        if error.connection_invalidated or not sa.inspect(connection).has_table(table.name, table.schema):
            raise
    connection.commit()


def claim(dialect: Dialect, request: int) -> bool:
    """Starts the transaction with the marker. False if that has been committed before."""
    now = datetime.now(UTC).replace(tzinfo=None)
    row = {"marker": dialect.marker, "table_name": dialect.name, "request": request, "written_at_utc": now}
    try:
        dialect.connection.execute(_table(dialect).insert(), row)
    except sa.exc.IntegrityError:
        return False
    return True


def writes(dialect: Dialect) -> list[Write]:
    table = _table(dialect)
    if not sa.inspect(dialect.connection).has_table(table.name, table.schema):
        return []
    columns = table.c.marker, table.c.request, table.c.written_at_utc
    own = (
        sa.select(*columns)
        .where(sa.func.lower(table.c.table_name) == sa.func.lower(dialect.name))
        .order_by(columns[2], columns[1])
    )
    return [Write(*row) for row in dialect.connection.execute(own)]


def _table(dialect: Dialect) -> sa.Table:
    return sa.Table(
        MARKER_TABLE,
        sa.MetaData(),
        sa.Column("marker", sa.String(36), primary_key=True),
        sa.Column("table_name", sa.String(255), nullable=False),
        sa.Column("request", sa.BigInteger, nullable=False),
        sa.Column("written_at_utc", sa.DateTime, nullable=False),
        schema=dialect.schema,
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
    )
