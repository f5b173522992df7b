import secrets
import sys

from django.conf import settings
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


def create_first_user_unlogged() -> list[str]:
    """For a service, whose output others may read in a log. Only a terminal is shown the password."""
    lines = create_first_user()
    if not lines or sys.stdout.isatty():
        return lines
    file = settings.HOME / "first_login"
    file.touch(mode=0o600)
    file.write_text("\n".join(lines[:2]) + "\n", encoding="utf-8")
    return [f"The first login is in {file}. Delete that file once you have read it."]
