"""Waitress, made to ask who calls before it stores a large body. Django sees a body only when it is whole."""

import json
import socket
import time
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.sessions.backends.db import SessionStore
from django.db import Error as DatabaseError
from django.db import connection
from django.http import HttpRequest, parse_cookie
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server
from waitress.utilities import Error

from etlapp.access.models import Token

_FORM_BYTES = 64 * 1024  # What a form sends beside its file.
_LINGER_SECONDS = 10


def serve(application: Any, listener: socket.socket) -> None:
    server = create_server(
        application,
        sockets=[listener],
        threads=8,
        ident="Loadlight",
        # The proxy in front ends TLS. Saying so here means that no header of a client has to be trusted.
        url_scheme="https" if settings.IS_BEHIND_TLS else "http",
        max_request_body_size=settings.MAX_UPLOAD_MB * 2**20 + _FORM_BYTES,
    )
    server.channel_class = _Channel
    server.run()


class _Refusal(Error):
    def __init__(self, status: str, detail: str, is_for_api: bool) -> None:
        self._status, self._detail, self._is_for_api = status, detail, is_for_api

    def to_response(self, ident: str | None = None) -> tuple[str, list[tuple[str, str]], bytes]:
        if not self._is_for_api:
            return self._status, [("Content-Type", "text/plain; charset=utf-8")], self._detail.encode()
        headers = [("Content-Type", "application/json"), ("WWW-Authenticate", "Bearer")]
        return self._status, headers, json.dumps({"detail": self._detail}).encode()


class _Parser(HTTPRequestParser):
    _is_checked = False

    def received(self, data: bytes) -> int:
        consumed = super().received(data)
        size = max(self.content_length, self.body_bytes_received)  # A body in chunks states no length.
        if not self.error and not self._is_checked and size > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            self._is_checked = True
            self.error: Error | None = self._refusal()
        if self.error:
            self.completed, self.expect_continue = True, False
        return consumed

    def _refusal(self) -> Error | None:
        is_for_api = self.path.startswith("/api/")
        try:
            if self._has_token() if is_for_api else self._has_login():
                return None
        except DatabaseError:
            return _Refusal("503 Service Unavailable", "The database does not answer. Try again.", is_for_api)
        finally:
            connection.close()
        if is_for_api:
            return _Refusal("401 Unauthorized", 'Send a valid token as "Authorization: Bearer TOKEN".', True)
        return _Refusal("403 Forbidden", "You are not logged in. Log in, and send the file again.", False)

    def _has_token(self) -> bool:
        scheme, _, secret = self.headers.get("AUTHORIZATION", "").partition(" ")
        return scheme.lower() == "bearer" and Token.valid(secret.strip()) is not None

    def _has_login(self) -> bool:
        request = HttpRequest()
        request.session = SessionStore(
            parse_cookie(self.headers.get("COOKIE", "")).get(settings.SESSION_COOKIE_NAME)
        )
        return get_user(request).is_authenticated


class _Channel(HTTPChannel):
    """After a refusal it reads on for a while and keeps nothing, so that a client still sending sees why."""

    parser_class = _Parser
    _is_refused = False
    _lingers_until = 0.0

    def service(self) -> None:
        self._is_refused = bool(self.requests[0].error)
        super().service()

    def handle_close(self) -> None:
        if self._is_refused and self.will_close and self.connected and not self._lingers_until:
            self._lingers_until = time.monotonic() + _LINGER_SECONDS
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_WR)
        else:
            super().handle_close()

    def readable(self) -> bool:
        return bool(self._lingers_until) or super().readable()

    def writable(self) -> bool:
        return time.monotonic() > self._lingers_until if self._lingers_until else super().writable()
