"""Round after round: a fault, the comparison, and back to the start."""

import logging
import random
from collections import Counter
from contextlib import ExitStack
from functools import cache

from etlapp.loads.models import Job, Light
from etlapp.loads.requests import lifecycle
from tests.drill.faults import faults_of
from tests.drill.job import patiently
from tests.drill.site import Site


def run_campaign(folder, servers, options):
    """Prints the figures, and gives the exit status."""
    logging.disable(logging.WARNING)
    faults, tally = faults_of(options.installation), Counter()
    with ExitStack() as stack:
        site = Site(stack, folder, servers, options.control)
        undisturbed = cache(lambda load: _round(site, load, _no_fault)[0])
        for name in options.only or _drawn(sorted(faults), options.faults, options.seed):
            load, fault = faults[name]
            due = undisturbed(load)
            outcome, was_red = _round(site, load, fault)
            verdict = "differs" if outcome != due else "same after a restart" if was_red else "same"
            verdict = verdict if site.has_struck else "did not strike"
            print(f"{name:44}{verdict}", flush=True)
            tally[verdict] += 1
        site.here.ok("integrity")
    print(f"{tally.total()} faults:", ", ".join(f"{count} {verdict}" for verdict, count in tally.items()))
    return 1 if tally["differs"] or tally["did not strike"] else 0


def _drawn(names, count, seed):
    """Every fault comes once before any comes again."""
    rng = random.Random(seed)
    return [name for _ in range(count) for name in rng.sample(names, len(names))][:count]


def _no_fault(site):
    yield
    yield


def _round(site, load, fault):
    site.choose(load)
    site.has_struck, steps, job = False, fault(site), site.job
    next(steps)
    with job.read_meanwhile():
        site.number = job.start(load)
        next(steps)
        was_red = job.wait(site.number).light == Light.RED
        if was_red:
            assert job.is_untouched(load), "A red request has left data behind."
            lifecycle.restart(site.number, "drill")
            job.wait(site.number)
        patiently(lambda: not Job.objects.exists())
    next(steps, None)
    outcome = job.outcome(site.number)
    job.undo(site.number)
    assert job.is_untouched(load), "Deleting the request has not restored the target."
    return outcome, was_red
