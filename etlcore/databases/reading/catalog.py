import sqlalchemy as sa

from etlcore.databases.mariadb.reading import MariaDB
from etlcore.databases.postgresql.reading import Postgres
from etlcore.databases.reading.base import Dialect
from etlcore.databases.sqlite.reading import SQLite

_BY_DRIVER = {"psycopg": Postgres, "pymysql": MariaDB, "pysqlite": SQLite}


def dialect_of(connection: sa.Connection) -> Dialect:
    return _BY_DRIVER.get(connection.dialect.driver, Dialect)(connection)
