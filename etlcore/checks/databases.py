"""Checks connections, and the sources that read through one. No database is asked."""

import re
from collections.abc import Iterator

from etlcore.checks.deltas import check_delta
from etlcore.checks.names import unknown
from etlcore.databases.connections import fault_in_url
from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import Path
from etlcore.errors import Problem

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def check_connection(flow: Flow, name: str) -> Iterator[Problem]:
    connection, path = flow.connections[name], ("connections", name)
    if connection.url and (fault := fault_in_url(connection.url)):
        yield Problem((*path, "url"), fault)
    if connection.url_env and not _VARIABLE.fullmatch(connection.url_env):
        text = 'Give the bare name of a variable, such as ERP_URL. A URL itself goes under "url".'
        yield Problem((*path, "url_env"), text)


def check_connection_name(flow: Flow, path: Path, name: str) -> Iterator[Problem]:
    if ":" in name:  # It may hold a password, so it is not quoted.
        yield Problem(path, 'Give the name of an entry under "connections", and put the URL there.')
    elif name not in flow.connections:
        yield unknown(path, "connection", name, flow.connections)


def check_database_source(flow: Flow, name: str) -> Iterator[Problem]:
    source, path = flow.sources[name], ("sources", name)
    if source.type == "file":
        return
    if source.type == "sql" or source.connection:
        yield from check_connection_name(flow, (*path, "connection"), source.connection)
    if source.type == "sql" and bool(source.table.strip()) == bool(source.query.strip()):
        yield Problem(path, 'A source of type sql has either "table" or "query".')
    if source.delta:
        yield from check_delta(source, source.delta, flow.structure(name))
