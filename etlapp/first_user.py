import secrets

from django.contrib.auth.models import User

from etlapp.access import users
from etlapp.access.acting import shell_user
from etlapp.access.roles import Role

FIRST_USER = "admin"


def create_first_user() -> list[str]:
    """The lines that tell the new login, or none if there is a user already."""
    if User.objects.exists():
        return []
    password = secrets.token_urlsafe(12)
    users.create(FIRST_USER, password, [Role.ADMINISTRATOR], shell_user())
    return [f"User:     {FIRST_USER}", f"Password: {password}", "The password is shown only this once."]
