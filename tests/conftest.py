import gc
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from etlapp.access.acting import as_owner

pytest_plugins = ["tests.support.fixtures"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_WITH_OWN_HOMES = ("acceptance", "upgrades")
_SLOW_FIXTURES = {"browser", "new_installation", "postgres", "mariadb", "redis_server"}
_STORIES = ("loads/steps/safeguards", "loads/repairs", "loads/booked", "model", "upgrades")
_SLOW_FOLDERS = [Path(__file__).parent / name for name in _STORIES]
SAMPLES = Path(__file__).resolve().parents[2] / "shared" / "samples"


def pytest_itemcollected(item):
    if item.get_closest_marker("django_db") or {"db", "transactional_db"} & set(item.fixturenames):
        item.add_marker("database")
    if _SLOW_FIXTURES & _fixtures_of(item) or any(map(item.path.is_relative_to, _SLOW_FOLDERS)):
        item.add_marker("slow")


def _fixtures_of(item):
    """A parameter may name a server, for which the test asks only when it runs."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return {*item.fixturenames, *(each for each in parameters if isinstance(each, str))}


def pytest_collection_modifyitems(items):
    """The longest tests start first, so that no process is left with one of them at the end.

    Files that share a server or a worker follow each other, as any other file in between stops it.
    """
    used = defaultdict(set)
    for item in items:
        used[item.path].update(item.fixturenames)

    def rank(item):
        fixtures = used[item.path]
        if "server" in fixtures:
            return 0
        if "real_worker" in fixtures:
            return 2
        if "new_installation" in fixtures or item.path.parent.name in _WITH_OWN_HOMES:
            return 1
        return 3 if "live" in fixtures else 4

    items.sort(key=rank)


def pytest_collection_finish():
    """Spares the garbage collector all that has been imported, which took a tenth of the time."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def samples():
    """Public files that other people wrote. They are not part of this repository."""
    if not SAMPLES.is_dir():
        pytest.skip(f"The public samples are not in {SAMPLES}")
    return SAMPLES


@pytest.fixture(scope="session", autouse=True)
def _as_owner():
    """A test that calls the code directly acts as a command does. Its other threads act for nobody."""
    with as_owner():
        yield
