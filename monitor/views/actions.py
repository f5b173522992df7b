"""What people do to a request. A refusal is shown on the request's page."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from etlapp.loads import lifecycle
from etlapp.loads.models import Light, LoadRequest
from etlapp.modeling.views.refusals import refusals_shown


@require_POST
def decide(request: HttpRequest, number: int) -> HttpResponse:
    light, reason = request.POST.get("light", ""), request.POST.get("reason", "")
    if light not in (Light.GREEN, Light.RED):
        return HttpResponseBadRequest("A request is set either green or red.")
    return _attempt(request, number, lambda user: lifecycle.decide(number, light, user, reason))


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
