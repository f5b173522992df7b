"""What a child may touch. The worker decides it, and the child binds itself to it before it runs anything."""

import os
import site
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_ENGINE = Path(__file__).resolve().parents[1]
_SYSTEM = ("/bin", "/boot", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr")
_HARMLESS_DEVICES = ("/dev/full", "/dev/null", "/dev/random", "/dev/shm", "/dev/urandom", "/dev/zero")


@dataclass(frozen=True)
class Confinement:
    hidden: tuple[Path, ...] = ()  # Neither read nor written.
    shared: tuple[Path, ...] = ()  # Read and written, even inside what is hidden.
    scratch: Path | None = None  # Holds each child's own folder. Best on the file system of the stores.

    def rules(self, lent: Path, temporary: Path, has_network: bool) -> dict[str, Any]:
        settings = [file for file in (_ENGINE.parent / ".env", Path(".env")) if os.path.isfile(file)]  # noqa: PTH113
        return {
            "hidden": _real([*self.hidden, *settings, "/dev"]),
            "read_only": _real([*_code(), *_SYSTEM, lent]),
            "writable": _real([*self.shared, *_HARMLESS_DEVICES, temporary]),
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


def _real(paths: Iterable[str | Path]) -> list[str]:
    return sorted({os.path.realpath(path) for path in paths})
