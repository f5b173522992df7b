"""The role that a route needs, declared where the route is. One that declares none is closed to everyone.

Whether a change holds code is not a matter of its route: etlapp.modeling.code_rights decides that.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase
from django.urls import ResolverMatch, URLPattern, path

from etlapp.access.roles import MissingRoleError, Role, roles_of, with_included

Needed = tuple[Role, ...]  # Any one of them is enough.
View = Callable[..., HttpResponseBase]

NO_ROLE: Needed = ()
VIEWER, OPERATOR, MODELLER, DEVELOPER, ADMINISTRATOR = ((role,) for role in Role)
READING_METHODS = ("GET", "HEAD", "OPTIONS")
# A route that takes any kind of object needs a developer where it needs a modeller for the others.
DEVELOPERS_KINDS = ("connections", "libraries")


class Right(NamedTuple):
    to_read: Needed
    to_post: Needed


def route(
    address: str, view: View, needs: Needed, *, to_post: Needed | None = None, name: str, **arguments: Any
) -> URLPattern:
    """Django's `path` with the role that it needs, also to post unless `to_post` names another."""
    return path(address, needing(view, needs, to_post), arguments, name=name)


def needing(view: View, needs: Needed, to_post: Needed | None = None) -> View:
    """A view of its own, as one function may serve routes that need different roles."""

    @wraps(view)
    def declared(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        return view(request, **arguments)

    vars(declared)["right"] = Right(needs, needs if to_post is None else to_post)
    return declared


def needed_for(match: ResolverMatch, method: str) -> Needed | None:
    """None if the route declares nothing."""
    right: Right | None = getattr(match.func, "right", None)
    if right is None:
        return None
    needed = right.to_read if method in READING_METHODS else right.to_post
    return DEVELOPER if needed == MODELLER and match.kwargs.get("kind") in DEVELOPERS_KINDS else needed


def enforce(needed: Needed | None, user: Any) -> None:
    if needed is None:
        raise PermissionDenied("No role opens this address, as its route does not say which one it needs.")
    if needed and with_included(held := roles_of(user)).isdisjoint(needed):
        raise MissingRoleError(needed, held)
