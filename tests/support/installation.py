"""Loadlight as a user meets it: through its commands."""

import csv
import io
import itertools
import json
import os
import re
import signal
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

from tests.support import forked
from tests.support.programs import wait_until

MANAGE = Path(__file__).resolve().parents[2] / "manage.py"
PROGRAM = (sys.executable, MANAGE)
EXIT_STATUS = {"green": 0, "red": 1, "yellow": 3}
_OF_THIS_PROCESS = ("DJANGO_SETTINGS_MODULE", "DATABASE_URL", "REDIS_URL")


class Commands:
    def __init__(self, folder):
        self.folder = folder  # For flow files and source files.
        self.folder.mkdir(parents=True, exist_ok=True)
        self._numbers = itertools.count(1)

    def ok(self, *arguments):
        done = self.command(*arguments)
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout

    def refused(self, *arguments):
        done = self.command(*arguments)
        assert done.returncode == 1, done.stderr + done.stdout
        assert "Traceback" not in done.stderr
        return done.stderr

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return self.folder / name

    def apply(self, flow):
        """A flow file, as its path, its text or its content."""
        if isinstance(flow, dict):
            flow = json.dumps({"format": 1} | flow)
        return self.ok("apply", flow if isinstance(flow, Path) else self.write("flow.yaml", flow))

    def run(self, load, file=None):
        """Runs a load on its own file, another file, or the given text, and gives the request's JSON."""
        if isinstance(file, str):
            file = self.write(f"input-{next(self._numbers)}.csv", file)
        return self.result("run", load, *(["--file", file] if file else []))

    def result(self, *arguments):
        done = self.command(*arguments, "--json")
        assert done.stdout, done.stderr
        request = json.loads(done.stdout)
        assert done.returncode == EXIT_STATUS[request["light"]]
        return _balanced(request)

    def show(self, number):
        return _balanced(json.loads(self.ok("show", number, "--json")))

    def decide(self, number, light):
        return _balanced(json.loads(self.ok("decide", number, light, "--reason", "Checked", "--json")))

    def wait_for(self, number, condition=lambda request: request["light"] != "running"):
        return wait_until(lambda: condition(shown := self.show(number)) and shown, f"request {number}")

    def query(self, sql):
        """The rows as tuples of text, without the header."""
        return list(map(tuple, csv.reader(io.StringIO(self.ok("query", sql)))))[1:]


def _balanced(request):
    count = request["records"]
    ends = count["filtered"] + count["rejected"] + count["written"] + count["unprocessed"]
    assert count["read"] + count["added"] == ends
    return request


class Installation(Commands):
    """A home of its own, with each command in a process of its own."""

    user = "admin"
    _resident = None

    def __init__(self, folder, program=None, **environment):
        """Without a program, commands are spared the start of Python."""
        super().__init__(folder / "files")
        self.home, self.program = folder / "home", program
        inherited = {name: value for name, value in os.environ.items() if name not in _OF_THIS_PROCESS}
        self.environment = inherited | {"LOADLIGHT_HOME": str(self.home)} | environment
        self.url = self.password = None

    def command(self, *arguments):
        options = {"env": self.environment, "cwd": self.folder, "timeout": 600}
        if self._resident:
            return self._resident(list(map(str, arguments)), self.folder, options["timeout"])
        if not self.program:
            return forked.run(list(map(str, arguments)), **options)
        return subprocess.run(self.line(*arguments), capture_output=True, text=True, check=False, **options)

    def line(self, *arguments):
        return [*(self.program or PROGRAM), *map(str, arguments)]

    @contextmanager
    def started(self, *arguments):
        """A command in the background. Gives its process and the file that holds its output."""
        output = self.folder / f"{arguments[0]}-{next(self._numbers)}.log"
        with output.open("w") as file:
            options = {"env": self.environment, "cwd": self.folder, "stdout": file, "stderr": file}
            process = subprocess.Popen(self.line(*arguments), **options)
        try:
            yield process, output
        finally:
            process.send_signal(signal.SIGTERM)
            process.wait()
            print(output.read_text())

    @contextmanager
    def quick_commands(self):
        """Runs all commands in one process, for tests that only need them to prepare and to look."""
        with forked.resident(self.environment) as self._resident:
            yield
        self._resident = None

    @contextmanager
    def serving(self, *flags):
        with self.started("serve", "--port", 0, *flags) as (process, output):
            wait_until(lambda: "Ctrl+C" in output.read_text() or process.poll() is not None, "serve")
            greeting = output.read_text()
            assert process.poll() is None, greeting
            self.url = re.search(r"http://127\.0\.0\.1:\d+", greeting)[0]
            if password := re.search(r"Password: (\S+)", greeting):
                self.password = password[1]
            yield process


class InProcess(Commands):
    """The test process's own home. Commands run here, which is quick."""

    def command(self, *arguments):
        return forked.run_here(list(map(str, arguments)))
