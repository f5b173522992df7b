import sys

import pytest

from tests.support.installation import InProcess, Installation


@pytest.mark.parametrize(
    "command", ["test", "flush", "migrate", "shell", "createsuperuser", "axes_reset", "help flush"]
)
def test_djangos_commands_are_not_loadlights(tmp_path, command):
    done = InProcess(tmp_path).command(*command.split())
    assert done.returncode == 2 and f'There is no command "{command.split()[-1]}"' in done.stderr


def test_only_manage_py_keeps_them(tmp_path):
    assert Installation(tmp_path, [sys.executable, "-m", "etlapp"]).command("flush", "--help").returncode == 2
    assert "Removes ALL DATA" in Installation(tmp_path).ok("flush", "--help")
