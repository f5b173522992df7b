"""Fixtures that bring up real parts: workers, servers and a browser."""

import shutil
from contextlib import ExitStack

import pytest
from django.contrib.contenttypes.management import create_contenttypes
from django.core.management import call_command
from django.db import connection, transaction
from django.db.models.signals import post_migrate

from etlapp.automation.supervisor import supervised
from etlapp.command import LoadlightCommand
from etlapp.loads.jobs import workers
from etlapp.loads.models import StoreVersion, Worker
from etlapp.modeling.models import Definition, Version
from tests.support.installation import InProcess, Installation
from tests.support.programs import require, wait_until
from tests.support.servers import MariaDB, Postgres, Redis

# Django would make these rows again after each test. Loadlight's roles use neither.
post_migrate.disconnect(create_contenttypes)
post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    """Each test process has a home of its own, so the database's name needs no suffix."""
    if connection.vendor == "postgresql":
        # Emptying it by TRUNCATE would deadlock with the sweeper's queries.
        connection.ops.sql_flush = lambda style, tables, **_: [f'DELETE FROM "{table}"' for table in tables]


@pytest.fixture(scope="session")
def _set_up():
    """Sets up an emptied database. Later calls copy the rows of the first, which is quick."""
    rows = []

    def set_up():
        # A worker that has just started has set it up already.
        if rows and not StoreVersion.objects.exists():
            with transaction.atomic():
                for row in rows:
                    row.save_base(raw=True, force_insert=True)
        else:
            call_command("setup")
            rows[:] = [row for model in (Definition, Version, StoreVersion) for row in model.objects.all()]

    return set_up


@pytest.fixture
def reference_tables(db, _set_up):
    _set_up()


class _SharedWorker(ExitStack):
    """Starting a worker takes seconds, so test files that follow each other share one."""

    row = None

    def start(self, django_db_blocker):
        self.enter_context(django_db_blocker.unblock())
        self.enter_context(supervised([["worker"]]))
        self.callback(connection.close)
        self.callback(setattr, self, "row", None)
        self.row = wait_until(workers.alive, "the worker")[0]


_shared_worker = _SharedWorker()


@pytest.fixture(scope="session")
def _stopped_before_the_database_goes(django_db_setup):
    with _shared_worker:
        yield


@pytest.fixture(scope="module", autouse=True)
def _no_unwanted_worker(request):
    if "_worker" not in request.fixturenames:
        _shared_worker.close()


@pytest.fixture(scope="module")
def own_worker():
    """For a file whose worker needs another environment."""
    _shared_worker.close()
    yield
    _shared_worker.close()


@pytest.fixture(scope="module")
def _worker(_stopped_before_the_database_goes, django_db_blocker):
    if not _shared_worker.row:
        _shared_worker.start(django_db_blocker)
    return _shared_worker.row


@pytest.fixture
def live(_worker, transactional_db, _set_up, tmp_path, monkeypatch):
    """An empty home with a real worker. Commands, models and Django's client all see it."""
    _set_up()
    monkeypatch.setattr(LoadlightCommand, "sets_up_home", False)  # Each would read all migrations again.
    # Emptying the database has removed the worker's row, and its next heartbeat is seconds away.
    Worker.objects.update_or_create(host=_worker.host, pid=_worker.pid, defaults={"slots": _worker.slots})
    return InProcess(tmp_path)


@pytest.fixture(scope="session")
def new_installation(tmp_path_factory):
    """Makes installations from one home that is set up, as copying it is quicker than migrating."""
    original = Installation(tmp_path_factory.mktemp("original"))
    original.ok("setup")

    def make(folder):
        shutil.copytree(original.home, folder / "home")
        return Installation(folder)

    return make


@pytest.fixture
def installation(new_installation, tmp_path):
    """An empty home on which nothing runs."""
    return new_installation(tmp_path)


@pytest.fixture(scope="module")
def server(new_installation, tmp_path_factory):
    """A running `loadlight serve`, shared by the tests of a module."""
    installation = new_installation(tmp_path_factory.mktemp("server"))
    with installation.serving():
        yield installation


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture(scope="session")
def mariadb():
    with MariaDB() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def database_url(request, tmp_path):
    """An empty database of each kind in turn."""
    if request.param == "sqlite":
        (tmp_path / "other.db").touch()
        return f"sqlite:///{tmp_path / 'other.db'}"
    return request.getfixturevalue(request.param).new_database()


@pytest.fixture
def redis_server():
    with Redis() as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    """For a module only: while Playwright runs, its event loop keeps Django from using the database."""
    from playwright.sync_api import expect, sync_playwright

    # The shell opens a page in a fraction of the time that the whole browser takes.
    program = require("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic", "--disable-gpu"])


@pytest.fixture(scope="module")
def _cookies():
    """Those of the module's first login, as checking a password is slow on purpose."""
    return []


@pytest.fixture
def page(browser, server, _cookies):
    """A logged-in page. A script error, a console error or a request to another host fails the test."""
    faults = []
    with browser.new_context(base_url=server.url, viewport={"width": 1440, "height": 900}) as context:
        context.add_cookies(_cookies)
        page = context.new_page()
        page.faults = faults
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda sent: _is_foreign(sent.url, server.url) and faults.append(sent.url))
        page.goto("/")
        if "/login/" in page.url:
            page.fill("[name=username]", server.user)
            page.fill("[name=password]", server.password)
            page.press("[name=password]", "Enter")
            page.wait_for_url(lambda url: "/login/" not in url)
            _cookies[:] = context.cookies()
        yield page
    assert not faults


def _is_foreign(url, own):
    return not url.startswith((own, "data:", "blob:"))
