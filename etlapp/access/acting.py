"""On whose behalf the present code runs: a request's user, the owner of the home folder, or nobody.

Nobody holds no role. A new thread runs for nobody, whoever started it.
"""

import getpass
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from etlapp.access.roles import MissingRoleError, Role, roles_of, with_included

if TYPE_CHECKING:
    from django.http import HttpRequest


class _Owner:
    """Whoever has the home folder can change all that is in it, and so holds every role."""


_actor: ContextVar["HttpRequest | _Owner | None"] = ContextVar("actor", default=None)


@contextmanager
def _acting(actor: "HttpRequest | _Owner") -> Iterator[None]:
    token = _actor.set(actor)
    try:
        yield
    finally:
        _actor.reset(token)


def acting_for(request: "HttpRequest") -> AbstractContextManager[None]:
    return _acting(request)


@contextmanager
def as_owner() -> Iterator[None]:
    """For commands, workers and the sweeper. Also a decorator."""
    with _acting(_Owner()):
        yield


def is_owner() -> bool:
    return isinstance(_actor.get(), _Owner)


def present_request() -> "HttpRequest | None":
    actor = _actor.get()
    return None if isinstance(actor, _Owner) else actor


def is_api_call(request: "HttpRequest") -> bool:
    return request.resolver_match is not None and request.resolver_match.namespace == "api"


def shell_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "command line"


def holds(role: Role) -> bool:
    return role in with_included(_roles())


def require(role: Role, cause: str) -> None:
    if not holds(role):
        raise MissingRoleError([role], _roles(), cause)


def _roles() -> list[Role]:
    if request := present_request():
        return roles_of(request.user)
    return [Role.ADMINISTRATOR] if is_owner() else []
