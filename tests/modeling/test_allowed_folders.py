"""A path that was set in the browser is held to the allowed folders each time that it is used."""

import json
import sqlite3
from contextlib import closing
from uuid import uuid4

import pytest
from django.conf import settings
from django.urls import reverse

from etlapp.modeling.catalog import active_flow
from etlapp.modeling.connections import resolve
from etlcore.messages import MessageError
from tests.support.imports import confirm, preview

FIELDS = {"id": "int", "note": "text"}
OUTSIDE = "outside the folders that pages may use"


def flow(source, destination=None, mode="full"):
    target = {"destinations": {"kept": {"type": "file", "path": destination, "fields": FIELDS}}}
    store = {"stores": {"kept": {"type": "standard", "key": ["id"], "fields": FIELDS}}}
    return (target if destination else store) | {
        "format": 1,
        "sources": {"notes": {"fields": FIELDS} | source},
        "transformations": {"keep": {"source": "notes", "target": "kept", "rules": {n: n for n in FIELDS}}},
        "loads": {"load": {"transformation": "keep", "mode": mode}},
    }


@pytest.fixture
def allowed():
    folder = settings.HOME / "files" / uuid4().hex
    (folder / "in").mkdir(parents=True)
    (folder / "in" / "a.csv").write_text("id,note\n1,open\n")
    return folder


@pytest.fixture
def secret(live):
    return live.write("secret.csv", "id,note\n2,secret\n")


@pytest.fixture
def imported(live, admin_client):
    def imported(content):
        assert "Imported" in confirm(admin_client, preview(admin_client, json.dumps(content)))

    return imported


def assert_refused(live):
    request = live.run("load")
    assert request["light"] == "red"
    assert OUTSIDE in live.ok("show", request["request"])


@pytest.mark.parametrize("mode", ["full", "delta"])
def test_a_link_that_is_made_later_is_not_read(live, imported, allowed, secret, mode):
    imported(flow({"type": "file", "path": f"{allowed}/in/*.csv"}, mode=mode))
    (allowed / "b.csv").write_text("id,note\n3,near\n")
    (allowed / "in" / "b.csv").symlink_to(allowed / "b.csv")
    assert live.run("load")["light"] == "green"

    (allowed / "in" / "c.csv").symlink_to(secret)
    assert_refused(live)
    assert live.query("SELECT note FROM kept ORDER BY id") == [("open",), ("near",)]
    checked = live.command("check-source", "notes")
    assert OUTSIDE in checked.stderr
    assert "2,secret" not in checked.stdout
    simulated = live.command("run", "load", "--simulate")
    assert OUTSIDE in simulated.stdout + simulated.stderr
    assert live.run("load", secret)["light"] == "green"


def test_a_folder_that_becomes_a_link_is_not_written(live, imported, allowed, tmp_path):
    imported(flow({"type": "file", "path": f"{allowed}/in/a.csv"}, f"{allowed}/out/{{request}}.csv"))
    (tmp_path / "elsewhere").mkdir()
    (allowed / "out").symlink_to(tmp_path / "elsewhere")
    assert_refused(live)
    assert not any((tmp_path / "elsewhere").iterdir())
    (allowed / "out").unlink()
    assert live.run("load")["light"] == "green"


def test_a_sqlite_file_is_held_to_the_folders_that_are_allowed_now(
    live, imported, allowed, tmp_path, settings
):
    for file in (allowed / "shop.db", tmp_path / "other.db"):
        with closing(sqlite3.connect(file)) as database:
            database.execute("CREATE TABLE notes (id int, note text)")
    connections = {"connections": {"shop": f"sqlite:///{allowed}/shop.db"}}
    imported(flow({"type": "sql", "connection": "shop", "table": "notes"}) | connections)
    assert live.run("load")["light"] == "green"
    (allowed / "shop.db").unlink()
    (allowed / "shop.db").symlink_to(tmp_path / "other.db")
    assert_refused(live)

    (allowed / "shop.db").unlink()
    settings.ALLOWED_FOLDERS = [tmp_path]
    with pytest.raises(MessageError, match=OUTSIDE):
        resolve("shop", active_flow().connections["shop"])


def test_a_path_from_apply_may_lead_anywhere_also_after_an_edit_in_the_browser(
    live, imported, allowed, secret
):
    (allowed / "in" / "b.csv").symlink_to(secret)
    source = {"type": "file", "path": f"{allowed}/in/*.csv"}
    live.apply(flow(source))
    imported(flow(source | {"delimiter": ","}))
    assert live.run("load")["light"] == "green"
    assert live.query("SELECT count(*) FROM kept") == [("2",)]


def test_an_export_names_its_paths_by_the_folder_that_they_lie_in(
    live, admin_client, allowed, tmp_path, settings
):
    connections = {"connections": {"shop": f"sqlite:///{allowed}/shop.db"}}
    live.apply(
        flow({"type": "file", "path": f"{allowed}/in/*.csv"}, f"{allowed}/{{request}}.csv") | connections
    )
    exported = admin_client.get(reverse("workbench:export")).text
    assert str(settings.HOME) not in exported
    assert "There is nothing to apply" in preview(admin_client, exported)

    settings.ALLOWED_FOLDERS = [tmp_path / "other [1] {x}"]
    confirm(admin_client, preview(admin_client, exported))
    active = active_flow()
    assert active.sources["notes"].path == f"{tmp_path}/other [[]1] {{x}}/{allowed.name}/in/*.csv"
    assert (
        active.destinations["kept"].path == f"{tmp_path}/other [1] {{{{x}}}}/{allowed.name}/{{request}}.csv"
    )
    assert active.connections["shop"].url == f"sqlite:///{tmp_path}/other [1] {{x}}/{allowed.name}/shop.db"


@pytest.mark.parametrize("path", ["/old/home/files/a.csv", "<home>/uploads/1/a.csv", "<allowed2>/a.csv"])
def test_an_import_lets_one_replace_a_path_that_is_refused(live, admin_client, allowed, path):
    page = preview(admin_client, json.dumps(flow({"type": "file", "path": path})))
    assert "Apply and activate" not in page
    page = confirm(admin_client, page, {"replace": "", "path:sources:notes": "../secret_key"})
    assert "Apply and activate" not in page
    page = confirm(admin_client, page, {"replace": "", "path:sources:notes": f"{allowed.name}/in/a.csv"})
    assert not active_flow().sources
    assert "4 activated" in confirm(admin_client, page)
    assert live.run("load")["records"]["written"] == 1
