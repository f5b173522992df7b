"""An administrator is Django's superuser. Each other role is a group of its name."""

from collections.abc import Collection, Iterable
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import models


class Role(models.TextChoices):
    VIEWER = "viewer"
    OPERATOR = "operator"
    MODELLER = "modeller"
    DEVELOPER = "developer"
    ADMINISTRATOR = "administrator"


PURPOSES = {
    Role.VIEWER: "Sees definitions, requests and data, and changes nothing.",
    Role.OPERATOR: "Runs loads and chains, decides, and repairs.",
    Role.MODELLER: "Edits and activates objects and rules, but no code.",
    Role.DEVELOPER: "A modeller who also writes code and SQL, and sets up connections.",
    Role.ADMINISTRATOR: "May do everything, and manages users, tokens and alerts.",
}
_INCLUDED = {
    Role.VIEWER: [],
    Role.OPERATOR: [Role.VIEWER],
    Role.MODELLER: [Role.VIEWER],
    Role.DEVELOPER: [Role.VIEWER, Role.MODELLER],
    Role.ADMINISTRATOR: list(Role),
}


class MissingRoleError(PermissionDenied):
    """No LoadlightError, so that no view takes it for a fault in its form and goes on."""

    def __init__(self, needed: Collection[Role], held: Collection[Role], cause: str = "") -> None:
        yours = f"You are {in_words(held, 'and')}" if held else "You have no role"
        sentence = f"This needs the role {in_words(needed)}. {yours}; an administrator can change that."
        super().__init__(f"{cause} {sentence}".strip())


def roles_of(user: Any) -> list[Role]:
    """Those that were given, in their usual order."""
    names = {group.name for group in user.groups.all()} - {Role.ADMINISTRATOR}
    return [role for role in Role if role in names or (role == Role.ADMINISTRATOR and user.is_superuser)]


def with_included(roles: Iterable[Role]) -> frozenset[Role]:
    return frozenset(each for role in roles for each in (role, *_INCLUDED[role]))


def in_words(roles: Collection[Role], conjunction: str = "or") -> str:
    return f" {conjunction} ".join(role for role in Role if role in roles)
