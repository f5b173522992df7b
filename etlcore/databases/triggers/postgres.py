import zlib
from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from etlcore.databases.dialects.base import Column
from etlcore.databases.dialects.postgres import BPCHAR
from etlcore.databases.relations import ALIAS, TableName
from etlcore.databases.triggers.base import LOCK_SECONDS, Fittings, numbered

# The log must still take the key after the table's column has been widened.
_WIDEST = {"text": "::text", "integer": "::bigint", "decimal": "::numeric"}


class PostgresFittings(Fittings):
    events = (*Fittings.events, "truncate")
    keeps_keys = False

    def lock(self) -> None:
        self.run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        self.run(f"SELECT pg_advisory_xact_lock({zlib.crc32(self.name.encode())})")
        # Writers queue behind a statement that waits for their table.
        self.run(f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'")

    def create_key_table(self, name: str, extra: str, table: TableName, key: Sequence[Column]) -> None:
        columns = ", ".join(f"{_widened(column)} AS k{number}" for number, column in enumerate(key))
        source = self.dialect.quoted(table.schema, table.name)
        self.run(f"CREATE TABLE {name} AS SELECT {columns} FROM {source} {ALIAS} WITH NO DATA")
        identity = "id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
        self.run(f"ALTER TABLE {name} ADD {identity}, ADD {extra} bigint")

    def create_triggers(self, table: TableName, key: Sequence[Column]) -> None:
        insert = f"INSERT INTO {self.log} ({numbered(len(key))})"
        old, new = self.key_of("OLD", key), self.key_of("NEW", key)
        every_key = _literal(f"{insert} SELECT {self.key_of('emptied', key)} FROM ONLY ")
        body = f"""BEGIN
            IF TG_OP = 'TRUNCATE' THEN EXECUTE {every_key} || TG_RELID::regclass::text || ' emptied';
            ELSIF TG_OP = 'DELETE' THEN {insert} VALUES ({old});
            ELSE {insert} VALUES ({new});
                IF TG_OP = 'UPDATE' AND ROW({old})::text <> ROW({new})::text THEN {insert} VALUES ({old});
                END IF;
            END IF;
            RETURN NULL;
        END"""
        # With its owner's rights, so that the table's writers need none on the log.
        self.run(
            f"CREATE FUNCTION {self.log}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER "
            f"SET search_path = pg_catalog, pg_temp AS {_literal(body)}"
        )
        self.run(f"REVOKE ALL ON FUNCTION {self.log}() FROM PUBLIC")
        source = self.dialect.quoted(table.schema, table.name)
        for event in Fittings.events:
            self._create(event, f"AFTER {event}", source, "ROW")
        # Partitions inherit row triggers only.
        partitions = (
            f"SELECT relid::text FROM pg_partition_tree({_literal(source)}::regclass) WHERE level > 0"
        )
        for each in [source, *self.run(partitions).scalars()]:
            self._create("truncate", "BEFORE TRUNCATE", each, "STATEMENT")

    def drop_triggers(self) -> None:
        self.run(f"DROP FUNCTION IF EXISTS {self.log}() CASCADE")

    def working_triggers(self, table: TableName) -> Iterable[str]:
        query = sa.text(
            "SELECT tgname FROM pg_trigger WHERE tgrelid = to_regclass(:on) AND tgenabled IN ('O', 'A')"
        )
        on = self.dialect.quoted(table.schema, table.name)
        return self.dialect.connection.execute(query, {"on": on}).scalars().all()

    def _create(self, event: str, when: str, table: str, each: str) -> None:
        name = self.trigger(event)
        self.run(f"CREATE TRIGGER {name} {when} ON {table} FOR EACH {each} EXECUTE FUNCTION {self.log}()")
        owns = f"SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = {_literal(table)}::regclass"
        if self.run(owns).scalar():  # Then it fires for rows that arrive by logical replication too.
            self.run(f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER {name}")


def _widened(column: Column) -> str:
    return column.sql + ("::bpchar" if column.code == BPCHAR else _WIDEST.get(column.kind, ""))


def _literal(text: str) -> str:
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
