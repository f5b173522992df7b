"""Fixtures that bring up real parts: workers, servers and a browser."""

import shutil

import pytest
from django.contrib.contenttypes.management import create_contenttypes
from django.core.management import call_command
from django.db import connection, transaction
from django.db.models.signals import post_migrate

from etlapp.command import LoadlightCommand
from etlapp.loads.models import StoreVersion
from etlapp.modeling.models import Definition, Version
from tests.support.installation import InProcess, Installation
from tests.support.servers import MariaDB, Postgres, Redis
from tests.support.shared_browser import SharedBrowser
from tests.support.shared_server import SharedServer
from tests.support.workers import InlineWorker, SharedWorker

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


_shared_worker, _shared_server, _shared_browser = SharedWorker(), SharedServer(), SharedBrowser()
_SHARED = {"browser": _shared_browser, "server": _shared_server, "real_worker": _shared_worker}


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_teardown(item, nextitem):
    """Each takes seconds to start, so it is left running for the next file, but only if that wants it.

    A real worker would take an inline worker's jobs, and Playwright's event loop keeps Django from using
    the database.
    """
    try:
        return (yield)
    finally:
        if nextitem and nextitem.path != item.path:
            for name, shared in _SHARED.items():
                if name not in nextitem.fixturenames:
                    shared.close()


@pytest.fixture(scope="session")
def _stopped_before_the_database_goes(django_db_setup):
    with _shared_worker, _shared_server, _shared_browser:
        yield


@pytest.fixture(scope="module")
def own_worker():
    """For a file whose worker needs another environment."""
    _shared_worker.close()
    yield
    _shared_worker.close()


@pytest.fixture(scope="module")
def real_worker(_stopped_before_the_database_goes, django_db_blocker):
    """For a whole file, by `pytestmark`: its `live` tests run on a worker's process, beside a sweeper."""
    if not _shared_worker.row:
        _shared_worker.start(django_db_blocker)


@pytest.fixture
def live(request, transactional_db, _set_up, tmp_path, monkeypatch):
    """An empty home with a worker. Commands, models and Django's client all see it."""
    _set_up()
    monkeypatch.setattr(LoadlightCommand, "sets_up_home", False)  # Each would read all migrations again.
    if "real_worker" in request.fixturenames:
        _shared_worker.report_in()
        yield InProcess(tmp_path)
    else:
        with InlineWorker().running():
            yield InProcess(tmp_path)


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
def server(_stopped_before_the_database_goes, new_installation, tmp_path_factory):
    """A running `loadlight serve` with an empty home, shared by the tests of a module."""
    return _shared_server.lend(new_installation, tmp_path_factory.mktemp("server"))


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
def browser(_stopped_before_the_database_goes):
    if not _shared_browser.chromium:
        _shared_browser.start()
    return _shared_browser.chromium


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
