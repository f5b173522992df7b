"""Keeping connections' passwords, and making of a connection what the engine needs to open it."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models import QuerySet

from etlapp.encryption import decrypt, encrypt
from etlapp.home import identity
from etlapp.modeling.allowed_paths import check_for
from etlapp.modeling.models import Definition, StoredPassword
from etlcore.databases import errors
from etlcore.databases.connections import Database, fault_in_url
from etlcore.definitions.connections import Connection
from etlcore.definitions.database_urls import Secrets, login_of, split_secrets, sqlite_path, with_secrets
from etlcore.definitions.flow import Flow
from etlcore.definitions.kinds import OfAKind
from etlcore.errors import LoadlightError, Problem

_OWN_DATABASE = "This is Loadlight's own database, which no connection may open. Name another."


def resolve(name: str, connection: Connection) -> Database:
    """Raises MessageError where the URL or its password cannot be had."""
    url = os.environ.get(connection.url_env, "").strip() if connection.url_env else connection.url
    database = Database(name, url)
    if not url:
        text = f"The variable {connection.url_env} is not set. Set it where Loadlight and its workers start."
        raise errors.failure(errors.BAD_URL, database, text)
    if fault := fault_in_url(url) or (_is_own_database(url) and _OWN_DATABASE):
        place = f"The variable {connection.url_env}: " if connection.url_env else ""
        raise errors.failure(errors.BAD_URL, database, place + fault)
    if file := sqlite_path(connection.url):
        check_for("connections", connection)(file)
    if connection.url and not split_secrets(url)[1]:
        url = with_secrets(url, _stored_secrets(database))
    return Database(name, url, identity(settings.HOME))


def database_of(flow: Flow, spec: OfAKind) -> Database | None:
    """For a source or a destination of this flow."""
    name = spec.connection
    return resolve(name, flow.connections[name]) if name else None


def has_password(name: str, url: str) -> bool:
    return _stored(name, url).exists()


def keep_passwords(flow: Flow) -> None:
    """A URL without a password leaves the stored one as it is. An empty password removes it."""
    for name, connection in flow.connections.items():
        if secrets := split_secrets(connection.url)[1]:
            _stored(name, connection.url).delete()
        if any(secrets.values()):
            StoredPassword.objects.create(
                connection=Definition.objects.get(kind="connections", name=name),
                login=login_of(connection.url),
                token=encrypt(json.dumps(secrets)),
            )


def check_addresses(changes: Flow, before: Flow) -> Iterator[Problem]:
    for name, connection in changes.connections.items():
        path, url = ("connections", name, "url"), connection.url
        if not url or fault_in_url(url):
            continue
        had_password = name in before.connections and has_password(name, before.connections[name].url)
        if _is_own_database(url):
            yield Problem(path, _OWN_DATABASE)
        elif had_password and not (split_secrets(url)[1] or has_password(name, url) or sqlite_path(url)):
            text = "The stored password is for another user or server, and is not sent here. Give it again."
            yield Problem(path, text, is_warning=True)


def _stored(name: str, url: str) -> QuerySet[StoredPassword]:
    return StoredPassword.objects.filter(connection__name=name, login=login_of(url))


def _stored_secrets(database: Database) -> Secrets:
    stored = _stored(database.name, database.url).first()
    try:
        return json.loads(decrypt(stored.token)) if stored else {}
    except LoadlightError as error:
        raise errors.failure(errors.LOGIN_REFUSED, database, str(error)) from None


def _is_own_database(url: str) -> bool:
    own = settings.DATABASES["default"]
    if path := sqlite_path(url):
        for own_path in (f"{own['NAME']}{suffix}" for suffix in ("", "-wal", "-shm", "-journal")):
            with suppress(OSError):
                if os.path.realpath(path) == os.path.realpath(own_path) or path.samefile(own_path):
                    return True
        return False
    with suppress(ValueError):
        parts = urlsplit(split_secrets(url)[0])
        own_place = own.get("HOST"), int(str(own.get("PORT") or 5432)), f"/{own['NAME']}"
        return (parts.hostname, parts.port or 5432, parts.path) == own_place
    return False
