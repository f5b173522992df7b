"""What a child may touch. The worker decides it, and the child binds itself to it before it runs anything."""

import os
import site
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.sandbox.child import landlock

UNCONFINED = MessageKind("I", "ROUTINE", 12)

_ENGINE = Path(__file__).resolve().parents[1]
_SYSTEM = ("/bin", "/boot", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr")
# What Python, its libraries and the programs that it starts read. The rest of /etc may hold passwords.
_NEEDED = (
    *("/bin", "/lib", "/lib64", "/nix/store", "/proc", "/sbin", "/sys", "/usr"),
    *("/etc/fonts", "/etc/group", "/etc/ld.so.cache", "/etc/localtime", "/etc/mime.types"),
    *("/etc/nsswitch.conf", "/etc/passwd", "/etc/ssl/openssl.cnf", "/etc/timezone"),
)
_IMPORTABLE = (".py", ".so", ".libs", ".dist-info", "__pycache__")
_HARMLESS_DEVICES = ("/dev/full", "/dev/null", "/dev/random", "/dev/shm", "/dev/urandom", "/dev/zero")


@dataclass(frozen=True)
class Confinement:
    hidden: tuple[Path, ...] = ()  # Neither read nor written.
    shared: tuple[Path, ...] = ()  # Read and written, even inside what is hidden.
    scratch: Path | None = None  # Holds each child's own folder. Best on the file system of the stores.

    def rules(self, lent: Path, temporary: Path, has_network: bool) -> dict[str, Any]:
        """An extractor has the network, and the user's files, as it needs keys and certificates to read."""
        settings = [file for file in (_ENGINE.parent / ".env", Path(".env")) if os.path.isfile(file)]  # noqa: PTH113
        everywhere = ["/"] if has_network else []
        return {
            "hidden": _real([*self.hidden, *settings, "/dev"]),
            "readable": _real([*everywhere, *_python(), *_NEEDED, lent]),
            "read_only": _real([*_code(), *_SYSTEM, lent]),
            "writable": _real([*everywhere, *self.shared, *_HARMLESS_DEVICES, temporary]),
            "has_network": has_network,
        }


_in_force = Confinement()


def confine_children(confinement: Confinement) -> None:
    """For every child that this process starts from now on, so that no caller can forget it."""
    global _in_force
    _in_force = confinement


def in_force() -> Confinement:
    return _in_force


def _code() -> list[str | Path]:
    """Wherever a worker imports from, now or at its next start."""
    own_site = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [_ENGINE, _ENGINE.parent, sys.prefix, sys.base_prefix, sys.executable, *sys.path, *own_site]


def _python() -> Iterator[str | Path]:
    """Of a folder that people keep other things in too, such as a backup, only what can be imported."""
    yield from (_ENGINE, sys.executable, Path(sys.prefix, "pyvenv.cfg"))
    for prefix in (sys.prefix, sys.base_prefix):
        yield from (Path(prefix, folder) for folder in ("bin", "lib", "lib64", "share/zoneinfo"))
    installed = _real([*site.getsitepackages(), site.getusersitepackages()])
    used_by_people = [Path(path) for path in _real([_ENGINE.parent, ".", os.path.expanduser("~")])]  # noqa: PTH111
    for entry in _real(sys.path):
        if entry in installed or not any(folder.is_relative_to(entry) for folder in used_by_people):
            yield entry
            continue
        with suppress(OSError):
            for path in Path(entry).iterdir():
                if path.name.endswith(_IMPORTABLE) or os.path.isfile(path / "__init__.py"):  # noqa: PTH113
                    yield path


def report_if_unconfined(log: MessageLog) -> None:
    if not landlock.abi():
        advice = (
            "It could open all that Loadlight's user can, the home folder and the network too. "
            "Run workers on Linux 5.13 or newer with Landlock, and in containers allow its system calls."
        )
        log.report(
            Finding(UNCONFINED, "Code ran unconfined, as its worker has no Landlock", 1, "run", advice=advice)
        )


def _real(paths: Iterable[str | Path]) -> list[str]:
    return sorted({os.path.realpath(path) for path in paths})
