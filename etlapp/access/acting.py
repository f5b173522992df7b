"""On whose behalf the present code runs. Outside the web server, that is whoever has the home folder."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from etlapp.access.roles import MissingRoleError, Role, roles_of, with_included

if TYPE_CHECKING:
    from django.http import HttpRequest

_request: ContextVar["HttpRequest | None"] = ContextVar("request", default=None)


@contextmanager
def acting_for(request: "HttpRequest") -> Iterator[None]:
    token = _request.set(request)
    try:
        yield
    finally:
        _request.reset(token)


def present_request() -> "HttpRequest | None":
    return _request.get()


def is_api_call(request: "HttpRequest") -> bool:
    return request.resolver_match is not None and request.resolver_match.namespace == "api"


def shell_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "command line"


def holds(role: Role) -> bool:
    request = _request.get()
    return request is None or role in with_included(roles_of(request.user))


def require(role: Role, cause: str) -> None:
    if (request := _request.get()) and not holds(role):
        raise MissingRoleError([role], roles_of(request.user), cause)
