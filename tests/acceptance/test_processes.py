"""The commands as separate processes: serve, run without a server, and kills."""

import json
import signal
import socket
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import psutil
import pytest

from tests.support import ledger, orders
from tests.support.programs import wait_until


def family(process):
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def listening_addresses(process):
    with suppress(psutil.NoSuchProcess):  # Some live only for a moment.
        return {each.laddr.ip for each in process.net_connections() if each.status == "LISTEN"}
    return set()


def gated_ledger(gate):
    """The ledger's flow, in which the third package waits until `gate` exists."""
    body = orders.gated(gate, "ctx.datapakid == 3").splitlines()[1:]
    head = "      def start_routine(source_package, ctx):\n"
    return ledger.FLOW.replace(head, head + "".join(f"      {line}\n" for line in body))


def test_the_demo_shows_each_light_behind_a_login_and_ends_on_ctrl_c(installation):
    with installation.serving("--demo") as serve:
        lights = [installation.show(number)["light"] for number in range(1, 6)]
        assert lights == ["green", "green", "green", "red", "yellow"]
        assert installation.password
        with urlopen(installation.url + "/monitor/") as page:
            assert "/login/" in page.url
        with urlopen(installation.url + "/healthz") as health:
            assert json.load(health) == {"status": "ok", "workers": 1}
        with pytest.raises(HTTPError) as missing:
            urlopen(installation.url + "/nowhere")
        with missing.value as response:
            assert b"DEBUG" not in response.read()
        processes = family(serve)
        assert set().union(*map(listening_addresses, processes)) == {"127.0.0.1"}
        serve.send_signal(signal.SIGINT)
        assert serve.wait() == 0
        wait_until(lambda: all(map(is_gone, processes)), "all processes to end")


def test_serve_says_when_its_port_is_taken(installation):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in installation.refused("serve", "--port", taken.getsockname()[1])


def test_commands_work_without_a_server(installation):
    installation.apply(orders.flow())
    assert installation.run("load_orders", orders.DIVISIONS)["request"] == 1
    assert len(orders.stored(installation)) == 4


@pytest.mark.parametrize("victims", ["everything", "supervisor"])
@pytest.mark.slow
def test_serve_finishes_a_request_after_kill_9_in_mid_load(installation, victims):
    gate = installation.folder / "gate"
    with installation.serving() as serve:
        expected = ledger.prepare(installation, 3000, 200, gated_ledger(gate))
        with installation.started("run", "load_ledger") as (run, _):
            wait_until(Path(f"{gate}.reached").exists, "the third package")
            run.kill()
            processes = family(serve)
            for process in processes if victims == "everything" else processes[:1]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            wait_until(lambda: all(map(is_gone, processes)), "all processes to end")
    assert installation.show(2)["light"] == "running"
    assert installation.query("SELECT count(*) FROM ledger") == [("0",)]

    gate.touch()
    with installation.serving():
        assert installation.wait_for(2)["records"]["read"] == 3000
    assert ledger.figures(installation) == expected["after_initial"]


def test_many_runs_at_once_all_turn_green_on_sqlite(installation):
    installation.apply(orders.flow(load={"package_size": 1}))
    with installation.serving(), ExitStack() as stack:
        files = [installation.write(f"{n}.csv", orders.csv((n, 10, 1), (-n, 10, 1))) for n in range(1, 9)]
        runs = [stack.enter_context(installation.started("run", "load_orders", "--file", f)) for f in files]
        assert [process.wait() for process, _ in runs] == [0] * 8
    assert installation.query("SELECT count(*) FROM orders") == [("16",)]
