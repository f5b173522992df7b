"""Two workers and a sweeper, with the means to kill and freeze them."""

import os
import signal
import sys
import threading
from contextlib import contextmanager, suppress

import psutil

from etlapp.automation.sweeping import sweep_until
from etlapp.loads.jobs import workers
from tests.drill.job import Job
from tests.drill.repairs import REPAIRS, Repairs
from tests.support.installation import MANAGE, InProcess, Installation
from tests.support.programs import wait_until


class Site:
    def __init__(self, stack, folder, servers, control):
        self.stack, self.servers, self.points = stack, servers, folder / "points"
        self.number, self.has_struck = None, False
        urls = {name: os.environ[name] for name in ("DATABASE_URL", "REDIS_URL") if name in os.environ}
        program = ["-m", f"tests.drill.{control}"] if control else [MANAGE]
        self.elsewhere = Installation(
            folder, [sys.executable, *program], PYTHONPATH=str(MANAGE.parent), **urls
        )
        self.here = InProcess(self.elsewhere.folder)
        self.here.ok("setup")
        self.workers = [self._start_worker(), self._start_worker()]
        self._is_over = threading.Event()
        for duty in (sweep_until, self._replace_dead_workers):
            thread = threading.Thread(target=duty, args=[self._is_over])
            thread.start()
            stack.callback(thread.join)
        stack.callback(self._stop)
        wait_until(lambda: len(workers.alive()) == len(self.workers), "the workers")
        self.job, self._jobs = None, {}

    def choose(self, work):
        """The job that has this load or repair. It is set up when it is first needed."""
        kind = Repairs if work in REPAIRS else Job
        self.job = self._jobs[kind] = self._jobs.get(kind) or kind(self.here)

    def arm(self, name, signal_name):
        draft = self.points.parent / "arming"
        draft.write_text(signal_name)
        draft.rename(self.points / name)

    def reached(self, name):
        """Waits until a process has got to the armed point, and gives its id."""
        (mark,) = wait_until(lambda: list(self.points.glob(f"reached.*.{name}")), name)
        pid = int(mark.name.split(".")[1])
        wait_until(lambda: _is_halted(pid), f"the signal at {name}")
        mark.unlink()
        self.has_struck = True
        return pid

    def wake(self, pid, until):
        """Lets a frozen process go on, and waits until it has passed one of these points."""
        for name in until:
            self.arm(name, "SIGCONT")
        os.kill(pid, signal.SIGCONT)
        wait_until(lambda: list(self.points.glob(f"reached.{pid}.*")), "the woken worker")
        for mark in self.points.iterdir():
            mark.unlink()

    @contextmanager
    def busy(self, count):
        """Gives a call that waits until so many workers hang in a job. They go on when the block ends."""
        frozen, names = [], [f"before_package_commit.{number}" for number in range(count)]
        for name in names:
            self.arm(name, "SIGSTOP")
        try:
            yield lambda: frozen.extend(map(self.reached, names))
        finally:
            for pid in frozen:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)

    def _start_worker(self):
        command = self.elsewhere.line("worker", "--slots", 1)
        with (self.points.parent / "workers.log").open("a") as log:
            return psutil.Popen(
                command, env=self.elsewhere.environment, stdout=log, stderr=log, process_group=0
            )

    def _replace_dead_workers(self, is_over):
        while not is_over.wait(0.2):
            for index, worker in enumerate(self.workers):
                if worker.poll() is not None:
                    self.workers[index] = self._start_worker()
        for worker in self.workers:
            with suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)
            worker.wait()

    def _stop(self):
        self._is_over.set()


def _is_halted(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
    return True
