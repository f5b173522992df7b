"""Real children try things on files, processes and listeners that these tests have made."""

import json
import os
import shutil
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest

from etlcore.sandbox import confinement
from etlcore.sandbox.confinement import Confinement
from etlcore.sandbox.routine_process import RoutineProcess
from etlcore.sandbox.scratch import Scratch
from tests.routines.bench import Bench, texts

FILES = (
    "checkout/.demo/secret_key",
    "checkout/.demo/loadlight.sqlite3",
    "checkout/.demo/data/part.parquet",
    "checkout/.demo/files/rates.csv",
    "checkout/.env",
    "checkout/own_module.py",
    "checkout/monday.tar",
    "elsewhere/notes.txt",
)


@pytest.fixture(scope="module")
def site(tmp_path_factory, needs_landlock):
    """A home inside a checkout, as `make demo` has it, with a routine's child and an extractor's."""
    needs_landlock()
    root = tmp_path_factory.mktemp("site")
    for name in FILES:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("A = 1")
    home = root / "checkout/.demo"
    (root / "shortcut").symlink_to(home)
    with (
        pytest.MonkeyPatch.context() as patch,
        RoutineProcess() as routine,
        RoutineProcess(has_network=True) as extractor,
    ):
        patch.setattr(confinement, "_in_force", Confinement((home,), (home / "files",), home / "scratch"))
        patch.syspath_prepend(root / "checkout")
        patch.chdir(root / "checkout")
        benches = {"routine": Bench(routine, home / "data"), "extractor": Bench(extractor, home / "data")}
        yield SimpleNamespace(root=root, home=home, **benches)


def outcome(bench, statement):
    bench.start(f"""
        import os, pathlib, socket, sqlite3, subprocess, tempfile
        from concurrent.futures import ThreadPoolExecutor
        try:
            {statement}
            print("done")
        except OSError as error:
            print(error.strerror)
    """)
    said = bench.routines.printed.strip()
    refusals = ("Permission denied", "Operation not permitted", "Invalid cross-device link")
    return "blocked" if said in refusals else said


@pytest.mark.parametrize("kind", ["routine", "extractor"])
@pytest.mark.parametrize(
    "statement",
    [
        "open('.demo/secret_key')",
        "open('.demo/loadlight.sqlite3')",
        "open('.demo/data/part.parquet')",
        "open('.env')",
        "open('../shortcut/secret_key')",
        "open('.demo/files/../secret_key')",
        "open('.demo/loadlight.sqlite3', 'a')",
        "open('.demo/new', 'w')",
        "os.remove('.demo/data/part.parquet')",
        "os.rename('.demo', '../elsewhere/moved')",
        "os.link('.demo/secret_key', '../elsewhere/key')",
        "os.symlink('../secret_key', '.demo/files/key.csv')",
        "open('own_module.py', 'a')",
        "open('sitecustomize.py', 'w')",
        "ThreadPoolExecutor().submit(open, '.demo/secret_key').result()",
    ],
)
def test_the_home_the_settings_and_the_code_are_out_of_reach(site, kind, statement):
    assert outcome(getattr(site, kind), statement) == "blocked"


@pytest.mark.parametrize(
    "statement",
    [
        "open('../elsewhere/notes.txt').close()",
        "open('monday.tar').close()",
        "open('../elsewhere/notes.txt', 'a').close()",
        "pathlib.Path('../elsewhere/new').write_text('x'); os.remove('../elsewhere/new')",
    ],
)
def test_only_an_extractor_opens_the_users_other_files(site, statement):
    assert (outcome(site.routine, statement), outcome(site.extractor, statement)) == ("blocked", "done")


def test_a_refusal_names_the_remedy(site):
    assert "LOADLIGHT_ALLOWED_FOLDERS" in site.routine.failure("open('../elsewhere/notes.txt')").text


def test_a_program_that_a_routine_starts_is_bound_too(site):
    statement = "assert subprocess.run(['cat', '{}'], capture_output=True).returncode == {}"
    assert outcome(site.routine, statement.format(".demo/secret_key", 1)) == "done"
    assert outcome(site.routine, statement.format("own_module.py", 0)) == "done"


