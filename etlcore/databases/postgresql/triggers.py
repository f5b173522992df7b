import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from etlcore.databases.postgresql.reading import BPCHAR
from etlcore.databases.reading.base import Column
from etlcore.databases.reading.relations import ALIAS, TableName
from etlcore.databases.triggers.base import LOCK_SECONDS, UNSUPPORTED, Installer, numbered
from etlcore.messages import Message, MessageError

# The log must still take the key after the table's column has been widened.
_WIDEST = {"text": "::text", "integer": "::bigint", "decimal": "::numeric"}


_FAMILY = """
    WITH RECURSIVE family(id) AS (
        SELECT to_regclass(:table)::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id
    )
    SELECT id::text, id::regclass::text, relkind = 'f', id = to_regclass(:table), relispartition,
        (SELECT xmin::text FROM pg_type WHERE oid = reltype),
        (SELECT coalesce(json_object_agg(tgname, xmin::text), '{}') FROM pg_trigger WHERE tgrelid = id
            AND tgfoid = to_regproc(:function)),
        ARRAY(SELECT tgname::text FROM pg_trigger WHERE tgrelid = id AND tgfoid = to_regproc(:function)
            AND tgenabled <> 'A'
            AND (tgenabled <> 'O' OR EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = id)))
    FROM family JOIN pg_class ON oid = id ORDER BY 2"""


@dataclass(frozen=True)
class _Member:
    """The table, or one of its partitions or INHERITS children."""

    id: str
    name: str
    is_foreign: bool
    is_root: bool
    is_partition: bool
    made_in: str  # A transaction.
    triggers: dict[str, str]  # The transaction that last changed each.
    silent: list[str]  # Those that are disabled, or do not fire for the rows that a subscription brings.


class PostgresInstaller(Installer):
    events = (*Installer.events, "truncate")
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
        for member in self._family(table):
            self._complete(member)

    def drop_triggers(self) -> None:
        self.run(f"DROP FUNCTION IF EXISTS {self.log}() CASCADE")

    def working_triggers(self, table: TableName) -> Iterable[str]:
        return [
            name
            for each in self._family(table)
            if each.is_root
            for name in each.triggers.keys() - set(each.silent)
        ]

    def present_marks(self, table: TableName) -> dict[str, str]:
        return {
            each.id: f"{','.join(mark for _, mark in sorted(each.triggers.items()))} {each.name}"
            for each in self._family(table)
        }

    def lapse(self, table: TableName, known: Mapping[str, str], reads_deleted: bool) -> str:
        family, present = self._family(table), self.present_marks(table)
        for each in family:
            if each.is_foreign:
                return f"{each.name} is a foreign table, whose changes fire no trigger here"
            if each.silent:
                return f"{each.silent[0]} is disabled on {each.name}, or does not fire for replicated rows"
            if not (known or each.triggers):
                return f"{each.name} inherits from the table, and has had no triggers"
            if each.id in known and known[each.id].split()[0] != present[each.id].partition(" ")[0]:
                return f"The triggers on {each.name} have been disabled or made anew since the last delta"
            if each.is_root and known and each.id not in known:
                return f"{each.name} has been made anew since the last delta, as a restore does"
        if reads_deleted and (
            lost := [mark.partition(" ")[2] for id_, mark in known.items() if id_ not in present]
        ):
            return f"{', '.join(lost)} left the table since the last delta, which fires no trigger"
        return ""

    def follow_new_tables(self, table: TableName, known: Mapping[str, str]) -> list[str]:
        unlogged = []
        for each in self._family(table):
            if each.id not in known and (known or self.trigger("truncate") not in each.triggers):
                self._complete(each)
                # A table that was made as a partition has had its row triggers from the start.
                if set(each.triggers.values()) != {each.made_in}:
                    unlogged.append(f"{ALIAS}.tableoid = {each.id}")
        return unlogged

    def _family(self, table: TableName) -> list[_Member]:
        names = {"table": self.dialect.quoted(table.schema, table.name), "function": self.log}
        return [_Member(*row) for row in self.dialect.connection.execute(sa.text(_FAMILY), names)]

    def _complete(self, member: _Member) -> None:
        if member.is_foreign:
            text = (
                f"{member.name} is a foreign table, whose changes fire no trigger here. "
                "Use a date, timestamp or number delta."
            )
            raise MessageError(Message(UNSUPPORTED, text))
        # Partitions inherit row triggers, and nothing else does.
        for event in self.events if member.is_root or not member.is_partition else ["truncate"]:
            if self.trigger(event) not in member.triggers:
                self._create(event, member.name)

    def _create(self, event: str, table: str) -> None:
        name = self.trigger(event)
        when, each = ("BEFORE TRUNCATE", "STATEMENT") if event == "truncate" else (f"AFTER {event}", "ROW")
        self.run(f"CREATE TRIGGER {name} {when} ON {table} FOR EACH {each} EXECUTE FUNCTION {self.log}()")
        owns = f"SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = {_literal(table)}::regclass"
        if self.run(owns).scalar():  # Then it fires for rows that arrive by logical replication too.
            self.run(f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER {name}")


def _widened(column: Column) -> str:
    return column.sql + ("::bpchar" if column.code == BPCHAR else _WIDEST.get(column.kind, ""))


def _literal(text: str) -> str:
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
