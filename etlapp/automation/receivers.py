"""Talking to the services behind Apprise's URLs. A URL is a secret, so no text from here holds one."""

import logging
import re
import sys
from collections.abc import Collection
from typing import Any
from urllib.parse import parse_qs, unquote

from django.utils.crypto import salted_hmac

from etlapp.automation.plain_text import as_plain_text
from etlapp.loads.models import Alert, AlertEvent
from etlcore.errors import LoadlightError

CONNECT_SECONDS = 10
ANSWER_SECONDS = 60
TIMEOUT_SECONDS = 180  # For all recipients of an alert.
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


class NoAnswerError(LoadlightError):
    """The receiver was sent the whole alert, so another attempt would most likely double it."""


def notify(url: str, alert: Alert, link: str) -> None:
    """Leaves out the recipients in `alert.reached`, and adds those who take it now."""
    from apprise import Apprise, AppriseAsset

    asset = AppriseAsset(app_id="Loadlight", app_desc="Loadlight", service_timeout=TIMEOUT_SECONDS)
    if (receiver := Apprise.instantiate(url, asset=asset)) is None:
        raise LoadlightError("Apprise can no longer use the channel's URL. Enter it again.")
    _be_patient(receiver, url)
    _skip_reached(receiver, alert.reached)
    addresses = _one_mail_each(receiver) if _is_mail(receiver) else []
    is_escaped = receiver.resolve_format("text") != "text"
    title, text = as_plain_text(str(receiver.service_name), is_escaped, alert.title, alert.text)
    body, kind = f"{text}\n{link}".rstrip(), _TYPES.get(alert.event, "warning")
    errors: list[str] = []

    def note_error(*_: object) -> None:
        errors.append(str(sys.exception()))  # Apprise logs while it handles one, and passes none on.

    sender = Apprise(receiver, asset=asset)
    with sender.notify(body, title, kind, body_format="text", log_callback=note_error) as result:
        if result:
            return
        logs = list(result.logs())
    # A TLS handshake ends in the same exception, but at the limit on connecting.
    if any(f"(read timeout={receiver.socket_read_timeout}" in error for error in errors):
        seconds = f"{receiver.socket_read_timeout:g} seconds"
        raise NoAnswerError(f"The receiver gave no answer in {seconds}. The alert may have arrived.")
    complaints = [entry.message for entry in logs if entry.level in ("WARNING", "ERROR")]
    cause = " ".join(dict.fromkeys(complaints)) or "The receiver did not take it."
    others = " The other recipients have it, and do not get it again." if alert.reached else ""
    raise LoadlightError(_without_parts_of(url, cause, but=addresses)[:500] + others)


def _is_mail(receiver: Any) -> bool:
    from apprise.plugins.email import NotifyEmail

    return isinstance(receiver, NotifyEmail)


def _be_patient(receiver: Any, url: str) -> None:
    """Apprise gives up after 4 seconds. For mail, its limit on connecting is that on every answer."""
    options = parse_qs(url.partition("?")[2].lower())
    if "rto" not in options:
        receiver.socket_read_timeout = ANSWER_SECONDS
    if "cto" not in options:
        receiver.socket_connect_timeout = ANSWER_SECONDS if _is_mail(receiver) else CONNECT_SECONDS


def _one_mail_each(receiver: Any) -> list[str]:
    """A mail with copies fails as a whole if one address does, though the others have it."""
    copies = (receiver.cc | receiver.bcc) - {address for _, address in receiver.targets}
    receiver.targets += [(False, address) for address in sorted(copies)]
    receiver.cc, receiver.bcc = set(), set()
    return [address for _, address in receiver.targets]


def _skip_reached(receiver: Any, reached: list[str]) -> None:
    """Each of Apprise's services asks who has the message already, but Apprise forgets that after a call."""
    send, piece = receiver.send, None

    def send_piece(body: str, *args: Any, **kwargs: Any) -> bool:
        nonlocal piece
        piece = body  # A long alert may go in several.
        try:
            return send(body, *args, **kwargs)
        finally:
            piece = None

    def digest(recipient: object) -> str:
        return salted_hmac("alert", repr((recipient, piece))).hexdigest()

    def mark_delivered(key: object, per_message: bool = False) -> None:
        if piece:
            reached.append(digest(key))

    receiver.send, receiver.mark_delivered = send_piece, mark_delivered
    receiver.is_delivered = lambda key, per_message=False: bool(piece) and digest(key) in reached


def _without_parts_of(url: str, text: str, but: Collection[str]) -> str:
    """A mail address stays, so that a wrong one can be found."""
    parts = re.split(r"[/:@?&=,]", url.partition("://")[2])
    secrets = {form for part in parts for form in (part, unquote(part)) if len(form) > 3}
    if not secrets:
        return text
    known = "|".join(map(re.escape, sorted({*secrets, *but}, key=len, reverse=True)))
    return re.sub(
        rf"(?<![^\W_])(?:{known})(?![^\W_])", lambda found: found[0] if found[0] in but else "***", text
    )
