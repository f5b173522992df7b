"""The remedies that are no setting, by the name that an `etlcore.remedies.Action` gives.

Each is called outside `exclusive` with the request, the user and the action's arguments. It decides what
becomes of the request, usually by `lifecycle.run_again` or `lifecycle.decide`.
"""

from collections.abc import Callable

from etlapp.loads import lifecycle, rollback
from etlapp.loads.holds import currencies, pointer_actions, stack_actions
from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.models.requests import REPOST


def _replace_request(request: LoadRequest, user: str, earlier: int) -> None:
    """Refused, with the list, if other requests than its reposts build on the earlier one."""
    if lifecycle.find_request(earlier).light == Light.GREEN:
        reposts = LoadRequest.objects.filter(mode=REPOST, taken_entries__request=earlier)
        confirmed = list(reposts.values_list("pk", flat=True))
        rollback.delete_request(earlier, user, confirmed, f"Replaced by request {request.pk}.")
    if request.light == Light.RED:  # A held one goes on by itself.
        lifecycle.run_again(request.pk, user, f"It replaces request {earlier}.")


def _change_padded_keys(request: LoadRequest, user: str) -> None:
    """Publishing such a request changes them, however it was set green."""
    lifecycle.decide(request.pk, Light.GREEN, user, "The stored keys lose their padding.")


ACTIONS: dict[str, Callable[..., object]] = {
    "replace_request": _replace_request,
    "change_padded_keys": _change_padded_keys,
    "add_factors": currencies.add_factors,
    "remove_currencies": currencies.remove_currencies,
    "choose_for_rows": pointer_actions.choose_for_rows,
    "remove_earlier_rows": pointer_actions.remove_earlier_rows,
    "read_again": pointer_actions.read_again,
    "reload": pointer_actions.reload,
    "replace_files": pointer_actions.replace_files,
    "sum_and_reload": pointer_actions.sum_and_reload,
    "start_anew": pointer_actions.start_anew,
    "discard_entries": stack_actions.discard_entries,
}
