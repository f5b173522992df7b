"""What a table still holds of earlier requests."""

import sqlalchemy as sa

from etlcore.databases.writing.base import Dialect
from etlcore.destinations.receipts import TableHistory
from etlcore.destinations.sql import markers


def history_of(dialect: Dialect, request_column: str) -> TableHistory:
    connection, table = dialect.connection, sa.table(dialect.name, schema=dialect.schema)
    if not dialect.exists() or not connection.execute(sa.select(1).select_from(table).limit(1)).first():
        return TableHistory(has_rows=False)
    names = (column["name"] for column in sa.inspect(connection).get_columns(dialect.name, dialect.schema))
    column = next((name for name in names if name.casefold() == request_column.casefold()), None)
    if column is None:
        return TableHistory(True, markers.writes(dialect))
    numbers = connection.execute(
        sa.select(sa.column(column, sa.types.NullType())).select_from(table).distinct()
    )
    requests = {int(str(number)) for (number,) in numbers if str(number).isdecimal()}
    return TableHistory(True, markers.writes(dialect), requests)
