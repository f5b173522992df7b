"""Checks connections, and the names by which sources and destinations use one. No database is asked."""

import re
from collections.abc import Iterator

from etlcore.checks.names import unknown
from etlcore.databases.connections import fault_in_url
from etlcore.definitions.flow import Flow, Reference
from etlcore.errors import Problem

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def check_connection(flow: Flow, name: str) -> Iterator[Problem]:
    connection, path = flow.connections[name], ("connections", name)
    if connection.url and (fault := fault_in_url(connection.url)):
        yield Problem((*path, "url"), fault)
    if connection.url_env and not _VARIABLE.fullmatch(connection.url_env):
        text = 'Give the bare name of a variable, such as ERP_URL. A URL itself goes under "url".'
        yield Problem((*path, "url_env"), text)


def check_own_connection(flow: Flow, reference: Reference) -> Iterator[Problem]:
    """Of a source or a destination."""
    spec, path = flow.get(reference), (*reference, "connection")
    if ":" in spec.connection:  # It may hold a password, so it is not quoted.
        yield Problem(path, 'Give the name of an entry under "connections", and put the URL there.')
    elif (spec.connection or spec.kind.needs("connection")) and spec.connection not in flow.connections:
        yield unknown(path, "connection", spec.connection, flow.connections)
