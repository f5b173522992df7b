"""Linux's Landlock, by its three system calls. Only the standard library may be imported here.

Landlock can only allow. So a folder is closed by allowing all that lies beside it and beside its parents.
"""

import ctypes
import os
import stat
import struct
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from enum import IntFlag
from pathlib import Path
from typing import Any

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _RULE_PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITIES_V3, _CAP_DAC_OVERRIDE = 0x20080522, 1 << 1


class Access(IntFlag):
    WRITE_FILE = 1 << 1
    READ_FILE = 1 << 2
    REMOVE_DIR = 1 << 4
    REMOVE_FILE = 1 << 5
    MAKE_CHAR = 1 << 6
    MAKE_DIR = 1 << 7
    MAKE_REG = 1 << 8
    MAKE_SOCK = 1 << 9
    MAKE_FIFO = 1 << 10
    MAKE_BLOCK = 1 << 11
    MAKE_SYM = 1 << 12
    REFER = 1 << 13
    TRUNCATE = 1 << 14
    RESOLVE_UNIX = 1 << 16


# With a symbolic link in a source's folder, the worker could be made to read what the child cannot.
_NEVER = Access.MAKE_CHAR | Access.MAKE_BLOCK | Access.MAKE_SYM | Access.RESOLVE_UNIX
_WRITING = ~(_NEVER | Access.READ_FILE)
_OF_FILES = Access.READ_FILE | Access.WRITE_FILE | Access.TRUNCATE
_SINCE_ABI = {Access.REFER: 2, Access.TRUNCATE: 3, Access.RESOLVE_UNIX: 9}
_TCP, _UDP = 0b0011, 0b1100
_ABSTRACT_SOCKETS, _SIGNALS = 0b01, 0b10


def abi() -> int:
    """0 where the system has no Landlock, has it turned off, or filters its calls."""
    if sys.platform == "linux":
        with suppress(OSError):
            return _call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    return 0


def confine(rules: Mapping[str, Any], version: int) -> None:
    """Binds this thread, and all that it starts from now on, to what Confinement.rules has written."""
    if not version:
        return
    handled, network, scopes = _restrictions(version, rules["has_network"])
    attributes = struct.pack("=QQQ", handled, network, scopes)
    ruleset = _call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    hidden, readable, read_only, writable = (
        set(map(Path, rules[key])) for key in ("hidden", "readable", "read_only", "writable")
    )
    for path in _all_but(hidden, readable | writable):
        _allow(ruleset, path, Access.READ_FILE)
    for path in _all_but(hidden | read_only, writable):
        _allow(ruleset, path, _WRITING & handled)
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _drop_capabilities()
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _restrictions(version: int, has_network: bool) -> tuple[int, int, int]:
    handled = sum(access for access in Access if _SINCE_ABI.get(access, 1) <= version)
    scopes = _SIGNALS | _ABSTRACT_SOCKETS if version >= 6 else 0
    if has_network:
        return handled & ~Access.RESOLVE_UNIX, 0, scopes & _SIGNALS
    return handled, (_TCP if version >= 4 else 0) | (_UDP if version >= 10 else 0), scopes


def _all_but(closed: Collection[Path], roots: Collection[Path]) -> Iterator[str]:
    """The fewest paths that cover the roots and nothing closed beneath them."""
    split = {str(parent) for path in closed for parent in path.parents}
    left_out, pending = set(map(str, closed)), list(map(str, roots))
    while pending:
        if (path := pending.pop()) in left_out:
            continue
        if path not in split:
            yield path
            continue
        with suppress(OSError), os.scandir(path) as entries:
            pending += (entry.path for entry in entries)


def _allow(ruleset: int, path: str, access: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:  # It has gone, or was never within reach.
        return
    mode = os.fstat(descriptor).st_mode
    if not stat.S_ISLNK(mode):  # A link is judged by where it leads.
        rule = struct.pack("=Qi", access if stat.S_ISDIR(mode) else access & _OF_FILES, descriptor)
        with suppress(OSError):  # Some mounts take no rule, and so stay closed.
            _call("syscall", _ADD_RULE, ruleset, _RULE_PATH_BENEATH, rule, 0)
    os.close(descriptor)


def _drop_capabilities() -> None:
    """Root's would let it look into other processes. It keeps only its way past the modes of files."""
    header = ctypes.create_string_buffer(struct.pack("=Ii", _CAPABILITIES_V3, 0))
    held = ctypes.create_string_buffer(24)
    _call("capget", header, held)
    kept = struct.unpack_from("=I", held)[0] & _CAP_DAC_OVERRIDE
    _call("capset", header, struct.pack("=6I", kept, kept, 0, 0, 0, 0))


def _call(function: str, *arguments: Any) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result = getattr(_LIBC, function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result


_LIBC = ctypes.CDLL(None, use_errno=True)
