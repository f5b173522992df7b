"""Somebody else's database, and reading it as a request would."""

import sqlite3

import psycopg
import pyarrow as pa
import pymysql
import sqlalchemy as sa

from etlcore.databases.connections import Database
from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load
from etlcore.fields import RECORDMODE
from etlcore.messages import MessageLog
from etlcore.sources.kinds import reader_for
from etlcore.sources.reading import Extraction
from etlcore.staging.typing import cast_staged


class Other:
    """Its own driver's connection, which commits each statement unless it is told BEGIN."""

    def __init__(self, url):
        self.url, self.kind, parts = url, url.partition(":")[0], sa.make_url(url)
        if self.kind == "sqlite":
            self.connection = sqlite3.connect(
                parts.database, 60, isolation_level=None, check_same_thread=False
            )
            self.connection.execute("PRAGMA synchronous = OFF")
        elif self.kind == "postgresql":
            self.connection = psycopg.connect(url, autocommit=True)
        else:
            place = {"host": parts.host, "port": parts.port, "user": parts.username}
            self.connection = pymysql.connect(
                **place, database=parts.database, autocommit=True, ssl_disabled=True
            )
            self("SET sql_mode = 'ANSI_QUOTES', time_zone = '+00:00'")

    def __call__(self, statement, *values):
        cursor = self.connection.cursor()
        if values:
            cursor.execute(statement if self.kind == "sqlite" else statement.replace("?", "%s"), values)
        else:
            cursor.execute(statement)
        rows = [tuple(row) for row in cursor.fetchall()] if cursor.description else None
        cursor.close()
        return rows

    def insert(self, table, *rows):
        for row in rows:
            self(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", *row)

    def pick(self, **by_kind):
        return by_kind.get(self.kind, by_kind.get("other"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()


class Reading:
    """One load of a source. Each delta that is read moves its pointer."""

    def __init__(self, other, fields, selections=None, accumulates=False, **source):
        source = {"type": "sql", "connection": "erp", "fields": fields} | source
        self.flow = Flow.model_validate({"sources": {"s": source}})
        self.load = Load(transformation="t", filter=selections or {})
        self.database = Database("erp", other.url, "test")
        self.accumulates, self.pointers = accumulates, []

    def extraction(self, **settings):
        mode = "full" if not self.flow.sources["s"].delta else "delta" if self.pointers else "init"
        given = {"accumulates": self.accumulates, "database": self.database} | settings
        return Extraction(self.flow, self.load, "s", mode, list(self.pointers), **given)

    def staged(self, **settings):
        self.log, reader = MessageLog(), reader_for(self.extraction(**settings))
        scope = reader.scope(self.log)
        tables = list(reader.read(scope.bounds, self.log))
        self.pointers += filter(None, [scope.pointer])
        return pa.concat_tables(tables) if tables else None

    def rows(self, **settings):
        """The sound records' values. The others' errors are in `log`."""
        staged, structure = self.staged(**settings), self.flow.structure("s")
        if staged is None:
            return []
        converted = cast_staged(staged, structure, self.log).select(structure.names)
        return [tuple(row.values()) for row in converted.to_pylist()]

    def firsts(self, **settings):
        return sorted(row[0] for row in self.rows(**settings))

    def changes(self, **settings):
        """Each record as its mode and its fields' text."""
        staged = self.staged(**settings)
        names = [RECORDMODE, *self.flow.structure("s").names]
        return sorted(tuple(row.values()) for row in staged.select(names).to_pylist()) if staged else []

    def said(self, message_type):
        return [message.text for message in self.log.kept if message.kind.type == message_type]
