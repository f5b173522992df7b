"""The demo: the ledger job and a division check, run for real, so that the monitor shows each light."""

import shutil
import sys
import time
from pathlib import Path

from django.conf import settings

from etlapp.admin.demo import make_ledger
from etlapp.loads.models import Light
from etlapp.loads.requests.lifecycle import start_request
from etlapp.modeling.flowfiles.applying import apply_file
from etlapp.modeling.models import Definition
from etlcore.errors import LoadlightError

USER = "demo"
LEDGER_RECORDS = 120_000
FILES = ("ledger.yaml", "divisions.yaml", "sales_orders.csv")


def install_demo() -> None:
    folder = settings.HOME / "demo"
    if (folder / "installed").exists():
        return
    if not folder.exists() and Definition.objects.filter(builtin=False).exists():
        raise LoadlightError(
            f"{settings.HOME} holds your own objects, which the demo could overwrite. "
            "Set LOADLIGHT_HOME to an empty folder for the demo."
        )
    print("Running the demo's loads ...", file=sys.stderr)
    make_ledger.write(folder, LEDGER_RECORDS, seed=1)
    for name in FILES:
        shutil.copy(Path(__file__).with_name(name), folder)
    for flow in folder.glob("*.yaml"):
        apply_file(flow, USER)
    _run("load_cost_centers")
    _run("load_ledger")
    _run("load_ledger", folder / "delta.csv")
    _run("load_orders_strict")
    _run("load_orders_lenient")
    (folder / "installed").touch()


def _run(load: str, file: Path | None = None) -> None:
    request = start_request(load, USER, file)
    while request.light == Light.RUNNING:
        time.sleep(0.1)
        request.refresh_from_db()
