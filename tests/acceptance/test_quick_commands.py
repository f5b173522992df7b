"""Commands that only talk to workers do without the engine's libraries, which would triple their start."""

import sys
import tomllib

from tests.support import orders
from tests.support.installation import MANAGE
from tests.support.programs import wait_until

_CONTRACTS = tomllib.loads(MANAGE.with_name("pyproject.toml").read_text())["tool"]["importlinter"][
    "contracts"
]
(CONTRACT,) = (each for each in _CONTRACTS if each["type"] == "forbidden_at_start")
LISTING_MODULES = """
import atexit, sys
atexit.register(lambda: print("\\nModules:", *sys.modules, file=sys.stderr))
from etlapp.cli import main
main()
"""


def test_each_quick_command_does_its_work_without_them(installation):
    gate = installation.folder / "gate"
    waiting = orders.gated(gate, when="(source_package.id == 9).any()")
    flow = orders.flow(load={"on_error": "review"}, store={"activation": "manual"}, start_routine=waiting)
    flow["chains"] = {"night": {"steps": {"orders": {"load": "load_orders"}}}}
    installation.apply(flow)
    (installation.folder / "orders.csv").write_text(orders.csv((1, 10, "1.00"), (2, 20, "much")))
    sound = installation.write("sound.csv", orders.DIVISIONS)
    tried, heavy = set(), {}

    def run(status, *command):
        done = installation.command(*command)
        output, _, modules = done.stderr.rpartition("Modules:")
        assert (done.returncode, "Traceback" in output) == (status, False), (command, done.stdout, output)
        assert "django" in modules.split()
        tried.add(command[0])
        if found := set(modules.split()) & set(CONTRACT["forbidden_modules"]):
            heavy[command] = found

    with installation.serving():
        installation.program = [sys.executable, "-c", LISTING_MODULES]
        run(0, "health", "sweeper")
        run(0, "system")
        run(0, "run", "load_orders", "--file", sound)
        run(0, "activate", "orders")
        run(0, "status")
        run(0, "verify", "load_orders")
        run(3, "run", "night")
        run(0, "show", 2)
        run(0, "cancel-chain", "night")
        run(0, "decide", 2, "red", "--reason", "Too early")
        run(3, "restart", 2)
        run(0, "decide", 2, "green", "--reason", "Checked")
        run(0, "resume", "night")
        endless = installation.write("endless.csv", orders.csv((9, 10, "1.00")))
        with installation.started("run", "load_orders", "--file", endless):
            wait_until(gate.with_suffix(".reached").exists, "the routine")
            run(0, "cancel", 3)
    run(0, "run", "load_orders", "--file", sound)  # It brings its own worker.

    assert not heavy
    assert tried == {name.rpartition(".")[2] for name in CONTRACT["source_modules"] if ".commands." in name}