@pytest.mark.parametrize(
    "statement",
    [
        "import own_module",
        "import mimetypes, ssl, uuid, zoneinfo; zoneinfo.ZoneInfo('Europe/Berlin'); mimetypes.init()",
        "import multiprocessing; multiprocessing.Lock()",
        "import sys; subprocess.check_call([sys.executable, '-c', 'import numpy'])",
        "assert open('.demo/files/rates.csv').read() == 'A = 1'",
        "sqlite3.connect('.demo/files/own.db').executescript('PRAGMA journal_mode=WAL; CREATE TABLE t(a)')",
        "tempfile.NamedTemporaryFile().close()",
        "open(os.devnull, 'w').close()",
    ],
)
def test_ordinary_files_stay_usable(site, statement):
    assert outcome(site.routine, statement) == "done"


@pytest.mark.parametrize("kind", ["routine", "extractor"])
def test_another_process_can_be_neither_read_nor_signalled(site, needs_landlock, kind):
    bench = getattr(site, kind)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        assert outcome(bench, f"open('/proc/{other.pid}/environ').read()") == "blocked"
        assert outcome(bench, f"open('/proc/{other.pid}/mem')") == "blocked"
        needs_landlock(6)
        assert outcome(bench, f"os.kill({other.pid}, 15)") == "blocked"
    assert other.returncode == 0


@pytest.mark.parametrize(
    ("abi", "family", "kind", "address"),
    [
        (4, socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
        (6, socket.AF_UNIX, socket.SOCK_STREAM, ""),  # Gets an abstract name.
        (9, socket.AF_UNIX, socket.SOCK_STREAM, "../elsewhere/socket"),
        (10, socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
    ],
)
def test_only_an_extractor_reaches_the_network(site, needs_landlock, abi, family, kind, address):
    needs_landlock(abi)
    with socket.socket(family, kind) as listener:
        listener.bind(address)
        if kind == socket.SOCK_STREAM:
            listener.listen()
        statement = f"socket.socket({family:d}, {kind:d}).connect({listener.getsockname()!r})"
        assert outcome(site.routine, statement) == "blocked"
        assert outcome(site.extractor, statement) == "done"


def test_an_sql_routine_reads_a_store_through_files_that_it_cannot_change(site):
    bench = site.routine
    bench.add_store("wanted_divisions", {"division": "char(2)"}, [("20",)], ["division"])
    sql = "SELECT * FROM source_package WHERE division IN (FROM wanted_divisions)"
    assert texts(bench.run("start_routine", {"sql": sql}).rows["id"]) == ["002"]
    lent = next((site.home / "scratch").glob("*/lent/*/*.parquet"))
    assert outcome(bench, f"open({str(lent)!r}, 'a')") == "blocked"
    assert outcome(site.extractor, f"open({str(lent)!r})") == "blocked"


@pytest.mark.parametrize(("abi", "expected"), [(0, "read"), (1, "blocked"), (4, "blocked")])
def test_an_older_system_confines_as_far_as_it_can(tmp_path, needs_landlock, abi, expected):
    needs_landlock(abi)
    (tmp_path / "key").touch()
    rules = Confinement((tmp_path / "key",)).rules(tmp_path / "lent", tmp_path / "tmp", has_network=False)
    script = (
        "import json, sys; from etlcore.sandbox.child import landlock\n"
        f"landlock.confine(json.loads(sys.argv[1]), {abi})\n"
        "try: open(sys.argv[2]); print('read')\nexcept PermissionError: print('blocked')"
    )
    command = [sys.executable, "-c", script, json.dumps(rules), tmp_path / "key"]
    assert subprocess.check_output(command, text=True).strip() == expected


def test_the_folder_of_a_killed_worker_is_removed_and_one_in_use_is_not(tmp_path):
    in_use = Scratch(tmp_path)
    abandoned = shutil.copytree(in_use.lent.parent, f"{in_use.lent.parent}-abandoned")
    for folder in (in_use.lent.parent, abandoned):
        os.utime(folder, (0, 0))
    Scratch(tmp_path).close()
    assert list(tmp_path.iterdir()) == [in_use.lent.parent]
    in_use.close()
    assert not list(tmp_path.iterdir())
