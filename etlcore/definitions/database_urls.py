"""Taking the secrets out of a database URL, and putting them back. It must work on a faulty URL too."""

import os
import re
from pathlib import Path
from urllib.parse import quote, unquote, unquote_plus

Secrets = dict[str, str]  # By the option that held each. The password before the host is under "".

# People paste passwords as they are, so one ends at the first "@" after which a sound address follows.
_PASSWORD = re.compile(
    r"(?P<user>[^:/]*:/+[^:/]*):(?![0-9]+/[^@?]*\?\w+=)(?P<password>.*?)"
    r"(?=@[^@/?]*(?:/[^@?]*)?(?:\?\w+=.*)?$)",
    re.DOTALL,
)
_SECRET_OPTION = re.compile(r".*(?:passw|pwd|secret|token|odbc_connect|conninfo).*", re.IGNORECASE)
_SQLITE = re.compile(r"(sqlite(?:\+\w+)?:///)(.*)", re.DOTALL)


def split_secrets(url: str) -> tuple[str, Secrets]:
    secrets: Secrets = {}
    if url.startswith("sqlite"):
        return url, secrets
    if found := _PASSWORD.match(url):
        secrets[""], url = unquote(found["password"]), found["user"] + url[found.end() :]
    address, _, query = url.partition("?")
    kept = []
    for option in filter(None, query.split("&")):
        name, _, value = option.partition("=")
        if _SECRET_OPTION.fullmatch(name):
            secrets[name] = unquote_plus(value)
        else:
            kept.append(option)
    return "?".join(filter(None, [address, "&".join(kept)])), secrets


def with_secrets(url: str, secrets: Secrets) -> str:
    url, present = split_secrets(url)
    for name, secret in (present | secrets).items():
        written = quote(secret, safe="")
        if name:
            url += f"{'&' if '?' in url else '?'}{name}={written}"
        else:
            scheme, _, rest = url.partition("://")
            user, at, host = re.split("[/?]", rest)[0].rpartition("@")
            url = f"{scheme}://{user}:{written}@{rest[len(user) + len(at) :]}" if user or host else url
    return url


def login_of(url: str) -> str:
    """The user and server to which a password belongs. It is sent to no other."""
    address, _, query = split_secrets(url)[0].partition("://")[2].partition("?")
    redirections = re.findall(r"(?:^|&)((?:host|hostaddr|port|user|service|unix_socket)=[^&]*)", query)
    return " ".join([address.partition("/")[0], *redirections])


def sqlite_path(url: str) -> Path | None:
    found = _SQLITE.fullmatch(url)
    return Path(found[2]) if found else None


def relative_to(url: str, folder: Path) -> str:
    """The URL with a SQLite file's path made absolute."""
    found = _SQLITE.fullmatch(url)
    if not found or found[2] in ("", ":memory:"):
        return url
    return found[1] + os.path.normpath(folder / os.path.expanduser(found[2]))  # noqa: PTH111
