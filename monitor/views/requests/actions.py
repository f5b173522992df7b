"""What people do to a request. A refusal is shown on the request's page."""

from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from etlapp.access import acting
from etlapp.access.roles import Role
from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.models.requests import REPOST
from etlapp.loads.outdated.activations import last_activation, marked_since
from etlapp.loads.requests import lifecycle
from etlapp.loads.requests.deleting.rollback import UnconfirmedError
from etlapp.loads.requests.growth.previews import preview_of
from etlapp.loads.requests.holds.needed_files import files_of
from etlapp.loads.requests.holds.offers import remedies_of
from etlapp.loads.requests.holds.remedying import chosen_offer, take_remedy
from etlapp.ui.editing.drafts import announce_outdated
from etlapp.ui.refusals import refusals_shown
from etlcore.sources.files.source_file import file_name


@require_POST
def decide(request: HttpRequest, number: int) -> HttpResponse:
    light, reason = request.POST.get("light", ""), request.POST.get("reason", "")
    if light not in (Light.GREEN, Light.RED):
        return HttpResponseBadRequest("A request is set either green or red.")
    return _attempt(request, number, lambda user: lifecycle.decide(number, light, user, reason))


def remedy(request: HttpRequest, number: int) -> HttpResponse:
    """Shows what it would change or delete, and does nothing but what the confirmed page has listed."""
    asked = request.POST if request.method == "POST" else request.GET
    choice, label = asked.get("remedy", ""), asked.get("label", "")
    if not choice.isdecimal() or len(choice) > 3:
        return HttpResponseBadRequest("A remedy is chosen by its number.")
    run = get_object_or_404(LoadRequest, pk=number)
    with refusals_shown(request):
        if request.method == "POST" and (taken := _take_remedy(request, number, int(choice), label)):
            return redirect("monitor:request", taken.pk)
        offer = chosen_offer(run, int(choice), label)
        rows = [(each, _file_names(each)) for each in offer.outlook.deleted]
        context = {"run": run, "offer": offer, "choice": choice, "rows": rows}
        if offer.outlook.growth:
            return render(
                request, "monitor/requests/actions/step.html", context | {"preview": preview_of(offer)}
            )
        has_reposts = any(each.mode == REPOST for each, _ in rows)
        return render(request, "monitor/requests/actions/remedy.html", context | {"has_reposts": has_reposts})
    return redirect("monitor:request", number)


def _take_remedy(request: HttpRequest, number: int, choice: int, label: str) -> LoadRequest | None:
    before = last_activation()
    try:
        taken = take_remedy(
            number, choice, request.user.get_username(), label, request.POST.get("confirmed", "")
        )
    except UnconfirmedError as error:
        messages.error(request, str(error))
        return None
    if not acting.holds(Role.OPERATOR) and any(
        each.label == label or not label for each in remedies_of(taken)
    ):
        messages.success(request, "The setting is active. An operator can now take this remedy too.")
    announce_outdated(request, marked_since(before))
    return taken


def _file_names(run: LoadRequest) -> list[str]:
    names = [file_name(file.path) for _, file in files_of([run])]
    return names or sorted(set(run.contents.exclude(name="").values_list("name", flat=True)))


@require_POST
def cancel(request: HttpRequest, number: int) -> HttpResponse:
    return _attempt(request, number, lambda user: lifecycle.cancel(number, user))


@require_POST
def restart(request: HttpRequest, number: int) -> HttpResponse:
    current = request.POST.get("definitions") == "current"
    return _attempt(request, number, lambda user: lifecycle.restart(number, user, current=current))


def _attempt(request: HttpRequest, number: int, action: Callable[[str], object]) -> HttpResponse:
    get_object_or_404(LoadRequest, pk=number)
    with refusals_shown(request):
        action(request.user.get_username())
    return redirect("monitor:request", number)
