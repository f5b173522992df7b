"""The remedies of a held repost."""

from etlapp.loads.error_stack import actions
from etlapp.loads.error_stack.entries import in_pieces
from etlapp.loads.locking import exclusive
from etlapp.loads.models import Light, LoadRequest, StackEntry
from etlapp.loads.requests import lifecycle


def discard_entries(request: LoadRequest, user: str, label: str, entries: list[int]) -> None:
    reason = "A later request has brought the same record."
    with exclusive():
        if request.is_open:  # A stack cannot be changed under its repost.
            lifecycle.decide(request.pk, Light.RED, user, "Some of its entries are discarded.")
        for some in in_pieces(entries):
            actions.discard(request.load_name, StackEntry.objects.filter(pk__in=some), user, reason)
        lifecycle.run_again(request.pk, user, label)
