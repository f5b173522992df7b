"""The entry of the kind `sql`."""

from typing import TYPE_CHECKING

from etlcore.databases.connections import Database
from etlcore.definitions.kinds import Place
from etlcore.destinations.kinds import (
    Access,
    Alterations,
    Description,
    DestinationKind,
    Fact,
    Published,
    Undo,
)
from etlcore.destinations.sql.checks import check_table
from etlcore.destinations.sql.receipt import arrival
from etlcore.destinations.sql.spec import SqlDestination
from etlcore.fields import Structure

if TYPE_CHECKING:
    from etlcore.destinations.writer import Payload, Table


def _writer(spec: SqlDestination, payload: "Payload", access: Access) -> "Table":
    from etlcore.destinations.sql.writer import SqlWriter

    assert access.database
    return SqlWriter(spec, payload, access.database)


def _alterations(spec: SqlDestination, structure: Structure, database: Database | None) -> Alterations:
    from etlcore.destinations.sql.writer import NOT_OWN, pending_alterations

    assert database
    statements, is_own = pending_alterations(spec, structure, database)
    if not statements:
        return Alterations([], False, "It needs no change.")
    note = "The next request into it runs this first." if is_own else f"{NOT_OWN} Run this yourself."
    if any(each.startswith("DROP") for each in statements):
        note += " SQLite cannot change a column's type, so the table is made anew, with all its rows."
    return Alterations(statements, is_own, note)


def _describe(spec: SqlDestination) -> Description:
    empty = "Is written as NULL, except in the key" if spec.empty_as_null else "Stays empty text"
    facts = [
        Fact("Table", spec.table, is_literal=True),
        Fact("Records", "Insert, update or delete the row with their key" if spec.key else "Are appended"),
        Fact("Empty text", empty),
        Fact("If it is dropped", "A delta makes it anew" if spec.dropped_by_reader else "A delta is held"),
    ]
    return Description(
        "Database table", f"Table, {'upserted' if spec.key else 'appended'}", spec.table, facts
    )


def _undo_rule(spec: SqlDestination) -> str:
    return f"Deleting a request leaves the table as it is. {_aftermath(spec, 'its number')}"


def _undo_preview(spec: SqlDestination, published: Published) -> str:
    request, place = published.request, published.receipt.place
    return f"What request {request} wrote stays in {place}. {_aftermath(spec, str(request))}"


def _aftermath(spec: SqlDestination, request: str) -> str:
    if spec.key:
        return (
            "Loadlight keeps no copy of the rows that were overwritten or deleted there. "
            "Loading again puts right only the keys that are delivered again. If the source no longer has "
            "these changes, empty the table and load it anew, resetting a delta's pointer first."
        )
    rows = f"the rows whose {spec.request_column} is {request}" if spec.request_column else "its rows"
    return f"Remove {rows} yourself, or loading the same data again, as the next delta does, doubles them."


SQL = DestinationKind(
    spec=SqlDestination,
    title="Database table",
    noun="database",
    describe=_describe,
    writer=_writer,
    undo=Undo(rule=_undo_rule, preview=_undo_preview, run=None),
    arrival=arrival,
    check=check_table,
    alterations=_alterations,
    place=lambda spec: Place(table=spec.table),
    code_settings=(),
    keeps_rows=True,
    writes_files=False,
)
