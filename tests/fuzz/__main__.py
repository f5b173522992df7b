"""Feeds damaged inputs to a reader. Anything that it raises but a LoadlightError is a finding."""

import argparse
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import django

MEMORY_CAP = 2 * 2**30


def main():
    parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__)
    parser.add_argument("target", choices=["formula", "flow", "file", "json", "markup", "archive"])
    parser.add_argument("--seconds", type=float, default=40, help="Of processor time.")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from tests.fuzz.running import finding

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    folder, seen, number = Path(tempfile.mkdtemp(prefix="loadlight-fuzz-")), set(), 0
    print(f"Inputs are kept in {folder}. After a crash of a file reader, see `input` there.", flush=True)
    until = time.process_time() + options.seconds
    while time.process_time() < until:
        number += 1
        if (found := finding(options.target, options.seed, number, folder)) and found[1] not in seen:
            seen.add(found[1])
            (folder / str(number)).write_bytes(found[0])
            print(f"{number}: {found[1]}: {found[2]}", flush=True)
    print(f"{number:,} inputs, {len(seen)} findings.")
    sys.exit(bool(seen))


main()
