import hashlib
import shutil
from pathlib import Path

import pytest
from django.conf import settings

from etlapp.loads import warehouse
from tests.admin.zones import begin, green, remove_rows, undo
from tests.support import layers, orders
from tests.support.installation import Installation
from tests.support.programs import wait_until


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
@pytest.mark.slow
def test_a_backup_taken_in_mid_load_restores_and_the_load_finishes(tmp_path, request, database):
    def new_home(name):
        urls = (
            {"DATABASE_URL": request.getfixturevalue("postgres").new_database()}
            if database != "sqlite"
            else {}
        )
        return Installation(tmp_path / name, **urls)

    original, restored = new_home("original"), new_home("restored")
    gate, archive = original.folder / "gate", tmp_path / "backup.tar"
    routine = orders.gated(gate, "ctx.request == 2 and ctx.datapakid == 2")
    original.apply(orders.flow(start_routine=routine, load={"package_size": 2}))
    with original.serving():
        original.run("load_orders", orders.csv((1, 10, 7), (9, 10, 9)))
        with original.started("run", "load_orders", "--file", original.write("more.csv", orders.DIVISIONS)):
            wait_until(Path(f"{gate}.reached").exists, "the second package")
            original.ok("backup", archive)
    assert "never overwrites" in original.refused("restore", archive)

    assert "files are whole" in restored.ok("restore", archive)
    assert orders.stored(restored) == [("1", "10", "7.00"), ("9", "10", "9.00")]
    gate.touch()
    assert restored.run("load_orders", orders.csv((5, 10, 5)))["request"] == 3
    assert restored.query("SELECT count(*), sum(amount) FROM orders") == [("6", "24.00")]


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_a_damaged_file_is_named_by_a_backup_and_explained_by_a_query(live, tmp_path, damage):
    live.apply(orders.flow())
    number = live.run("load_orders", orders.DIVISIONS)["request"]
    damaged = warehouse.present()["orders"].state.parts[0].path
    damage(settings.DATA_ROOT / damaged)

    done = live.command("backup", tmp_path / "backup.tar")
    assert (done.returncode, f"requests/{number}/result-1" in done.stdout) == (1, True)
    assert "keep your earlier backups" in done.stderr
    assert "loadlight integrity" in live.refused("query", "FROM orders")


def test_a_file_that_is_no_backup_is_refused_and_a_folder_made_for_the_home_is_closed_to_others(tmp_path):
    installation = Installation(tmp_path)
    installation.home.mkdir(mode=0o755)
    assert "another kind of file" in installation.refused("restore", installation.write("x.tar", "text"))
    assert installation.home.stat().st_mode & 0o777 == 0o700


def test_a_home_of_a_newer_format_is_refused_untouched(tmp_path):
    installation = Installation(tmp_path)

    def content():
        return {path: hashlib.md5(path.read_bytes()).digest() for path in installation.home.rglob("*")}

    installation.home.mkdir()
    (installation.home / "format").write_text("2")
    (installation.home / "loadlight.sqlite3").write_text("not ours to open")
    before = content()
    assert "newer Loadlight" in installation.refused("show", 1)
    assert content() == before


@pytest.mark.slow
def test_a_restored_home_reworks_undoes_and_keeps_removed_rows_out(installation, tmp_path):
    original, restored = installation, Installation(tmp_path / "restored")
    with original.serving(), original.quick_commands():
        begin(original)
        wrong = original.run("inbound", layers.csv((1, "EU", 99)))["request"]
        green(original, "rebuild", "inbound")
        green(original, "run", "outbound")
        remove_rows(original, "summary", "region=B")
        original.ok("backup", tmp_path / "backup.tar")
    shutil.rmtree(original.home)
    assert "files are whole" in restored.ok("restore", tmp_path / "backup.tar")
    with restored.serving(), restored.quick_commands():
        assert undo(restored, wrong)["light"] == "green"
        restored.run("load_zones", "region,zone\nEU,C\nUS,D\n")
        green(restored, "run", "outbound")
        assert layers.summary(restored) == {"C": "10"}
