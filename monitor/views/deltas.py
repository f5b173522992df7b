"""Verifying a load, and activating a store's loaded requests."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from etlapp.loads import errands, lifecycle
from etlcore.errors import LoadlightError
from monitor.views.error_stack import active_load
from monitor.views.stores import active_store


@require_POST
def verify(request: HttpRequest, name: str) -> HttpResponse:
    active_load(name)
    last = errands.latest("verify", name)
    if last is None or not last.is_open:
        errands.start("verify", {"load": name}, request.user.get_username(), subject=name)
    return redirect(reverse("monitor:start", args=[name]) + "#verification")


@require_POST
def activate(request: HttpRequest, name: str) -> HttpResponse:
    active_store(name)
    try:
        lifecycle.activate_store(name, request.user.get_username())
    except LoadlightError as error:
        messages.error(request, str(error))
    return redirect("monitor:store_requests", name)
