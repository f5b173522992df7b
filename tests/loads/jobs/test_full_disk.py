"""The default home on a small file system of its own, which really fills up."""

import random
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.installation import MANAGE, Installation

pytestmark = pytest.mark.slow

FIELDS = {"id": "int", "note": "text"}
FLOW = {
    "sources": {"notes": {"type": "file", "fields": FIELDS}},
    "stores": {"kept": {"type": "standard", "key": ["id"], "fields": FIELDS}},
    "transformations": {"keep": {"source": "notes", "target": "kept", "rules": {"id": "id", "note": "note"}}},
    "loads": {"load": {"transformation": "keep", "package_size": 200}},
}


@pytest.fixture
def small(installation, tmp_path):
    """An installation whose home has a disk of 24 MB."""
    disk = tmp_path / "small" / "home"
    disk.mkdir(parents=True)
    command = ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True, check=False).returncode:
        pytest.skip("A tmpfs cannot be mounted here. That takes Linux and root.")
    try:
        shutil.copytree(installation.home, disk, dirs_exist_ok=True)
        loadlight = Installation(disk.parent)
        loadlight.apply(FLOW)
        yield loadlight
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def notes(count):
    texts = random.Random(1)
    return "id,note\n" + "".join(f"{key},{texts.randbytes(5000).hex()}\n" for key in range(count))


def fill_up(home):
    with suppress(OSError), (home / "other").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    assert shutil.disk_usage(home).free == 0


def test_a_load_that_fills_the_disk_turns_red_frees_its_files_and_can_be_restarted(small):
    with small.serving():
        assert small.run("load", notes(10))["light"] == "green"
        failed = small.run("load", notes(2000))
        assert failed["light"] == "red"
        assert "is full" in small.ok("show", failed["request"])
        folder = small.home / "data" / "requests" / str(failed["request"])
        small.wait_for(failed["request"], lambda _: not any(folder.iterdir()))
        assert small.query("SELECT count(*) FROM kept") == [("10",)]
        small.ok("integrity")

        subprocess.run(["mount", "-o", "remount,size=100m", small.home], check=True)
        assert small.result("restart", failed["request"])["light"] == "green"
        assert small.query("SELECT count(*), sum(length(note)) FROM kept") == [("2000", "20000000")]


def test_on_a_disk_that_something_else_has_filled_a_request_can_be_cancelled_and_another_turns_red(small):
    file = small.write("notes.csv", notes(10))
    queue = "from etlapp.loads.requests.lifecycle import start_request as start; "
    queue += f"start('load', 'anna', {str(file)!r})"
    environment = small.environment | {"DJANGO_SETTINGS_MODULE": "etlapp.settings"}
    program = f"import django; django.setup(); {queue}; {queue}"
    subprocess.run([sys.executable, "-c", program], env=environment, cwd=MANAGE.parent, check=True)
    fill_up(small.home)
    small.ok("cancel", 1)
    assert small.show(1)["state"] == "cancelled"
    with small.serving():
        assert small.wait_for(2)["light"] == "red"
        assert "is full" in small.ok("show", 2)
        (small.home / "other").unlink()
        assert small.result("restart", 2)["light"] == "green"
    assert (small.home / "reserve").exists()
