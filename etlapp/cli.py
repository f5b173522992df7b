"""The entry point of `loadlight` and `manage.py`."""

import io
import os
import sys
from collections.abc import Collection

import django
from django.core.management import execute_from_command_line, get_commands, load_command_class
from django.db import OperationalError

from etlapp.collector import lasting_objects
from etlcore.errors import LoadlightError, suggestion

USAGE_ERROR = 2


class _NoPandas:
    """Only a routine's process uses it, but pyarrow imports it wherever it can, which takes half a second."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("pandas is for routines only.", name=name)


def main(with_djangos_commands: bool = False) -> None:
    """Some of Django's, such as flush and migrate, would damage a home, so only manage.py has them."""
    _allow_any_letter()
    os.environ["DJANGO_SETTINGS_MODULE"] = "etlapp.settings"
    sys.meta_path.insert(0, _NoPandas())
    try:
        with lasting_objects():
            django.setup()
    except LoadlightError as error:
        sys.exit(str(error))
    dispatch(sys.argv[1:], with_djangos_commands)


def dispatch(arguments: list[str], with_djangos_commands: bool = False) -> None:
    try:
        _run(arguments, get_commands() if with_djangos_commands else _own_commands())
        sys.stdout.flush()
    except LoadlightError as error:
        sys.exit(str(error))
    except OperationalError as error:
        sys.exit(
            f"The database does not answer: {error}\nCheck DATABASE_URL, or the home folder if it is unset."
        )
    except BrokenPipeError:
        # The reader, such as head, has all it wants. This keeps Python from flushing again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _allow_any_letter() -> None:
    """Data, arguments and paths hold letters that the locale may lack, as under cron or in a container."""
    if sys.getfilesystemencoding() == "ascii" and not sys.flags.utf8_mode:
        os.environ["PYTHONUTF8"] = "1"  # Python reads it only as it starts.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.encoding.lower().startswith("utf"):
        sys.stdout.reconfigure(errors="backslashreplace")


def _run(arguments: list[str], commands: Collection[str]) -> None:
    if arguments in ([], ["help"], ["--help"], ["-h"]):
        print(_overview())
    elif arguments == ["--version"]:
        from importlib.metadata import version

        print(version("loadlight"))
    elif (name := arguments[1] if arguments[0] == "help" else arguments[0]) in commands:
        execute_from_command_line(["loadlight", *arguments])
    else:
        hint = suggestion(name, _own_commands())
        print(f'There is no command "{name}".{hint} "loadlight --help" lists them.', file=sys.stderr)
        sys.exit(USAGE_ERROR)


def _own_commands() -> dict[str, str]:
    apps = sorted(get_commands().items())
    return {name: app for name, app in apps if app.startswith("etlapp")}


def _overview() -> str:
    lines = [f"  {name:16}{load_command_class(app, name).help}" for name, app in _own_commands().items()]
    return "\n".join(["usage: loadlight COMMAND [--help]", "", *lines])
