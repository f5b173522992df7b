"""How home.tar.xz was made. Run it with the first release first on PYTHONPATH."""

import tarfile
import tempfile
from pathlib import Path

from tests.support.installation import Installation

FIELDS, RULES = {"id": "int", "amount": "int"}, {"id": "id", "amount": "amount"}
STEPS = {"kept": "file", "again": "kept", "book": "again", "sifted": "file", "other": "sifted"}
FLOW = {
    "sources": {"file": {"type": "file", "fields": FIELDS}},
    "stores": {name: {"type": "append", "fields": FIELDS} for name in ("kept", "again", "sifted")}
    | {name: {"type": "standard", "key": "id", "fields": FIELDS} for name in ("book", "other")},
    "transformations": {
        f"to_{name}": {"source": source, "target": name, "rules": RULES} for name, source in STEPS.items()
    },
    "loads": {
        f"load_{name}": {"transformation": f"to_{name}", "mode": "delta", "on_error": "continue"}
        for name in STEPS
    },
}
FLOW["loads"]["load_sifted"]["filter"] = {"id": [{"sign": "E", "low": "9"}]}
FILES = "id,amount\n9,9\n1,1\n1,bad\n2,bad\n3,bad\n3,30\n", "id,amount\n2,25\n"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        loadlight, backup = Installation(Path(folder), LOGNAME="tester"), Path(folder, "backup.tar")
        loadlight.apply(FLOW)
        with loadlight.serving():
            for load in ("load_kept", "load_sifted"):
                for text in FILES:
                    loadlight.run(load, text)
                loadlight.ok("errors", load, "--where", "amount=bad", "--set", "amount=20")
                loadlight.ok("repost", load)
            loadlight.run("load_again")
        loadlight.ok("backup", backup)
        with (
            tarfile.open(backup) as whole,
            tarfile.open(Path(__file__).with_name("home.tar.xz"), "w:xz") as kept,
        ):
            for member in (each for each in whole if not each.name.endswith("_key")):
                kept.addfile(member, whole.extractfile(member))
