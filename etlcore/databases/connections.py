"""A connection with its secrets, as the engine gets it, and what can be wrong with its URL."""

import re
from dataclasses import dataclass, field

from etlcore.definitions.database_urls import split_secrets, sqlite_path

EXAMPLE = "postgresql://USER:PASSWORD@HOST:5432/DATABASE, mariadb://… or sqlite:///PATH"

_URL = re.compile(
    r"[a-z][a-z0-9_]*(\+[a-z0-9_]+)?://([^/:?]*@)?(\[[^\]]+\]|[^/:@?\s]*)(:[0-9]{1,5})?([/?][^\0]*)?"
)


@dataclass(frozen=True)
class Database:
    name: str  # The connection's.
    url: str = field(repr=False)  # With its password.
    installation: str = ""  # Tells this Loadlight's triggers from those of another.

    def masked(self, text: str) -> str:
        """For what a driver or a user's code says, which may quote the URL."""
        text = text.replace(self.url, split_secrets(self.url)[0])
        for secret in filter(None, split_secrets(self.url)[1].values()):
            # Masking a short one inside other words would garble the text and give it away.
            whole = re.escape(secret) if len(secret) > 5 else rf"(?<!\w){re.escape(secret)}(?!\w)"
            text = re.sub(whole, "***", text)
        return text


def fault_in_url(url: str) -> str:
    """It never quotes the URL, in which a password may stand where none is expected."""
    if not _URL.fullmatch(split_secrets(url)[0]):
        return f"This is no database URL. Write it as {EXAMPLE}."
    if not url.startswith("sqlite"):
        return ""
    path = sqlite_path(url)
    if path is None or not path.is_absolute():
        return "Name the SQLite file by its whole path, as in sqlite:////data/shop.db (four slashes)."
    return 'A SQLite URL takes no options. Leave out the part from "?".' if "?" in url else ""
