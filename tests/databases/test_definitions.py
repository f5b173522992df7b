import json
import os

import pytest
import sqlalchemy as sa
from django.conf import settings

from etlapp.modeling.catalog import active_flow
from etlapp.modeling.connections import resolve
from etlcore.databases.connections import Database
from etlcore.databases.engines import server_version
from etlcore.definitions.database_urls import split_secrets, with_secrets
from etlcore.messages import MessageError
from tests.databases.shop import NUMBER, TRIGGER, flow
from tests.support.installation import InProcess
from tests.support.programs import free_port

URL = "postgresql://me@127.0.0.1:1/erp"


@pytest.fixture
def home(transactional_db, tmp_path):
    return InProcess(tmp_path)


def refusal(home, content):
    return home.refused("apply", home.write("flow.yaml", json.dumps({"format": 1} | content)))


def opened(name="erp"):
    return resolve(name, active_flow().connections[name])


@pytest.mark.parametrize(
    ("delta", "store", "expected"),
    [
        (NUMBER | {"image": "additive", "lower": 5}, "cube", "additive rows would count twice"),
        (NUMBER | {"lower": 5}, "append", "would append them twice"),
        (NUMBER, "cube", "100 changed to 70 would give 170"),
        (TRIGGER, "cube", "100 changed to 70 would give 170"),
        (None, "standard", 'has no "delta"'),
        ({"type": "date", "field": "id"}, "standard", '"id" is int'),
        ({"type": "number", "field": "idd"}, "standard", 'Did you mean "id"'),
        (TRIGGER | {"lower": 1}, "standard", 'A trigger delta has no "lower"'),
    ],
)
def test_a_delta_that_would_go_wrong_is_refused_at_activation(home, delta, store, expected):
    assert expected in refusal(home, flow(URL, delta, copy=store))


@pytest.mark.parametrize("password", ["plain", "p@ss", "a/b?c#d", "a:b@c/d@e", "ä ö", "5432"])
def test_a_password_is_taken_out_as_it_was_pasted(password):
    url, secrets = split_secrets(
        f"postgresql://me@corp:{password}@db:5432/erp?sslmode=require&sslpassword=k%26"
    )
    assert (url, secrets) == (
        "postgresql://me@corp@db:5432/erp?sslmode=require",
        {"": password, "sslpassword": "k&"},
    )
    parsed = sa.make_url(with_secrets(url, secrets))
    assert (parsed.username, parsed.password, parsed.host, parsed.query["sslpassword"]) == (
        "me@corp",
        password,
        "db",
        "k&",
    )


def test_a_port_is_no_password():
    url = "postgresql://db:5432/erp?user=me@corp"
    assert split_secrets(url) == (url, {})


def test_an_export_keeps_the_password_and_another_server_does_not_get_it(home):
    home.apply({"connections": {"erp": {"url": URL.replace("me@", "me:s3cret@")}}})
    exported = home.ok("export")
    assert "0 activated" in home.apply(exported)
    assert sa.make_url(opened().url).password == "s3cret"
    moved = home.command("apply", home.write("moved.yaml", exported.replace(":1/", ":2/")))
    assert "is not sent here" in moved.stderr
    assert sa.make_url(opened().url).password is None


@pytest.mark.parametrize(
    "content",
    [
        {"connections": {"erp": {"url": "postgresql:/me:s3cret@db/erp"}}},
        {"connections": {"erp": {"url": "postgresql://me:s3cret/erp"}}},
        {"connections": {"erp": {"url": "host=db password=s3cret"}}},
        {"connections": {"erp": {"url_env": "postgresql://me:s3cret@db/erp"}}},
        {"connections": {"erp": {"url": URL, "password": "s3cret"}}},
        {
            "sources": {
                "s": {
                    "type": "sql",
                    "connection": "mysql://me:s3cret@db",
                    "table": "t",
                    "fields": {"a": "int"},
                }
            }
        },
    ],
)
def test_a_misplaced_password_is_refused_and_not_quoted(home, content):
    assert "s3cret" not in refusal(home, content)


def test_a_sqlite_path_follows_the_flow_file_and_a_missing_file_is_not_created(home, tmp_path):
    home.apply({"connections": {"erp": {"url": "sqlite:///shop.db"}}})
    with pytest.raises(MessageError, match=f"There is no file {tmp_path}/shop.db"):
        server_version(opened())
    assert not (tmp_path / "shop.db").exists()
    home.write("shop.db", "This is some text and no database at all.")
    with pytest.raises(MessageError, match="not a database"):
        server_version(opened())


def test_no_connection_opens_loadlights_own_database(home, tmp_path, monkeypatch):
    (tmp_path / "link.db").symlink_to(settings.DATABASES["default"]["NAME"])
    own = os.environ.get("DATABASE_URL", f"sqlite:///{tmp_path}/link.db")
    assert "own database" in refusal(home, {"connections": {"erp": own}})
    home.apply({"connections": {"erp": {"url_env": "SHOP_URL"}}})
    with pytest.raises(MessageError, match="SHOP_URL is not set"):
        opened()
    monkeypatch.setenv("SHOP_URL", own)
    with pytest.raises(MessageError, match="own database"):
        opened()


@pytest.mark.parametrize(
    ("scheme", "expected"),
    [
        ("postgresql", "cannot be reached"),
        ("mysql", "cannot be reached"),
        ("mssql+pymssql", "Run: pip install pymssql"),
        ("nosuch", "No driver knows nosuch://"),
    ],
)
def test_a_database_that_cannot_be_opened_says_why(scheme, expected):
    with pytest.raises(MessageError, match=expected):
        server_version(Database("erp", f"{scheme}://me:s3cret@127.0.0.1:{free_port()}/erp"))
