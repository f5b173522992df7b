"""Tokens end: with their days, or with a reset of the password."""

import io
from datetime import timedelta

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.test import Client
from django.utils import timezone

from etlapp.access.models import AuditEvent, Token
from etlapp.automation.expiring_tokens import tell_of_expiring_tokens
from etlapp.loads.models import Alert, Channel
from etlapp.modeling.models import Definition
from tests.monitor.pages import words
from tests.support.installation import InProcess

PASSWORD = "a horse with a battery"


@pytest.fixture
def commands(transactional_db, tmp_path):
    return InProcess(tmp_path)


def status(secret):
    return Client().get("/api/v1/loads", headers={"Authorization": f"Bearer {secret.strip()}"}).status_code


def days_left():
    return [
        round((each.expires_at - timezone.now()) / timedelta(days=1)) for each in Token.objects.order_by("pk")
    ]


def test_a_token_lasts_a_year_or_the_days_asked_for(commands, client_of):
    viewer = client_of("viewer")
    secret = commands.ok("token", "viewer")
    commands.ok("token", "viewer", "--days", 30)
    viewer.post("/tokens/", {"name": "Cron", "days": 7})
    assert days_left() == [365, 30, 7]
    assert "--days" in commands.refused("token", "viewer", "--days", 0)
    assert "3650" in words(viewer.post("/tokens/", {"name": "Long", "days": 10**9}))
    assert status(secret) == 200
    Token.objects.update(expires_at=timezone.now())
    assert status(secret) == 401
    assert "Expired" in words(viewer.get("/tokens/"))


def test_a_token_from_before_they_expired_keeps_working(transactional_db, client_of):
    secret = Token.issue(client_of("viewer").user, "Old")
    MigrationExecutor(connection).migrate([(Token._meta.app_label, "0001_initial")])
    executor = MigrationExecutor(connection)
    executor.migrate(executor.loader.graph.leaf_nodes())
    assert Token.objects.get().expires_at is None and status(secret) == 200


def test_each_token_is_announced_once_before_it_expires(client_of):
    user = client_of("viewer").user
    for name, days in {"Soon": 13, "Later": 15, "Gone": -1}.items():
        Token.issue(user, name, days=days)
    tell_of_expiring_tokens()  # Nobody can be told yet.
    Channel.objects.create(name="All", events=["red"])
    Channel.objects.create(name="Sales").subjects.add(Definition.objects.create(kind="loads", name="sales"))
    tell_of_expiring_tokens()
    tell_of_expiring_tokens()
    assert [(each.channel.name, each.title) for each in Alert.objects.all()] == [
        ("All", 'The API token "Soon" of viewer expires soon')
    ]


@pytest.mark.parametrize(("way", "expected"), [("page", 401), ("command", 401), ("own change", 200)])
def test_a_reset_of_the_password_revokes_the_tokens(commands, client_of, monkeypatch, way, expected):
    admin, user = client_of("administrator"), client_of("viewer").user
    secret, others = Token.issue(user, "Cron"), Token.issue(admin.user, "Cron")
    new = {"new_password1": PASSWORD, "new_password2": PASSWORD}
    if way == "page":
        assert "1 API token is revoked" in words(admin.post(f"/users/{user.pk}/password/", new, follow=True))
    elif way == "command":
        monkeypatch.setattr("sys.stdin", io.StringIO(PASSWORD))
        assert "1 API token is revoked" in commands.ok("changepassword", "viewer")
    else:
        user.set_password("old")
        user.save()
        admin.force_login(user)
        assert admin.post("/password/", new | {"old_password": "old"}).status_code == 302
    assert (status(secret), status(others)) == (expected, 200)
    assert AuditEvent.objects.filter(detail__startswith="Revoked").count() == (expected == 401)
