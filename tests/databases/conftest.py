import pytest

from tests.databases.other import Other


@pytest.fixture(params=["lite", "pg", "maria"])
def other(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def _postgres_url(postgres):
    return postgres.new_database()


@pytest.fixture
def pg(_postgres_url):
    """Emptying one database is much quicker than making another."""
    with Other(_postgres_url) as database:
        name = _postgres_url.rpartition("/")[2]
        database(
            f"DROP SCHEMA public CASCADE; CREATE SCHEMA public; ALTER DATABASE {name} RESET ALL; RESET ALL"
        )
        database("SET TimeZone = 'UTC'; SET DateStyle = ISO")
        yield database


@pytest.fixture
def maria(mariadb):
    with Other(mariadb.new_database()) as database:
        yield database


@pytest.fixture
def lite(tmp_path):
    with Other(f"sqlite:///{tmp_path / 'shop.db'}") as database:
        yield database
