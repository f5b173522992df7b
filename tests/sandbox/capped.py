"""Hands over inputs that are past a limit. Prints each refusal and the peak memory of this process."""

import json
import resource
import sys
from pathlib import Path

from etlcore.errors import LoadlightError
from etlcore.stores.query import run_query
from tests.sources.files.loading import read

CAP_MB = 1500  # Of what is reserved, where the tests look at what was used.


def take(path):
    if path.suffix == ".yaml":
        from etlapp.access.acting import as_owner
        from etlapp.modeling.flowfiles.applying import apply_file

        with as_owner():
            apply_file(path, "tester")
    elif path.suffix == ".sql":
        with run_query(path.read_text(), {}, memory_mb=50) as result:
            result.read_all()
    else:
        for _ in read(path, {"a": "text"}):
            pass


def main():
    import django

    django.setup()
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_MB * 2**20,) * 2)
    for path in map(Path, sys.argv[1:]):
        try:
            take(path)
            refusal = ""
        except LoadlightError as error:
            refusal = str(error)
        status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
        print(json.dumps([path.name, refusal, int(status["VmHWM"].split()[0]) // 1024]), flush=True)


if __name__ == "__main__":
    main()
