"""The drill's quick set. docs/reference/team.md has the figures of a long run."""

import re
import subprocess
import sys

import pytest

from tests.support.installation import MANAGE
from tests.support.programs import require

pytestmark = pytest.mark.slow

QUICK = {
    "embedded": [
        "kill:after_extract_commit",
        "kill:in_publish_commit",
        "kill:in_deletion",
        "messages:doubled",
        "rebuild_delta:kill:in_activation",
        "undo:kill:after_new_version",
        "remove:kill:after_publish_commit",
    ],
    "team": [
        "kill:after_claim",
        "kill:mid_file",
        "kill:in_activation",
        "freeze:until_published",
        "redis:full",
        "postgres",
    ],
}


def drill(*arguments):
    command = [sys.executable, "-m", "tests.drill", *arguments]
    return subprocess.run(
        command, cwd=MANAGE.parent, capture_output=True, text=True, check=False, timeout=500
    )


@pytest.mark.parametrize("installation", QUICK)
def test_each_fault_ends_as_the_undisturbed_run_does(installation):
    if installation == "team":
        require("initdb"), require("redis-server")
    done = drill(installation, "--only", *QUICK[installation])
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"{len(QUICK[installation])} faults" in done.stdout


def test_without_the_attempt_check_a_worker_that_wakes_late_spoils_the_result():
    # Rarely a worker is frozen with the lock in hand. Nobody can take its job then, so there is a second try.
    runs = (drill("embedded", "--only", "freeze:until_published", "--no-attempt-check") for _ in range(2))
    assert any(re.search("1 differs|red request has left data", done.stdout + done.stderr) for done in runs)


def test_without_the_transaction_a_killed_undo_is_half_done():
    done = drill("embedded", "--only", "undo:kill:after_new_version", "--no-transaction")
    assert re.search("1 differs|red request has left data", done.stdout + done.stderr)
