"""Paths inside a home, or inside an allowed folder, follow that folder."""

import shutil
from pathlib import Path

import pytest

from tests.support import layers, stacks
from tests.support.installation import Installation

FIELDS = {"id": "int", "amount": "int"}
RELEASED = Path(__file__).parents[1] / "upgrades" / "paths"


def flow(inbox, outbox):
    rules = {name: name for name in FIELDS}
    return {
        "sources": {"days": {"type": "file", "path": f"{inbox}/*.csv", "fields": FIELDS}},
        "destinations": {"out": {"type": "file", "path": f"{outbox}/{{request}}.csv", "fields": FIELDS}},
        "transformations": {"send": {"source": "days", "target": "out", "rules": rules}},
        "loads": {"load": {"transformation": "send", "mode": "delta"}},
    }


def deliver(folder, day):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{day}.csv").write_text(f"id,amount\n{day},{10 * day}\n")


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_restored_and_a_moved_home_read_and_write_their_own_files(installation, tmp_path):
    old, archive = installation, installation.home / "files" / "backup.tar"
    deliver(old.home / "files" / "in", 1)
    (old.home / "files" / "link").symlink_to(old.home / "secret_key")
    old.apply(flow(old.home / "files" / "in", old.home / "files" / "out"))
    old.run("load")
    old.ok("backup", archive)
    deliver(old.home / "files" / "in", 9)

    new = Installation(tmp_path / "new [1]")
    deliver(new.home / "files" / "in", 2)
    new.ok("restore", archive)
    assert names_in(new.home / "files") == ["in", "out"]
    assert names_in(new.home / "files" / "in") == ["1.csv", "2.csv"]

    moved = Installation(tmp_path / "moved")
    shutil.move(new.home, moved.home)
    assert moved.run("load")["records"]["written"] == 1
    assert (moved.home / "files" / "out" / "2.csv").read_text().split() == ["id,amount", "2,20"]
    moved.ok("delete", 1, "--yes")
    assert names_in(old.home / "files" / "out") == ["1.csv"]


def test_a_restored_home_remembers_replaced_files_and_corrections(installation, tmp_path):
    old, new, inbox = installation, Installation(tmp_path / "new"), installation.home / "files" / "in"
    content = layers.flow(store={"type": "append"}, inbound={"on_error": "continue"})
    content["sources"]["file"]["path"] = f"{inbox}/*.csv"
    old.apply(content)
    inbox.mkdir(parents=True)
    with old.serving():
        (inbox / "jan.csv").write_text(layers.csv((1, "EU", 10), (2, "EU", 20)))
        old.run("inbound")
        (inbox / "jan_v2.csv").write_text(layers.csv((1, "EU", 11), (3, "EU", "bad")))
        old.ok("remedy", old.run("inbound")["request"], 1)
        stacks.repost(old, 30, "inbound")
    old.ok("backup", tmp_path / "backup.tar")

    new.ok("restore", tmp_path / "backup.tar")
    with new.serving():
        assert new.run("inbound")["records"]["read"] == 0
        new.ok("pointer", "inbound", "--reset", "--yes")
        assert [new.run("inbound")["light"], stacks.repost(new, load="inbound")["light"]] == ["green"] * 2
    assert new.query("SELECT id, amount::INT FROM sales ORDER BY id") == [("1", "11"), ("3", "30")]


def test_a_restore_takes_paths_into_the_allowed_folder_that_replaces_theirs(installation, tmp_path):
    installation.environment["LOADLIGHT_ALLOWED_FOLDERS"] = f"{tmp_path}/a:{tmp_path}/same"
    installation.apply(flow(tmp_path / "a", tmp_path / "same"))
    installation.ok("backup", tmp_path / "backup.tar")
    new = Installation(tmp_path / "new", LOADLIGHT_ALLOWED_FOLDERS=f"{tmp_path}/same:{tmp_path}/b")
    assert f"Paths in {tmp_path}/a now lead to {tmp_path}/b." in new.ok("restore", tmp_path / "backup.tar")
    exported = new.ok("export")
    assert "path: <allowed2>/*.csv" in exported
    assert "path: <allowed>/{request}.csv" in exported


@pytest.mark.parametrize("archive", ["with-upload", "without-upload"])
@pytest.mark.slow
def test_a_backup_of_the_first_release_follows_too_and_keeps_who_set_each_path(tmp_path, archive):
    """Its pages set `in_files` to files/in/*.csv and `uploaded` to an upload; `apply` set `applied`."""
    new = Installation(tmp_path)
    new.ok("restore", RELEASED / f"{archive}.tar.xz")
    deliver(new.home / "files" / "in", 1)
    deliver(tmp_path / "elsewhere", 2)
    with new.serving():
        assert new.run("load_in_files")["records"]["written"] == 1
        (new.home / "files" / "in" / "2.csv").symlink_to(tmp_path / "elsewhere" / "2.csv")
        assert new.run("load_in_files")["light"] == "red"
        if archive == "with-upload":
            assert new.run("load_uploaded")["records"]["written"] == 3
            (new.home / "files" / "applied.csv").symlink_to(tmp_path / "elsewhere" / "2.csv")
            assert new.run("load_applied")["records"]["written"] == 1
