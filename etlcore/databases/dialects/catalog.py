import sqlalchemy as sa

from etlcore.databases.dialects.base import Dialect
from etlcore.databases.dialects.mariadb import MariaDB
from etlcore.databases.dialects.postgres import Postgres
from etlcore.databases.dialects.sqlite import SQLite

_BY_DRIVER = {"psycopg": Postgres, "pymysql": MariaDB, "pysqlite": SQLite}


def dialect_of(connection: sa.Connection) -> Dialect:
    return _BY_DRIVER.get(connection.dialect.driver, Dialect)(connection)
