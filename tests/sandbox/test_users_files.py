"""Through commands and real workers, on stand-in files in a user's folder that the test makes."""

import sys
from pathlib import Path

from tests.support import orders

PRIVATE = (".ssh/id_ed25519", ".pgpass", "backups/monday.tar", "monday.tar")
PEEK = """
    for path in {paths!r}:
        try:
            ctx.monitor.info(open(path).read(), number=1)
        except PermissionError:
            ctx.monitor.info("closed", number=2)
"""


def test_a_routine_opens_the_allowed_folders_and_none_of_the_users_other_files(installation, needs_landlock):
    needs_landlock()
    user = installation.folder  # Commands start there, so `python -m` puts it on the path of imports.
    for name in (*PRIVATE, "exchange/rates.csv"):
        (user / name).parent.mkdir(exist_ok=True)
        (user / name).write_text(name)
    installation.environment |= {"HOME": str(user), "LOADLIGHT_ALLOWED_FOLDERS": str(user / "exchange")}
    installation.program = [sys.executable, "-m", "etlapp"]
    peek = PEEK.format(paths=[str(user / name) for name in (*PRIVATE, "exchange/rates.csv")])
    installation.apply(orders.flow(start_routine=orders.start_routine(peek)))
    request = installation.run("load_orders", installation.write("exchange/in.csv", orders.DIVISIONS))
    assert [each["text"] for each in orders.messages(request, "ZZZ")] == ["closed"] * 4 + [
        "exchange/rates.csv"
    ]
    assert request["light"] == "green" and not orders.messages(request, "ROUTINE")


def test_a_worker_that_cannot_confine_says_so_on_every_request_with_a_routine(installation):
    flow = orders.flow(start_routine=orders.start_routine("pass"), load={"package_size": 2})
    flow["transformations"]["plain"] = orders.flow()["transformations"]["to_orders"]
    flow["loads"]["plain"] = {"transformation": "plain"}
    installation.apply(flow)
    if sys.platform == "linux":
        wrapper = Path(orders.__file__).with_name("without_landlock.py")
        installation.program = [sys.executable, "-P", wrapper, *installation.line()]
    with installation.started("worker"):
        requests = [
            installation.run(load, orders.DIVISIONS) for load in ("load_orders", "load_orders", "plain")
        ]
    assert [request["light"] for request in requests] == ["green"] * 3
    said = [{(each["type"], each["number"]) for each in orders.messages(one, "ROUTINE")} for one in requests]
    assert said == [{("I", 12)}, {("I", 12)}, set()]
    assert "unconfined" in orders.messages(requests[0], "ROUTINE")[0]["text"]
