"""The address at which people reach the pages, for links that leave Loadlight."""

from django.conf import settings

_SERVED = "address"


def note_served(url: str) -> None:
    (settings.HOME / _SERVED).write_text(url, encoding="utf-8")


def public_url() -> str:
    """Without a closing slash. Empty if LOADLIGHT_URL is unset and `serve` has never run on this home."""
    served = settings.HOME / _SERVED
    return (settings.PUBLIC_URL or (served.read_text(encoding="utf-8") if served.exists() else "")).rstrip(
        "/"
    )
