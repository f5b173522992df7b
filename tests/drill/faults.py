"""The faults. Each is a generator that yields twice: for the request to start, and for it to end.

It sets `site.has_struck` only when it has seen its fault happen.
"""

import os
import signal
import subprocess
import threading
import time
from functools import partial

import redis
from django.conf import settings

from etlapp.loads.jobs import dispatch
from etlapp.loads.jobs.leases import LEASE
from etlapp.loads.models import Job
from tests.drill.job import patiently
from tests.drill.repairs import REPAIRS

STORE_POINTS = [
    *(
        f"{when}_{kind}_commit"
        for kind in ("extract", "package", "publish")
        for when in ("before", "in", "after")
    ),
    "after_claim",
    "mid_file",
    "in_activation",
    "after_new_version",
]
DESTINATION_POINTS = ["destination_written", "before_destination_commit", "after_destination_commit"]


def kill_at(point, site):
    site.arm(point, "SIGKILL")
    yield
    site.reached(point)
    yield


def freeze_past_the_lease(done, site):
    """The worker wakes when another has done all jobs of these kinds, its own package among them."""
    point = "before_package_commit"
    site.arm(point, "SIGSTOP")
    yield
    frozen = site.reached(point)
    # Frozen with another thread inside a transaction, it holds everyone up until it wakes.
    latest = threading.Timer(8 * LEASE.total_seconds(), os.kill, [frozen, signal.SIGCONT])
    latest.start()
    patiently(lambda: not Job.objects.filter(kind__in=done).exists())
    if not latest.finished.is_set():
        latest.cancel()
        site.wake(frozen, until=["after_giving_up", "after_package_commit"])
    yield


def double_messages(site):
    yield
    doubled = set()
    while waiting := patiently(lambda: [list(Job.objects.values_list("pk", flat=True))])[0]:
        dispatch.send(dispatch.TASK_NAME, sorted(set(waiting) - doubled) * 2)
        doubled.update(waiting)
        time.sleep(0.01)
    site.has_struck = bool(doubled)
    yield


def lose_messages(site):
    with site.busy(len(site.workers)) as all_busy:
        yield
        all_busy()
        site.has_struck = patiently(partial(_drop_messages, site))
    yield


def _drop_messages(site):
    if "redis" in site.servers:
        with redis.Redis.from_url(site.servers["redis"].url) as client:
            return client.delete("loadlight")
    return [path.unlink() for path in (settings.HOME / "broker").glob("*.msg")]


def restart(server, busy_workers, site):
    with site.busy(busy_workers) as all_busy:
        if not busy_workers:
            _restart(site.servers[server])
        yield
        if busy_workers:
            all_busy()
            _restart(site.servers[server])
    site.has_struck = True
    yield


def _restart(server):
    server.stop()
    server.start()


def fill_disk(site):
    """The request's own folder lies on a disk that fills up, and that grows once the request is red."""
    site.arm("after_claim", "SIGSTOP")
    yield
    extracting = site.reached("after_claim")
    folder = settings.DATA_ROOT / "requests" / str(site.number)
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24k", "drill", folder], check=True)
    site.stack.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
    os.kill(extracting, signal.SIGCONT)
    request = site.job.wait(site.number)
    site.has_struck = "No space left" in request.first_error
    subprocess.run(["mount", "-o", "remount,size=16m", folder], check=True)
    yield


def kill_in_deletion(site):
    yield
    yield
    site.arm("in_deletion", "SIGKILL")
    before = site.job.outcome(site.number)
    assert site.elsewhere.command("delete", site.number).returncode == -signal.SIGKILL
    site.reached("in_deletion")
    assert site.job.outcome(site.number) == before, "A killed deletion has changed something."


def faults_of(installation):
    """By name: the load or the repair that it disturbs, and the fault."""
    faults = {f"kill:{point}": ("inbound", partial(kill_at, point)) for point in STORE_POINTS}
    faults |= {f"kill:{point}": ("ship", partial(kill_at, point)) for point in DESTINATION_POINTS}
    for repair in REPAIRS:
        # An undo and a removal read no records.
        points = (p for p in STORE_POINTS if "rebuild" in repair or not ("extract" in p or "package" in p))
        faults |= {f"{repair}:kill:{point}": (repair, partial(kill_at, point)) for point in points}
    others = {
        "kill:in_deletion": kill_in_deletion,
        "freeze:until_transformed": partial(freeze_past_the_lease, [Job.Kind.EXTRACT, Job.Kind.PACKAGE]),
        "freeze:until_published": partial(freeze_past_the_lease, list(Job.Kind)),
        "messages:doubled": double_messages,
        "messages:lost": lose_messages,
    }
    if os.geteuid() == 0:
        others["disk:full"] = fill_disk
    if installation == "team":
        others |= {
            f"redis:{name}": partial(restart, "redis", n) for n, name in enumerate(["idle", "busy", "full"])
        }
        others["postgres"] = partial(restart, "postgres", 1)
    return faults | {name: ("inbound", fault) for name, fault in others.items()}
