"""Injects faults into real loads, and compares each result row for row with an undisturbed run.

python -m tests.drill embedded|team [--faults 100] [--seed 1]
"""

import argparse
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import django

from tests.support.servers import Postgres, Redis


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.drill", description=__doc__)
    parser.add_argument("installation", choices=["embedded", "team"])
    parser.add_argument("--faults", type=int, default=100, help="How many to inject.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", metavar="FAULT", help="Inject each of these once.")
    for flag, module in {"--no-attempt-check": "unchecked", "--no-transaction": "torn"}.items():
        parser.add_argument(
            flag, dest="control", action="store_const", const=module, help="A control, which has to fail."
        )
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="loadlight-drill-")))
        servers = _set_up(stack, folder, options)
        # Only now do the settings have a home to point at.
        from tests.drill.campaign import run_campaign

        sys.exit(run_campaign(folder, servers, options))


def _set_up(stack, folder, options):
    servers, environment = {}, os.environ
    for name in ("DATABASE_URL", "REDIS_URL"):
        environment.pop(name, None)
    if options.installation == "team":
        servers = {"postgres": stack.enter_context(Postgres()), "redis": stack.enter_context(Redis())}
        environment.update(DATABASE_URL=servers["postgres"].new_database(), REDIS_URL=servers["redis"].url)
    (folder / "points").mkdir()
    environment.update(
        DJANGO_SETTINGS_MODULE="etlapp.settings",
        LOADLIGHT_HOME=str(folder / "home"),
        LOADLIGHT_FAULTPOINTS=str(folder / "points"),
        LOADLIGHT_LEASE_SECONDS="4",
    )
    django.setup()
    return servers


main()
