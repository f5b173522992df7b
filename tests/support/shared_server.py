"""One `loadlight serve` for test files that follow each other, each of which finds its home as new."""

import shutil
import sqlite3
from contextlib import ExitStack, closing
from copy import copy

from etlapp.loads.models import BackgroundTask, ChainRun, Job, Worker
from tests.support.programs import wait_until

_AT_WORK = f"""
    SELECT 1 FROM {Job._meta.db_table}
    UNION ALL SELECT 1 FROM {BackgroundTask._meta.db_table} WHERE ended_at IS NULL
    UNION ALL SELECT 1 FROM {ChainRun._meta.db_table} WHERE ended_at IS NULL
"""
_HAS_KEPT_HOUSE = f"SELECT 1 FROM {BackgroundTask._meta.db_table} WHERE ended_at IS NOT NULL"
_HEARTBEAT = f"UPDATE {Worker._meta.db_table} SET seen_at = datetime('now')"
_FOLDERS = ("data", "files", "uploads")


class SharedServer(ExitStack):
    _installation = None

    def lend(self, new_installation, folder):
        """The running installation as it was at its start, with an empty folder for the tests' files."""
        if self._installation and not self._reset():
            self.close()
        if not self._installation:
            self._start(new_installation(folder))
        lent = copy(self._installation)
        lent.folder = folder / "files"
        lent.folder.mkdir(exist_ok=True)
        return lent

    def _start(self, installation):
        self.enter_context(installation.quick_commands())
        self.enter_context(installation.serving())
        self._installation, home = installation, installation.home
        self.callback(setattr, self, "_installation", None)
        self._first_rows = self.enter_context(closing(sqlite3.connect(":memory:")))
        self._first_files = home.with_name("first_files")
        with self._database() as database:
            wait_until(lambda: database.execute(_HAS_KEPT_HOUSE).fetchall(), "a new home's housekeeping")
            database.backup(self._first_rows)
        _copy_folders(home, self._first_files)

    def _reset(self):
        """False if work is still going on, which could reach into the next file's tests."""
        with self._database() as database:
            if database.execute(_AT_WORK).fetchall():
                return False
            # The worker's first heartbeat is long ago, and a command would start another worker.
            with self._first_rows:
                self._first_rows.execute(_HEARTBEAT)
            self._first_rows.backup(database)
        _copy_folders(self._first_files, self._installation.home)
        return True

    def _database(self):
        return closing(sqlite3.connect(self._installation.home / "loadlight.sqlite3", timeout=30))


def _copy_folders(origin, target):
    for name in _FOLDERS:
        shutil.rmtree(target / name, ignore_errors=True)
        if (origin / name).exists():
            shutil.copytree(origin / name, target / name)
