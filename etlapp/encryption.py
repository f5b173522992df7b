"""Secrets that the database holds, encrypted with a key that only the home folder holds."""

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from etlapp.home import password_key
from etlcore.errors import LoadlightError


def encrypt(secret: str) -> str:
    return Fernet(password_key(settings.HOME)).encrypt(secret.encode()).decode()


def decrypt(token: str) -> str:
    try:
        return Fernet(password_key(settings.HOME)).decrypt(token).decode()
    except InvalidToken:
        raise LoadlightError(
            f"The stored password does not fit the key {settings.HOME / 'password_key'}. "
            "Restore that file, or enter the password again."
        ) from None
