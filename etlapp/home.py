"""The one folder that holds all of an installation's state."""

import os
import secrets
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from etlcore.errors import LoadlightError

FORMAT = 1


def open_home() -> Path:
    home = Path(os.environ.get("LOADLIGHT_HOME") or user_data_path("loadlight")).expanduser().resolve()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if home.stat().st_uid == os.geteuid() and not any(home.iterdir()):
            home.chmod(0o700)  # An empty folder that someone has made for it.
        found = _written_once(home / "format", str(FORMAT))
    except OSError as error:
        raise LoadlightError(
            f"{home} cannot be used: {error.strerror}. Set LOADLIGHT_HOME to a folder that you can write to."
        ) from error
    if found != str(FORMAT):
        remedy = "Install a newer Loadlight" if found.isdigit() else "Check that it is a home of Loadlight"
        raise LoadlightError(f"{home} has format {found}, and this version reads format {FORMAT}. {remedy}.")
    (home / "data").mkdir(exist_ok=True)
    return home


def secret_key(home: Path) -> str:
    return _written_once(home / "secret_key", secrets.token_urlsafe(48))


def password_key(home: Path) -> str:
    """Encrypts the connections' passwords: 32 bytes in Base64."""
    return _written_once(home / "password_key", f"{secrets.token_urlsafe(32)}=")


def identity(home: Path) -> str:
    return _written_once(home / "identity", secrets.token_hex(8))


def _written_once(path: Path, text: str) -> str:
    """The file's text. Of several first commands at once, one writes it and all read the same."""
    if not path.exists():
        with FileLock(path.parent / "files.lock"):
            if not path.exists():
                draft = path.with_suffix(".new")
                draft.touch(mode=0o600)
                draft.write_text(text, encoding="ascii")
                draft.rename(path)
    return path.read_text(encoding="ascii").strip()
