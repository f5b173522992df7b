"""Taking one of the remedies that a request offers."""

from etlapp.access import acting
from etlapp.access.roles import Role
from etlapp.loads.locking import exclusive
from etlapp.loads.models import LoadRequest
from etlapp.loads.requests import lifecycle
from etlapp.loads.requests.deleting.cube_totals import scans_outside_lock
from etlapp.loads.requests.deleting.rollback import UnconfirmedError
from etlapp.loads.requests.growth.taking import ignore_columns, take_step
from etlapp.loads.requests.holds.actions import ACTIONS, WAITING_ACTIONS
from etlapp.loads.requests.holds.currencies import Wait, wait_briefly
from etlapp.loads.requests.holds.offers import Offer, offers_of
from etlapp.loads.requests.holds.outlooks import Outlook
from etlapp.loads.requests.holds.rereading import make_way
from etlapp.modeling.objects.single_settings import change_setting
from etlcore.errors import LoadlightError
from etlcore.remedies import IGNORE_COLUMNS, Action, Setting


def take_remedy(
    number: int,
    choice: int | None,
    user: str,
    label: str = "",
    confirmed: str | None = None,
    wait: Wait = wait_briefly,
) -> LoadRequest:
    """`confirmed` is the token of the outlook that a person has agreed to. None agrees to any.

    A modeller who is no operator changes a setting, and leaves it to an operator to run the request again.
    A green request stays as it is, so its step may give a new request.
    """
    request = lifecycle.find_request(number)
    offer = chosen_offer(request, choice, label)
    remedy, outlook = offer.remedy, offer.outlook
    if isinstance(remedy, Setting):
        change_setting(remedy.path, remedy.value, user)
        if acting.holds(Role.OPERATOR):
            lifecycle.run_again(number, user, remedy.label)
        return lifecycle.find_request(number)
    if outlook.growth:
        return take_step(number, remedy, user, confirmed)
    if remedy.name == IGNORE_COLUMNS:
        ignore_columns(request, user, remedy.label, **remedy.arguments)
        return lifecycle.find_request(number)
    acting.require(Role.OPERATOR, f"That would decide on request {number}.")
    if confirmed not in (None, outlook.token):
        raise UnconfirmedError("Nothing was deleted, as these are not the requests that you have confirmed.")
    if outlook.deleted:
        _delete_and_act(request, user, remedy, outlook)
    elif remedy.name in WAITING_ACTIONS:
        WAITING_ACTIONS[remedy.name](request, user, remedy.label, wait, **remedy.arguments)
    else:
        ACTIONS[remedy.name](request, user, remedy.label, **remedy.arguments)
    return lifecycle.find_request(number)


@scans_outside_lock
def _delete_and_act(request: LoadRequest, user: str, action: Action, outlook: Outlook) -> None:
    with exclusive():
        if (state := lifecycle.find_request(request.pk).state) != request.state:
            raise LoadlightError(f"{request} is {state} by now, so nothing was deleted.")
        make_way(request, user, action.label, outlook)
        ACTIONS[action.name](request, user, action.label, **action.arguments)


def chosen_offer(request: LoadRequest, choice: int | None, label: str) -> Offer:
    """`choice` counts from 1. With `label`, it is refused if another remedy has taken that place."""
    offers = offers_of(request)
    if not offers:
        raise LoadlightError(f"{request} is {request.state}, and offers no remedy.")
    listed = "".join(f"\n  {place}. {offer}" for place, offer in enumerate(offers, 1))
    if choice is None:
        # They often do opposite things, such as adding data and deleting it.
        if offers[1:]:
            raise LoadlightError(f"{request} offers several remedies. Give the number of one:{listed}")
        choice = 1
    if not 1 <= choice <= len(offers) or label not in ("", offers[choice - 1].remedy.label):
        raise LoadlightError(f"{request} does not offer that remedy. It offers:{listed}")
    if obstacle := offers[choice - 1].outlook.obstacle:
        raise LoadlightError(f"Nothing was changed. {obstacle}")
    return offers[choice - 1]
