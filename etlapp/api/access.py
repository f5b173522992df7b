"""Who is calling. Every operation passes through here."""

from django.contrib.auth.models import User
from django.http import HttpRequest
from ninja.security import HttpBearer

from etlapp.access.models import Token
from etlapp.access.rights import enforce


class BearerToken(HttpBearer):
    """A browser's session counts for nothing, so no other site can make a browser call the API."""

    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        if user := Token.user_of(token.strip()):
            request.user = user
            enforce(request)
        return user
