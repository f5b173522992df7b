"""Who is calling, and whether they may. Every operation passes through here."""

from django.contrib.auth.models import User
from django.http import HttpRequest
from ninja.security import HttpBearer

from etlapp.access.models import Token
from etlapp.access.rights import Needed, enforce


class BearerToken(HttpBearer):
    """An operation's `auth`, with the role that it needs. With None, it is closed to everyone.

    A browser's session counts for nothing, so no other site can make a browser call the API.
    """

    def __init__(self, needs: Needed | None) -> None:
        super().__init__()
        self._needs = needs

    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        if user := Token.user_of(token.strip()):
            request.user = user
            enforce(self._needs, user)
        return user
