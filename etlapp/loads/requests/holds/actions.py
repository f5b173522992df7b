"""The remedies that are no setting, by the name that an `etlcore.remedies.Action` gives.

Each is called with the request, the user, the action's label and its arguments. It decides what becomes of
the request, usually by `lifecycle.run_again` or `lifecycle.decide`, and gives the label as the reason.
It is called outside `exclusive`, unless its outlook names requests, which have then just been deleted.
"""

from collections.abc import Callable

from etlapp.loads.locking import exclusive
from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.requests import lifecycle
from etlapp.loads.requests.holds import currencies, rereading, stack_actions
from etlapp.loads.steps.safeguards.row_choices import CORRECTED
from etlcore.remedies import SET_GREEN


def _set_green(request: LoadRequest, user: str, label: str) -> None:
    lifecycle.decide(request.pk, Light.GREEN, user, label)


def _choose_for_rows(request: LoadRequest, user: str, label: str, cause: str, choice: str) -> None:
    with exclusive():
        if cause == CORRECTED.cause:
            rereading.retire_versions(request)
        lifecycle.choose(request.pk, user, label, row_choices=request.row_choices | {cause: choice})


def _remove_earlier_rows(request: LoadRequest, user: str, label: str) -> None:
    lifecycle.choose(request.pk, user, label, replaced_rows=[])


ACTIONS: dict[str, Callable[..., object]] = {
    "replace_request": rereading.replace_request,
    SET_GREEN: _set_green,
    "change_padded_keys": _set_green,  # Publishing such a request changes them.
    "choose_for_rows": _choose_for_rows,
    "remove_earlier_rows": _remove_earlier_rows,
    "read_again": rereading.read_again,
    "reload": rereading.start_anew,
    "replace_files": rereading.replace_files,
    "leave_out_versions": rereading.leave_out_versions,
    "sum_and_reload": rereading.sum_and_reload,
    "start_anew": rereading.start_anew,
    "discard_entries": stack_actions.discard_entries,
}
# These start requests of their own. After the label, they are told how to wait for those.
WAITING_ACTIONS: dict[str, Callable[..., object]] = {
    "add_factors": currencies.add_factors,
    "remove_currencies": currencies.remove_currencies,
}
