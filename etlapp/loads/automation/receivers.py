"""Talking to the services behind Apprise's URLs. A URL is a secret, so no text from here holds one."""

import logging
import re
from urllib.parse import unquote

from etlapp.loads.models import AlertEvent
from etlcore.errors import LoadlightError

TIMEOUT_SECONDS = 60
_TYPES: dict[str, str] = {AlertEvent.RED: "failure", AlertEvent.TEST: "info"}

# Apprise's log may quote parts of a URL.
logging.getLogger("apprise").propagate = False


def service_of(url: str) -> str:
    # Apprise is slow to import, and only an installation with channels needs it.
    from apprise import Apprise

    if len(url.split()) > 1:
        raise LoadlightError("Give one URL, without blanks. For a second receiver, add a second channel.")
    if receiver := Apprise.instantiate(url):
        return str(receiver.service_name)
    remedy = "Look up the form that your service needs in Apprise's documentation."
    if url.lower().startswith("http"):
        remedy = 'For a plain webhook, write "json://" for "http://", or "jsons://" for "https://".'
    raise LoadlightError(f"Apprise cannot use this URL. {remedy}")


def notify(url: str, event: str, title: str, body: str) -> None:
    from apprise import Apprise, AppriseAsset

    sender = Apprise(asset=AppriseAsset(app_id="Loadlight", app_desc="Loadlight"))
    if not sender.add(url):
        raise LoadlightError("Apprise can no longer use the channel's URL. Enter it again.")
    kind = _TYPES.get(event, "warning")
    with sender.notify(body, title, kind, body_format="text", timeout=TIMEOUT_SECONDS) as result:
        if not result:
            complaints = [entry.message for entry in result.logs() if entry.level in ("WARNING", "ERROR")]
            cause = " ".join(dict.fromkeys(complaints)) or "The receiver did not take it."
            raise LoadlightError(_without_parts_of(url, cause)[:500])


def _without_parts_of(url: str, text: str) -> str:
    parts = re.split(r"[/:@?&=,]", url.partition("://")[2])
    secrets = {form for part in parts for form in (part, unquote(part)) if len(form) > 3}
    for secret in sorted(secrets, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
    return text
