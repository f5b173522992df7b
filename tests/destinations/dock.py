"""A destination without the application around it: records in, rows out."""

import itertools
from contextlib import contextmanager
from datetime import UTC, datetime
from uuid import uuid4

import pyarrow as pa
import sqlalchemy as sa

from etlcore.columns import arrow_type, counting
from etlcore.databases.connections import Database
from etlcore.databases.engines import connected
from etlcore.definitions.flow import Flow
from etlcore.destinations.files.writer import FileWriter
from etlcore.destinations.sql.writer import SqlWriter
from etlcore.destinations.writer import Payload
from etlcore.fields import POSITION, RECORD, RECORDMODE, WRITES
from etlcore.storage.files import Storage
from etlcore.stores.activation.results import write_result
from etlcore.stores.state import Output


class Dock:
    def __init__(self, folder, url="", **spec):
        kind = {"type": "sql", "connection": "db", "table": "orders"} if url else {"type": "file"}
        flow = Flow.model_validate({"destinations": {"out": kind | spec}})
        self.spec, self.structure = flow.destinations["out"], flow.structure("out")
        self.storage, self.url, self._numbers = Storage(folder / "data"), url, itertools.count(1)

    def writer(self, *records, writes=None, package_size=1000):
        """A record is its values, and then perhaps its mode and the index of what it writes."""
        number, width = next(self._numbers), len(self.structure.fields)
        columns = {
            field.name: pa.array([record[index] for record in records], arrow_type(field.type))
            for index, field in enumerate(self.structure)
        }
        tails = [(*record[width:], *("", 0)[len(record) - width :]) for record in records]
        columns[RECORDMODE] = pa.array([mode for mode, _ in tails], pa.string())
        columns[WRITES] = pa.array([index for _, index in tails], pa.int16())
        rows = pa.table(columns | dict.fromkeys((RECORD, POSITION), counting(len(records), 1)))
        files = [
            write_result(self.storage, uuid4().hex, self.spec, self.structure, rows[at : at + package_size])
            for at in range(0, len(records), package_size)
        ]
        written = [dict.fromkeys(names, "overwrite") for names in writes or [self.structure.names]]
        start, outputs = datetime(2024, 3, 2, 4, 5, 6, tzinfo=UTC), [Output(number, files, written)]
        sent = Payload(number, "nightly", start, str(uuid4()), "us", self.storage, self.structure, outputs)
        return (
            SqlWriter(self.spec, sent, Database("db", self.url)) if self.url else FileWriter(self.spec, sent)
        )

    def send(self, *records, **options):
        receipts = []
        self.writer(*records, **options).publish(lambda receipt: receipts.append(receipt) or True)
        return receipts[0]


@contextmanager
def opened(url):
    with connected(Database("test", url), "create") as connection:
        yield connection
        connection.commit()


def sql(url, *statements):
    """The rows of the last statement."""
    with opened(url) as connection:
        for statement in statements:
            result = connection.execute(sa.text(statement))
        return list(map(tuple, result)) if result.returns_rows else None


def tables(url):
    with opened(url) as connection:
        return set(sa.inspect(connection).get_table_names()) - {"loadlight_published"}
