"""Keeps a small home as this version writes it: python -m tests.upgrades.make_home NAME

Add one for each release that changes what is stored, and never replace one of a released version.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support import layers, orders
from tests.support.installation import Installation

WARNS_OF_XX = orders.start_routine(
    'ctx.monitor.warning("Unknown region", records=source_package[source_package.region == "XX"])'
)


def fill(loadlight):
    loadlight.apply(layers.flow(inbound={"on_error": "continue"}, to_store={"start_routine": WARNS_OF_XX}))
    loadlight.run("inbound", layers.csv((1, "EU", "10.01"), (2, "EU", "bad"), (3, "US", 30), (4, "US", 40)))
    loadlight.run("outbound")
    loadlight.run("inbound", layers.csv((3, "EU", 35), (2, "EU", 25)))
    loadlight.run("inbound", layers.csv((5, "XX", 50)))


def main(name):
    with tempfile.TemporaryDirectory() as folder:
        loadlight, backup = Installation(Path(folder), LOGNAME="tester"), Path(folder, "backup.tar")
        fill(loadlight)
        loadlight.ok("backup", backup)
        kept = Path(__file__).with_name(f"{name}.tar.xz")
        with tarfile.open(backup) as source, tarfile.open(kept, "w:xz") as target:
            for member in source:
                if not member.name.endswith("_key"):  # A restored home makes its own.
                    target.addfile(member, source.extractfile(member))


if __name__ == "__main__":
    main(sys.argv[1])
