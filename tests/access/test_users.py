import io
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.db.models import F
from django.test import Client

from etlapp.access.models import AuditEvent, Token
from tests.monitor.pages import words
from tests.support.installation import InProcess
from tests.support.users import user_with

PASSWORD, OTHER = "morning-shift-7", "evening-shift-8"


@pytest.fixture
def admin(client_of):
    return client_of("administrator")


def log_in(name, password, client=None, **headers):
    return (client or Client()).post("/login/", {"username": name, "password": password}, **headers)


def log():
    return list(
        AuditEvent.objects.exclude(action="login").order_by("pk").values_list("way", "subject", "detail")
    )


def test_an_administrator_creates_a_user_changes_the_roles_and_resets_the_password(admin):
    form = {
        "username": "olga",
        "password1": PASSWORD,
        "password2": PASSWORD,
        "roles": ["operator", "modeller"],
    }
    assert "olga Operator Modeller Active" in words(admin.post("/users/new/", form, follow=True))
    assert "already exists" in words(admin.post("/users/new/", form | {"username": "OLGA"}))
    olga, page = Client(), f"/users/{User.objects.get(username='olga').pk}/"
    log_in("olga", PASSWORD, olga)
    assert olga.get("/stores/-/new/").status_code == 200
    admin.post(page, {"roles": ["viewer"]})
    assert olga.get("/stores/-/new/").status_code == 403
    admin.post(f"{page}password/", {"new_password1": OTHER, "new_password2": OTHER})
    assert olga.get("/stores/").url.startswith("/login/")
    assert log_in("olga", OTHER).status_code == 302
    assert log() == [
        ("page", 'User "olga"', "Created as operator and modeller"),
        ("page", 'User "olga"', "Roles changed from operator and modeller to viewer"),
        ("page", 'User "olga"', "Password changed"),
    ]


def test_deactivating_ends_sessions_and_tokens_for_good(admin, client_of):
    viewer = client_of("viewer")
    script = Client(headers={"Authorization": f"Bearer {Token.issue(viewer.user, 'Cron')}"})
    assert script.get("/api/v1/loads").status_code == 200
    admin.post(f"/users/{viewer.user.pk}/active/", {"deactivate": "1"})
    assert not User.objects.get(username="viewer").is_active
    admin.post(f"/users/{viewer.user.pk}/active/")
    assert User.objects.get(username="viewer").is_active
    assert viewer.get("/stores/").url.startswith("/login/")
    assert script.get("/api/v1/loads").status_code == 401


def test_the_last_active_administrator_stays(admin):
    User.objects.create_superuser("gone", is_active=False)
    page = f"/users/{admin.user.pk}/"
    assert "is the last administrator" in words(admin.post(page, {"roles": ["developer"]}))
    assert "is the last administrator" in words(admin.post(f"{page}active/", {"deactivate": 1}, follow=True))
    assert log() == []
    user_with("second", "administrator")
    assert admin.post(page, {"roles": ["developer"]}).url == "/"
    assert admin.get("/users/").status_code == 403


def test_an_administrator_sees_and_revokes_the_tokens_of_others(admin):
    secret = Token.issue(user_with("olga", "operator"), "<b>Cron</b>")
    listed = admin.get("/users/tokens/").text
    assert "&lt;b&gt;Cron" in listed and secret not in listed
    admin.post(f"/users/tokens/{Token.objects.get().pk}/revoke/")
    assert Token.user_of(secret) is None
    event = AuditEvent.objects.exclude(action="login").first()
    assert (event.user, event.detail) == ("administrator", f"Revoked, ending in {secret[-4:]}")


@pytest.fixture
def locked(db):
    olga = user_with("olga", "viewer", password=PASSWORD)
    tries = [log_in("olga", "wrong", REMOTE_ADDR=f"127.0.0.{n}").status_code for n in range(1, 6)]
    assert tries == [200, 200, 200, 200, 429]
    assert "locked for 15 minutes" in log_in("olga", PASSWORD).text
    return olga


def test_wrong_passwords_lock_that_name_alone_and_only_for_a_while(locked):
    user_with("otto", "viewer", password=PASSWORD)
    assert log_in("otto", PASSWORD).status_code == 302
    assert not any("wrong" in attempt.post_data for attempt in AccessAttempt.objects.all())
    for minutes, status in [(14, 429), (2, 302)]:
        AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=minutes))
        assert log_in("olga", PASSWORD).status_code == status


def test_an_administrator_lifts_a_lock(locked, admin):
    assert "olga Viewer Locked" in words(admin.get("/users/"))
    admin.post(f"/users/{locked.pk}/unlock/")
    assert log_in("olga", PASSWORD).status_code == 302


@pytest.mark.django_db(transaction=True)
def test_commands_unlock_set_passwords_and_give_roles(locked, tmp_path, monkeypatch):
    shell = InProcess(tmp_path)
    assert 'There is no user "olag"' in shell.refused("unlock", "olag")
    shell.ok("unlock", "olga")
    assert log_in("olga", PASSWORD).status_code == 302
    monkeypatch.setattr("sys.stdin", io.StringIO(f"short\n{OTHER}\n"))
    assert "too short" in shell.refused("changepassword", "olga")
    shell.ok("changepassword", "olga")
    assert log_in("olga", OTHER).status_code == 302
    assert "valid username" in shell.refused("user", "a b", "viewer")
    password = shell.ok("user", "ada", "administrator").split()[1]
    assert log_in("ada", password).status_code == 302
    assert "last administrator" in shell.refused("user", "ada", "viewer")
    assert [(way, detail) for way, _, detail in log()] == [
        ("command", "Unlocked"),
        ("command", "Password changed"),
        ("command", "Created as administrator"),
    ]
