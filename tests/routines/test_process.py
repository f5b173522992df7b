"""The child's life: its limits, its death, and what it can and cannot see."""

import os
import subprocess
import sys
import threading
import time

import psutil
import pytest

from etlcore.messages import MessageError
from etlcore.sandbox.routine_process import RoutineProcess
from tests.routines.bench import Bench, texts
from tests.support.signs import sign

ENDLESS_IN_C = 'import re; re.match(r"(a+)+$", "a" * 80 + "b")'


def wait_for(condition):
    until = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < until
        time.sleep(0.02)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def child_pid(bench):
    bench.start("import os; print(os.getpid())")
    return int(bench.routines.printed)


def assert_next_routine_runs(bench):
    bench.process.seconds = 60
    assert texts(bench.start("return df[:1]").rows["id"]) == ["001"]


@pytest.mark.parametrize(
    "loop", ["while True: print('x' * 1000)", ENDLESS_IN_C, "while True: ctx.read('regions')"]
)
def test_a_routine_that_never_ends_is_stopped_at_its_line(own_bench, loop):
    own_bench.add_store("regions", {"id": "char(1)"}, [("a",)], key="id")
    own_bench.process.seconds = 0.5
    message = own_bench.failure(f"print('before')\n{loop}")
    assert message.text.startswith("Start routine, line 3: It was stopped after 0.5 s")
    assert own_bench.routines.printed.startswith("before\n")
    assert len(own_bench.routines.printed) < 70_000


def test_a_routine_that_eats_memory_is_stopped_and_the_next_one_runs(own_bench):
    own_bench.process.memory_mb = 256
    message = own_bench.failure("kept = []\nwhile len(kept) < 1500: kept.append(b'x' * 2**20)")
    assert "line 3: It was stopped for using more than 256 MB" in message.text
    assert_next_routine_runs(own_bench)


def test_a_request_for_more_memory_than_exists_is_explained(bench):
    assert "line 2: It asked for more memory than there is" in bench.failure("b'x' * 2**60").text


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import os; os._exit(3)", "Start routine: Its process ended with exit code 3."),
        ("import os; os.abort()", "Start routine, line 2: Its process ended by signal 6"),
        (
            "ctx._worker._channel.sendall(b'x' * 99)",
            "Start routine: Its process gave an answer that cannot be",
        ),
    ],
)
def test_a_process_that_breaks_down_is_replaced(bench, code, expected):
    assert bench.failure(code).text.startswith(expected)
    assert_next_routine_runs(bench)


def test_a_child_that_died_while_idle_is_replaced_without_a_fault(bench):
    pid = child_pid(bench)
    os.kill(pid, 9)
    wait_for(lambda: has_ended(pid))
    assert_next_routine_runs(bench)


def test_a_child_outlives_the_thread_that_started_it_and_leaves_nothing_open(bench, tmp_path):
    child_pid(bench)  # The launcher stays.
    descriptors, pids = psutil.Process().num_fds(), []
    with RoutineProcess() as process:
        own = Bench(process, tmp_path)
        starter = threading.Thread(target=lambda: pids.append(child_pid(own)))
        starter.start()
        starter.join()
        assert pids == [child_pid(own)]
    assert not psutil.pid_exists(pids[0])
    assert psutil.Process().num_fds() <= descriptors


def test_children_share_neither_what_an_earlier_one_changed_nor_their_random_numbers(tmp_path):
    code = (
        "import numpy, random; print(hasattr(pd, 'mark'), numpy.random.rand(), random.random()); pd.mark = 1"
    )
    printed = []
    for _ in range(2):
        with RoutineProcess() as process:
            bench = Bench(process, tmp_path)
            bench.start(code)
            printed.append(bench.routines.printed.split())
    marks, *numbers = zip(*printed, strict=True)
    assert marks == ("False", "False")
    assert all(first != second for first, second in numbers)


def test_a_killed_launcher_takes_no_routine_with_it_and_is_replaced(own_bench):
    pid = child_pid(own_bench)
    launcher = psutil.Process(pid).parent()
    launcher.kill()
    wait_for(lambda: has_ended(launcher.pid))
    assert child_pid(own_bench) == pid
    own_bench.process.close()
    wait_for(lambda: has_ended(pid))
    assert_next_routine_runs(own_bench)


def test_another_thread_can_stop_a_routine_for_good(own_bench):
    started = sign()
    killer = threading.Thread(target=lambda: (wait_for(started.exists), own_bench.process.kill()))
    killer.start()
    assert "given up" in own_bench.failure(f"open({str(started)!r}, 'w').close()\nwhile True: pass").text
    killer.join()
    with pytest.raises(MessageError, match="given up"):
        own_bench.start("return df")


@pytest.mark.skipif(
    sys.platform != "linux", reason="Elsewhere a thread does this, which a loop in C holds up"
)
def test_a_looping_child_and_what_it_started_die_with_a_killed_worker(tmp_path, request):
    pids = sign()
    body = (
        "import os, pathlib, subprocess\n"
        "sleeper = subprocess.Popen(['sleep', '100'])\n"
        f"pathlib.Path({str(pids)!r}).write_text(f'{{os.getpid()}} {{sleeper.pid}}')\n{ENDLESS_IN_C}"
    )
    script = (
        "from pathlib import Path; from tests.routines.bench import Bench\n"
        "from etlcore.sandbox.routine_process import RoutineProcess\n"
        f"Bench(RoutineProcess(), Path({str(tmp_path)!r})).start({body!r})"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=request.config.rootpath) as worker:
        try:
            wait_for(lambda: pids.exists() and pids.read_text())
        finally:
            worker.kill()
    for pid in pids.read_text().split():
        wait_for(lambda pid=pid: has_ended(int(pid)))


def test_the_child_sees_none_of_the_workers_environment(own_bench, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://someone:secret@localhost/ledger")
    own_bench.start(
        "import os, sys\n"
        'print("DATABASE_URL" in os.environ, "django" in sys.modules, os.getpgrp() == os.getpid())'
    )
    assert own_bench.routines.printed == "False False True\n"


def test_any_output_is_kept_apart_from_the_data(bench):
    returned = bench.start(
        r"""
        import os, sys
        print("größer")
        os.write(1, b"\xff\x00raw\n")
        print("half a line", end="", file=sys.stderr)
        """
    )
    assert bench.routines.printed == "größer\n\ufffd\ufffdraw\nhalf a line"
    assert texts(returned.rows["id"]) == ["001", "002", "003"]


def test_a_flood_of_output_is_cut_and_does_not_reach_the_next_package(bench):
    bench.start("for _ in range(3000): print('x' * 1000)")
    assert bench.routines.printed.endswith("[Output beyond 64 KB is not shown.]")
    bench.start("print('next')")
    assert bench.routines.printed == "next\n"
