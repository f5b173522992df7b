"""Tells people in time that a script is about to lose its API token."""

from django.db import transaction
from django.utils import timezone

from etlapp.access.models import Token
from etlapp.loads.models import AlertEvent, Channel


def tell_of_expiring_tokens() -> None:
    tokens = list(Token.expiring().filter(alerted_at=None))
    if not tokens:
        return
    # A token belongs to no load, so a channel for some loads hears of it only if no other can.
    channels = list(Channel.objects.filter(subjects=None)) or list(Channel.objects.all())
    for token in tokens if channels else ():
        title = f'The API token "{token.name}" of {token.user.username} expires soon'
        text = (
            f"It ends in {token.ending}, and works until {token.expires_at:%Y-%m-%d %H:%M} UTC. "
            'Create a new one under "API tokens", and give it to whatever uses this one.'
        )
        with transaction.atomic():
            # Of several sweepers, only one changes the row.
            if Token.objects.filter(pk=token.pk, alerted_at=None).update(alerted_at=timezone.now()):
                for channel in channels:
                    channel.alerts.create(event=AlertEvent.TOKEN, title=title, text=text, path="/tokens/")
