import secrets

from django.contrib.auth.models import User

FIRST_USER = "admin"


def create_first_user() -> list[str]:
    """The lines that tell the new login, or none if there is a user already."""
    if User.objects.exists():
        return []
    password = secrets.token_urlsafe(12)
    User.objects.create_superuser(FIRST_USER, password=password)
    return [f"User:     {FIRST_USER}", f"Password: {password}", "The password is shown only this once."]
